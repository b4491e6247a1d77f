"""Logits, gradients, ten AdamW steps and the size of every model option, against PyTorch."""

import json
from types import SimpleNamespace

import pytest
import torch
from tiny_studies import CASES, make_rows, overrides, run_study, write_study
from torch_training import GRADIENT_STEP, Reference, weights_of

ROWS = make_rows(6)
# Some gradients, such as a key bias's, are zero but for rounding, which a tiny epsilon would blow up to whole steps.
ADAMW = {"steps": 10, "batch_size": len(ROWS), "lr": 0.02, "epsilon": 1e-4, "weight_decay": 0.1, "warmup": 0}


@pytest.fixture(scope="module", params=CASES)
def trained(request, ablate, tmp_path_factory):
    case, folder = CASES[request.param], tmp_path_factory.mktemp(request.param)
    variants = {"start": {"train.lr": 0, "train.steps": 1}, "gradient": overrides("train", GRADIENT_STEP)}
    train = ADAMW | {"shuffle": False, "evaluate_every": 10}
    study = write_study(folder, ROWS, task=case.task, data=case.data, model=case.model, train=train, variants=variants)
    return SimpleNamespace(case=case, study=study, **run_study(ablate, study))


def test_logits(trained, ablate):
    # After training, since biases start at 0 and norms at 1.
    reference = Reference(trained.case, ROWS, trained.baseline)
    reference.assert_same_logits(ablate, trained.baseline, trained.study.with_name("train.jsonl"))


def test_gradients(trained):
    Reference(trained.case, ROWS, trained.start).assert_same_gradient(trained.gradient)


def test_ten_adamw_steps(trained):
    reference = Reference(trained.case, ROWS, trained.start)
    reference.assert_same_training(trained.baseline, ADAMW)


def test_frozen_weights_stay_to_the_last_bit(trained):
    start, end = weights_of(trained.start), weights_of(trained.baseline)
    frozen = Reference(trained.case, ROWS, trained.start).frozen
    assert any(mask.any() for mask in frozen.values()) == ("freeze" in trained.case.model)
    for name, mask in frozen.items():
        assert torch.equal(start[name][mask], end[name][mask]), name


def test_parameter_counts(trained, ablate):
    reference = Reference(trained.case, ROWS, trained.start)
    plan = ablate("plan", trained.study, "--no-compile", "--json", cwd=trained.study.parent)
    ours = json.loads(plan.stdout)["variants"][0]
    assert ours["parameters"] == sum(value.numel() for value in reference.model.parameters())
    assert ours["trainable"] == sum((~mask).sum().item() for mask in reference.frozen.values())
