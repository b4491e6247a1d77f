"""Mixtures of experts, against Transformers' Mixtral and OLMoE."""

import copy
import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from checkpoints import (
    column,
    compare_logits,
    edit_config,
    edit_tensors,
    encode,
    load,
    make,
    random_rows,
    run_study,
    slow,
    write_rows,
)
from safetensors.torch import load_file
from transformers.models.llama.modeling_llama import LlamaMLP
from transformers.models.mixtral.modeling_mixtral import load_balancing_loss_func
from transformers.models.switch_transformers.modeling_switch_transformers import router_z_loss_func

TASK = "causal_lm"
ROWS = random_rows(TASK, 40)
BATCH = 4
STEADY = {"batch_size": BATCH, "schedule": "constant", "warmup": 0, "precision": "f32"}
ADAMW = STEADY | {"steps": 10, "lr": 3e-3, "weight_decay": 0, "clip": 1}
# This step subtracts the gradient from the weights.
GRADIENT_STEP = STEADY | {"steps": 1, "optimizer": "sgd", "lr": 1, "momentum": 0, "weight_decay": 0, "clip": 0}

torch.set_num_threads(1)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: make(tmp_path_factory.mktemp(family), family, TASK) for family in ("mixtral", "olmoe")}


def forward(model, rows):
    batch = encode(transformers.AutoTokenizer.from_pretrained(model.name_or_path), rows)
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    return model(**batch, labels=labels, output_router_logits=True), batch["attention_mask"]


def their_loss(model, rows):
    return forward(model, rows)[0].loss


def task_loss(model, rows):
    output, _ = forward(model, rows)
    return output.loss - model.router_aux_loss_coef * output.aux_loss


def ten_steps(model, loss_of=their_loss):
    optimizer = torch.optim.AdamW(model.parameters(), ADAMW["lr"], weight_decay=0)
    log = {"loss": [], "gradient_norm": []}
    for start in range(0, len(ROWS), BATCH):
        loss = loss_of(model, ROWS[start : start + BATCH])
        optimizer.zero_grad()
        loss.backward()
        log["gradient_norm"].append(torch.nn.utils.clip_grad_norm_(model.parameters(), 1).item())
        log["loss"].append(loss.item())
        optimizer.step()
    return log


def assert_same_log(run, log):
    for name, values in log.items():
        assert column(run / "metrics.csv", name) == pytest.approx(values, rel=1e-4), name


def exported(ablate, run, folder):
    assert "exported for Transformers" in ablate("export", run, folder).stdout
    return load(folder, TASK)


def keep_experts(model, kept):
    for layer, numbers in zip(model.model.layers, kept, strict=True):
        block = layer.mlp
        for module, name in ((block.gate, "weight"), (block.experts, "gate_up_proj"), (block.experts, "down_proj")):
            setattr(module, name, torch.nn.Parameter(getattr(module, name)[numbers]))
            module.num_experts = model.num_experts = len(numbers)
    return model


@pytest.mark.parametrize("family", ["mixtral", "olmoe"])
@pytest.mark.parametrize("stacked", [False, True])
def test_logits(ablate, folders, tmp_path, family, stacked):
    folder = shutil.copytree(folders[family], tmp_path / "model")
    if stacked:
        load(folders[family], TASK).save_pretrained(folder, save_original_format=False)
    assert any(name.endswith("gate_up_proj") for name in load_file(folder / "model.safetensors")) == stacked
    compare_logits(ablate, folder, folder, TASK, ROWS[:6], tmp_path)


@pytest.mark.parametrize(
    ("family", "task", "changes"),
    [
        ("mixtral", "classify", {"sliding_window": None}),
        slow("mixtral", "tag", {}),
        slow("olmoe", TASK, {"norm_topk_prob": True, "attention_bias": True, "clip_qkv": None}),
        slow("olmoe", TASK, {"num_experts": 64, "num_experts_per_tok": 8}),
    ],
)
def test_logits_of_other_designs(ablate, tmp_path, family, task, changes):
    folder = make(tmp_path / "model", family, task, **changes)
    edit_config(folder, drop=["rope_parameters"])
    compare_logits(ablate, folder, folder, task, random_rows(task), tmp_path)


def test_checkpoints_that_do_not_fit_are_refused(ablate, folders, tmp_path):
    folder = shutil.copytree(folders["mixtral"], tmp_path / "model")
    data = write_rows(tmp_path / "rows.jsonl", ROWS[:1])
    missing = "model.layers.1.block_sparse_moe.experts.2.w3.weight"
    edit_tensors(folder, lambda tensors: {name: value for name, value in tensors.items() if name != missing})
    assert f"'{missing}' is missing" in ablate("predict", folder, "--data", data, status=2).stderr
    edit_config(folder, router_jitter_noise=0.01)
    assert "router_jitter_noise is 0.01" in ablate("predict", folder, "--data", data, status=2).stderr


@pytest.mark.parametrize("family", ["mixtral", "olmoe"])
def test_gradients_and_ten_steps(ablate, folders, tmp_path, family):
    variants = {"step": {f"train.{key}": value for key, value in GRADIENT_STEP.items()}}
    runs = run_study(ablate, tmp_path, TASK, ROWS, {"from": str(folders[family])}, ADAMW, variants)
    assert_same_log(runs / "baseline/seed-0", ten_steps(load(folders[family], TASK)))

    model, after = load(folders[family], TASK), exported(ablate, runs / "step/seed-0", tmp_path / "export")
    output, mask = forward(model, ROWS[:BATCH])
    output.loss.backward()
    for (name, start), end in zip(model.named_parameters(), after.parameters(), strict=True):
        torch.testing.assert_close(start - end, start.grad, atol=1e-5, rtol=1e-4, msg=name)

    chosen = [logits[mask.flatten() == 1].topk(model.num_experts_per_tok).indices for logits in output.router_logits]
    counts = torch.stack([each.flatten().bincount(minlength=model.num_experts) for each in chosen]).double()
    loads = counts / counts.mean()
    for name, value in (("max_expert_load", loads.max()), ("min_expert_load", loads.min())):
        assert column(runs / "step/seed-0/metrics.csv", name) == pytest.approx([value.item()], abs=1e-3)


def loss_by_layer(model, rows):
    output, mask = forward(model, rows)
    counts = model.num_experts, model.num_experts_per_tok
    balance = [load_balancing_loss_func((logits,), *counts, mask) for logits in output.router_logits]
    z_loss = [router_z_loss_func(logits[mask.flatten() == 1][None]) for logits in output.router_logits]
    return task_loss(model, rows) + (0.5 * sum(balance) + 0.1 * sum(z_loss)) / len(balance)


def loss_by_sequence(model, rows):
    total, tokens = 0, 0
    for row in rows:
        output, mask = forward(model, [row])
        for logits in output.router_logits:
            total += mask.sum() * load_balancing_loss_func((logits,), model.num_experts, model.num_experts_per_tok)
            tokens += mask.sum()
    return task_loss(model, rows) + 0.5 * total / tokens


def add_shared_experts(model, weights):
    config = transformers.LlamaConfig(hidden_size=32, intermediate_size=2 * model.config.intermediate_size)
    for number, layer in enumerate(model.model.layers):
        layer.mlp.shared = LlamaMLP(config)
        for name in ("gate", "up", "down"):
            getattr(layer.mlp.shared, f"{name}_proj").weight.data = weights[f"layers.{number}.ffn.shared.{name}.weight"]
        layer.mlp.register_forward_hook(lambda block, inputs, output: output + block.shared(inputs[0]))


def test_the_other_losses_and_shared_experts(ablate, folders, tmp_path):
    folder = folders["olmoe"]
    model = {"from": str(folder), "experts": {"shared": 2, "balance_over": "sequence"}, "init_std": 0.2}
    variants = {
        "start": {"train.lr": 0},
        "layer": {"model.experts": {"balance_over": "layer", "router_z_loss_coef": 0.1}},
    }
    runs = run_study(ablate, tmp_path, TASK, ROWS, model, ADAMW, variants)
    for name, loss_of in (("baseline", loss_by_sequence), ("layer", loss_by_layer)):
        theirs = load(folder, TASK)
        add_shared_experts(theirs, load_file(runs / "start/seed-0/model/model.safetensors"))
        assert_same_log(runs / name / "seed-0", ten_steps(theirs, loss_of))
    assert "with model.experts.shared: 2" in ablate("export", runs / "layer/seed-0", tmp_path / "export").stdout


def test_muon_takes_each_expert_alone(ablate, folders, tmp_path, monkeypatch):
    folder = folders["mixtral"]
    train = STEADY | {"steps": 1, "optimizer": "muon", "lr": 0.1, "weight_decay": 0, "clip": 0}
    model = {"from": str(folder), "freeze": ["layers.0.ffn.experts.1", "layers.1.ffn.router"]}
    run = run_study(ablate, tmp_path, TASK, ROWS, model, train) / "baseline/seed-0"
    ours, theirs = load_file(run / "model/model.safetensors"), load(folder, TASK)
    their_loss(theirs, ROWS[:BATCH]).backward()
    # PyTorch iterates in bf16, whose rounding would hide small mistakes.
    monkeypatch.setattr(torch, "bfloat16", torch.float64)
    for number, layer in enumerate(theirs.model.layers):
        for expert, start in enumerate(layer.mlp.experts.down_proj):
            weight = start.detach().double()
            weight.grad = layer.mlp.experts.down_proj.grad[expert].double()
            if (number, expert) != (0, 1):
                torch.optim.Muon([weight], 0.1, 0, adjust_lr_fn="match_rms_adamw").step()
            name = f"layers.{number}.ffn.experts.{expert}.down.weight"
            torch.testing.assert_close(ours[name].double(), weight, atol=1e-4, rtol=0, msg=name)
        assert torch.equal(ours[f"layers.{number}.ffn.router.weight"], layer.mlp.gate.weight) == (number == 1)


class LowRankUpdate(torch.nn.Module):
    """Of some of a stack's experts, with the rank of 2 and the alpha of 8."""

    def __init__(self, weights, prefix, experts):
        super().__init__()
        self.experts = experts
        self.a, self.b = (
            torch.nn.Parameter(torch.stack([weights[f"{prefix}.{each}.down.lora_{side}.weight"] for each in experts]))
            for side in "AB"
        )

    def forward(self, stack):
        return stack.index_add(0, torch.tensor(self.experts), 4 * self.b @ self.a)


@pytest.mark.slow
def test_lora_on_some_experts(ablate, folders, tmp_path):
    folder = folders["mixtral"]
    model = {"from": str(folder), "lora": {"rank": 2, "alpha": 8, "sites": "layers.*.ffn.experts.1-2.down"}}
    runs = run_study(ablate, tmp_path, TASK, ROWS, model, ADAMW, {"start": {"train.lr": 0}})
    start, theirs = load_file(runs / "start/seed-0/model/model.safetensors"), load(folder, TASK).requires_grad_(False)
    for number, layer in enumerate(theirs.model.layers):
        update = LowRankUpdate(start, f"layers.{number}.ffn.experts", [1, 2])
        torch.nn.utils.parametrize.register_parametrization(layer.mlp.experts, "down_proj", update)
    assert_same_log(runs / "baseline/seed-0", ten_steps(theirs))
    merged = exported(ablate, runs / "baseline/seed-0", tmp_path / "export")
    for ours, layer in zip(merged.model.layers, theirs.model.layers, strict=True):
        torch.testing.assert_close(ours.mlp.experts.down_proj, layer.mlp.experts.down_proj, atol=1e-4, rtol=0)


def test_removed_experts_leave_a_smaller_mixture(ablate, folders, tmp_path):
    folder = folders["mixtral"]
    model = {"from": str(folder), "remove": ["layers.0.ffn.experts.1", "layers.1.ffn.experts.0"]}
    run = run_study(ablate, tmp_path, TASK, ROWS, model, ADAMW) / "baseline/seed-0"
    theirs = keep_experts(load(folder, TASK), [[0, 2, 3], [1, 2, 3]])
    # Their numbers differ, so each layer's load is counted alone.
    theirs.router_aux_loss_coef = 0

    def loss_of(model, rows):
        output, mask = forward(model, rows)
        return output.loss + 0.25 * sum(load_balancing_loss_func((each,), 3, 2, mask) for each in output.router_logits)

    assert_same_log(run, ten_steps(theirs, loss_of))
    assert exported(ablate, run, tmp_path / "export").config.num_local_experts == 3
    compare_logits(ablate, run, tmp_path / "export", TASK, ROWS[:6], tmp_path)


@pytest.mark.parametrize("how", ["zero", "mean"])
@torch.no_grad()
def test_knockouts_replace_what_an_expert_adds(ablate, folders, tmp_path, how):
    folder, rows = folders["mixtral"], ROWS[:6]
    data = write_rows(tmp_path / "rows.jsonl", rows)
    flags = ["--each", "layers.*.ffn.experts.*", "--with", how, "--devices", 1, "--json"]
    found = json.loads(ablate("knockout", folder, "--data", data, *flags).stdout)["sites"]
    intact, expected = load(folder, TASK), {}
    for number in range(2):
        block, seen = intact.model.layers[number].mlp, []
        with block.register_forward_hook(lambda _, inputs, output, seen=seen: seen.append((inputs[0], output))):
            mask = forward(intact, rows)[1] == 1
        for expert in range(4):
            model = copy.deepcopy(intact)
            without = model.model.layers[number].mlp
            without.experts.down_proj[expert] = 0
            mean = (seen[0][1] - without(seen[0][0]))[mask].mean(0) * (how == "mean")
            without.register_forward_hook(lambda _, inputs, output, mean=mean: output + mean)
            expected[f"layers.{number}.ffn.experts.{expert}"] = task_loss(model, rows).item()
    assert {site["site"]: site["value"] for site in found} == pytest.approx(expected, abs=1e-4)
    assert np.ptp(list(expected.values())) > 0.01
