"""Random weights of a causal language model, under ablate's names. As a script, it writes them as a model's folder."""

import json
from pathlib import Path

import numpy as np
from job import JOB, Json
from safetensors.numpy import save_file

Weights = dict[str, np.ndarray]


def draw_weights(config: Json, seed: int) -> Weights:
    width, hidden = config["model.width"], config["model.ffn_width"]
    tables = {"embeddings.token": (config["vocabulary"], width)}
    if config["model.position"] == "learned":
        tables["embeddings.position"] = (config["max_length"], width)
    linears: dict[str, tuple[int, int]] = {}
    norms = ["final_norm"]
    for at in (f"layers.{layer}" for layer in range(config["model.layers"])):
        linears |= {f"{at}.attention.{part}": (width, width) for part in ("query", "key", "value", "output")}
        linears |= {f"{at}.ffn.up": (hidden, width), f"{at}.ffn.down": (width, hidden)}
        norms += [f"{at}.attention_norm", f"{at}.ffn_norm"]
    draw = np.random.default_rng(seed)
    weights = {
        f"{name}.weight": 0.02 * draw.standard_normal(shape, np.float32) for name, shape in (tables | linears).items()
    }
    weights |= {f"{name}.bias": np.zeros(shape[0], np.float32) for name, shape in linears.items()}
    weights |= {f"{name}.weight": np.ones(width, np.float32) for name in norms}
    return weights | {f"{name}.bias": np.zeros(width, np.float32) for name in norms}


if __name__ == "__main__":
    folder = Path(JOB["folder"])
    save_file(draw_weights(JOB["architecture"], 0), folder / "model.safetensors")
    config = {"format": 1, "model_type": "ablate", "architecture": JOB["architecture"]}
    (folder / "config.json").write_text(json.dumps(config))
