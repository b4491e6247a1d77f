"""What `ablate export` writes loads in Transformers and computes the same, or says why it cannot."""

import json

import pytest
import torch
from checkpoints import (
    FAMILIES,
    LABELS,
    compare_logits,
    json_lines,
    language_task,
    make,
    random_rows,
    run_study,
)
from safetensors.torch import load_file

ONE_STEP = {"steps": 1, "batch_size": 4, "lr": 1e-2}
HEAD_ONLY = {"freeze": ["embeddings", "layers.*"]}  # compiles sooner


@pytest.fixture
def exported(ablate, tmp_path):
    """Exports, compares the model with Transformers on the export, and returns the export's config."""

    def export(model, task="classify", pairs=False):
        folder = tmp_path / "export"
        assert "exported for Transformers" in ablate("export", model, folder).stdout
        rows = random_rows(task, pairs=pairs, masks=task == "masked_lm")
        lines = compare_logits(ablate, model, folder, task, rows, tmp_path)
        pair = ["--text-pair", "second"] if pairs else []
        assert json_lines(ablate("predict", folder, "--data", tmp_path / "rows.jsonl", *pair)) == lines
        return json.loads((folder / "config.json").read_text())

    return export


@pytest.mark.parametrize(
    ("family", "task", "changes"),
    [(family, language_task(family), {}) for family in FAMILIES]
    + [
        ("bert", "masked_lm", {"tie_word_embeddings": False}),
        ("roberta", "multilabel", {}),
        ("distilbert", "regress", {}),
        ("gpt2", "tag", {}),
        ("llama", "tag", {"dtype": torch.bfloat16, "rope_parameters": {"rope_type": "linear", "factor": 2.0}}),
    ],
    ids=str,
)
def test_a_checkpoint_comes_back_as_it_was(exported, tmp_path, family, task, changes):
    folder = make(tmp_path / "model", family, task, **changes)
    ours, theirs = exported(folder, task), json.loads((folder / "config.json").read_text())
    for key in ("architectures", "id2label", "problem_type", "pad_token_id"):
        assert ours.get(key) == theirs.get(key), key


def test_bert_without_a_layer_and_some_neurons_and_with_one_logit(ablate, exported, tmp_path):
    model = {"from": str(make(tmp_path / "model", "bert", "masked_lm", num_hidden_layers=3))} | HEAD_ONLY
    model |= {"remove": ["layers.1", "layers.0.neurons.0-7", "layers.2.neurons.20-27"], "head": {"one_logit": True}}
    rows = random_rows("classify", labels=["no", "yes"], pairs=True)
    runs = run_study(ablate, tmp_path, "classify", rows, model | {"init_std": 0.3}, ONE_STEP)
    config = exported(runs / "baseline/seed-0", pairs=True)
    assert (config["num_hidden_layers"], config["intermediate_size"], config["id2label"]) == (2, 40, {"0": "yes"})


def test_llama_without_a_head_of_each_group(ablate, exported, tmp_path):
    model = {"from": str(make(tmp_path / "model", "llama", "causal_lm")), "remove": ["layers.*.heads.1-2"]}
    model |= HEAD_ONLY
    runs = run_study(ablate, tmp_path, "causal_lm", random_rows("causal_lm"), model, ONE_STEP)
    config = exported(runs / "baseline/seed-0", "causal_lm")
    assert (config["num_attention_heads"], config["num_key_value_heads"], config["head_dim"]) == (2, 2, 8)


@pytest.mark.parametrize(
    ("task", "design", "family"),
    [
        ("causal_lm", {}, "gpt2"),
        ("causal_lm", {"position": "rotary", "norm": "rms", "ffn": "swiglu", "bias": False}, "llama"),
        (
            "classify",
            {
                "norm_position": "post",
                "embedding_norm": True,
                "token_types": 2,
                "pooling": "first",
                "head": {"pooler": "tanh"},
            },
            "bert",
        ),
    ],
    ids=["gpt2", "llama", "bert"],
)
def test_a_model_from_scratch_takes_the_family_of_its_design(ablate, exported, tmp_path, task, design, family):
    model = {"layers": 1, "width": 16, "heads": 2, "init_std": 0.3} | design
    rows = random_rows(task, pairs=task == "classify")
    runs = run_study(ablate, tmp_path, task, rows, model, ONE_STEP, tokenizer="characters", max_length=64)
    assert exported(runs / "baseline/seed-0", task, pairs=task == "classify")["model_type"] == family


def test_only_an_earlier_export_is_replaced(ablate, tmp_path):
    model, other = make(tmp_path / "model", "bert"), make(tmp_path / "other", "gpt2", labels=LABELS[:2])
    before = {path: path.read_bytes() for path in other.iterdir()}
    assert "is not an earlier export" in ablate("export", model, other, status=2).stderr
    assert "is not a folder" in ablate("export", model, other / "config.json", status=2).stderr
    assert {path: path.read_bytes() for path in other.iterdir()} == before

    ablate("export", model, tmp_path / "export")
    assert "onto itself" in ablate("export", tmp_path / "export", tmp_path / "export", status=2).stderr
    ablate("export", other, tmp_path / "export")
    assert "score.weight" in load_file(tmp_path / "export/model.safetensors")
    assert (
        "no trained head" in ablate("export", make(tmp_path / "bare", "bert", None), tmp_path / "new", status=2).stderr
    )
    assert not (tmp_path / "new").exists()
