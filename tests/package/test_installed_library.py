"""A project of the user's own builds against an installation."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_examples_build_and_run_against_an_installation(tmp_path):
    if "ABLATE_ARCHIVE" not in os.environ:
        pytest.skip("run ./dev test package")
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    subprocess.run([ROOT / "dev", "install", prefix], check=True)
    sources = prefix / "share/ablate/examples/library"
    subprocess.run(["cmake", "-G", "Ninja", "-S", sources, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    command = [
        build / "own_block",
        sources / "own_block.yaml",
        tmp_path / "out",
        "seeds=1",
        "train.steps=2",
        "model.layers=1",
    ]
    assert "sigmoid-attention" in subprocess.check_output(command, text=True)
