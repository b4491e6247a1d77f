"""Trains the reference Transformer with PyTorch's optimizers and Transformers' schedules, from a run's weights."""

import json
import math

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from tiny_studies import BASE_MODEL, MAX_LENGTH, column, columns, read_csv
from tokenizers import Tokenizer
from torch import nn
from torch_transformer import Transformer
from transformers import optimization

DEFAULTS = {
    "optimizer": "adamw",
    "lr": 1e-3,
    "beta1": 0.9,
    "beta2": 0.999,
    "epsilon": 1e-8,
    "momentum": 0.9,
    "weight_decay": 0.01,
    "clip": 1,
    "warmup": 0.1,
    "schedule": "linear",
    "final_lr": 0,
}
# This step subtracts the gradient from the weights.
GRADIENT_STEP = {"steps": 1, "optimizer": "sgd", "lr": 1, "momentum": 0, "weight_decay": 0, "clip": 0, "warmup": 0}

# The tensors are tiny, so threads would only spin.
torch.set_num_threads(1)


def weights_of(run):
    return {name: value.double() for name, value in load_file(run / "model/model.safetensors").items()}


def assert_same_weights(ours, theirs, **tolerances):
    torch.testing.assert_close(ours, {name: value.detach() for name, value in theirs.items()}, **tolerances)


def make_schedule(optimizer, train):
    steps, warmup, floor = train["steps"], train["warmup"], train["final_lr"]
    warmup = math.ceil(warmup * steps) if warmup < 1 else warmup
    if train["schedule"] == "constant":
        return optimization.get_constant_schedule_with_warmup(optimizer, warmup)
    if train["schedule"] == "wsd":
        decay, shape = train.get("wsd.decay_steps", 0.2), train.get("wsd.decay_type", "linear")
        decay = math.ceil(decay * steps) if decay < 1 else decay
        return optimization.get_wsd_schedule(optimizer, warmup, decay, steps, decay_type=shape, min_lr_ratio=floor)
    if train["schedule"] == "inverse_sqrt":
        return optimization.get_inverse_sqrt_schedule(optimizer, warmup, train.get("inverse_sqrt.timescale"))
    if train["schedule"] == "cosine":
        return optimization.get_cosine_with_min_lr_schedule_with_warmup(optimizer, warmup, steps, min_lr_rate=floor)
    if floor:
        return optimization.get_polynomial_decay_schedule_with_warmup(optimizer, warmup, steps, floor * train["lr"])
    return optimization.get_linear_schedule_with_warmup(optimizer, warmup, steps)


def make_optimizer(model, train):
    decayed = {id(module.weight) for module in model.modules() if isinstance(module, nn.Linear | nn.Embedding)}
    groups = [
        {"params": [p for p in model.parameters() if id(p) in decayed], "weight_decay": train["weight_decay"]},
        {"params": [p for p in model.parameters() if id(p) not in decayed], "weight_decay": 0},
    ]
    if train["optimizer"] == "sgd":
        return torch.optim.SGD(groups, train["lr"], train["momentum"])
    return torch.optim.AdamW(groups, train["lr"], (train["beta1"], train["beta2"]), train["epsilon"])


class Reference:
    """A case's model with the weights and the tokenizer of a run, and the rows as its examples."""

    def __init__(self, case, rows, run):
        tokenizer = Tokenizer.from_file(str(run / "model/tokenizer.json"))
        max_length = case.data.get("max_length", MAX_LENGTH)
        tokenizer.enable_truncation(max_length)
        encodings = [tokenizer.encode(row["text"], row.get(case.data.get("text_pair"))) for row in rows]
        self.inputs = [(torch.tensor(each.ids), torch.tensor(each.type_ids)) for each in encodings]
        self.labels = torch.tensor([row[case.data.get("label", "label")] for row in rows])
        classes = len(self.labels.unique()) if case.task == "classify" else None
        self.model = Transformer(BASE_MODEL | case.model, tokenizer.get_vocab_size(), max_length, classes)
        self.load(run)
        self.frozen = self.model.frozen()

    def load(self, run):
        stored, own = weights_of(run), self.model.weights()
        assert {name: x.shape for name, x in stored.items()} == {name: x.shape for name, x in own.items()}
        for name, value in own.items():
            value.data = stored[name]

    def logits(self, example):
        return self.model(*self.inputs[example])

    def losses(self, example):
        """One for the example, or one for each token that is predicted."""
        logits, label = self.logits(example), self.labels[example, None]
        if not self.model.classes:
            return F.cross_entropy(logits[:-1], self.inputs[example][0][1:], reduction="none")
        if len(logits) == 1:
            return F.binary_cross_entropy_with_logits(logits, label.double(), reduction="none")
        return F.cross_entropy(logits[None], label, reduction="none")

    def loss(self, examples):
        return torch.cat([self.losses(example) for example in examples]).mean()

    def backward(self, examples):
        self.model.zero_grad()
        loss = self.loss(examples)
        loss.backward()
        for name, value in self.model.weights().items():
            if self.frozen[name].any():
                value.grad[self.frozen[name]] = 0
        return loss.item()

    def assert_same_logits(self, ablate, run, data):
        """`run` has these weights, and the file `data` the examples. Their losses are compared too."""
        examples = range(len(self.inputs))
        predictions = read_csv(run / "predictions.csv")
        if self.model.classes:
            ours, theirs = columns(predictions, "logit_"), [self.logits(i) for i in examples]
        else:
            lines = ablate("predict", run, "--data", data, "--device", "cpu").stdout.splitlines()
            ours, theirs = [json.loads(line)["logits"] for line in lines], [self.logits(i)[-1] for i in examples]
        torch.testing.assert_close(torch.tensor(ours), torch.stack(theirs).float(), atol=2e-5, rtol=2e-5)
        assert column(predictions, "loss") == pytest.approx([self.losses(i).mean().item() for i in examples], abs=2e-5)

    def assert_same_training(self, run, settings, **options):
        """`run` trained from these weights with these settings."""
        log = self.train(settings, **options)
        metrics = read_csv(run / "metrics.csv")
        for name, values in log.items():
            assert column(metrics, name) == pytest.approx(values, rel=5e-4, abs=1e-6), name
        assert_same_weights(weights_of(run), self.model.weights(), atol=2e-4, rtol=0)

    def assert_same_gradient(self, stepped):
        """`stepped` is a run that took a GRADIENT_STEP from these weights, on all the examples."""
        self.backward(range(len(self.inputs)))
        start, after = self.model.weights(), weights_of(stepped)
        ours = {name: value.detach() - after[name] for name, value in start.items()}
        theirs = {name: value.grad for name, value in start.items()}
        largest = max(gradient.abs().max().item() for gradient in theirs.values())
        assert largest > 0.01
        assert_same_weights(ours, theirs, atol=1e-5 * largest, rtol=1e-4)

    def train(self, settings, after_step=lambda: None, make_optimizer=make_optimizer):
        """Takes the examples in their order, and returns the columns of metrics.csv."""
        train = DEFAULTS | settings
        optimizer = make_optimizer(self.model, train)
        schedule = make_schedule(optimizer, train)
        batches = torch.arange(len(self.inputs)).split(train["batch_size"])
        start = {name: value.detach().clone() for name, value in self.model.weights().items()}
        log = {"lr": [], "loss": [], "gradient_norm": []}
        for step in range(train["steps"]):
            log["lr"].append(schedule.get_last_lr()[0])
            log["loss"].append(self.backward(batches[step % len(batches)].tolist()))
            norm = nn.utils.clip_grad_norm_(self.model.parameters(), train["clip"] or math.inf)
            log["gradient_norm"].append(norm.item())
            optimizer.step()
            schedule.step()
            # PyTorch cannot exempt part of a tensor from weight decay.
            for name, value in self.model.weights().items():
                value.data = torch.where(self.frozen[name], start[name], value.data)
            after_step()
        return log
