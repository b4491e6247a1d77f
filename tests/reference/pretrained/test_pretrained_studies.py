"""Studies with `model.from`: what each variant takes from the checkpoint, what a run records, and two stages."""

import json

import numpy as np
import pytest
import torch
import transformers
from checkpoints import (
    AUTO,
    LABELS,
    TOKENS,
    column,
    json_lines,
    make,
    random_rows,
    read_json,
    run_study,
    their_logits,
    write_study,
)
from safetensors.torch import load_file

ROWS = random_rows("classify")
STANDSTILL = {"steps": 1, "batch_size": 4, "lr": 0}


@pytest.fixture
def plan(ablate, tmp_path):
    def run(study, *flags, status=0):
        return ablate("plan", study, "--no-compile", "--out", tmp_path / "out", *flags, status=status)

    return run


def test_the_plan_lists_what_is_loaded_dropped_and_fresh(plan, tmp_path):
    model = {"from": str(make(tmp_path / "model", "bert", "masked_lm", num_hidden_layers=3))}
    variants = {"bottom": {"model.layers": 1}, "deeper": {"model.layers": 4}, "gated": {"model.ffn": "swiglu"}}
    study = write_study(tmp_path, "classify", ROWS, model, STANDSTILL, variants)
    baseline, bottom, deeper, gated = (v["tensors"] for v in json.loads(plan(study, "--json").stdout)["variants"])

    def below_the_head(names):
        return {name for name in names if not name.startswith("head.")}

    stored = load_file(tmp_path / "model/model.safetensors")
    assert len(baseline["loaded"]) == sum(name.startswith("bert.") for name in stored)
    assert len(baseline["dropped"]) == sum(name.startswith("cls.") for name in stored)
    assert baseline["fresh"] == ["head.output.bias", "head.output.weight", "head.pooler.bias", "head.pooler.weight"]
    upper = {name for name in baseline["loaded"] if name.startswith(("layers.1.", "layers.2."))}
    assert below_the_head(bottom["dropped"]) == upper
    assert set(bottom["loaded"]) == set(baseline["loaded"]) - upper
    assert {name.split(".")[1] for name in below_the_head(deeper["fresh"])} == {"3"}
    assert {name.split(".")[3] for name in below_the_head(gated["fresh"])} == {"gate"}

    text = plan(study).stdout
    assert "bottom loads 21 tensors:\n  embeddings.*, layers.0.*\n" in text
    assert "gated starts afresh 10 tensors:\n  head.output.*, head.pooler.*, layers.0-2.ffn.gate.*\n" in text
    assert "deeper starts 16 tensors below the head afresh" in text


def test_fewer_layers_are_the_bottom_ones_and_the_run_records_the_commit(ablate, tmp_path):
    commit, cached = "c" * 40, tmp_path / "hub/models--owner--model"
    folder = make(cached / "snapshots" / commit, "distilbert")
    (cached / "refs").mkdir()
    (cached / "refs/v1").write_text(commit)
    study = write_study(tmp_path, "classify", ROWS, {"from": "owner/model", "revision": "v1", "layers": 1})
    ablate("run", study, "--out", tmp_path / "out", env={"HF_HUB_CACHE": cached.parent, "HF_HUB_OFFLINE": 1})

    run = tmp_path / "out/runs/baseline/seed-0"
    assert read_json(run / "config.json")["source"]["commit"] == commit
    model = AUTO["classify"].from_pretrained(folder, n_layers=1).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ours = np.transpose([column(run / "predictions.csv", f"logit_{label}") for label in LABELS])
    np.testing.assert_allclose(ours, [their_logits(model, tokenizer, "classify", row) for row in ROWS[:4]], atol=1e-4)


@pytest.mark.parametrize(
    ("family", "changes", "rates"),
    [
        ("bert", {"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.2}, [0.1, 0.2, 0.1, 0.1]),
        ("distilbert", {"dropout": 0.1, "attention_dropout": 0.2, "seq_classif_dropout": 0.3}, [0.1, 0.2, 0.1, 0.3]),
        ("gpt2", {"resid_pdrop": 0.1, "attn_pdrop": 0.2, "embd_pdrop": 0.3}, [0.1, 0.2, 0.3, 0]),
    ],
)
def test_a_backbone_gets_its_familys_dropout(ablate, tmp_path, family, changes, rates):
    model = {"from": str(make(tmp_path / "model", family, None, **changes)), "layers": 0}
    run = run_study(ablate, tmp_path, "classify", ROWS, model, STANDSTILL) / "baseline/seed-0"
    ours = read_json(run / "config.json")["config"]
    assert [ours[f"model.{place}dropout"] for place in ("", "attention_", "embedding_", "head.")] == rates


def test_further_layers_sit_on_the_checkpoints_pooler(ablate, tmp_path):
    folder = make(tmp_path / "model", "bert", None, num_hidden_layers=1)
    model = {"from": str(folder), "init_std": 0.3, "head": {"layers": [8], "dropout": 0.3}}
    run = run_study(ablate, tmp_path, "classify", ROWS, model, STANDSTILL) / "baseline/seed-0"
    assert "own format, because" in (said := ablate("export", run, tmp_path / "export").stdout)
    assert "model.head.layers" in said

    weights = load_file(run / "model/model.safetensors")

    def dense(name, x):
        return torch.nn.functional.linear(x, weights[f"head.{name}.weight"], weights[f"head.{name}.bias"])

    backbone, tokenizer = AUTO[None].from_pretrained(folder).eval(), transformers.AutoTokenizer.from_pretrained(folder)
    lines = json_lines(ablate("predict", tmp_path / "export", "--data", tmp_path / "train.jsonl"))
    for line, row in zip(lines, ROWS, strict=True):
        pooled = backbone(**tokenizer(row["text"], return_tensors="pt")).pooler_output[0].detach()
        expected = dense("output", torch.nn.functional.gelu(dense("layers.0", pooled)))
        np.testing.assert_allclose(line["logits"], expected, atol=1e-4)


def test_three_maskings_train_on_their_own_masks_and_are_scored_on_the_same(ablate, tmp_path):
    model = {"from": str(make(tmp_path / "model", "roberta", "masked_lm", num_hidden_layers=1))}
    variants = {unit: {"train.masking.unit": unit} for unit in ("word", "span")}
    train = STANDSTILL | {"batch_size": 16, "masking": {"rate": 0.4}}
    runs = run_study(ablate, tmp_path, "masked_lm", random_rows("masked_lm", 16), model, train, variants)
    assert len({column(path, "loss")[0] for path in runs.glob("*/seed-0/metrics.csv")}) == 3

    scores = ablate("evaluate", runs / "span/seed-0", "--data", tmp_path / "validation.jsonl", "--json").stdout
    means = [variant["mean"] for variant in read_json(tmp_path / "out/results.json")["variants"]]
    assert means == pytest.approx([json.loads(scores)["loss"]] * 3, abs=1e-4)


def test_an_earlier_stage_gives_the_model_that_its_run_folder_gives(ablate, tmp_path):
    scratch = {"layers": 1, "width": 16, "heads": 2}
    write_study(
        tmp_path / "first", "causal_lm", ROWS, scratch, STANDSTILL | {"lr": 0.1, "warmup": 0}, tokenizer="characters"
    )
    sources = {"staged": {"study": "../first/study.yaml"}, "named": "../staged/out/stages/study/runs/baseline/seed-0"}
    staged, named = (
        run_study(ablate, tmp_path / name, "classify", ROWS, {"from": source}, STANDSTILL) / "baseline/seed-0/model"
        for name, source in sources.items()
    )
    assert read_json(staged / "config.json")["architecture"]["model.pooling"] == "last"
    for name in ("config.json", "model.safetensors"):
        assert (staged / name).read_bytes() == (named / name).read_bytes()


def test_mistakes_are_refused_before_anything_trains(plan, tmp_path):
    def refusal(model, train=STANDSTILL, variants=None):
        return plan(write_study(tmp_path, "classify", ROWS, model, train, variants), status=2).stderr

    small = make(tmp_path / "small", "bert", vocab_size=TOKENS.index("c"))
    assert "data.train: row 1 has the token id" in refusal({"from": str(small)})
    assert "add `train:`" in refusal({"from": str(make(tmp_path / "bare", "bert", None))}, None)
    weights = small / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    assert f"study.yaml:1: {weights}: the file is cut short" in refusal({"from": "small"})

    write_study(tmp_path / "first", "masked_lm", ROWS, {"from": "../bare"}, STANDSTILL, {"thin": {"model.layers": 1}})
    assert "did you mean 'thin'?" in refusal({"from": {"study": "first/study.yaml"}}, variants={"thim": {}})


def test_the_command_line_replaces_epochs_by_steps(plan, tmp_path):
    study = write_study(tmp_path, "classify", ROWS, {"from": str(make(tmp_path / "model", "bert"))}, {"epochs": 2})
    assert json.loads(plan(study, "--set", "train.steps=7", "--json").stdout)["variants"][0]["steps"] == 7
    assert "keep one" in plan(study, "--set", "train.steps=7", "--set", "train.epochs=1", status=2).stderr
