"""A sweep of all heads over SST-2 dev, against PyTorch forward hooks."""

import csv
from pathlib import Path

from harness import Bench, Json, Row, lone_row, speed_row
from pretrained import bert_classifier

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def knockout(bench: Bench) -> list[Row]:
    with (bench.data / "sst2/dev.tsv").open(newline="") as file:
        table = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    count = 4 if bench.quick else len(table) if bench.on_gpu else 128
    data = bench.write_lines("dev.jsonl", [row | {"label": int(row["label"])} for row in table[:count]])
    model, layers = DISTILBERT, 6
    if bench.on_gpu or Path(bench.bert).is_dir():
        layers = 1 if bench.quick else 12
        model = str(bert_classifier(bench, layers))
    job = {"model": model, "data": data, "first_layer": layers - 1 if bench.quick else 0, "last_layer": layers - 1}
    # float32 shows that the values are right; bf16 is what a GPU is for.
    tolerances = {"f32": 1e-4, "bf16": 1e-2} if bench.on_gpu else {"f32": 1e-4}
    precisions = [bench.precision] if bench.brief else list(tolerances)
    return [sweep(bench, job | {"precision": precision}, tolerances[precision]) for precision in precisions]


def sweep(bench: Bench, job: Json, tolerance: float) -> Row:
    command = ["knockout", job["model"], "--data", job["data"], "--text", "sentence", "--label", "label", "--json"]
    command += ["--each", f"layers.{job['first_layer']}-{job['last_layer']}.heads.*", "--with", "zero"]
    command += ["--metric", "loss", "--precision", job["precision"]]
    if bench.alone:
        alone = bench.ablate(*command, "--out", bench.scratch / job["precision"])
        note = "whole process, with whatever the compile cache holds"
        return lone_row(f"knockout {job['precision']}", f"{alone.seconds:.1f} s", note)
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
    # In bf16 the tolerance alone would pass a knockout that did nothing.
    effects = [(ours[site] - ours["baseline"], theirs[site] - theirs["baseline"]) for site in theirs]
    follows = max(abs(our - their) for our, their in effects) < max(abs(their) for _, their in effects) / 2
    agrees = ours.keys() == theirs.keys() and gap <= tolerance and follows
    return speed_row(f"knockout {job['precision']}", *times, 5 if bench.on_gpu else 4, agrees, note)
