"""Greedy text from GPT-2, against Transformers' generate."""

import json
import re
from statistics import median

from harness import Bench, Finished, Row, speed_row

GPT2 = "openai-community/gpt2"


def generate(bench: Bench) -> list[Row]:
    text = (bench.data / "wikitext2/test.txt").read_text()
    paragraphs = [line.split() for line in text.splitlines() if len(line.split()) > 200]
    # Prompts, the words in each, and new tokens.
    sizes = [(1, 8, 16)] if bench.quick else [(1, 8, 128), (1, 200, 128), (16, 24, 64)]
    return [
        row
        for count, words, tokens in sizes
        for row in race(bench, [" ".join(paragraph[:words]) for paragraph in paragraphs[:count]], tokens)
    ]


def seconds_generating(ours: Finished) -> float:
    return sum(map(float, re.findall(r"generated a batch in ([\d.]+) s", ours.log)))


def race(bench: Bench, prompts: list[str], tokens: int) -> list[Row]:
    data = bench.write_lines("prompts.jsonl", [{"text": prompt} for prompt in prompts])
    command = ["generate", GPT2, "--data", data, "--max-tokens", tokens, "--precision", bench.precision, "--json"]
    job = {"model": GPT2, "data": data, "max_tokens": tokens}
    # It comes first, so that neither side's whole process pays for fetching the model or reading it from disk.
    warmed = [bench.peer("torch_generate.py", cold=False, warm_up=True, **job)]
    caches = bench.cold_caches() | {"ABLATE_LOG": "debug"}
    cold = bench.ablate(*command, **caches)
    ours, theirs = [], []
    for _ in range(bench.rounds):
        ours.append(bench.ablate(*command, **caches))
        theirs.append(bench.peer("torch_generate.py", cold=False, warm_up=False, **job))
    # In bf16 two tokens often tie, so only float32 shows that the texts are equal.
    same = [json.loads(line)["ids"] for line in cold.output.splitlines()] == theirs[0].json()["ids"]
    agrees = same if bench.precision == "f32" else None

    def row(name: str, our_seconds: float, their_seconds: float, note: str) -> Row:
        times = f"{our_seconds:.2f} s", f"{their_seconds:.2f} s", their_seconds / our_seconds
        return speed_row(f"{name} {len(prompts)}×{len(prompts[0].split())}+{tokens}", *times, 1, agrees, note)

    their_loop = min(warmed[0].json()["seconds"], median(run.json()["seconds"] for run in theirs))
    whole = median(run.seconds for run in ours), median(run.seconds for run in theirs)
    return [
        row("generate", median(map(seconds_generating, ours)), their_loop, "prompts × words + new tokens, once loaded"),
        row("generate, process", *whole, f"warm compile cache (cold: {cold.seconds:.1f} s)"),
    ]
