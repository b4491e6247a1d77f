"""Runs a user's script that imports the package of this checkout."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2] / "python"


def start_script(folder, text, name="script.py", **variables):
    (folder / name).write_text(textwrap.dedent(text))
    env = os.environ | {"PYTHONPATH": str(PACKAGE)} | {key: str(value) for key, value in variables.items()}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, name], cwd=folder, env=env, text=True, **streams)


def run_script(folder, text, status=0, **variables):
    process = start_script(folder, text, **variables)
    output, errors = process.communicate()
    assert process.returncode == status, output + errors
    return subprocess.CompletedProcess(process.args, status, output, errors)


def until(holds):
    deadline = time.monotonic() + 120
    while not (result := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
