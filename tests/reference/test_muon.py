"""Muon, against torch.optim.Muon for the layers' matrices and torch.optim.AdamW for the rest."""

import json
import math
import shutil

import pytest
import torch
from checkpoints import LABELS
from safetensors.torch import load_file
from tiny_studies import Case, column, make_rows, overrides, read_csv, run_study, write_study
from torch_training import Reference, assert_same_weights, weights_of
from vision_checkpoints import load, make, pixel_values, write_images

ROWS = make_rows(11)
# With a smaller epsilon, Adam blows the rounding of the keys' bias's gradient, which is really 0, up to whole steps.
TRAIN = {"optimizer": "muon", "steps": 10, "batch_size": 4, "lr": 0.01, "epsilon": 1e-4, "weight_decay": 0.1}
TRAIN |= {"shuffle": False, "evaluate_every": 10}
MUON = {"momentum": 0.95, "muon.nesterov": True, "muon.ns_steps": 5, "muon.lr_scale": 1}
MUON |= {"muon.adjust_lr_fn": "match_rms_adamw"}
FROZEN = {"freeze": ["embeddings.position", "layers.0.heads.3", "layers.0.neurons.4-11"]}
VARIANTS = {
    "baseline": ({}, {}),
    "original": ({"muon.adjust_lr_fn": "original", "muon.lr_scale": 3, "momentum": 0.9, "beta1": 0.5}, {}),
    "plain": ({"muon.adjust_lr_fn": "spectral_unclamped", "muon.nesterov": False, "muon.ns_steps": 3}, {}),
    "accumulated": ({"micro_batch_size": 3, "lr": 0.02}, {}),
    "sharded": ({"parallel": "sharded", "lr": 0.015}, {}),
    "frozen": ({}, FROZEN),
}


class MuonWithAdamW(torch.optim.Optimizer):
    def __init__(self, hidden, others, train):
        train = MUON | train
        self.muon = torch.optim.Muon(
            hidden,
            train["lr"] * train["muon.lr_scale"],
            train["weight_decay"],
            train["momentum"],
            **{key: train[f"muon.{key}"] for key in ("nesterov", "ns_steps", "adjust_lr_fn")},
        )
        groups = [
            {"params": [p for p in others if p.ndim > 1], "weight_decay": train["weight_decay"]},
            {"params": [p for p in others if p.ndim == 1], "weight_decay": 0},
        ]
        self.adamw = torch.optim.AdamW(groups, train["lr"], (train.get("beta1", 0.9), 0.999), train["epsilon"])
        super().__init__(self.adamw.param_groups + self.muon.param_groups, {})

    def step(self):
        self.muon.step()
        self.adamw.step()


def train_in_pytorch(start, settings=(), model=()):
    def make_optimizer(module, train):
        hidden = {name for name, p in module.weights().items() if name.startswith("layers.") and p.ndim == 2}
        weights = module.weights().items()
        return MuonWithAdamW([p for n, p in weights if n in hidden], [p for n, p in weights if n not in hidden], train)

    reference = Reference(Case(dict(model)), ROWS, start)
    return reference.train(MUON | TRAIN | dict(settings), make_optimizer=make_optimizer), reference.model.weights()


@pytest.fixture
def unrounded(monkeypatch):
    """PyTorch iterates in bf16, whose rounding would hide small mistakes."""
    monkeypatch.setattr(torch, "bfloat16", torch.float64)


@pytest.fixture(scope="module")
def runs(ablate, tmp_path_factory):
    cases = VARIANTS | {"start": ({"lr": 0}, {}), "bf16": ({"precision": "bf16"}, {})}
    variants = {name: overrides("train", train) | overrides("model", model) for name, (train, model) in cases.items()}
    del variants["baseline"]
    study = write_study(tmp_path_factory.mktemp("muon"), ROWS, train=TRAIN, variants=variants)
    return run_study(ablate, study, "--devices", 2)


@pytest.mark.parametrize("name", VARIANTS)
def test_ten_steps(runs, name, unrounded):
    log, weights = train_in_pytorch(runs["start"], *VARIANTS[name])
    metrics = read_csv(runs[name] / "metrics.csv")
    for quantity, values in log.items():
        assert column(metrics, quantity) == pytest.approx(values, rel=1e-4, abs=1e-9), quantity
    assert_same_weights(weights_of(runs[name]), weights, atol=2e-5, rtol=0)
    assert json.loads((runs[name] / "result.json").read_text())["hardware"]["devices"] == 1 + (name == "sharded")


@pytest.mark.parametrize("name", ["baseline", "bf16"])
def test_ten_steps_against_pytorchs_own_rounding(runs, name):
    log, theirs = train_in_pytorch(runs["start"])
    assert column(read_csv(runs[name] / "metrics.csv"), "loss") == pytest.approx(log["loss"], abs=0.03)
    start, ours = weights_of(runs["start"]), weights_of(runs[name])
    error, change = (math.hypot(*((a[key] - theirs[key]).norm().item() for key in a)) for a in (ours, start))
    assert error / change < 0.1


def test_runs_in_a_group_and_their_resume(ablate, runs, tmp_path, unrounded):
    train = TRAIN | {"together": 2, "checkpoint": {"every": 5, "keep": 2}}
    study = write_study(tmp_path, ROWS, train=train, seeds=2)
    run = run_study(ablate, study, "--devices", 1)["baseline"]
    assert json.loads((run / "result.json").read_text())["hardware"]["together"] == 2
    weights = weights_of(run)
    assert_same_weights(weights, train_in_pytorch(runs["start"])[1], atol=2e-5, rtol=0)

    def kept_in(state):
        return {
            key.removeprefix(f"{state}/") for key in load_file(run / f"checkpoints/step-5/{state}-part-0.safetensors")
        }

    parts = ["attention.query", "attention.key", "attention.value", "attention.output", "ffn.up", "ffn.down"]
    assert kept_in("momentum") == {f"layers.0.{part}.weight" for part in parts}
    assert kept_in("mean") == kept_in("variance") == set(weights) - kept_in("momentum")

    for each in run.parent.glob("seed-*"):
        (each / "result.json").unlink()
        shutil.rmtree(each / "model")
        shutil.rmtree(each / "checkpoints/step-10")
    assert "goes on from step 5" in ablate("run", study, "--out", tmp_path / "out", "--devices", 1).stderr
    assert_same_weights(weights_of(run), weights, atol=0, rtol=0)


def test_a_resnets_kernels_have_a_row_for_each_filter(ablate, tmp_path, unrounded):
    count, steps = 6, 3
    write_images(tmp_path, count)
    (tmp_path / "resnet").mkdir()
    folder = make(tmp_path / "resnet", "basic")
    train = TRAIN | {"steps": steps, "batch_size": count, "schedule": "constant", "warmup": 0, "clip": 0}
    data = {"train": "rows.jsonl", "validation": "rows.jsonl", "image": "photo"}
    study = {"name": "tiny", "task": "classify", "data": data, "model": {"from": str(folder)}, "train": train}
    (tmp_path / "study.yaml").write_text(json.dumps(study | {"seeds": 1}))
    ablate("export", run_study(ablate, tmp_path / "study.yaml")["baseline"], tmp_path / "export")

    model = load(folder).train()
    kernels = {name: p for name, p in model.named_parameters() if ".stages." in name and p.ndim == 4}
    matrices = [kernel.detach().flatten(1) for kernel in kernels.values()]  # views
    optimizer = MuonWithAdamW(matrices, [p for name, p in model.named_parameters() if name not in kernels], train)
    pixels = pixel_values(folder, [tmp_path / f"{number}.jpg" for number in range(count)])
    for _ in range(steps):
        model.zero_grad()
        model(pixels, labels=torch.arange(count) % len(LABELS)).loss.backward()
        for matrix, kernel in zip(matrices, kernels.values(), strict=True):
            matrix.grad = kernel.grad.flatten(1)
        optimizer.step()
    exported = dict(load(tmp_path / "export").named_parameters())
    torch.testing.assert_close(exported, dict(model.named_parameters()), rtol=0, atol=2e-4)


def test_its_flops_state_and_words(ablate, runs, tmp_path):
    study = write_study(tmp_path, ROWS, train=TRAIN, variants={"adamw": {"train.optimizer": "adamw"}})
    muon, adamw = json.loads(ablate("plan", study, "--json").stdout)["variants"]
    shapes = [(16, 16)] * 4 + [(16, 64)] * 2
    each_step = 5 * sum(4 * short * short * long + 2 * short**3 for short, long in shapes)
    assert muon["flops_per_run"] - adamw["flops_per_run"] == pytest.approx(TRAIN["steps"] * each_step)

    def profile(*flags):
        return json.loads(ablate("profile", study, "--json", "--steps", 1, *flags).stdout)

    muon, adamw = profile(), profile("--variant", "adamw")
    assert muon["step"]["flops"] - adamw["step"]["flops"] == pytest.approx(each_step)
    saved = sum(b["state_bytes"] - a["state_bytes"] for a, b in zip(muon["parts"], adamw["parts"], strict=True))
    assert saved == 4 * sum(rows * columns for rows, columns in shapes)

    report = (runs["baseline"].parents[2] / "results.json").read_text()
    assert "The optimizer is Muon" in report
    assert "momentum=0.95" in report


def test_the_methods_describe_it_in_a_variant(ablate, tmp_path):
    study = write_study(tmp_path, ROWS, train={"steps": 1}, variants={"other": {"train.optimizer": "muon"}})
    report = (run_study(ablate, study)["other"].parents[2] / "results.json").read_text()
    assert "For other: The optimizer is Muon" in report and "train.momentum=0.95, train.muon.nesterov=true" in report
