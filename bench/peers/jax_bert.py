"""Fine-tunes a BERT classifier in JAX, or compiles that step for a TPU."""

import json
import re
from pathlib import Path

import jax
import numpy as np
from jax.experimental import topologies
from jax_common import Learner, evaluate, train_step
from jax_model import Config
from job import JOB, Examples, Json, in_batches, time_steps
from safetensors.numpy import load_file

NAMES = {
    "bert.": "",
    "encoder.layer": "layers",
    "word_embeddings": "token",
    "position_embeddings": "position",
    "token_type_embeddings": "type",
    "embeddings.LayerNorm": "embeddings.norm",
    "attention.self": "attention",
    "attention.output.dense": "attention.output",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "ffn.up",
    "output.dense": "ffn.down",
    "output.LayerNorm": "ffn_norm",
    "pooler.dense": "head.pooler",
    "classifier": "head.output",
    "gamma": "weight",
    "beta": "bias",
}


def load() -> tuple[Config, dict[str, np.ndarray]]:
    folder = Path(JOB["model"])
    config = json.loads((folder / "config.json").read_text())
    weights = {}
    for name, value in load_file(folder / "model.safetensors").items():
        for theirs, ours in NAMES.items():
            name = name.replace(theirs, ours)
        weights[name] = value
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    return Config(layers, heads, is_bert=True, epsilon=config["layer_norm_eps"]), weights


def steps() -> Json:
    config, weights = load()
    train, validation = (Examples.read(JOB["model"], JOB[split], ["0", "1"]) for split in ("train", "validation"))
    batches = in_batches(np.arange(len(train)), JOB["batch_size"])
    learner = Learner(config, weights, 0, JOB["untimed"] + JOB["timed"])

    def validation_loss() -> float:
        return evaluate(learner.state[0], config, validation, len(validation))["loss"]

    before = validation_loss() if JOB["evaluates"] else None
    result = time_steps(lambda number: learner.step(train, batches[number % len(batches)]))
    return result | {"before": before, "after": validation_loss() if JOB["evaluates"] else None}


def tpu_cycles() -> Json:
    """The compiler's estimate for a step on the first batch, padded to the longest example."""
    config, weights = load()
    train = Examples.read(JOB["model"], JOB["train"], ["0", "1"])
    device = jax.sharding.SingleDeviceSharding(topologies.get_topology_desc("v5e:2x2", "tpu").devices[0])
    batch = train.batch(np.arange(JOB["batch_size"]), JOB["max_length"])
    arguments = jax.eval_shape(lambda *x: x, (weights,) * 3, batch, jax.random.key(0, impl=JOB["generator"]), 0, 0.0)
    arguments = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=device), arguments)
    text = train_step.lower(config, *arguments).compile().as_text() or ""
    return {"cycles": sum(map(int, re.findall(r'"estimated_cycles":"(\d+)"', text)))}


if __name__ == "__main__":
    print(json.dumps({"steps": steps, "tpu_cycles": tpu_cycles}[JOB["action"]]()))
