"""Fine-tunes a BERT classifier in Transformers, with SDPA and fused AdamW."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from job import JOB, Examples, Json, in_batches, read_rows, time_steps
from torch import Tensor
from torch_common import DEVICE, Learner, by_length, evaluate
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer


def add_head() -> Json:
    """Writes the folder from which both sides start."""
    torch.manual_seed(0)
    source = Path(JOB["model"])
    config = AutoConfig.from_pretrained(JOB["model"], num_hidden_layers=JOB["layers"], id2label={0: "0", 1: "1"})
    if source.is_dir() and not any(path.suffix in (".safetensors", ".bin") for path in source.iterdir()):
        model = AutoModelForSequenceClassification.from_config(config)
    else:
        model = AutoModelForSequenceClassification.from_pretrained(JOB["model"], config=config)
    model.save_pretrained(JOB["folder"])
    AutoTokenizer.from_pretrained(JOB["model"]).save_pretrained(JOB["folder"])
    return {}


def steps() -> Json:
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(JOB["model"], attn_implementation="sdpa").to(DEVICE)
    tokenizer = AutoTokenizer.from_pretrained(JOB["model"])

    def read(path: str) -> Examples:
        rows = read_rows(path)
        ids = tokenizer([row["text"] for row in rows], truncation=True, max_length=JOB["max_length"])["input_ids"]
        return Examples.of(ids, [row["label"] for row in rows])

    def logits_of(ids: Tensor, mask: Tensor | None) -> Tensor:
        return model(input_ids=ids, attention_mask=mask).logits

    train, validation = read(JOB["train"]), by_length(read(JOB["validation"]), JOB["batch_size"])
    batches = in_batches(np.arange(len(train)), JOB["batch_size"])
    before = evaluate(model, logits_of, validation)["loss"] if JOB["evaluates"] else None
    learner = Learner(model, logits_of, JOB["untimed"] + JOB["timed"])

    def step(number: int) -> Tensor:
        if number < 2:
            print(f"step {number + 1} starts", file=sys.stderr, flush=True)
        return learner.step(train, batches[number % len(batches)])

    result = time_steps(step)
    return result | {
        "before": before,
        "after": evaluate(model, logits_of, validation)["loss"] if JOB["evaluates"] else None,
    }


if __name__ == "__main__":
    print(json.dumps({"add_head": add_head, "steps": steps}[JOB["action"]]()))
