"""Benchmarks of published models: fine-tuning, its memory, and head knockouts."""

import csv
from statistics import mean

from harness import Bench, BenchError, Json, Row, memory_row, speed_row, uninterrupted

BERT = "google-bert/bert-base-uncased"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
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


def knockout(bench: Bench) -> list[Row]:
    with (bench.data / "sst2/dev.tsv").open(newline="") as file:
        table = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    count = 4 if bench.quick else len(table) if bench.on_gpu else 128
    data = bench.write_lines("dev.jsonl", [row | {"label": int(row["label"])} for row in table[:count]])
    model, layers = DISTILBERT, 6
    if bench.on_gpu:
        model, layers = str(bench.scratch / "bert"), 12
        bench.peer("torch_knockout.py", action="add_head", model=BERT, folder=model)
    job = {"model": model, "data": data, "first_layer": layers - 1 if bench.quick else 0, "last_layer": layers - 1}
    # float32 shows that the values are right; bf16 is what a GPU is for.
    tolerances = {"f32": 1e-4, "bf16": 1e-2} if bench.on_gpu else {"f32": 1e-4}
    return [sweep(bench, job | {"precision": precision}, tolerance) for precision, tolerance in tolerances.items()]


def sweep(bench: Bench, job: Json, tolerance: float) -> Row:
    command = ["knockout", job["model"], "--data", job["data"], "--text", "sentence", "--label", "label", "--json"]
    command += ["--each", f"layers.{job['first_layer']}-{job['last_layer']}.heads.*", "--with", "zero"]
    command += ["--metric", "loss", "--precision", job["precision"]]
    # An untimed process comes first, so neither side pays for fetching the model or reading it from disk.
    batch_size = bench.peer("torch_knockout.py", action="choose_batch_size", **job).json()["batch_size"]
    caches = bench.cold_caches()
    # Each run has an empty folder, so there is no sweep to resume.
    cold, warm = (
        bench.ablate(*command, "--out", bench.scratch / f"{name}-{job['precision']}", **caches)
        for name in ("cold", "warm")
    )
    peer = bench.peer("torch_knockout.py", action="sweep", batch_size=batch_size, **job)

    ours = {"baseline": warm.json()["baseline"]} | {site["site"]: site["value"] for site in warm.json()["sites"]}
    theirs = peer.json()["losses"]
    gap = max(abs(ours[site] - theirs[site]) for site in theirs)
    note = (
        f"{len(theirs) - 1} heads, whole process, warm compile cache (cold: {cold.seconds:.1f} s); hooks on sorted "
        f"batches of {batch_size}, of which the sweep alone takes {peer.json()['seconds']:.1f} s; "
        f"losses differ by at most {gap:.1e}"
    )
    times = f"{warm.seconds:.1f} s", f"{peer.seconds:.1f} s", peer.seconds / warm.seconds
    agrees = ours.keys() == theirs.keys() and gap <= tolerance
    return speed_row(f"knockout {job['precision']}", *times, 4 if bench.on_gpu else 2, agrees, note)
