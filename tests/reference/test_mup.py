"""μP: ten steps against PyTorch with its multipliers, and a coordinate check (Yang et al., 2022, appendix D.1)."""

import math

import pytest
import torch
from tiny_studies import Case, column, columns, make_rows, overrides, read_csv, run_study, write_study
from torch_training import Reference, assert_same_weights, weights_of

ROWS = make_rows(8)
TRAIN = {"batch_size": 8, "shuffle": False, "warmup": 0, "schedule": "constant", "clip": 0}


def reference_for(model, run):
    reference = Reference(Case(model), ROWS, run)
    if "mup.base_width" in model:
        growth, size = model["width"] / model["mup.base_width"], model["width"] / model["heads"]
        reference.model.head.output.register_forward_pre_hook(lambda _, x: x[0] / growth)
        # PyTorch divides by √size itself.
        factor = math.sqrt(model.get("mup.base_head_size", 64) / size)
        reference.model.layers["0"].attention.query.register_forward_hook(lambda _, x, y: y * factor)
    return reference


def is_hidden(name, value):
    return value.ndim == 2 and name.startswith(("layers.", "head.pooler."))


def test_its_start_and_ten_steps(ablate, tmp_path):
    plain = {"width": 16, "heads": 4, "head.pooler": "tanh"}
    model = plain | {"mup.base_width": 4, "mup.base_head_size": 9}
    train = TRAIN | {"steps": 10, "evaluate_every": 10, "lr": 0.02, "epsilon": 1e-4, "weight_decay": 0.5}
    variants = {"start": {"train.lr": 0}, "standard": {"train.lr": 0, "model.mup.base_width": 0}}
    runs = run_study(ablate, write_study(tmp_path, ROWS, model=model, train=train, variants=variants))
    halved = {name: x / 2 if is_hidden(name, x) else x for name, x in weights_of(runs["standard"]).items()}
    assert_same_weights(weights_of(runs["start"]), halved, atol=0, rtol=0)

    def make_optimizer(module, train):
        groups = []
        for name, value in module.weights().items():
            growth = 4 if is_hidden(name, value) else 1
            decay = train["weight_decay"] * growth * (value.ndim > 1)
            groups.append({"params": [value], "lr": train["lr"] / growth, "weight_decay": decay})
        return torch.optim.AdamW(groups, eps=train["epsilon"])

    reference = reference_for(model, runs["start"])
    log = reference.train(train, make_optimizer=make_optimizer)
    assert column(read_csv(runs["baseline"] / "metrics.csv"), "loss") == pytest.approx(log["loss"], rel=1e-4)
    assert_same_weights(weights_of(runs["baseline"]), reference.model.weights(), atol=2e-5, rtol=0)


WIDTHS = (32, 512)
WAYS = {
    "standard": ({}, {}),
    "adamw": ({"mup.base_width": 32}, {}),
    "lion": ({"mup.base_width": 32}, {"optimizer": "lion"}),
    "muon": ({"mup.base_width": 32}, {"optimizer": "muon"}),
    "muon-original": ({"mup.base_width": 32}, {"optimizer": "muon", "muon.adjust_lr_fn": "original"}),
}


def activations(model, run):
    """From the run's weights. The logits are ablate's own, and vouch for the rest."""
    reference, seen = reference_for(model, run), {}
    layer = reference.model.layers["0"]
    parts = {"value": layer.attention.value, "attention": layer.attention, "up": layer.ffn.up, "ffn": layer.ffn}
    for name, part in (parts | {"embeddings": reference.model.embeddings.token}).items():
        part.register_forward_hook(lambda _, x, y, name=name: seen.setdefault(name, []).append(y))
    with torch.no_grad():
        theirs = torch.stack([reference.logits(i) for i in range(len(ROWS))])
    ours = torch.tensor(columns(read_csv(run / "predictions.csv"), "logit_"), dtype=torch.float64)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    return {name: torch.cat(values) for name, values in seen.items()} | {"logits": ours}


def growth_of_changes(ablate, folder, ways):
    """For each way and activation: how much further three steps move its entries at 16 times the width."""
    variants, models = {}, {}
    for way in ways:
        keys, train = WAYS[way]
        for width in WIDTHS:
            models[way, width] = {"width": width, "heads": 2, "init_std": 0.15} | keys
            for when, lr in {"start": 0, "end": 2e-3}.items():
                settings = overrides("model", models[way, width]) | overrides("train", train | {"lr": lr})
                variants[f"{way}-{width}-{when}"] = settings
    train = TRAIN | {"steps": 3, "evaluate_every": 3}
    runs = run_study(ablate, write_study(folder, ROWS, model={"layers": 1}, train=train, variants=variants))

    def changes(way, width):
        start, end = (activations(models[way, width], runs[f"{way}-{width}-{when}"]) for when in ("start", "end"))
        return {name: (end[name] - start[name]).square().mean().sqrt().item() for name in start}

    pairs = {way: [changes(way, width) for width in WIDTHS] for way in ways}
    return {way: {name: wide[name] / narrow[name] for name in wide} for way, (narrow, wide) in pairs.items()}


def assert_steady(growth):
    # A wrong power of the width would give 4, or a quarter.
    assert all(0.5 < factor < 2 for factor in growth.values()), growth


def test_the_coordinate_check(ablate, tmp_path):
    growth = growth_of_changes(ablate, tmp_path, ["standard", "adamw"])
    assert_steady(growth["adamw"])
    assert all(factor > 4 for name, factor in growth["standard"].items() if name != "embeddings"), growth["standard"]


@pytest.mark.slow
def test_the_coordinate_check_with_other_optimizers(ablate, tmp_path):
    for growth in growth_of_changes(ablate, tmp_path, ["lion", "muon", "muon-original"]).values():
        assert_steady(growth)


@pytest.mark.slow
def test_muon_moves_a_routers_logits_alike_at_any_width(ablate, tmp_path):
    """By the spectral condition (Yang et al., 2023): a step's spectral norm goes as √(rows / columns)."""
    widths, ways = (8, 128), ("match_rms_adamw", "original", "spectral_unclamped")
    variants = {f"start-{width}": {"model.width": width, "train.lr": 0} for width in widths}
    variants |= {f"{way}-{w}": {"model.width": w, "train.muon.adjust_lr_fn": way} for way in ways for w in widths}
    model = {"layers": 1, "width": 16, "heads": 2, "ffn_width": 4, "experts.count": 3, "mup.base_width": 8}
    train = TRAIN | {"steps": 1, "optimizer": "muon", "lr": 0.01, "weight_decay": 0}
    runs = run_study(ablate, write_study(tmp_path, ROWS, model=model, train=train, variants=variants))

    def size_of_step(way, width):
        start, end = (weights_of(runs[f"{name}-{width}"])["layers.0.ffn.router.weight"] for name in ("start", way))
        return torch.linalg.matrix_norm(end - start, 2).item() * math.sqrt(width)

    assert_steady({way: size_of_step(way, widths[1]) / size_of_step(way, widths[0]) for way in ways})


@pytest.mark.slow
def test_a_stored_models_attention_scale_follows_the_keys_of_mup(ablate, tmp_path):
    model, train = {"layers": 1, "width": 16, "heads": 2, "mup.base_width": 8}, TRAIN | {"steps": 1, "lr": 0}
    changes = {"standard": {"model.mup.base_width": 0}, "smaller": {"model.head_size": 2}}
    first = run_study(ablate, write_study(tmp_path / "first", ROWS, model=model, train=train, variants=changes))
    model |= {"from": str(first["baseline"]), "pretrained": False}
    study = write_study(tmp_path / "second", ROWS, model=model, train=train, variants=changes)
    study.write_text(study.read_text().replace('"tokenizer": "characters", ', ""))
    second = run_study(ablate, study)
    assert set(second) == {"baseline", *changes}
    for name, run in first.items():
        assert read_csv(second[name] / "predictions.csv") == read_csv(run / "predictions.csv"), name
