"""Optimizers, schedules, clipping, accumulation, early stopping, dropout and precision, against PyTorch."""

import json

import pytest
import torch
from scipy import stats
from tiny_studies import Case, column, columns, make_rows, overrides, read_csv, run_study, write_study
from torch_training import GRADIENT_STEP, Reference, assert_same_weights, weights_of

# Ten steps cross three epochs' ends, each with a smaller batch.
ROWS = make_rows(11)
TRAIN = {"steps": 10, "batch_size": 4, "lr": 0.01, "shuffle": False, "evaluate_every": 10}
SGD = {"optimizer": "sgd", "lr": 0.05}
RECIPES = {
    "baseline": {},
    "betas": {"beta1": 0.5, "beta2": 0.8, "epsilon": 0.01},
    "strong-decay": {"weight_decay": 5},
    "constant": {"schedule": "constant", "warmup": 4},
    "cosine": {"schedule": "cosine", "warmup": 0.25},
    "cosine-to-a-floor": {"schedule": "cosine", "final_lr": 0.2, "warmup": 2},
    "linear-to-a-floor": {"final_lr": 0.3, "warmup": 0},
    "sgd-unclipped": SGD | {"clip": 0},
    "sgd-clipped": SGD | {"clip": 0.1},
    "sgd-loosely-clipped": SGD | {"clip": 1000, "momentum": 0.5},
    "sgd-strong-decay": SGD | {"weight_decay": 0.5},
    # These three keys may change nothing but the rounding. The rates differ, or they would be one variant.
    "accumulated": SGD | {"lr": 0.04, "micro_batch_size": 3},
    "recomputed-unpacked": SGD | {"lr": 0.03, "recompute": True, "packing": False},
}


@pytest.fixture(scope="module")
def runs(ablate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    # Without packing, an epoch's last batch has a row that is all padding.
    recipes = RECIPES | {"start": {"lr": 0}, "bf16": SGD | {"clip": 0, "precision": "bf16", "packing": False}}
    variants = {name: overrides("train", recipe) for name, recipe in recipes.items() if recipe}
    return run_study(ablate, write_study(folder, ROWS, train=TRAIN, variants=variants))


def without_key_bias(weights):
    """It cancels in the softmax, so its gradient is rounding error, which Adam scales up to whole steps."""
    return {name: value for name, value in weights.items() if not name.endswith("key.bias")}


@pytest.mark.parametrize("name", RECIPES)
def test_ten_steps(runs, name):
    reference = Reference(Case({}), ROWS, runs["start"])
    log = reference.train(TRAIN | RECIPES[name])
    metrics = read_csv(runs[name] / "metrics.csv")
    for quantity, values in log.items():
        assert column(metrics, quantity) == pytest.approx(values, rel=1e-4, abs=1e-9), quantity
    ours, theirs = weights_of(runs[name]), reference.model.weights()
    assert_same_weights(without_key_bias(ours), without_key_bias(theirs), atol=2e-5, rtol=0)


def test_the_clips_bite_or_not_as_intended(runs):
    assert min(column(read_csv(runs["sgd-clipped"] / "metrics.csv"), "gradient_norm")) > 0.1
    assert max(column(read_csv(runs["sgd-loosely-clipped"] / "metrics.csv"), "gradient_norm")) < 1000


def test_decay_spares_the_norms(runs):
    start, end = weights_of(runs["start"]), weights_of(runs["strong-decay"])
    for name in start:
        if name.endswith(".weight"):
            share = (end[name].norm() / start[name].norm()).item()
            assert share > 0.95 if "norm" in name else share < 0.85, name


def test_bf16_stays_close_to_f32_even_with_a_fully_masked_row(runs):
    reference = Reference(Case({}), ROWS, runs["start"])
    log = reference.train(TRAIN | RECIPES["sgd-unclipped"])
    assert column(read_csv(runs["bf16"] / "metrics.csv"), "loss") == pytest.approx(log["loss"], abs=0.03)

    def flat(weights):
        return torch.cat([weights[name].flatten() for name in sorted(weights)])

    start, ours, theirs = (
        flat(weights_of(runs["start"])),
        flat(weights_of(runs["bf16"])),
        flat(reference.model.weights()),
    )
    # The lower bound shows that the products were really rounded.
    assert 1e-4 < (ours - theirs).norm() / (theirs - start).norm() < 0.05
    assert not torch.equal(ours, ours.bfloat16().double()), "the weights themselves must stay float32"

    scored = Reference(Case({}), ROWS, runs["bf16"])
    logits = torch.stack([scored.logits(i) for i in range(len(ROWS))]).float()
    predictions = read_csv(runs["bf16"] / "predictions.csv")
    torch.testing.assert_close(torch.tensor(columns(predictions, "logit_")), logits, atol=0.03, rtol=0)


def test_32_passes_of_one_example_give_the_gradient_of_one_batch_of_32(ablate, tmp_path):
    rows, case = make_rows(32), Case({}, "causal_lm")
    train = GRADIENT_STEP | {"batch_size": 32, "micro_batch_size": 1}
    runs = run_study(
        ablate, write_study(tmp_path, rows, task=case.task, train=train, variants={"start": {"train.lr": 0}})
    )
    reference = Reference(case, rows, runs["start"])
    reference.assert_same_gradient(runs["baseline"])
    [loss] = column(read_csv(runs["baseline"] / "metrics.csv"), "loss")
    assert loss == pytest.approx(reference.loss(range(32)).item(), rel=1e-5)
    mean_of_means = sum(reference.loss([example]).item() for example in range(32)) / 32
    assert abs(loss - mean_of_means) > 1e-3, "the lengths are too alike to show the usual mistake"


def test_early_stopping_keeps_the_best_weights(ablate, tmp_path):
    held_out, patience = make_rows(9, seed=1), 3
    train = TRAIN | SGD | {"steps": 30, "evaluate_every": 1, "select": "loss", "patience": patience}
    study = write_study(tmp_path, ROWS, validation=held_out, train=train, variants={"start": {"train.lr": 0}})
    runs = run_study(ablate, study)

    reference, judge = Reference(Case({}), ROWS, runs["start"]), Reference(Case({}), held_out, runs["start"])
    judge.model = reference.model
    losses, weights = [], []

    def evaluate():
        losses.append(judge.loss(range(len(held_out))).item())
        weights.append({name: value.detach().clone() for name, value in judge.model.weights().items()})

    reference.train(train, evaluate)
    steps = next(
        n for n in range(patience + 1, len(losses)) if min(losses[n - patience : n]) >= min(losses[: n - patience])
    )
    best = losses.index(min(losses[:steps]))
    assert best > 1
    result = json.loads((runs["baseline"] / "result.json").read_text())
    assert (result["steps"], result["best_step"]) == (steps, best + 1)
    assert column(read_csv(runs["baseline"] / "metrics.csv"), "validation_loss") == pytest.approx(
        losses[:steps], rel=1e-4
    )
    assert_same_weights(weights_of(runs["baseline"]), weights[best], atol=2e-5, rtol=0)


def test_dropout_gives_the_losses_that_pytorchs_does(ablate, tmp_path):
    """The draws differ, so this compares the distributions of a fixed model's training loss."""
    rows, draws = make_rows(2, seed=2), 400
    model = {"heads": 1, "head.pooler": "tanh", "head.layers": [16], "head.dropout_before_pooler": True}
    none = dict.fromkeys(["dropout", "attention_dropout", "embedding_dropout", "head.dropout"], 0)
    sites = {key.replace(".", "-"): {key: 0.6} for key in none}
    sites["ffn-only"] = {"dropout": 0.6, "dropout_after_attention": False}
    variants = {name: overrides("model", rates) for name, rates in sites.items()}
    train = {"steps": draws, "batch_size": len(rows), "lr": 0, "evaluate_every": draws}
    runs = run_study(ablate, write_study(tmp_path, rows, model=model | none, train=train, variants=variants))

    def their_losses(rates):
        torch.manual_seed(0)
        reference = Reference(Case(model | none | rates), rows, runs["baseline"])
        with torch.no_grad():
            return [reference.loss(range(len(rows))).item() for _ in range(draws)]

    for name, rates in sites.items():
        lower = {key: rate and 0.2 for key, rate in rates.items()}
        ours = column(read_csv(runs[name] / "metrics.csv"), "loss")
        assert stats.ks_2samp(ours, their_losses(rates)).pvalue > 0.01, name
        assert stats.ks_2samp(ours, their_losses(lower)).pvalue < 0.001, f"{name}: a wrong rate would not show"
        predictions = (runs[name] / "predictions.csv").read_text()
        assert predictions == (runs["baseline"] / "predictions.csv").read_text(), "evaluation must not drop"
