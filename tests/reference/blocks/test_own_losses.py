"""train.loss and train.extra_loss, against training with the same functions in PyTorch."""

import json
import shutil
from pathlib import Path

import own_losses
import pytest
import torch
import torch.nn.functional as F
from tiny_studies import Case, column, make_rows, read_csv, run_study, write_study
from torch_training import Reference

ROWS = make_rows(7)
# The second batch is not full, so it has padding among its examples too.
TRAIN = {"steps": 10, "batch_size": 4, "lr": 0.02, "epsilon": 1e-4, "warmup": 0, "shuffle": False, "evaluate_every": 10}
START = {"train.lr": 0, "train.steps": 1}


def study_with(folder, **sections):
    study = write_study(folder, ROWS, **sections)
    shutil.copy(Path(own_losses.__file__), folder / "losses.py")
    return study


class WithLoss(Reference):
    """`function` takes the logits, labels and hidden states of a batch, with no padding."""

    def __init__(self, case, run, function):
        super().__init__(case, ROWS, run)
        self.function, self.hidden = function, None
        head = self.model.head.output if self.model.classes else self.model.head.vocabulary
        head.register_forward_pre_hook(lambda _, inputs: setattr(self, "hidden", inputs[0]))

    def rows(self, example):
        logits = self.logits(example)
        if self.model.classes:
            return logits[None], self.labels[example, None], self.hidden[None]
        return logits[:-1], self.inputs[example][0][1:], self.hidden[:-1]

    def loss(self, examples):
        return self.function(*map(torch.cat, zip(*map(self.rows, examples), strict=True))).mean()


@pytest.mark.parametrize("task", ["causal_lm", pytest.param("classify", marks=pytest.mark.slow)])
def test_training_follows_pytorch_in_any_layout(with_torch, tmp_path, task):
    both = {"train.loss": "losses.py:smoothed", "train.extra_loss": "losses.py:small_state"}
    variants = {
        "start": START,
        "focal": {"train.loss": {"function": "losses.py:focal", "args": {"gamma": 3}}},
        "both": both | {"train.micro_batch_size": 3, "train.packing": False},
    }
    study = study_with(tmp_path, task=task, train=TRAIN, variants=variants)
    runs = run_study(with_torch, study)
    functions = {
        "focal": lambda logits, labels, _: own_losses.focal(logits, labels, 3),
        "both": lambda logits, labels, hidden: own_losses.smoothed(logits, labels) + own_losses.small_state(hidden),
    }
    for name, function in functions.items():
        WithLoss(Case({}, task), runs["start"], function).assert_same_training(runs[name], TRAIN)
    plain = Reference(Case({}, task), ROWS, runs["focal"]).loss(range(len(ROWS))).item()
    assert json.loads((runs["focal"] / "result.json").read_text())["validation"]["loss"] == pytest.approx(plain, 1e-4)


@pytest.mark.slow
def test_a_term_is_added_to_the_tasks_loss_on_several_devices(with_torch, tmp_path):
    variants = {"start": START, "term": {"train.extra_loss": "losses.py:small_state", "train.parallel": "data"}}
    runs = run_study(with_torch, study_with(tmp_path, train=TRAIN, variants=variants), "--devices", 2)

    def function(logits, labels, hidden):
        return F.cross_entropy(logits, labels) + own_losses.small_state(hidden)

    WithLoss(Case({}), runs["start"], function).assert_same_training(runs["term"], TRAIN)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "data", "function"),
    [
        ("regress", {"label": ["amount", "size"]}, "squared_error"),
        ("multilabel", {"label": ["flag", "binary"]}, "binary"),
        ("tag", {"text": "words", "label": "tags"}, "plain"),
        ("masked_lm", {}, "plain"),
        ("embed", {"text_pair": "second", "label": "binary"}, "cosine_error"),
    ],
)
def test_each_tasks_own_loss_can_be_written_in_pytorch(with_torch, tmp_path, task, data, function):
    variants = {"own": {"train.loss": f"losses.py:{function}"}}
    runs = run_study(with_torch, study_with(tmp_path, task=task, data=data, train=TRAIN, variants=variants))
    built_in, own = (read_csv(runs[name] / "metrics.csv") for name in ("baseline", "own"))
    for name in ("loss", "gradient_norm"):
        assert column(own, name) == pytest.approx(column(built_in, name), rel=5e-4)


@pytest.mark.slow
def test_only_a_change_to_the_graph_retrains(with_torch, tmp_path):
    study = study_with(tmp_path, train=TRAIN, variants={"focal": {"train.loss": "losses.py:focal"}})
    source = tmp_path / "losses.py"

    def trained_at():
        return {name: (run / "result.json").stat().st_mtime_ns for name, run in run_study(with_torch, study).items()}

    first = trained_at()
    source.write_text("# A comment.\n" + source.read_text())
    assert trained_at() == first
    source.write_text(source.read_text().replace("gamma=2.0", "gamma=1.0"))
    assert {name for name, time in trained_at().items() if time != first[name]} == {"focal"}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("weighted", 'reduction="none"'),
        pytest.param("summed", "sum over the rows", marks=pytest.mark.slow),
        pytest.param("balanced_use", "depends on other rows", marks=pytest.mark.slow),
        pytest.param("noisy", "random numbers", marks=pytest.mark.slow),
    ],
)
def test_a_loss_that_the_layout_would_change_is_refused(with_torch, tmp_path, function, cause):
    study = study_with(tmp_path, train={"loss": f"losses.py:{function}"})
    refusal = with_torch("plan", study, "--no-compile", cwd=tmp_path, status=2).stderr
    assert function in refusal
    assert cause in refusal


def test_keys_that_cannot_hold_are_refused_before_python_runs(ablate, tmp_path):
    def refusal(env=(), **train):
        study = study_with(tmp_path, train=train)
        return ablate("plan", study, cwd=tmp_path, status=2, env={"ABLATE_PYTHON": "absent"} | dict(env)).stderr

    assert "train.label_smoothing" in refusal(loss="losses.py:focal", label_smoothing=0.1)
    assert "ideas.py:my_loss" in refusal(loss="focal")
    assert "--allow-code" in refusal({"ABLATE_NO_CODE": 1}, extra_loss="losses.py:focal")
