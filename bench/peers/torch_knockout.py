"""Zeroes each head of BERT or DistilBERT with a forward hook, on length-sorted batches that stay on the device."""

import json
import time
from typing import Any

import torch
import torch.nn.functional as F
from job import JOB, Examples, read_rows
from torch import Tensor, nn
from torch_common import DEVICE, Batch, by_length
from transformers import AutoModelForSequenceClassification, AutoTokenizer


def now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.monotonic()


def load() -> tuple[Any, Examples]:
    dtype = torch.bfloat16 if JOB["precision"] == "bf16" else torch.float32
    model = AutoModelForSequenceClassification.from_pretrained(JOB["model"], dtype=dtype, attn_implementation="sdpa")
    rows = read_rows(JOB["data"])
    ids = AutoTokenizer.from_pretrained(JOB["model"])([row["sentence"] for row in rows])["input_ids"]
    return model.to(DEVICE).eval(), Examples.of(ids, [row["label"] for row in rows])


@torch.inference_mode()
def mean_loss(model: Any, batches: list[Batch]) -> Tensor:
    logits = torch.cat([model(input_ids=ids, attention_mask=mask).logits for ids, mask, _ in batches])
    return F.cross_entropy(logits.float(), torch.cat([batch[2] for batch in batches]))


def choose_batch_size() -> dict[str, Any]:
    model, examples = load()

    def seconds(size: int) -> float:
        batches = by_length(examples, size)
        times = []
        for _ in range(5 if DEVICE.type == "cuda" else 2):
            started = now()
            mean_loss(model, batches)
            times.append(now() - started)
        return min(times)

    return {"batch_size": min({-(-len(examples) // parts) for parts in (1, 2, 3, 4, 8, 16)}, key=seconds)}


def sweep() -> dict[str, Any]:
    model, examples = load()
    started = now()
    batches = by_length(examples, JOB["batch_size"])
    projections = [
        module
        for name, module in model.named_modules()
        if name.endswith(("attention.out_lin", "attention.output.dense"))
    ]
    size = model.config.hidden_size // model.config.num_attention_heads
    losses = {"baseline": mean_loss(model, batches)}
    for layer in range(JOB["first_layer"], JOB["last_layer"] + 1):
        for head in range(model.config.num_attention_heads):

            def zero(_module: nn.Module, inputs: tuple[Tensor], head: int = head) -> None:
                inputs[0][..., head * size : (head + 1) * size] = 0

            with projections[layer].register_forward_pre_hook(zero):
                losses[f"layers.{layer}.heads.{head}"] = mean_loss(model, batches)
    return {"seconds": now() - started, "losses": {site: loss.item() for site, loss in losses.items()}}


if __name__ == "__main__":
    actions = {"choose_batch_size": choose_batch_size, "sweep": sweep}
    print(json.dumps(actions[JOB["action"]]()))
