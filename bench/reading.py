"""Reading and tokenizing a corpus, beside `datasets` with `tokenizers`."""

import json
import random
import shutil
from pathlib import Path

from harness import Bench, Finished, Row, measure, memory_row, speed_row

GPT2 = "openai-community/gpt2"
CONTEXT = 1024


def write_corpus(bench: Bench, megabytes: int) -> dict[str, Path]:
    """WikiText-2's paragraphs in a seeded random order, so that no stretch repeats and hits the cache."""
    lines = [line for name in ("valid", "test") for line in (bench.data / f"wikitext2/{name}.txt").open()]
    paragraphs = [line.strip() for line in lines if len(line) > 200]
    draw = random.Random(0)
    paths = {"rows": bench.scratch / "corpus.jsonl", "text": bench.scratch / "corpus.txt"}
    with paths["rows"].open("w") as rows, paths["text"].open("w") as text:
        written = 0
        while written < megabytes * 1e6:
            paragraph = draw.choice(paragraphs)
            rows.write(json.dumps({"text": paragraph}, ensure_ascii=False) + "\n")
            written += text.write(paragraph + "\n")
    return paths


def load(bench: Bench, model: Path, corpus: Path) -> Finished:
    """All that a study does with its data before training: reading, splitting, tokenizing, caching and hashing."""
    data = {"train": corpus, "validation": 0.001, "max_length": CONTEXT}
    study = bench.write_study(task="causal_lm", data=data, model={"from": model}, train={"steps": 1})
    caches = bench.cold_caches()
    finished = bench.ablate("plan", study, "--no-compile", "--out", bench.scratch / "out", **caches)
    shutil.rmtree(caches["ABLATE_CACHE"])
    return finished


def our_totals(bench: Bench, model: Path, corpus: Path) -> dict[str, int]:
    output = measure([bench.binary, "tokenize", model, "--data", corpus], {}).output
    totals = {"tokens": 0, "sum": 0}
    for line in output.splitlines():
        ids = json.loads(line)["ids"]
        totals = {"tokens": totals["tokens"] + len(ids), "sum": totals["sum"] + sum(ids)}
    return totals


def reading(bench: Bench) -> list[Row]:
    """The peer is timed at the smaller size only: at the larger it would take many minutes."""
    small, large = (1, 10) if bench.quick else (100, 1000)
    model = bench.scratch / "model"
    bench.peer("datasets_reading.py", tokenizer=GPT2, model=model)

    # The larger first: a child's peak starts from its parent's, which grows when the ids are compared.
    timed = {}
    for megabytes in (large, small):
        corpus = write_corpus(bench, megabytes)
        timed[megabytes] = {form: load(bench, model, path) for form, path in corpus.items()}
    peer = bench.peer("datasets_reading.py", model=model, corpus=corpus["rows"], cache=bench.scratch / "peer").json()
    agrees = our_totals(bench, model, corpus["rows"]) == peer["totals"]

    ours, theirs = timed[small]["rows"].seconds, peer["seconds"]
    note = f"{peer['totals']['tokens']:,} GPT-2 tokens; the peer's imports are not counted"
    rows = [speed_row(f"reading {small} MB", f"{ours:.1f} s", f"{theirs:.1f} s", theirs / ours, 1, agrees, note)]
    for form, finished in timed[large].items():
        before = timed[small][form].seconds
        growth = finished.seconds / before
        name = f"reading {large} MB of {form}"
        rows.append(
            Row(
                name,
                f"{finished.seconds:.1f} s",
                "",
                growth,
                "≤ 12×",
                growth <= 12,
                None,
                f"the ratio is to ablate's {before:.1f} s for {small} MB",
            )
        )
        rows.append(memory_row(f"{name}, memory", finished.peak_bytes, 1))
    return rows
