"""A causal language model in JAX, with tied embeddings and no dropout."""

from functools import partial

import jax
import lm_loop
import numpy as np
from jax import Array
from jax_common import Learner, cross_entropy
from jax_model import Config, logits_of
from job import Json
from lm_weights import Weights


@partial(jax.jit, static_argnums=1)
def loss_of(weights: dict[str, Array], config: Config, ids: Array, labels: Array) -> Array:
    return cross_entropy(logits_of(weights, config, ids, None, None), labels)


class Model:
    def __init__(self, config: Json) -> None:
        self.config = Config(
            config["model.layers"],
            config["model.heads"],
            ffn=config["model.ffn"],
            is_decoder=True,
            rotary=config["model.position"] == "rotary",
            drops=False,
        )

    def start(self, weights: Weights, steps: int) -> None:
        self.learner = Learner(self.config, weights, 0, steps)

    def step(self, ids: np.ndarray, labels: np.ndarray) -> Array:
        return self.learner.learn((ids, None, labels))

    def loss(self, ids: np.ndarray, labels: np.ndarray) -> Array:
        return loss_of(self.learner.state[0], self.config, ids, labels)


if __name__ == "__main__":
    lm_loop.main(Model)
