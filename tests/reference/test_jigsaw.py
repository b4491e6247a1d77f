"""The Jigsaw example with a small BERT, in ablate and in Transformers, on one split and one schedule."""

import csv
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from checkpoints import edit_config, write_rows
from sklearn.metrics import roc_auc_score
from tiny_studies import column, read_csv
from torch_training import DEFAULTS, make_optimizer, make_schedule

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/jigsaw-bert.yaml"
MODEL = "google/bert_uncased_L-2_H-128_A-2"
# The example's, but for a rate at which so small a model learns in 60 steps.
LR, BATCH, WEIGHT_DECAY, MAX_LENGTH = 5e-4, 32, 0.001, 224


def run_ours(ablate, out, settings):
    """Gives the predictions."""
    settings = {"model.from": MODEL, "train.lr": LR, "seeds": 1} | settings
    ablate(
        "run", EXAMPLE, "--out", out, *(part for item in settings.items() for part in ("--set", "{}={}".format(*item)))
    )
    return read_csv(out / "runs/baseline/seed-0/predictions.csv")


def logits_in(predictions):
    [name] = [name for name in predictions[0] if name.startswith("logit")]
    return column(predictions, name)


def their_model():
    torch.manual_seed(0)
    head = {"id2label": {0: "1"}, "problem_type": "multi_label_classification"}
    no_dropout = {"classifier_dropout": 0, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    return transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, **head | no_dropout)


def run_theirs(model, train, validation):
    """One epoch in the given order. Gives the logits on validation."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    def parts(rows):
        """Texts of like lengths together, since padding would take most of the time."""
        order = np.argsort([len(row["comment_text"]) for row in rows])
        for some in np.array_split(order, math.ceil(len(rows) / 8)):
            texts = [rows[i]["comment_text"] for i in some]
            inputs = tokenizer(texts, truncation=True, max_length=MAX_LENGTH, padding=True, return_tensors="pt")
            yield some, model(**inputs, labels=torch.tensor([[float(rows[i]["toxic"])] for i in some]))

    settings = DEFAULTS | {"lr": LR, "weight_decay": WEIGHT_DECAY, "steps": math.ceil(len(train) / BATCH)}
    optimizer = make_optimizer(model.train(), settings)
    schedule = make_schedule(optimizer, settings)
    for start in range(0, len(train), BATCH):
        batch = train[start : start + BATCH]
        optimizer.zero_grad()
        for some, output in parts(batch):
            (output.loss * len(some) / len(batch)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings["clip"])
        optimizer.step()
        schedule.step()
    model.eval().requires_grad_(False)
    logits = np.empty(len(validation))
    for some, output in parts(validation):
        logits[some] = output.logits[:, 0].numpy()
    return logits


@pytest.fixture(scope="module")
def split(ablate, data_dir, tmp_path_factory):
    """The rows that the example trains on, and those that it holds out."""
    path = data_dir / "jigsaw/train_sample.csv"
    predictions = run_ours(ablate, tmp_path_factory.mktemp("split"), {"data.train": path, "train.epochs": 0.01})
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    held = [int(row) for row in column(predictions, "row")]
    validation = [rows[i] for i in held]
    assert [float(row["toxic"]) for row in validation] == list(column(predictions, "label"))
    return [rows[i] for i in sorted(set(range(len(rows))) - set(held))], validation


def auc(validation, logits):
    return roc_auc_score([int(row["toxic"]) for row in validation], logits)


def test_with_one_head_one_order_and_no_dropout_the_logits_and_the_auc_are_equal(ablate, split, tmp_path):
    train, validation = split
    model = their_model()
    model.save_pretrained(tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(MODEL).save_pretrained(tmp_path / "model")
    edit_config(tmp_path / "model", ablate={"format": 1, "other_label": "0"})  # as in an export, so the head is kept
    settings = {"model.from": tmp_path / "model", "model.head.dropout": 0, "train.shuffle": "false"}
    for name, rows in [("train", train), ("validation", validation)]:
        settings[f"data.{name}"] = write_rows(tmp_path / f"{name}.jsonl", rows)
    predictions = run_ours(ablate, tmp_path / "out", settings)
    ours, theirs = logits_in(predictions), run_theirs(model, train, validation)
    print(
        f"AUC {auc(validation, ours):.5f} and {auc(validation, theirs):.5f}, logits {np.abs(ours - theirs).max():.1e}"
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=5e-4)
    assert auc(validation, ours) == pytest.approx(auc(validation, theirs), abs=5e-4)
