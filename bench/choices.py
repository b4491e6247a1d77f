"""GPT-2 on multiple choice, last words and minimal pairs, against lm-evaluation-harness."""

import csv
import re
from statistics import median

from harness import Bench, Finished, Json, Row, speed_row
from lm_eval_tasks import SETS, differences

GPT2 = "openai-community/gpt2"


def choices(bench: Bench) -> list[Row]:
    return [row for name in SETS for row in race(bench, name, 8 if bench.quick else 200)]


def seconds_scoring(ours: Finished) -> float:
    return sum(map(float, re.findall(r"scored the answers in ([\d.]+) s", ours.log)))


def race(bench: Bench, name: str, count: int) -> list[Row]:
    file, _, flags = SETS[name]
    items = bench.scratch / f"{name}.csv"
    command = ["evaluate", GPT2, "--data", bench.data / "choices" / file, *flags, "--limit", count]
    command += ["--precision", bench.precision, "--items", items]
    job: Json = {"model": GPT2, "folder": bench.data / "choices", "set": name, "count": count}
    # It comes first, so that neither side pays for fetching the model or reading it from disk.
    sizes = [8] if bench.quick else [32, 128] if bench.on_gpu else [4, 16, 64]
    trial = bench.peer("lm_eval_choices.py", batch_sizes=sizes, **job).json()
    caches = bench.cold_caches() | {"ABLATE_LOG": "debug"}
    cold = bench.ablate(*command, **caches)
    ours, theirs = [], []
    for _ in range(bench.rounds):
        ours.append(bench.ablate(*command, **caches))
        theirs.append(bench.peer("lm_eval_choices.py", batch_sizes=[trial["batch_size"]], **job))
    with items.open(newline="") as table:
        judged, gap = differences(list(csv.DictReader(table)), trial["items"])
    # In bf16 close answers change places.
    agrees = judged == 0 and gap < 1e-2 if bench.precision == "f32" else None

    def row(title: str, our_seconds: float, their_seconds: float, note: str) -> Row:
        times = f"{our_seconds:.2f} s", f"{their_seconds:.2f} s", their_seconds / our_seconds
        return speed_row(title, *times, 1.5, agrees, note)

    scoring = median(map(seconds_scoring, ours)), median(run.json()["seconds"] for run in theirs)
    whole = median(run.seconds for run in ours), median(run.seconds for run in theirs)
    found = f"{judged} of {count} items are judged otherwise; log-likelihoods differ by at most {gap:.1e}"
    return [
        row(name, *scoring, f"once loaded, against batches of {trial['batch_size']}; {found}"),
        row(f"{name}, process", *whole, f"warm compile cache (cold: {cold.seconds:.1f} s)"),
    ]
