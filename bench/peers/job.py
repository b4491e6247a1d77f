"""What every peer shares: its job, its examples and the recipe's schedule. It imports no framework."""

import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

Json = dict[str, Any]
JOB: Json = json.loads(sys.argv[1])
DROPOUT = 0.1
NO_LABEL = -100  # which PyTorch's loss leaves out


def read_rows(path: str) -> list[Json]:
    with Path(path).open() as file:
        return [json.loads(line) for line in file]


@dataclass
class Examples:
    ids: np.ndarray
    lengths: np.ndarray
    labels: np.ndarray

    @staticmethod
    def of(ids: list[list[int]], labels: list[int]) -> "Examples":
        longest = max(map(len, ids))
        padded = [row + [0] * (longest - len(row)) for row in ids]
        return Examples(np.array(padded), np.array(list(map(len, ids))), np.array(labels))

    @staticmethod
    def read(model: str, path: str, labels: list[str]) -> "Examples":
        tokenizer = Tokenizer.from_file(str(Path(model) / "tokenizer.json"))
        tokenizer.enable_truncation(JOB["max_length"])
        rows = read_rows(path)
        ids = [encoding.ids for encoding in tokenizer.encode_batch_fast([row["text"] for row in rows])]
        return Examples.of(ids, [labels.index(str(row["label"])) for row in rows])

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, rows: np.ndarray, multiple: int = 1) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Ids, which of them are tokens, and labels. A compiler wants few lengths, and so a larger `multiple`."""
        length = min(math.ceil(self.lengths[rows].max() / multiple) * multiple, self.ids.shape[1])
        # Without a mask, attention takes its fastest kernel.
        mask = None if self.lengths.min() == self.ids.shape[1] else np.arange(length) < self.lengths[rows, None]
        return self.ids[rows, :length], mask, self.labels[rows]


def in_batches(order: np.ndarray, size: int) -> list[np.ndarray]:
    return [order[first : first + size] for first in range(0, len(order), size)]


def architecture_of(folder: str) -> Json:
    """Of a model that ablate wrote."""
    return json.loads((Path(folder) / "config.json").read_text())["architecture"]


def lr_share(step: int, steps: int) -> float:
    """A 10% warm-up, then linear decay."""
    warmup = math.ceil(steps / 10)
    return step / warmup if step < warmup else (steps - step) / max(1, steps - warmup)


def time_steps(step: Callable[[int], Any]) -> Json:
    """`step` starts the step of that number and gives its loss, which may still be on the way."""
    started = time.monotonic()
    losses = [step(number) for number in range(JOB["untimed"])]
    float(losses[-1])
    warm = time.monotonic()
    losses += [step(JOB["untimed"] + number) for number in range(JOB["timed"])]
    float(losses[-1])
    seconds = (time.monotonic() - warm) / JOB["timed"]
    compiling = max(0, warm - started - JOB["untimed"] * seconds)
    return {"seconds": seconds, "compile_seconds": compiling, "losses": [float(loss) for loss in losses]}
