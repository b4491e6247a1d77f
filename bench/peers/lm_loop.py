"""A causal language model's steps and its study, for any framework. Each model is sized by a folder of ablate's."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from job import JOB, NO_LABEL, Json, architecture_of, time_steps
from lm_weights import Weights, draw_weights
from safetensors.numpy import load_file
from tokenizers import Tokenizer


class Model(Protocol):
    def start(self, weights: Weights, steps: int) -> None: ...
    def step(self, ids: np.ndarray, labels: np.ndarray) -> Any: ...
    def loss(self, ids: np.ndarray, labels: np.ndarray) -> Any: ...


def encode(folder: str, texts: list[str]) -> list[np.ndarray]:
    tokenizer = Tokenizer.from_file(str(Path(folder) / "tokenizer.json"))
    return [np.array(each.ids) for each in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def splits() -> list[np.ndarray]:
    """The corpus, cut in order into train, validation and test."""
    corpus = Path(JOB["corpus"]).read_bytes()
    test = len(corpus) - round(JOB["test"] * len(corpus))
    validation = test - round(JOB["validation"] * len(corpus))
    parts = corpus[:validation], corpus[validation:test], corpus[test:]
    return encode(JOB["models"][0], [part.decode(errors="ignore") for part in parts])


def windows(tokens: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = starts[:, None] + np.arange(JOB["max_length"])
    return tokens[places], tokens[places + 1].ravel()


def evaluate(model: Model, tokens: np.ndarray) -> float:
    """Each token but the first is predicted once. The last window is filled up, so that all have one shape."""
    padded = np.pad(tokens, (0, JOB["max_length"]), constant_values=NO_LABEL)
    batches = [windows(padded, np.array([start])) for start in range(0, len(tokens) - 1, JOB["max_length"])]
    losses = [model.loss(ids.clip(0), labels) for ids, labels in batches]
    return float(np.average(list(map(float, losses)), weights=[(labels != NO_LABEL).sum() for _, labels in batches]))


def run(model: Model, config: Json, seed: int, train: np.ndarray, validation: np.ndarray, test: np.ndarray) -> Json:
    model.start(draw_weights(config, seed), JOB["steps"])
    for starts in np.random.default_rng(seed).integers(
        len(train) - JOB["max_length"], size=(JOB["steps"], JOB["batch_size"])
    ):
        model.step(*windows(train, starts))
    return {"validation": evaluate(model, validation), "test": evaluate(model, test)}


def main(make: Callable[[Json], Model]) -> None:
    def load(folder: str, steps: int) -> Model:
        model = make(architecture_of(folder))
        model.start(load_file(Path(folder) / "model.safetensors"), steps)
        return model

    def steps() -> Json:
        """On the windows that ablate takes when it does not shuffle."""
        [tokens] = encode(JOB["models"][0], [Path(JOB["corpus"]).read_text()])
        count, length = JOB["untimed"] + JOB["timed"], JOB["max_length"]
        starts = np.arange(count * JOB["batch_size"]).reshape(count, -1) * length % (len(tokens) - length)
        model = load(JOB["models"][0], count)
        return time_steps(lambda number: model.step(*windows(tokens, starts[number])))

    def study() -> Json:
        data, runs = splits(), []
        for config in map(architecture_of, JOB["models"]):
            model = make(config)
            runs += [run(model, config, seed, *data) for seed in range(JOB["seeds"])]
        return {"runs": runs}

    def score_our_weights() -> Json:
        _, validation, _ = splits()
        return {"losses": [evaluate(load(folder, 1), validation) for folder in JOB["models"]]}

    print(json.dumps({"steps": steps, "study": study, "score_our_weights": score_our_weights}[JOB["action"]]()))
