"""Benchmarks of published models: fine-tuning and its memory."""

import csv
from statistics import mean

from harness import Bench, BenchError, Json, Row, memory_row, speed_row, uninterrupted

BERT = "google-bert/bert-base-uncased"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
LENGTH = 224


def jigsaw(bench: Bench) -> list[Json]:
    with (bench.data / "jigsaw/train_sample.csv").open(newline="") as file:
        return [{"text": row["comment_text"], "label": int(row["toxic"])} for row in csv.DictReader(file)]


def comments(bench: Bench, train: list[Json], validation: list[Json]) -> Json:
    return {
        "train": bench.write_lines("train.jsonl", train),
        "validation": bench.write_lines("validation.jsonl", validation),
        "text": "text",
        "label": "label",
        "labels": ["0", "1"],
        "max_length": LENGTH,
    }


def finetune(bench: Bench) -> list[Row]:
    # On a GPU the first epoch is untimed, so that both sides have met every shape.
    batches, untimed, timed = (3, 1, 2) if bench.quick else (72, 72, 144) if bench.on_gpu else (5, 1, 4)
    batch_size, layers = (4, 1) if bench.quick else (32, 12)
    rows = jigsaw(bench)
    data = comments(bench, rows[: batches * batch_size], rows[-4:])
    settings = {"batch_size": batch_size, "lr": 3e-5, "weight_decay": 0.001}
    path = bench.write_study(
        data=data,
        model={"from": BERT, "layers": layers, "head": {"one_logit": True, "dropout": 0.3}},
        train=uninterrupted(untimed + timed) | settings | {"precision": bench.precision},
    )
    ours, run = bench.time_steps(path, untimed)
    with (run / "metrics.csv").open(newline="") as file:
        our_loss = mean(float(row["loss"]) for row in csv.DictReader(file))
    peer = bench.peer(
        "torch_finetune.py",
        model=BERT,
        layers=layers,
        head=run / "model/model.safetensors",
        head_dropout=0.3,
        train=data["train"],
        max_length=LENGTH,
        untimed=untimed,
        timed=timed,
        **settings,
    ).json()
    # The two sides draw different dropout masks, so only the mean is comparable.
    agrees = abs(our_loss - peer["loss"]) <= 0.02 + 0.1 * peer["loss"]
    note = (
        f"examples a second over {timed} steps on the same batches, {bench.precision}, against "
        f"{'torch.compile' if bench.on_gpu else 'eager Transformers'}; our compile cache is warm and no compile is "
        f"counted; mean training loss {our_loss:.3f}, peer {peer['loss']:.3f}"
    )
    rates = f"{batch_size / ours:.2f}/s", f"{batch_size / peer['seconds']:.2f}/s"
    return [speed_row("finetune", *rates, peer["seconds"] / ours, 1.8, agrees, note)]


def memory(bench: Bench) -> list[Row]:
    batch_size, layers = (2, 1) if bench.quick else (16, 12)
    rows = [row for row in jigsaw(bench) if len(row["text"].split()) >= LENGTH]
    if len(rows) < 3 * batch_size + 2:
        raise BenchError(f"only {len(rows)} comments fill a row")
    path = bench.write_study(
        data=comments(bench, rows[: 3 * batch_size], rows[-2:]),
        model={"from": XLM_ROBERTA, "layers": layers, "head": {"one_logit": True}},
        train=uninterrupted(3) | {"batch_size": batch_size},
    )
    ours = bench.ablate("run", path, "--out", bench.scratch / "out", **bench.cold_caches())
    note = f"XLM-R base, 3 steps on {batch_size} full rows of {LENGTH} tokens, compiling and saving included"
    return [memory_row("memory", ours.peak_bytes, 12, note)]
