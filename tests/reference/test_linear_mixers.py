"""Convolutions and Gated DeltaNet in packed rows, against LFM2's and Qwen3-Next's modules on one example at a time."""

import random
from types import SimpleNamespace

import pytest
import torch
from tiny_studies import Case, overrides, run_study, write_study
from torch_training import GRADIENT_STEP, Reference, weights_of

# Examples begin and end inside chunks and span several, and one repeats a token, so that its keys are all alike.
DRAW = random.Random(0)
TEXTS = ["".join(DRAW.choices("abcdefgh", k=length)) for length in (99, 1, 30, 7, 45, 2)] + ["a" * 70]
ROWS = [{"text": text, "label": 0} for text in TEXTS]
DATA = {"max_length": 100}
# At a rate of 0.01 PyTorch parts from itself within ten steps, when its first weights change in their last bit.
ADAMW = {"steps": 10, "batch_size": len(ROWS), "lr": 0.002, "epsilon": 1e-4, "weight_decay": 0.1, "warmup": 0}
MODERN = {"norm": "rms", "ffn": "swiglu", "ffn_width": 16, "position": "rotary"}
CASES = {
    "as-published": MODERN
    | {"layers": 3, "mixing": ["delta_net", "convolution", "attention"], "bias": False, "kv_heads": 2},
    "biases-and-sites": MODERN
    | {
        "layers": 2,
        "mixing": ["convolution", "delta_net"],
        "convolution.kernel_size": 5,
        "delta_net.kernel_size": 2,
        "delta_net.key_size": 6,
        "norm_epsilon": 1e-3,
        "heads": 6,
        "kv_heads": 3,
        "head_size": 4,
        # The first group goes, the second keeps one head and the third both.
        "remove": ["layers.1.heads.0-2"],
        "freeze": ["layers.1.heads.4"],
    },
}


@pytest.fixture(scope="module", params=CASES)
def trained(request, ablate, tmp_path_factory):
    case, folder = Case(CASES[request.param], "causal_lm", DATA), tmp_path_factory.mktemp(request.param)
    variants = {"start": {"train.lr": 0, "train.steps": 1}, "gradient": overrides("train", GRADIENT_STEP)}
    train = ADAMW | {"shuffle": False, "evaluate_every": 10}
    study = write_study(folder, ROWS, task=case.task, data=DATA, model=case.model, train=train, variants=variants)
    return SimpleNamespace(case=case, study=study, **run_study(ablate, study))


def test_logits(trained, ablate):
    reference = Reference(trained.case, ROWS, trained.baseline)
    reference.assert_same_logits(ablate, trained.baseline, trained.study.with_name("train.jsonl"))


def test_gradients(trained):
    Reference(trained.case, ROWS, trained.start).assert_same_gradient(trained.gradient)


def test_ten_adamw_steps(trained):
    reference = Reference(trained.case, ROWS, trained.start)
    reference.assert_same_training(trained.baseline, ADAMW)
    start, end = weights_of(trained.start), weights_of(trained.baseline)
    assert any(mask.any() for mask in reference.frozen.values()) == ("freeze" in trained.case.model)
    for name, mask in reference.frozen.items():
        assert torch.equal(start[name][mask], end[name][mask]), name
