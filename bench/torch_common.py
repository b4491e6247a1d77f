"""What the PyTorch peers share: their job, batches, the optimizer and the timed loop."""

import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

JOB: dict[str, Any] = json.loads(sys.argv[1])
DEVICE = torch.device(JOB["device"])
Batch = tuple[Tensor, Tensor, Tensor]  # ids, which of them are tokens, labels


def autocast() -> Any:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=JOB["precision"] == "bf16")


def now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.monotonic()


def read_rows(path: str) -> list[dict[str, Any]]:
    with Path(path).open() as file:
        return [json.loads(line) for line in file]


@dataclass
class Examples:
    ids: Tensor
    lengths: Tensor
    labels: Tensor

    @staticmethod
    def of(ids: list[list[int]], labels: list[int]) -> "Examples":
        longest = max(map(len, ids))
        padded = [row + [0] * (longest - len(row)) for row in ids]
        return Examples(torch.tensor(padded), torch.tensor(list(map(len, ids))), torch.tensor(labels))

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, rows: Tensor, length: int = 0) -> Batch:
        """Padded to `length`, or to the longest row."""
        length = length or int(self.lengths[rows].max())
        mask = torch.arange(length) < self.lengths[rows, None]
        ids, mask, labels = (
            x.to(DEVICE, non_blocking=True) for x in (self.ids[rows, :length], mask, self.labels[rows])
        )
        return ids, mask, labels

    def by_length(self, size: int) -> list[Batch]:
        return [self.batch(rows) for rows in self.lengths.argsort().split(size)]


class Updater:
    """Fused AdamW with no decay on biases and norms, a 10% warm-up, linear decay, and clipping at 1."""

    def __init__(self, model: nn.Module, steps: int) -> None:
        self.parameters = list(model.parameters())
        groups = [
            {"params": [p for p in self.parameters if p.dim() > 1], "weight_decay": JOB.get("weight_decay", 0.01)},
            {"params": [p for p in self.parameters if p.dim() == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=JOB["lr"], fused=True)
        warmup = math.ceil(steps / 10)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda step: step / warmup if step < warmup else (steps - step) / (steps - warmup)
        )

    def step(self, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1, foreach=True)
        self.optimizer.step()
        self.schedule.step()
        self.optimizer.zero_grad()


def time_steps(model: nn.Module, loss_of: Callable[..., Tensor], batches: list[Batch], compiled: bool) -> None:
    """Prints the mean seconds of the timed steps, and the mean loss of all. The batches are on the device already."""
    steps = JOB["untimed"] + JOB["timed"]
    updater = Updater(model.train(), steps)
    if compiled:
        loss_of = torch.compile(loss_of, mode="reduce-overhead" if DEVICE.type == "cuda" else None)
    total = torch.zeros((), device=DEVICE)
    for step in range(steps):
        if step == JOB["untimed"]:
            started = now()
        if compiled:
            torch.compiler.cudagraph_mark_step_begin()
        with autocast():
            loss = loss_of(*batches[step % len(batches)])
        total += loss.detach()
        updater.step(loss)
    print(json.dumps({"seconds": (now() - started) / JOB["timed"], "loss": total.item() / steps}))
