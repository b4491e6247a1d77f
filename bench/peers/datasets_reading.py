"""The peer of the reading benchmark. Without a corpus, it writes a tiny GPT-2 with the real tokenizer."""

import json
import time
from pathlib import Path

import datasets
import pyarrow.compute
from huggingface_hub import hf_hub_download
from job import JOB, Json
from tokenizers import Tokenizer


def write_model(tokenizer: str, folder: Path) -> Json:
    from transformers import GPT2Config, GPT2LMHeadModel  # slow to import, and needed only here

    GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=8, n_head=1)).save_pretrained(folder)
    (folder / "tokenizer.json").write_bytes(Path(hf_hub_download(tokenizer, "tokenizer.json")).read_bytes())
    return {}


def read(model: Path, corpus: str, cache: str) -> Json:
    started = time.monotonic()
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    rows = datasets.Dataset.from_json(corpus, cache_dir=cache)
    # The library's quickest call: it works on all cores, and leaves out the offsets.
    encoded = rows.map(
        lambda batch: {"input_ids": [each.ids for each in tokenizer.encode_batch_fast(batch["text"])]},
        batched=True,
        remove_columns=["text"],
    )
    seconds = time.monotonic() - started
    ids = pyarrow.compute.list_flatten(encoded.data["input_ids"])
    return {"seconds": seconds, "totals": {"tokens": len(ids), "sum": pyarrow.compute.sum(ids).as_py()}}


if __name__ == "__main__":
    model = Path(JOB["model"])
    print(
        json.dumps(
            read(model, JOB["corpus"], JOB["cache"]) if "corpus" in JOB else write_model(JOB["tokenizer"], model)
        )
    )
