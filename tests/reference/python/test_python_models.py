"""ablate.Model, against Transformers."""

import checkpoints
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import vision_checkpoints

import ablate as package

TEXTS = ["a b c d e f g", "c", "g f e a"]


def inputs_of(folder, text):
    return torch.tensor([transformers.PreTrainedTokenizerFast.from_pretrained(folder).encode(text)])


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=2e-4, rtol=1e-4)


# BERT's classifier reads one token, so its last layer would have no others.
@pytest.mark.parametrize(("family", "task"), [("bert", "classify"), ("llama", "causal_lm")])
def test_activations_are_the_hidden_states(tmp_path, family, task):
    folder = checkpoints.make(tmp_path, family, task)
    theirs = checkpoints.AUTO[task].from_pretrained(folder, attn_implementation="eager")
    states = ["embeddings", "layers.0", "layers.1" if family == "bert" else "final_norm"]
    texts = TEXTS * 200  # more than one batch
    ours = package.Model(folder).activations(texts, [*states, "layers.*.attention.weights", "logits"])
    for row in [0, 1, 2, 598, 599]:
        ids = inputs_of(folder, texts[row])
        result, length = theirs(ids, output_hidden_states=True, output_attentions=True), ids.shape[1]
        assert (ours.ids[row], ours.mask[row].sum(), len(ours.tokens[row])) == (ids[0].tolist(), length, length)
        for hook, state in zip(states, result.hidden_states, strict=True):
            assert_close(ours[hook][row, :length], state[0])
            assert not ours[hook][row, length:].any()
        for layer, weights in enumerate(result.attentions):
            padded = torch.nn.functional.pad(weights[0], [0, ours.mask.shape[1] - length] * 2)
            assert_close(ours[f"layers.{layer}.attention.weights"][row], padded)
        assert_close(ours["logits"][row, :length] if family == "llama" else ours["logits"][row], result.logits[0])


def test_every_hook_can_be_read(tmp_path):
    model = package.Model(checkpoints.make(tmp_path, "bert"))
    assert [len(array) for array in model.activations(TEXTS, model.hooks).values()] == [3] * len(model.hooks)
    with pytest.raises(package.Error, match="did you mean 'layers.0.middle'"):
        model.activations("a", "layers.0.midle")


def test_predict_and_generate(tmp_path):
    folder = checkpoints.make(tmp_path, "llama", "causal_lm")
    ours, theirs = package.Model(folder), transformers.AutoModelForCausalLM.from_pretrained(folder)
    predicted, generated = ours.predict(TEXTS), ours.generate(TEXTS, max_tokens=4)
    for row, text in enumerate(TEXTS):
        ids = inputs_of(folder, text)
        assert_close(predicted.logits[row], theirs(ids).logits[0, -1])
        assert generated.ids[row] == theirs.generate(ids, max_new_tokens=4, do_sample=False)[0, ids.shape[1] :].tolist()
    with pytest.raises(package.Error, match="could be a text or a file"):
        ours.predict(str(folder / "config.json"))


def test_a_knockout(tmp_path):
    folder = checkpoints.make(tmp_path, "bert")
    labels = [0, 1, 2]
    data = pd.DataFrame({"text": TEXTS, "label": [checkpoints.LABELS[label] for label in labels]})
    ours = package.Model(folder).knockout(data, each="layers.*.ffn", with_="zero", metric="loss")
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(folder)

    def loss():
        losses = [
            theirs(inputs_of(folder, t), labels=torch.tensor([y])).loss for t, y in zip(TEXTS, labels, strict=True)
        ]
        return torch.stack(losses).mean()

    assert_close(ours.attrs["baseline"], loss())
    theirs.bert.encoder.layer[1].output.dense.register_forward_hook(lambda _, __, output: output * 0)
    assert_close(ours.set_index("site").value["layers.1.ffn"], loss())


def test_the_activations_of_images(tmp_path):
    vision_checkpoints.make(tmp_path / "vit", "vit")
    paths = [tmp_path / row["photo"] for row in vision_checkpoints.write_images(tmp_path, 3)]
    pixels = vision_checkpoints.pixel_values(tmp_path / "vit", paths)
    theirs = vision_checkpoints.load(tmp_path / "vit")(pixels, output_hidden_states=True)
    ours = package.Model(tmp_path / "vit").activations(paths, ["layers.1", "logits"])
    assert_close(ours["layers.1"], theirs.hidden_states[2])
    assert_close(ours["logits"], theirs.logits)
