"""What is kept of release 0.1, and how today's answers are held against it."""

import json
import tarfile
from pathlib import Path

import pytest

KEPT = Path(__file__).resolve().parent / "0.1"
# For each folder: the program that runs its study, and the settings with which that study goes on.
STUDIES = {
    "finished": ("ablate", ["seeds=3"]),
    "half-way": ("ablate", []),
    "two-stage": ("ablate", ["variants.rotary={train.lr: 0.003}"]),
    "export": ("ablate", ["seeds=2"]),
    "blocks": ("own_block", ["knockouts.ffns={each: layers.*.ffn, with: zero}"]),
    "language-blocks": ("own_block", []),
}
LAUNCH = ["run", "study.yaml", "--devices", 1, "--no-compile", "--on", "v4-8", "--spot"]
# Of a number that is computed anew. Other kernels and processors round differently.
ROUNDING = 1e-4


def unpack(name, parent):
    with tarfile.open(KEPT / f"{name}.tar.xz") as archive:
        archive.extractall(parent, filter="data")
    return parent / name


def run_arguments(program, settings):
    if program == "ablate":
        return ["run", "study.yaml", "--out=out", "--devices=1", *(f"--set={each}" for each in settings)]
    return ["study.yaml", "out", *settings]


def answer(folder, name):
    """What the release printed."""
    return json.loads((folder / "answers" / f"{name}.json").read_text())


def leaves(value, path=""):
    if isinstance(value, dict):
        # The release counted a window's attention as if it saw everything.
        skipped = "flops" if "window" in str(value.get("name")) else None
        children = [(key, child) for key, child in value.items() if key != skipped]
    elif isinstance(value, list):
        children = [("length", len(value)), *enumerate(value)]
    else:
        return {path: value}
    return {name: leaf for key, child in children for name, leaf in leaves(child, f"{path}/{key}").items()}


def assert_same(now, then, tolerance=1e-9):
    """A later release may add keys, and reword its advice."""
    now, then = leaves(now), leaves({key: then[key] for key in then.keys() - {"warnings", "notes"}})
    wanted = {
        path: pytest.approx(value, rel=tolerance) if isinstance(value, float) else value
        for path, value in then.items()
        if not path.endswith("/format")
    }
    assert {path: now.get(path, "missing") for path in wanted} == wanted


def losses(report):
    """The numbers that rounding moves only a little, unlike an accuracy or a p-value."""
    found = {each["name"]: {key: each[key] for key in ("seeds", "states", "values")} for each in report["variants"]}
    for knockout in report.get("knockouts", []):
        results = [seed["result"] for seed in knockout["seeds"] if seed["result"]["analysis"] == "sweep"]
        found[f"{knockout['name']} {knockout['part']}"] = [[site["value"] for site in r["sites"]] for r in results]
    return found
