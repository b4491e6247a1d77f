"""A tiny study, and ways to run, interrupt and read it."""

import csv
import json
import os
import random
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
STEPS_PER_EPOCH = 10
TINY = {
    "name": "tiny",
    "task": "classify",
    "data": {"train": "train.csv", "validation": "validation.csv", "test": "test.csv", "tokenizer": "characters"},
    "model": {"layers": 1, "width": 16, "heads": 2},
    "train": {"epochs": 2, "batch_size": 8, "lr": 0.01},
    "seeds": 1,
}
if os.environ.get("ABLATE_TEST_DEVICE") == "gpu":
    # The CPU's defaults, which the tests' margins and their comparisons of bytes count on.
    TINY["train"] |= {"precision": "f32", "together": 1}
SIZES = {"train": 8 * STEPS_PER_EPOCH - 3, "validation": 23, "test": 37}


def write_study(folder, file="study.yaml", **sections):
    """Writes the data and the study. A mapping in `sections` adds to the tiny study's, and None removes a key."""
    draw = random.Random(0)
    for split, count in SIZES.items():
        texts = ["".join(draw.choices("abc ", k=draw.randint(6, 30))) + "." for _ in range(count)]
        rows = [f"{text},{'more' if text.count('a') > text.count('b') else 'less'}\n" for text in texts]
        (folder / f"{split}.csv").write_text("text,label\n" + "".join(rows))
    study = dict(TINY)
    for key, value in sections.items():
        merged = study[key] | value if isinstance(value, dict) and isinstance(study.get(key), dict) else value
        study[key] = {k: v for k, v in merged.items() if v is not None} if isinstance(value, dict) else merged
    (folder / file).write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / file


def read_json(path):
    return json.loads(path.read_text())


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def results(out):
    return {variant["name"]: variant for variant in read_json(out / "results.json")["variants"]}


def column(run, name, file="metrics.csv"):
    return [float(row[name]) for row in read_csv(run / file) if row[name]]


def contents(out):
    """Every byte of a study's folder, but for the files that hold clock times."""
    files = (path for path in out.rglob("*") if path.is_file() and ".locks" not in path.parts)
    files = (path for path in files if not path.name.startswith(("run.log", "speed.csv", "events.out.")))
    return {str(path.relative_to(out)): path.read_bytes() for path in files}


def finished_at(out):
    return {str(path.relative_to(out)): path.stat().st_mtime_ns for path in out.glob("runs/*/*/result.json")}


@contextmanager
def running(bin_dir, *args):
    """`ablate run` in the background, with a line on standard error for each step."""
    with subprocess.Popen(
        [bin_dir / "ablate", "run", *map(str, args)],
        env=os.environ | {"ABLATE_LOG": "debug"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
            # The worker holds the pipe until it has died too.
            process.stderr.read()


def wait_for_line(process, text):
    seen = []
    for line in process.stderr:
        seen.append(line)
        if text in line:
            return
    raise AssertionError(f"no line with {text!r} in:\n{''.join(seen[-20:])}")


def worker_of(process):
    for _ in range(1000):
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                state, parent = stat.read_text().rpartition(")")[2].split()[:2]
            except OSError:
                continue
            if int(parent) == process.pid and state != "Z":
                return int(stat.parent.name)
        time.sleep(0.01)
    raise AssertionError("there is no worker")
