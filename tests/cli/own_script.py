"""A study of a tiny script in plain Python, whose scores follow from its params and its seed."""

import json
import sys
import textwrap

import yaml

WORDS = ["train.py", "--seed", "{seed}", "--config", "{config}", "--out", "{out}"]
SCRIPT = """\
import json, os, sys, time
from pathlib import Path
flags = dict(zip(sys.argv[1:7:2], sys.argv[2:7:2]))
seed, out, params = int(flags["--seed"]), Path(flags["--out"]), json.loads(Path(flags["--config"]).read_text())
call = {{"argv": sys.argv[1:], "cwd": os.getcwd(), "params": params, "seed": seed, "env": dict(os.environ)}}
with open("calls.jsonl", "a") as calls:
    calls.write(json.dumps(call) + "\\n")
scores = {{"accuracy": 0.5 + 0.01 * (seed % 7) + (0.1 + 0.001 * (seed % 7)) * bool(params.get("gate"))}}
{body}
(out / "scores.json").write_text(json.dumps(scores))
"""


def write_script_study(folder, body="", extra="", python=sys.executable, **sections):
    """`body` is Python that may change `scores`, and `extra` more YAML. None removes a section."""
    study = {
        "name": "own",
        "command": [python, "-S", *WORDS],
        "params": {"lr": 0.001, "gate": False},
        "variants": {"gated": {"params.gate": True}},
        "seeds": 2,
        "compare": {"metric": "accuracy", "higher_is_better": True},
    } | sections
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.py").write_text(SCRIPT.format(body=textwrap.dedent(body)))
    study = {key: value for key, value in study.items() if value is not None}
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False) + extra)
    return folder / "study.yaml"


def take_calls(folder):
    """Those since the last time."""
    file = folder / "calls.jsonl"
    calls = [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
    file.unlink(missing_ok=True)
    return calls
