"""The emotion study in PyTorch, eager or compiled."""

import copy
from typing import Any

import numpy as np
import study_loop
import torch
from job import Examples, Json
from torch_common import DEVICE, Learner, by_length, evaluate
from torch_model import Classifier


class Variant:
    def __init__(self, config: Json) -> None:
        self.model = Classifier(config).to(DEVICE)

    def start(self, seed: int, steps: int) -> None:
        torch.manual_seed(seed)
        self.model.reset()
        self.learner = Learner(self.model, self.model, steps)

    def step(self, examples: Examples, rows: np.ndarray) -> Any:
        return self.learner.step(examples, rows)

    def evaluate(self, examples: Examples) -> Json:
        return evaluate(self.model, self.model, by_length(examples, 128))

    def copy_weights(self) -> Any:
        return copy.deepcopy(self.model.state_dict())

    def set_weights(self, weights: Any) -> None:
        self.model.load_state_dict(weights)

    def load(self, folder: str) -> None:
        self.model.load(folder)


if __name__ == "__main__":
    study_loop.main(Variant)
