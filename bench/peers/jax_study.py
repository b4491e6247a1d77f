"""The emotion study in JAX. A variant's seeds share its programs."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import study_loop
from jax_common import Learner, evaluate
from jax_model import Config
from job import Examples, Json
from safetensors.numpy import load_file


def draw_weights(config: Json, seed: int) -> dict[str, np.ndarray]:
    width, hidden = config["model.width"], config["model.ffn_width"]
    matrices = {"embeddings.token": (config["vocabulary"], width), "head.output": (len(config["labels"]), width)}
    if config["model.position"] == "learned":
        matrices["embeddings.position"] = (config["max_length"], width)
    norms = ["final_norm"]
    for at in (f"layers.{layer}" for layer in range(config["model.layers"])):
        if "layers.*.attention" not in config["model.remove"]:
            matrices |= {f"{at}.attention.{part}": (width, width) for part in ("query", "key", "value", "output")}
            norms.append(f"{at}.attention_norm")
        matrices |= {f"{at}.ffn.up": (hidden, width), f"{at}.ffn.down": (width, hidden)}
        if config["model.ffn"] == "swiglu":
            matrices[f"{at}.ffn.gate"] = (hidden, width)
        norms.append(f"{at}.ffn_norm")
    draw = np.random.default_rng(seed)
    weights = {f"{name}.weight": draw.normal(0, 0.02, shape) for name, shape in matrices.items()}
    weights |= {f"{name}.bias": np.zeros(shape[0]) for name, shape in matrices.items() if "embeddings" not in name}
    weights |= {f"{name}.weight": np.ones(width) for name in norms}
    weights |= {f"{name}.bias": np.zeros(width) for name in norms if config["model.norm"] == "layer"}
    return {name: value.astype(np.float32) for name, value in weights.items()}


class Variant:
    def __init__(self, config: Json) -> None:
        self.architecture = config
        self.config = Config(config["model.layers"], config["model.heads"], ffn=config["model.ffn"])
        self.weights: Any = None

    def start(self, seed: int, steps: int) -> None:
        self.learner = Learner(self.config, draw_weights(self.architecture, seed), seed, steps)

    def step(self, examples: Examples, rows: np.ndarray) -> Any:
        loss = self.learner.step(examples, rows)
        self.weights = self.learner.state[0]
        return loss

    def evaluate(self, examples: Examples) -> Json:
        return evaluate(self.weights, self.config, examples, 128)

    def copy_weights(self) -> Any:
        return jax.tree.map(np.array, self.weights)

    def set_weights(self, weights: Any) -> None:
        self.weights = jax.device_put(weights)

    def load(self, folder: str) -> None:
        self.set_weights(load_file(Path(folder) / "model.safetensors"))


if __name__ == "__main__":
    study_loop.main(Variant)
