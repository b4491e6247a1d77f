"""Asks traced_probe about modules, all in one process."""

import json
import os
import subprocess
import sys

BATCH, LENGTH = -1, -2


def given(name, shape, holds="numbers", if_named=False, classes=0):
    return {"name": name, "shape": shape, "holds": holds, "if_named": if_named, "classes": classes}


def request(file, name, width=8, **more):
    """For a block. `seeds` asks for the starts of its parameters, and `sizes` whether it works at these."""
    inputs = [
        given("x", [BATCH, LENGTH, width]),
        given("mask", [BATCH, LENGTH, LENGTH], "mask", if_named=True),
        given("positions", [BATCH, LENGTH], "positions", if_named=True),
    ]
    offered = {"width": width, "heads": 2, "head_size": width // 2, "ffn_width": 2 * width, "layer": 1}
    usual = {"args": {}, "outputs": [[BATCH, LENGTH, width]], "seeds": [], "sizes": [], "check": True}
    return {"file": str(file), "name": name, "offered": offered, "inputs": inputs} | usual | more


def run_probe(bin_dir, folder, requests, **env):
    (folder / "requests.json").write_text(json.dumps(requests))
    command = [bin_dir / "traced_probe", folder / "requests.json", folder]
    env = os.environ | {"ABLATE_PYTHON": sys.executable} | env
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def trace_all(bin_dir, folder, requests, **env):
    """The answers, under the requests' keys."""
    result = run_probe(bin_dir, folder, list(requests.values()), **env)
    assert result.returncode == 0, result.stderr
    assert "torch.ops" not in result.stderr and "Traceback" not in result.stderr, result.stderr
    return dict(zip(requests, map(json.loads, result.stdout.splitlines()), strict=True))
