"""The library's Model, through examples/library/read_hooks.cpp, against PyTorch's hooks."""

import subprocess

import checkpoints
import pytest
import torch
import transformers

TEXT = "a b c d e f g"


@pytest.fixture(scope="module")
def read_hooks(bin_dir):
    def run(folder, *hooks):
        command = [bin_dir / "read_hooks", folder, TEXT, *hooks]
        lines = (line.split() for line in subprocess.check_output(command, text=True).splitlines())
        return {name: torch.tensor([float(word) for word in words]) for name, *words in lines}

    return run


def ids_of(folder):
    return torch.tensor([transformers.PreTrainedTokenizerFast.from_pretrained(folder).encode(TEXT)])


def assert_same(ours, theirs):
    assert set(ours) == set(theirs)
    for name, value in theirs.items():
        torch.testing.assert_close(ours[name], value.flatten(), atol=2e-4, rtol=1e-4, msg=name)


def test_hooks_read_and_edit_what_pytorchs_do(read_hooks, tmp_path):
    folder = checkpoints.make(tmp_path, "llama", "causal_lm")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    first, second = model.model.layers
    inputs = {
        "layers.1.input": second.input_layernorm,
        "layers.1.middle": second.post_attention_layernorm,
        "layers.1.attention.key.input": second.self_attn.k_proj,
        "layers.1.attention.heads": second.self_attn.o_proj,
        "layers.1.ffn.neurons": second.mlp.down_proj,
        "layers.1": model.model.norm,
        "head.vocabulary.input": model.lm_head,
    }
    outputs = {
        "embeddings": model.model.embed_tokens,
        "layers.1.attention.query": second.self_attn.q_proj,
        "layers.1.attention": second.self_attn.o_proj,
        "layers.1.ffn_norm": second.post_attention_layernorm,
        "layers.1.ffn": second.mlp,
    }
    theirs = {}
    for name, module in inputs.items():
        module.register_forward_pre_hook(lambda _, given, name=name: theirs.update({name: given[0]}))
    for name, module in outputs.items():
        module.register_forward_hook(lambda _, __, output, name=name: theirs.update({name: output}))
    first.self_attn.q_proj.register_forward_pre_hook(lambda _, given: given[0] * 0)
    first.mlp.register_forward_hook(lambda _, __, output: output * 0)
    with torch.no_grad():
        result = model(ids_of(folder), output_attentions=True)
    theirs["layers.1.attention.weights"] = result.attentions[1]
    ours = read_hooks(folder, *theirs, "layers.0.attention.query.input=0", "layers.0.ffn=0")
    assert_same(ours, theirs | {"logits": result.logits})


def test_a_registered_family_loads(read_hooks, ablate, tmp_path, monkeypatch):
    monkeypatch.setitem(checkpoints.FAMILIES, "camembert", checkpoints.FAMILIES["roberta"])
    folder = checkpoints.make(tmp_path, "camembert", "masked_lm")
    with torch.no_grad():
        result = transformers.CamembertForMaskedLM.from_pretrained(folder)(ids_of(folder), output_hidden_states=True)
    assert_same(read_hooks(folder, "layers.0"), {"logits": result.logits, "layers.0": result.hidden_states[1]})
    assert "camembert" in ablate("export", folder, tmp_path / "exported", status=2).stderr
