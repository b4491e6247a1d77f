"""What a constant answer scores, against scikit-learn on every constant that there is."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest
import yaml
from checkpoints import write_rows
from sklearn import metrics

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.choice(3, 60, p=[0.2, 0.5, 0.3])
SETS = (RANDOM.random((60, 3)) < [0.7, 0.4, 0.1]).astype(int)
VALUES = RANDOM.exponential(size=60).round(2)


@pytest.fixture
def constant(ablate, tmp_path):
    def score(task, metric, rows, test=None, **data):
        write_rows(tmp_path / "train.jsonl", rows)
        write_rows(tmp_path / "test.jsonl", test or rows)
        data |= {"train": "train.jsonl", "validation": "test.jsonl", "tokenizer": "characters"}
        (tmp_path / "study.yaml").write_text(
            yaml.safe_dump({"task": task, "data": data, "compare": {"metric": metric}})
        )
        plan = json.loads(ablate("plan", "study.yaml", "--no-compile", "--json", cwd=tmp_path).stdout)
        return plan["variants"][0]["constant_answer"]

    return score


def best_scores(truth, answers, averages):
    guesses = [np.array([answer] * len(truth)) for answer in answers]
    best = {"accuracy": max(metrics.accuracy_score(truth, guess) for guess in guesses)}
    for average in averages:
        scores = [metrics.f1_score(truth, guess, average=average, zero_division=0) for guess in guesses]
        best[f"f1_{average}"] = max(scores)
    return best


def test_classes(constant):
    rows = [{"text": "a", "label": f"c{label}"} for label in CLASSES]
    best = best_scores(CLASSES, range(3), ["macro", "weighted"])
    best["loss"] = metrics.log_loss(CLASSES, [np.bincount(CLASSES) / 60] * 60)
    assert {metric: constant("classify", metric, rows) for metric in best} == pytest.approx(best)


def test_sets_of_labels(constant):
    rows = [{"text": "a"} | dict(zip("xyz", labels.tolist(), strict=True)) for labels in SETS]
    best = best_scores(SETS, itertools.product([0, 1], repeat=3), ["macro", "weighted", "micro"])
    best["loss"] = np.mean([metrics.log_loss(column, [column.mean()] * 60) for column in SETS.T])
    assert {metric: constant("multilabel", metric, rows, label=list("xyz")) for metric in best} == pytest.approx(best)


def test_values(constant):
    rows = [{"text": "a", "label": value} for value in VALUES]
    best = {"mse": VALUES.var(), "mae": min(metrics.mean_absolute_error(VALUES, [value] * 60) for value in VALUES)}
    assert {metric: constant("regress", metric, rows) for metric in best} == pytest.approx(best)


def test_a_language_model_must_beat_the_training_texts_frequencies(constant):
    train, test = "abracadabra" * 9, "cabbar"
    counts = Counter(train)
    # Half a count for each letter, and for each of the four special tokens.
    nats = -sum(np.log((counts[letter] + 0.5) / (len(train) + 0.5 * (len(counts) + 4))) for letter in test)
    for metric, expected in {"loss": nats / 6, "bits_per_byte": nats / 6 / np.log(2)}.items():
        assert constant("causal_lm", metric, [{"text": train}], [{"text": test}]) == pytest.approx(expected)
