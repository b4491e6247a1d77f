"""Schedules, optimizers, losses, rates by selector and averaged weights, against PyTorch, Transformers and Optax."""

import json
import shutil

import jax
import numpy as np
import optax
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from sklearn.utils.class_weight import compute_class_weight
from tiny_studies import Case, column, make_rows, overrides, read_csv, run_study, write_study
from torch.optim import swa_utils
from torch_training import Reference, assert_same_weights, make_optimizer, weights_of

# The classes are uneven, and ten steps cross three epochs' ends, each with a smaller batch.
ROWS = [row | {"label": int(label)} for row, label in zip(make_rows(11), "00100201000", strict=True)]
# With a smaller epsilon, Adam blows the rounding of a gradient that is really 0 up to whole steps.
TRAIN = {"steps": 10, "batch_size": 4, "lr": 0.01, "epsilon": 1e-4, "shuffle": False, "evaluate_every": 10}
TRAIN |= {"weight_decay": 0.5}
WSD = {"schedule": "wsd"}
SMOOTH = {"label_smoothing": 0.2, "z_loss": 0.05}
VARIANTS = {
    "baseline": {},
    "wsd": WSD,
    "wsd-cosine": WSD | {"wsd.decay_type": "cosine", "wsd.decay_steps": 5, "final_lr": 0.2, "warmup": 3},
    "wsd-overlapping": WSD | {"wsd.decay_type": "1-sqrt", "wsd.decay_steps": 0.75, "warmup": 4},
    "inverse-sqrt": {"schedule": "inverse_sqrt", "warmup": 3},
    "inverse-sqrt-timescale": {"schedule": "inverse_sqrt", "inverse_sqrt.timescale": 2, "warmup": 0},
    "lion": {"optimizer": "lion", "lr": 0.003},
    "lion-betas": {"optimizer": "lion", "lr": 0.003, "beta1": 0.5, "beta2": 0.7},
    "adafactor": {"optimizer": "adafactor"},
    # The head's rate passes 1 / √t, where Adafactor holds it.
    "adafactor-sharded": {"optimizer": "adafactor", "parallel": "sharded", "lr_scale": {"head": 70}}
    | {"adafactor.beta2_decay": -0.5, "adafactor.eps1": 1e-5, "adafactor.eps2": 0.05, "adafactor.d": 1.2},
    "smoothed": SMOOTH,
    "weighted-accumulated": SMOOTH | {"class_weights": {"1": 5, "2": 0.5}, "micro_batch_size": 3},
    "balanced-on-two-devices": {"class_weights": "balanced", "parallel": "data", "packing": False},
    "by-selector": {
        "lr_scale": {"embeddings": 3, "embeddings.position": 0.5, "layers.0": 0.5, "layers.*.ffn": 4},
        "weight_decay_scale": {"embeddings.token": 0, "layers.0.attention": 5},
    },
}
AVERAGES = {
    "ema": {"average": "ema", "ema_decay": 0.7},
    "late-ema": {"average": "ema", "ema_decay": 0.3, "average_after": 6},
    "uniform": {"average": "uniform"},
    "uniform-sharded": {"average": "uniform", "average_after": 0.2, "parallel": "sharded"},
}
BY_UNIT = {"layers.0.heads.1-2": 3, "layers.0.heads.2": 0.5, "layers.0.neurons.4-11": 0.25}


class OptaxLion(torch.optim.Optimizer):
    def __init__(self, groups, train):
        super().__init__(groups, {"lr": train["lr"]})
        self.betas = {name: train[key] for name, key in {"b1": "beta1", "b2": "beta2"}.items() if key in train}

    def step(self):
        # One vector for each group, since JAX compiles for every shape.
        for group in self.param_groups:
            weights = torch.nn.utils.parameters_to_vector(group["params"]).detach().numpy()
            grads = torch.nn.utils.parameters_to_vector([p.grad for p in group["params"]]).numpy()
            lion = optax.lion(group["lr"], weight_decay=group["weight_decay"], **self.betas)
            with jax.enable_x64():
                updates, group["kept"] = lion.update(grads, group.get("kept") or lion.init(weights), weights)
            torch.nn.utils.vector_to_parameters(torch.tensor(weights + np.asarray(updates)), group["params"])


class WithOptions(Reference):
    """Trains with the study's loss, optimizer and parameter groups."""

    def __init__(self, start, keys, case=None):
        self.case = case or Case({})
        super().__init__(self.case, ROWS, start)
        self.keys = TRAIN | keys

    def class_weights(self):
        given = self.keys.get("class_weights")
        if given == "balanced":
            given = compute_class_weight("balanced", classes=np.unique(self.labels), y=self.labels.numpy())
        elif isinstance(given, dict):
            given = [given.get(str(label), 1) for label in self.labels.unique().tolist()]
        return None if given is None else torch.tensor(given, dtype=torch.float64)

    def logits_and_targets(self, examples):
        if self.model.classes:
            return torch.stack([self.logits(i) for i in examples]), self.labels[list(examples)]
        cap = self.case.model["softcap.logits"]
        logits = torch.cat([Reference.logits(self, i)[:-1] for i in examples])
        return cap * torch.tanh(logits / cap), torch.cat([self.inputs[i][0][1:] for i in examples])

    def loss(self, examples):
        logits, targets = self.logits_and_targets(examples)
        loss = F.cross_entropy(
            logits, targets, self.class_weights(), label_smoothing=self.keys.get("label_smoothing", 0)
        )
        return loss + self.keys.get("z_loss", 0) * logits.logsumexp(1).square().mean()

    def plain_loss(self):
        return F.cross_entropy(*self.logits_and_targets(range(len(ROWS)))).item()

    def factors(self, key):
        """For each entry of each parameter."""
        factors = {name: torch.ones_like(value) for name, value in self.model.weights().items()}
        for selector, factor in key.items():
            self.model.config["freeze"] = [selector]
            for name, mask in self.model.frozen().items():
                factors[name][mask] *= factor
        return factors

    def make_optimizer(self, model, train):
        if train["optimizer"] == "lion":
            return OptaxLion(make_optimizer(model, train).param_groups, self.keys)
        rates, decays = (self.factors(train.get(key, {})) for key in ("lr_scale", "weight_decay_scale"))
        groups = [
            {
                "params": [value],
                "lr": train["lr"] * rates[name].unique().item(),
                "weight_decay": train["weight_decay"] * decays[name].unique().item() * (value.ndim > 1),
            }
            for name, value in model.weights().items()
        ]
        if train["optimizer"] == "adamw":
            return torch.optim.AdamW(groups, eps=train["epsilon"])
        own = {key: train[f"adafactor.{key}"] for key in ("beta2_decay", "d") if f"adafactor.{key}" in train}
        eps = (train.get("adafactor.eps1", torch.finfo(torch.float32).eps), train.get("adafactor.eps2", 1e-3))
        return torch.optim.Adafactor(groups, eps=eps, **own)

    def run(self, after_step=lambda: None):
        return self.train(self.keys, after_step, self.make_optimizer)


@pytest.fixture(scope="module")
def runs(ablate, tmp_path_factory):
    cases = VARIANTS | AVERAGES | {"start": {"lr": 0}, "by-unit": {"lr_scale": BY_UNIT}}
    variants = {name: overrides("train", keys) for name, keys in cases.items() if keys}
    variants["zeros"] = {"train.lr": 0, "model.zero_init": ["attention", "ffn", "head"]}
    study = write_study(tmp_path_factory.mktemp("options"), ROWS, train=TRAIN, variants=variants)
    return run_study(ablate, study, "--devices", 2)


def assert_same_run(run, reference, log, weights=None):
    metrics = read_csv(run / "metrics.csv")
    # With groups, PyTorch's log has the first one's rate.
    for quantity in ("loss", "gradient_norm") if "lr_scale" in reference.keys else log:
        assert column(metrics, quantity) == pytest.approx(log[quantity], rel=1e-4, abs=1e-9), quantity
    ours, theirs = weights_of(run), weights or reference.model.weights()
    # The keys' bias cancels in the softmax, so its gradient is rounding error, of which Lion takes the sign.
    del ours["layers.0.attention.key.bias"], theirs["layers.0.attention.key.bias"]
    assert_same_weights(ours, theirs, atol=2e-5, rtol=0)


def validation_loss(run):
    return json.loads((run / "result.json").read_text())["validation"]["loss"]


@pytest.mark.parametrize("name", VARIANTS)
def test_ten_steps_and_a_plain_validation_loss(runs, name):
    reference = WithOptions(runs["start"], VARIANTS[name])
    assert_same_run(runs[name], reference, reference.run())
    assert validation_loss(runs[name]) == pytest.approx(reference.plain_loss(), rel=1e-4)


def test_rates_for_heads_and_neurons(runs):
    reference = WithOptions(runs["start"], {})
    factors = reference.factors(BY_UNIT)
    before = {name: value.detach().clone() for name, value in reference.model.weights().items()}

    def rescale_step():
        for name, value in reference.model.weights().items():
            value.data = before[name].lerp_(value.data, factors[name]).clone()

    assert_same_run(runs["by-unit"], reference, reference.run(rescale_step))


def test_any_layers_selector_scales_the_shared_weights(ablate, tmp_path):
    model, train = {"layers": 2, "shared_layers": "ffn"}, TRAIN | {"steps": 2, "lr_scale": {"layers.1": 0}}
    study = write_study(tmp_path, ROWS, model=model, train=train, variants={"start": {"train.lr": 0}})
    runs = run_study(ablate, study)
    start, end = (weights_of(runs[name]) for name in ("start", "baseline"))
    moved = {name.split(".")[2] for name in start if name.startswith("layers.") and (start[name] != end[name]).any()}
    assert moved == {"attention", "attention_norm"}


def test_a_language_models_fused_loss(ablate, tmp_path):
    case, keys = Case({"softcap.logits": 2}, "causal_lm"), SMOOTH | {"micro_batch_size": 3}
    study = write_study(
        tmp_path, ROWS, task=case.task, model=case.model, train=TRAIN | keys, variants={"start": {"train.lr": 0}}
    )
    runs = run_study(ablate, study)
    reference = WithOptions(runs["start"], keys, case)
    assert_same_run(runs["baseline"], reference, reference.run())
    assert validation_loss(runs["baseline"]) == pytest.approx(reference.plain_loss(), rel=1e-4)


def test_one_logit_is_weighted_as_two(ablate, tmp_path):
    case, keys = (
        Case({"head.one_logit": True}, data={"label": "binary"}),
        {"class_weights": [1, 4], "lr": 0, "steps": 1},
    )
    study = write_study(tmp_path, ROWS, data=case.data, model=case.model, train=TRAIN | keys)
    run = run_study(ablate, study)["baseline"]
    logits, targets = WithOptions(run, keys, case).logits_and_targets(range(4))
    weights = 1 + 3 * targets.double()
    assert len(weights.unique()) == 2
    total = F.binary_cross_entropy_with_logits(logits[:, 0], targets.double(), weights, reduction="sum")
    assert column(read_csv(run / "metrics.csv"), "loss") == pytest.approx([(total / weights.sum()).item()], rel=1e-5)


def test_tags_are_balanced_by_their_words(ablate, tmp_path):
    tags = [tag for row in ROWS for tag in row["tags"]]
    names = np.unique(tags)
    weights = dict(zip(names, compute_class_weight("balanced", classes=names, y=tags).tolist(), strict=True))
    variants = {"named": {"train.class_weights": weights}, "none": {"train.class_weights": "none"}}
    train = TRAIN | {"class_weights": "balanced", "steps": 2}
    study = write_study(
        tmp_path, ROWS, task="tag", data={"text": "words", "label": "tags"}, train=train, variants=variants
    )
    losses = {name: column(read_csv(run / "metrics.csv"), "loss") for name, run in run_study(ablate, study).items()}
    assert losses["baseline"] == pytest.approx(losses["named"], rel=1e-6)
    assert losses["baseline"] != pytest.approx(losses["none"], rel=1e-3)


def averaged_in_pytorch(start, keys):
    """Gives the reference with the averaged model, its log, and the average's loss after each step."""
    reference, judge = WithOptions(start, keys), WithOptions(start, keys)
    is_ema = keys["average"] == "ema"
    average = swa_utils.AveragedModel(
        reference.model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(keys["ema_decay"]) if is_ema else None
    )
    after = keys.get("average_after", 0 if is_ema else 0.75)
    losses = []

    def update():
        started = len(losses) >= (after * TRAIN["steps"] if after < 1 else after)
        if started:
            average.update_parameters(reference.model)
        judge.model = average.module if started else reference.model
        losses.append(judge.plain_loss())

    return judge, reference.run(update), losses


@pytest.mark.parametrize("name", AVERAGES)
def test_the_average_is_what_is_scored_and_saved(runs, name):
    averaged, log, losses = averaged_in_pytorch(runs["start"], AVERAGES[name])
    assert_same_run(runs[name], averaged, log)
    assert validation_loss(runs[name]) == pytest.approx(losses[-1], rel=1e-4)
    # Ten times the tolerance above, so that the last step's weights would not pass for the average.
    last = weights_of(runs["baseline"])
    assert max((value - last[key]).abs().max() for key, value in weights_of(runs[name]).items()) > 2e-4


def test_the_average_is_what_is_exported(ablate, runs, tmp_path):
    ablate("export", runs["ema"], tmp_path / "export")
    [table] = [x for name, x in load_file(tmp_path / "export/model.safetensors").items() if x.shape == (3, 16)]
    assert torch.equal(table.double(), weights_of(runs["ema"])["head.output.weight"])


@pytest.mark.parametrize("together", [1, 2])
def test_the_best_average_is_kept_and_survives_a_resume(ablate, runs, tmp_path, together):
    # The commonest class hardly counts in training, so the last average is not the best.
    keys = AVERAGES["ema"] | {"class_weights": [0.001, 5, 1], "evaluate_every": 1, "select": "loss"}
    keys |= {"optimizer": "adafactor", "lr": 0.08}
    train = TRAIN | keys | {"together": together, "checkpoint": {"every": 2, "keep": 5}}
    study = write_study(tmp_path, ROWS, train=train, seeds=together)
    run = run_study(ablate, study, "--devices", 1)["baseline"]
    result = json.loads((run / "result.json").read_text())
    _, _, losses = averaged_in_pytorch(runs["start"], keys)
    assert column(read_csv(run / "metrics.csv"), "validation_loss") == pytest.approx(losses, rel=1e-4)
    assert 1 < result["best_step"] == 1 + losses.index(min(losses)) < 4
    assert WithOptions(run, keys).plain_loss() == pytest.approx(min(losses), rel=1e-4)
    assert result["hardware"].get("together", 1) == together

    def files():
        names = ["model/model.safetensors", "metrics.csv", "checkpoints/step-10/averaged_weights-part-0.safetensors"]
        return [(run / name).read_bytes() for name in names]

    whole = files()
    for each in run.parent.glob("seed-*"):
        (each / "result.json").unlink()
        for name in ("model", *(f"checkpoints/step-{step}" for step in (6, 8, 10))):
            shutil.rmtree(each / name)
    assert "goes on from step 4" in ablate("run", study, "--out", tmp_path / "out", "--devices", 1).stderr
    assert files() == whole


def test_only_the_last_projections_start_at_zero(runs):
    zeroed = {"layers.0.attention.output.weight", "layers.0.ffn.down.weight", "head.output.weight"}
    usual = weights_of(runs["start"])
    assert all(usual[name].any() for name in zeroed)
    expected = {name: value * (name not in zeroed) for name, value in usual.items()}
    assert_same_weights(weights_of(runs["zeros"]), expected, atol=0, rtol=0)


def test_the_methods_say_what_was_done(runs):
    report = (runs["baseline"].parents[2] / "results.json").read_text()
    for words in [
        "the learning rate stays constant, and in the last 20% of the steps it falls linearly.",
        "The training loss has class weights and label smoothing of 0.2 and a z-loss of 0.05; the validation",
        "The weight decay is multiplied by 0 for embeddings.token and by 5 for layers.0.attention.",
        "the mean of the weights after each step, leaving out the first 75% of the steps. An evaluation in that time",
        "For lion: The optimizer is Lion, with betas of 0.9 and 0.99.",
    ]:
        assert words in report
