"""What the PyTorch peers share: batches on the device, the training step and evaluation."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from job import JOB, Examples, Json, in_batches, lr_share
from torch import Tensor, nn

DEVICE = torch.device(JOB["device"])
COMPILED = bool(JOB.get("compiled"))
Batch = tuple[Tensor, Tensor | None, Tensor]
Logits = Callable[[Tensor, Tensor | None], Tensor]


def autocast() -> Any:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=JOB["precision"] == "bf16")


def upload(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(DEVICE, non_blocking=True)


def batch_of(examples: Examples, rows: np.ndarray, multiple: int = 1) -> Batch:
    ids, mask, labels = examples.batch(rows, multiple)
    return upload(ids), None if mask is None else upload(mask), upload(labels)


def by_length(examples: Examples, size: int) -> list[Batch]:
    return [batch_of(examples, rows) for rows in in_batches(examples.lengths.argsort(), size)]


@torch.no_grad()
def evaluate(model: nn.Module, logits_of: Logits, batches: list[Batch]) -> Json:
    model.eval()
    with autocast():
        logits = torch.cat([logits_of(ids, mask) for ids, mask, _ in batches]).float()
    model.train()
    labels = torch.cat([batch[2] for batch in batches])
    accuracy = (logits.argmax(1) == labels).float().mean()
    return {"loss": F.cross_entropy(logits, labels).item(), "accuracy": accuracy.item()}


def loss_of(logits_of: Logits, ids: Tensor, mask: Tensor | None, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits_of(ids, mask).float(), labels)


class Learner:
    """Fused AdamW with no decay on biases and norms, and clipping at 1."""

    def __init__(self, model: nn.Module, logits_of: Logits, steps: int) -> None:
        self.parameters = list(model.train().parameters())
        self.logits_of = logits_of
        groups = [
            {"params": [p for p in self.parameters if p.dim() > 1], "weight_decay": JOB["weight_decay"]},
            {"params": [p for p in self.parameters if p.dim() == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=JOB["lr"], fused=True)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda step: lr_share(step, steps))
        mode = "reduce-overhead" if DEVICE.type == "cuda" else None
        self.loss_of = torch.compile(loss_of, mode=mode, dynamic=False) if COMPILED else loss_of

    def step(self, examples: Examples, rows: np.ndarray) -> Tensor:
        # A compile takes longer than a second length would save.
        return self.learn(batch_of(examples, rows, JOB["max_length"] if COMPILED else 1))

    def learn(self, batch: Batch) -> Tensor:
        if COMPILED:
            torch.compiler.cudagraph_mark_step_begin()
        with autocast():
            loss = self.loss_of(self.logits_of, *batch)
        value = loss.detach().clone()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1, foreach=True)
        self.optimizer.step()
        self.schedule.step()
        self.optimizer.zero_grad()
        return value
