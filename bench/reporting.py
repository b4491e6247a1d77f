"""Benchmarks of what watches a study: tracking, and the report."""

import csv
import json
import os
import random
import shutil
from pathlib import Path

from harness import Bench, Row, measure


def emotion(bench: Bench) -> dict[str, object]:
    files = {split: bench.data / f"emotion/{split}.jsonl" for split in ("train", "validation", "test")}
    return {"data": files | {"max_length": 64}, "model": {"layers": 2, "width": 128, "heads": 4}}


def tracking(bench: Bench) -> list[Row]:
    """By the run's own clock, since the difference of two runs' times is noisier than what is sought."""
    steps = 20 if bench.quick else 750
    study = bench.write_study(**emotion(bench), train={"steps": steps, "batch_size": 64})
    bench.ablate("run", study, "--out", bench.scratch / "out")
    with (bench.scratch / "out/runs/baseline/seed-0/speed.csv").open() as file:
        rows = list(csv.DictReader(file))
    marks = [0, *(int(row["step"]) for row in rows)]
    seconds = sum(64 * (marks[i + 1] - marks[i]) / float(row["examples_per_second"]) for i, row in enumerate(rows))
    share = float(rows[-1]["tracking_seconds"]) / seconds
    note = f"time in the tracker, histograms included, over {steps} steps of {seconds / steps * 1e3:.0f} ms"
    return [Row("tracking", f"{share:.2%}", "", None, "< 2%", share < 0.02, None, note)]


def report(bench: Bench) -> list[Row]:
    """One run is trained, and stands for all the others with a score of its own."""
    variants, seeds = (3, 2) if bench.quick else (100, 10)
    out, draw = bench.scratch / "out", random.Random(0)
    study = bench.write_study(
        **emotion(bench), train={"steps": 20 if bench.quick else 250, "batch_size": 64, "log_every": 1}
    )
    bench.ablate("run", study, "--out", out)
    manifest = json.loads((out / "study.json").read_text())
    del manifest["crc32c"]
    [model] = manifest["variants"]
    first = shutil.move(out / "runs/baseline/seed-0", bench.scratch / "first")
    runs = [model["runs"][0] | {"seed": seed} for seed in range(seeds)]
    names = ["baseline", *(f"variant-{number}" for number in range(1, variants))]
    manifest["variants"] = [model | {"name": name, "runs": runs} for name in names]
    (out / "study.json").write_text(json.dumps(manifest))
    for run in (out / f"runs/{name}/seed-{seed}" for name in names for seed in range(seeds)):
        shutil.copytree(first, run, ignore=shutil.ignore_patterns("model", "events.*"))
        result = json.loads((run / "result.json").read_text())
        del result["crc32c"]
        result["test"]["accuracy"] += draw.gauss(0, 0.01)
        (run / "result.json").write_text(json.dumps(result))
    page = measure([bench.binary, "report", out, "--format", "html"], {})
    is_whole = page.output.count(f">{seeds}/{seeds}<") >= variants and 'id="roc"' in page.output
    note = f"report.html of {variants} variants × {seeds} seeds, {len(page.output) / 1e6:.1f} MB; whole process"
    return [Row("report", f"{page.seconds:.2f} s", "", None, "< 5 s", page.seconds < 5, is_whole, note)]


def rewrite_record(source: Path, target: Path, **changes: object) -> None:
    record = json.loads(source.read_text()) | changes
    del record["crc32c"]
    target.write_text(json.dumps(record))


def settings(bench: Bench) -> list[Row]:
    """`ablate run` on a finished study. One run is trained, and stands for all the others with a score of its own."""
    count, variants, seeds = (2, 2, 3) if bench.quick else (5, 20, 20)
    out, draw = bench.scratch / "out", random.Random(0)
    study = bench.write_study(
        **emotion(bench),
        train={"steps": 20 if bench.quick else 250, "batch_size": 64, "log_every": 1},
        seeds=seeds,
        variants={f"variant-{number}": {"train.lr": 0.002 * number} for number in range(1, variants)},
        across={"train.weight_decay": list(range(count))},
    )
    bench.ablate("run", study, "--out", out, "--shard", f"0/{count * variants * seeds}")
    [first] = out.glob("settings/*/runs/*/*")
    scores = json.loads((first / "result.json").read_text())["test"]
    for setting in out.glob("settings/*"):
        for variant in json.loads((setting / "study.json").read_text())["variants"]:
            for run in variant["runs"]:
                if (folder := setting / f"runs/{variant['name']}/seed-{run['seed']}") == first:
                    continue
                shutil.copytree(first, folder, ignore=shutil.ignore_patterns("model", "*.json"), copy_function=os.link)
                rewrite_record(first / "config.json", folder / "config.json", hash=run["hash"])
                own = scores | {"accuracy": scores["accuracy"] + draw.gauss(0, 0.01)}
                rewrite_record(first / "result.json", folder / "result.json", test=own)
    whole = measure([bench.binary, "run", study, "--out", out], {})
    results = json.loads((out / "results.json").read_text())
    counted = sum(row["counted"] for setting in results["settings"] for row in setting["variants"])
    note = f"{count} settings × {variants} variants × {seeds} seeds: loading, reading and every report; whole process"
    is_whole = counted == count * variants * seeds
    return [Row("settings", f"{whole.seconds:.2f} s", "", None, "< 10 s", whole.seconds < 10, is_whole, note)]
