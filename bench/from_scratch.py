"""Benchmarks of small models trained from scratch on emotion."""

import json
from pathlib import Path
from statistics import mean

from harness import Bench, Row, memory_row, speed_row, uninterrupted


def is_same_model(bench: Bench, run: Path, validation: Path) -> bool:
    """Whether the peer's model, given the weights that ablate trained, has ablate's validation loss."""
    ours = json.loads((run / "result.json").read_text())["validation"]["loss"]
    peer = bench.peer("torch_evaluate.py", model=run / "model", data=validation).json()["loss"]
    return abs(ours - peer) <= (2e-2 * max(1, ours) if bench.on_gpu else 1e-4)


def study(bench: Bench) -> list[Row]:
    files = {split: bench.data / f"emotion/{split}.jsonl" for split in ("train", "validation", "test")}
    if bench.quick:
        files = {
            split: bench.write_lines(path.name, bench.read_lines(f"emotion/{path.name}")[:256])
            for split, path in files.items()
        }
    train = {"epochs": 3, "batch_size": 64, "lr": 1e-3}
    path = bench.write_study(
        data=files | {"text": "text", "label": "label", "max_length": 64},
        model={"layers": 2, "width": 128, "heads": 4},
        train=train | {"precision": bench.precision},
        seeds=2,
        variants={"swiglu": {"model.ffn": "swiglu", "match": "parameters"}},
    )
    out = bench.scratch / "out"
    ours = bench.ablate("run", path, "--out", out, **bench.cold_caches())
    variants = json.loads((out / "results.json").read_text())["variants"]
    runs = [out / "runs" / variant["name"] / "seed-0" for variant in variants]
    models = [run / "model" for run in runs]
    peer = bench.peer("torch_study.py", models=models, seeds=2, workers=bench.peer_workers, **files, **train)

    our_accuracy = mean(value for variant in variants for value in variant["values"])
    peer_accuracy = mean(peer.json()["accuracies"])
    agrees = abs(our_accuracy - peer_accuracy) <= (0.1 if bench.quick else 0.01)
    agrees &= all(is_same_model(bench, run, files["validation"]) for run in runs)
    note = (
        f"whole process, cold caches; mean test accuracy {our_accuracy:.2%}, peer {peer_accuracy:.2%}; "
        f"the peer trains {peer.json()['workers']} at a time and is given the vocabulary"
    )
    times = f"{ours.seconds:.1f} s", f"{peer.seconds:.1f} s", peer.seconds / ours.seconds
    if bench.on_gpu:
        return [Row("study", *times, "", None, agrees, note)]
    return [speed_row("study", *times, 1.8, agrees, note), memory_row("study memory", ours.peak_bytes, 1.5)]


def step(bench: Bench) -> list[Row]:
    batch_size, untimed, timed = (4, 3, 5) if bench.quick else (64, 50, 1000)
    tweets = bench.read_lines("emotion/train.jsonl")[: 100 * batch_size]
    # Every row is full, so packing gains nothing and both sides do the same products.
    rows = [
        {"text": " ".join(tweet["text"] for tweet in tweets[i : i + 16]), "label": tweets[i]["label"]}
        for i in range(50 * batch_size)
    ]
    train, validation = bench.write_lines("train.jsonl", rows), bench.write_lines("validation.jsonl", rows[:64])
    settings = {"batch_size": batch_size, "lr": 3e-4}
    path = bench.write_study(
        data={"train": train, "validation": validation, "text": "text", "label": "label", "max_length": 64},
        model={"layers": 1 if bench.quick else 4, "width": 256, "heads": 4},
        train=uninterrupted(untimed + timed) | settings | {"precision": bench.precision},
    )
    ours, run = bench.time_steps(path, untimed)
    job = bench.peer("torch_step.py", model=run / "model", train=train, untimed=untimed, timed=timed, **settings)
    peer = job.json()["seconds"]
    note = f"{batch_size} full rows of 64 tokens, {bench.precision}, against torch.compile; compiles not counted"
    agrees = is_same_model(bench, run, validation)
    return [speed_row("step", f"{ours * 1e3:.2f} ms", f"{peer * 1e3:.2f} ms", peer / ours, 1, agrees, note)]
