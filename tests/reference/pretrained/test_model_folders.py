"""Model folders as training scripts leave them, and the keys that change Transformers' logits."""

import dataclasses
import json
import shutil

import pytest
import torch
import transformers
from checkpoints import (
    FAMILIES,
    LABELS,
    RECENT_FAMILIES,
    TOKENS,
    compare_logits,
    edit_config,
    edit_tensors,
    json_lines,
    language_task,
    load,
    make,
    random_rows,
    read_json,
    run_study,
    their_logits,
    write_rows,
    write_study,
)

ROWS = random_rows("classify", 3)
PAIRS = random_rows("classify", 4, pairs=True)


def edit_json(path, **changes):
    path.write_text(json.dumps((read_json(path) if path.exists() else {}) | changes))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make(tmp_path_factory.mktemp("bert"), "bert", num_hidden_layers=1)


@pytest.fixture
def bert(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


@pytest.fixture
def predict(ablate, tmp_path):
    return lambda folder, status=0: ablate(
        "predict", folder, "--data", write_rows(tmp_path / "rows.jsonl", ROWS), status=status
    )


def test_the_names_of_a_compiled_or_wrapped_model(ablate, predict, original, bert, tmp_path):
    model = load(original, "classify")
    model.bert.encoder.layer[0] = torch.compile(model.bert.encoder.layer[0])
    wrapped = torch.nn.DataParallel(torch.compile(model)).state_dict()
    assert "module._orig_mod.bert.encoder.layer.0._orig_mod.output.dense.bias" in wrapped
    edit_tensors(bert, lambda _: wrapped)
    compare_logits(ablate, bert, original, "classify", ROWS, tmp_path)
    edit_tensors(bert, lambda _: torch.nn.ModuleDict({"mine": model}).state_dict())
    assert "is stored as 'mine.bert." in predict(bert, 2).stderr


def test_a_trainers_output_folder(ablate, predict, original, tmp_path):
    output = tmp_path / "output"
    for step in (8, 90, 100):
        checkpoint = shutil.copytree(original, output / f"checkpoint-{step}")
        edit_tensors(checkpoint, lambda tensors, step=step: tensors | {"classifier.bias": torch.full([3], step / 100)})
    (output / "checkpoint-110").mkdir()  # being written
    compare_logits(ablate, output, output / "checkpoint-100", "classify", ROWS, tmp_path)
    assert "checkpoint-100, the Trainer's last checkpoint" in predict(output).stderr

    state = transformers.TrainerState(best_model_checkpoint="/elsewhere/checkpoint-8")
    state.save_to_json(output / "checkpoint-100/trainer_state.json")
    best = compare_logits(ablate, output, output / "checkpoint-8", "classify", ROWS, tmp_path)
    for path in output.glob("checkpoint-8/tokenizer*"):
        path.rename(output / path.name)
    assert json_lines(predict(output)) == best

    shutil.copytree(original, output, dirs_exist_ok=True)  # as save_model does
    compare_logits(ablate, output, original, "classify", ROWS, tmp_path)


def test_an_adapter_is_never_passed_over(predict, bert):
    edit_json(bert / "adapter_config.json", peft_type="IA3")
    assert "Transformers applies the IA3 adapter" in predict(bert).stderr
    edit_json(bert / "adapter_config.json", peft_type="LORA")
    assert "there is no adapter_model.safetensors" in predict(bert, 2).stderr
    (bert / "adapter_config.json").rename(bert / "aside")

    value = "bert.encoder.layer.0.attention.self.value."
    edit_tensors(
        bert,
        lambda tensors: (
            {name.replace(value, value + "base_layer."): tensor for name, tensor in tensors.items()}
            | {value + "lora_A.default.weight": torch.ones(1, 32)}
        ),
    )
    assert "is of a LoRA adapter" in predict(bert, 2).stderr

    (bert / "aside").rename(bert / "adapter_config.json")
    (bert / "config.json").unlink()
    (bert / "model.safetensors").rename(bert / "adapter_model.safetensors")
    assert "base_model_name_or_path" in predict(bert, 2).stderr


def test_weights_that_the_config_names(ablate, bert, tmp_path):
    shutil.copy(bert / "model.safetensors", bert / "tuned.safetensors")
    edit_tensors(bert, lambda tensors: {name: -tensor for name, tensor in tensors.items()})
    edit_config(bert, transformers_weights="tuned.safetensors")
    compare_logits(ablate, bert, bert, "classify", ROWS, tmp_path)


@pytest.mark.parametrize("family", ["gpt2", "distilbert"])
def test_another_name_for_a_key_comes_first(ablate, tmp_path, family):
    folder = make(tmp_path / "model", family)
    edit_config(folder, num_attention_heads=2)
    compare_logits(ablate, folder, folder, "classify", ROWS, tmp_path)


def test_a_tokenizer_that_gives_no_token_types(ablate, bert, tmp_path):
    config = read_json(bert / "tokenizer_config.json")
    del config["model_input_names"]
    (bert / "tokenizer_config.json").write_text(json.dumps(config))
    assert "token_type_ids" not in transformers.AutoTokenizer.from_pretrained(bert)("a", "b")
    compare_logits(ablate, bert, bert, "classify", PAIRS, tmp_path)


def test_a_decoders_classifier_passes_over_padding_at_the_end(ablate, tmp_path):
    folder = make(tmp_path / "model", "llama", num_hidden_layers=1, pad_token_id=TOKENS.index("</s>"))
    texts = ["a b", "a b </s>", "a b </s> </s>", "a </s> b", "</s>", "a b <pad>"]
    rows = [{"text": text, "label": LABELS[i % 3]} for i, text in enumerate(texts)]
    compare_logits(ablate, folder, folder, "classify", rows, tmp_path)

    # A run keeps the rule, and so does its export.
    study = write_study(tmp_path, "classify", rows, {"from": "model"}, {"steps": 1, "batch_size": 6})
    assert "data.train has </s>, the model's pad_token_id" in ablate("run", study, "--out", tmp_path / "out").stderr
    run = tmp_path / "out/runs/baseline/seed-0"
    ablate("export", run, tmp_path / "export")
    assert read_json(tmp_path / "export/config.json")["pad_token_id"] == TOKENS.index("</s>")
    compare_logits(ablate, run, tmp_path / "export", "classify", rows, tmp_path)


def test_plain_text_has_the_tokenizers_special_tokens(ablate, tmp_path):
    folder = make(tmp_path / "model", "llama", "causal_lm", num_hidden_layers=1)
    text = tmp_path / "prose.txt"
    text.write_text("ab c d\nef a b\n\nl k\n")
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text.read_text(), return_tensors="pt")["input_ids"]
    assert ids[0, 0] == TOKENS.index("<s>")
    loss = pytest.approx(load(folder, "causal_lm")(ids, labels=ids).loss.item(), abs=1e-4)
    scores = json.loads(ablate("evaluate", folder, "--data", text, "--json").stdout)
    assert (scores["tokens"], scores["loss"]) == (ids.numel() - 1, loss)
    study = {"task": "causal_lm", "data": {"test": "prose.txt", "max_length": 40}, "model": {"from": "model"}}
    edit_json(tmp_path / "study.yaml", **study, seeds=1)
    ablate("run", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert read_json(tmp_path / "out/runs/baseline/seed-0/result.json")["test"]["loss"] == loss


def test_a_run_keeps_the_tokenizer_as_it_was_read(ablate, bert, tmp_path):
    edit_json(bert / "tokenizer_config.json", tokenizer_class="BertTokenizer", cls_token="<s>", sep_token="</s>")
    edit_json(bert / "tokenizer.json", pre_tokenizer={"type": "BertPreTokenizer"})
    rows = [row | {"text": row["text"].upper()} for row in random_rows("classify")]
    run = run_study(ablate, tmp_path, "classify", rows, {"from": "model"}, {"steps": 1}) / "baseline/seed-0"
    ids = [line["ids"] for line in json_lines(ablate("tokenize", run, "--data", tmp_path / "train.jsonl"))]
    assert ids == transformers.AutoTokenizer.from_pretrained(bert)([row["text"] for row in rows])["input_ids"]


def test_what_is_not_followed_is_named_in_commands_and_in_a_plan(ablate, predict, bert, tmp_path):
    edit_config(bert, is_causal=True, dtype="bfloat16")
    edit_json(bert / "tokenizer_config.json", model_max_length=20)
    log = predict(bert).stderr
    assert "does not follow is_causal in config.json" in log
    assert "the checkpoint's dtype, bfloat16" in log
    data = {"train": "rows.jsonl", "validation": "rows.jsonl"}
    edit_json(tmp_path / "study.yaml", task="classify", data=data, model={"from": "model"}, train={"steps": 1})
    plan = ablate("plan", tmp_path / "study.yaml")
    assert "is_causal" in plan.stdout + plan.stderr
    assert "model_max_length, 20;" in plan.stdout + plan.stderr


def test_a_tagger_whose_words_would_get_no_space_is_warned_of(ablate, tmp_path):
    folder = make(tmp_path / "model", "roberta", "tag", num_hidden_layers=1)
    vocab = {token: i for i, token in enumerate([*TOKENS[:8], "Ġ"])}
    rows = [{"text": ["ab", "c"]}]
    for add_prefix_space in (True, False):
        transformers.RobertaTokenizer(vocab, [], add_prefix_space=add_prefix_space).save_pretrained(folder)
        if add_prefix_space:
            compare_logits(ablate, folder, folder, "tag", rows, tmp_path)
        log = ablate("predict", folder, "--data", tmp_path / "rows.jsonl").stderr
        assert ("set add_prefix_space" in log) != add_prefix_space


def test_a_roberta_that_pads_with_its_begin_token_is_warned_of(ablate, tmp_path):
    folder = make(tmp_path / "model", "roberta", "classify", num_hidden_layers=1)
    data = write_rows(tmp_path / "rows.jsonl", random_rows("classify", 1))
    assert "pad_token_id" not in ablate("predict", folder, "--data", data).stderr
    edit_config(folder, pad_token_id=TOKENS.index("<s>"))
    assert "pad_token_id in config.json is the begin token, <s>" in ablate("predict", folder, "--data", data).stderr


def other_value(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value // 2 if isinstance(value, int) else value + 0.1
    return 2 if value is None else "relu"


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES | RECENT_FAMILIES)
def test_each_key_of_their_config_is_followed_or_named(ablate, tmp_path, family):
    """Finds the keys that a new version of Transformers adds."""
    task = language_task(family)
    folder, rows = make(tmp_path / "model", family, task), random_rows(task, 1, masks=task == "masked_lm")
    tokenizer, saved = transformers.AutoTokenizer.from_pretrained(folder), (folder / "config.json").read_text()
    model = load(folder, task)
    before = their_logits(model, tokenizer, task, rows[0])
    data, tried = write_rows(tmp_path / "rows.jsonl", rows), []
    for key in [*(field.name for field in dataclasses.fields(model.config)), "is_causal"]:
        (folder / "config.json").write_text(saved)
        edit_config(folder, **{key: other_value(getattr(model.config, key, task == "causal_lm"))})
        try:
            if (their_logits(load(folder, task), tokenizer, task, rows[0]) == before).all():
                continue
        except Exception:  # they refuse it
            continue
        tried.append(key)
        if f" {key} " not in ablate("predict", folder, "--data", data, status=None).stderr:
            compare_logits(ablate, folder, folder, task, rows, tmp_path)
    # Any other key of DistilBERT's changes a shape or nothing.
    assert len(tried) >= (2 if family == "distilbert" else 3)
