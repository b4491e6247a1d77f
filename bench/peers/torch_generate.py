"""Greedy text from Transformers' generate, with its KV cache."""

import json
import time

import torch
from job import JOB, read_rows
from transformers import AutoModelForCausalLM, AutoTokenizer

dtype = torch.bfloat16 if JOB["precision"] == "bf16" else torch.float32
model = AutoModelForCausalLM.from_pretrained(JOB["model"], dtype=dtype).to(JOB["device"]).eval()
tokenizer = AutoTokenizer.from_pretrained(JOB["model"], padding_side="left")
tokenizer.pad_token = tokenizer.eos_token
batch = tokenizer([row["text"] for row in read_rows(JOB["data"])], padding=True, return_tensors="pt").to(JOB["device"])


def generate(count: int) -> list[list[int]]:
    output = model.generate(**batch, max_new_tokens=count, do_sample=False, pad_token_id=tokenizer.eos_token_id)
    rows = output[:, batch["input_ids"].shape[1] :].tolist()
    return [row[: row.index(tokenizer.eos_token_id) + 1] if tokenizer.eos_token_id in row else row for row in rows]


if JOB["warm_up"]:
    generate(2)
started = time.monotonic()
ids = generate(JOB["max_tokens"])
print(json.dumps({"seconds": time.monotonic() - started, "ids": ids}))
