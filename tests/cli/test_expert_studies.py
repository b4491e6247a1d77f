"""A mixture of experts in a study: its layouts, its size, and mistakes in its keys."""

import json

import pytest
from studies import column, read_json, write_study

RUN = "runs/baseline/seed-0"
EXPERTS = {"count": 4, "active": 2, "shared": 1, "router_aux_loss_coef": 0.5, "router_z_loss_coef": 0.1}
# The last layer sees only the first token of each example.
MODEL = {"layers": 2, "dropout": 0.2, "init_std": 0.2, "ffn_width": 12, "pooling": "first", "experts": EXPERTS}
TRAIN = {"batch_size": 32, "epochs": 2, "epsilon": 1e-4}


def assert_same_run(ours, theirs):
    for name in ("loss", "gradient_norm", "validation_loss", "max_expert_load"):
        assert column(ours, name) == pytest.approx(column(theirs, name), rel=2e-4), name


@pytest.fixture(scope="module")
def study(ablate, tmp_path_factory):
    path = write_study(tmp_path_factory.mktemp("experts"), model=MODEL, train=TRAIN)
    ablate("run", path, "--out", path.parent / "plain", "--devices", 1)
    return path


@pytest.mark.parametrize(
    ("settings", "devices"),
    [
        (["train.packing=false", "train.recompute=true"], 1),
        (["train.parallel=sharded"], 4),
        pytest.param(["train.parallel=data"], 2, marks=pytest.mark.slow),
        (["seeds=2", "train.together=2"], 1),
    ],
)
def test_a_layout_changes_nothing(ablate, study, tmp_path, settings, devices):
    ablate("run", study, "--out", tmp_path, "--devices", devices, *(f"--set={setting}" for setting in settings))
    assert_same_run(tmp_path / RUN, study.parent / "plain" / RUN)
    hardware = read_json(tmp_path / RUN / "result.json")["hardware"]
    assert (hardware["devices"], hardware["together"]) == (devices, 1 + ("seeds=2" in settings))


def test_accumulation_needs_the_balance_by_sequence(ablate, study, tmp_path):
    in_passes, by_sequence = "--set=train.micro_batch_size=5", "--set=model.experts.balance_over=sequence"
    assert "model.experts.balance_over: sequence" in ablate("plan", study, in_passes, status=2).stderr
    ablate("run", study, "--out", tmp_path / "whole", "--devices", 1, by_sequence)
    ablate("run", study, "--out", tmp_path / "passes", "--devices", 1, by_sequence, in_passes)
    assert_same_run(tmp_path / "passes" / RUN, tmp_path / "whole" / RUN)
    assert "each sequence's tokens in each layer" in (tmp_path / "whole/report.md").read_text()


def test_the_plan_counts_what_a_token_takes(ablate, tmp_path):
    variants = {
        "sparse": {"model.experts": {"count": [0, 8], "active": 2}, "model.ffn_width": [64, 32]},
        "matched": {"model.experts.count": 4, "match": "parameters"},
    }
    model = {"layers": 2, "bias": False, "ffn_width": 64}
    study = write_study(tmp_path, model=model, variants=variants)
    dense, sparse, matched = json.loads(ablate("plan", study, "--json").stdout)["variants"]
    router, expert = 8 * 16, 2 * 32 * 16
    assert dense["active_parameters"] == dense["parameters"]
    assert sparse["active_parameters"] == dense["parameters"] + router
    assert sparse["parameters"] == sparse["active_parameters"] + 6 * expert
    tokens = dense["tokens_per_run"]
    assert sparse["flops_per_run"] - dense["flops_per_run"] == pytest.approx(6 * router * tokens)
    assert abs(matched["parameters"] - dense["parameters"]) <= 4 * 2 * 16
    assert "active" in ablate("plan", study).stdout


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"experts": {"count": 2, "active": 3}}, "model.experts.active (3) is more than model.experts.count (2)"),
        ({"experts": {"count": 4}, "remove": "layers.0.ffn.experts.4"}, "the experts are numbered 0 to 3"),
        ({"experts": {"count": 4}, "remove": "layers.0.experts.1"}, "ffn.experts"),
        ({"experts": {"count": 4}, "remove": "layers.0.ffn.router"}, "freeze it instead"),
        ({"experts": {"count": 4}, "freeze": "layers.0.neurons.1"}, "a mixture's neurons are not sites"),
        ({"experts": {"count": 4}, "freeze": "layers.0.ffn.shared"}, "check model.layers, model.experts"),
        ({"remove": "layers.0.ffn.experts.0"}, "the model has no experts"),
    ],
)
def test_mistakes(ablate, tmp_path, model, message):
    error = ablate("plan", write_study(tmp_path, model=model), status=2).stderr
    assert message in error
    assert "study.yaml:" in error


def test_a_router_that_cannot_learn_the_task_is_pointed_out(ablate, tmp_path):
    plan = ablate("plan", write_study(tmp_path, model={"experts": {"count": 4, "active": 1}}), "--json")
    assert any("norm_topk_prob: false" in warning for warning in json.loads(plan.stdout)["warnings"])
