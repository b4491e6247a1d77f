"""A study, one run after another, for any framework. Each variant is sized by a model folder that ablate wrote."""

import json
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from job import JOB, Examples, Json, architecture_of, in_batches, time_steps


class Variant(Protocol):
    def start(self, seed: int, steps: int) -> None: ...
    def step(self, examples: Examples, rows: np.ndarray) -> Any: ...
    def evaluate(self, examples: Examples) -> Json: ...
    def copy_weights(self) -> Any: ...
    def set_weights(self, weights: Any) -> None: ...
    def load(self, folder: str) -> None: ...


def run(variant: Variant, seed: int, train: Examples, validation: Examples, test: Examples) -> Json:
    variant.start(seed, JOB["epochs"] * math.ceil(len(train) / JOB["batch_size"]))
    order = np.random.default_rng(seed)
    best_accuracy, best_weights = -1.0, None
    for _ in range(JOB["epochs"]):
        for rows in in_batches(order.permutation(len(train)), JOB["batch_size"]):
            variant.step(train, rows)
        if (accuracy := variant.evaluate(validation)["accuracy"]) > best_accuracy:
            best_accuracy, best_weights = accuracy, variant.copy_weights()
    variant.set_weights(best_weights)
    return variant.evaluate(test)


def main(make: Callable[[Json], Variant]) -> None:
    first = JOB["models"][0]
    labels = architecture_of(first)["labels"]
    train, validation, test = (Examples.read(first, JOB[split], labels) for split in ("train", "validation", "test"))

    def study() -> Json:
        variants = (make(architecture_of(folder)) for folder in JOB["models"])
        return {"runs": [run(each, seed, train, validation, test) for each in variants for seed in range(JOB["seeds"])]}

    def steps() -> Json:
        variant = make(architecture_of(first))
        variant.start(0, JOB["untimed"] + JOB["timed"])
        # The timed steps repeat the untimed ones, so they meet no new shape.
        batches = in_batches(np.arange(len(train)), JOB["batch_size"])[: JOB["untimed"]]
        return time_steps(lambda number: variant.step(train, batches[number % len(batches)]))

    def score_our_weights() -> Json:
        losses = []
        for folder in JOB["models"]:
            variant = make(architecture_of(folder))
            variant.load(folder)
            losses.append(variant.evaluate(validation)["loss"])
        return {"losses": losses}

    print(json.dumps({"study": study, "steps": steps, "score_our_weights": score_our_weights}[JOB["action"]]()))
