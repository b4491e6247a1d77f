"""`ablate` with a Python that has PyTorch, and with none."""

import os
import shutil
import sys
from pathlib import Path

import own_blocks
import pytest

CACHE = Path(os.environ.get("ABLATE_CACHE") or Path.home() / ".cache/ablate")


def new_cache(folder):
    folder.mkdir(exist_ok=True)
    (folder / "plugins").symlink_to(CACHE / "plugins")
    return folder


@pytest.fixture(scope="session")
def with_torch(ablate, tmp_path_factory):
    """The tests share their traces. `with_torch.starts()` counts the Python processes of the last command."""
    folder = new_cache(tmp_path_factory.mktemp("cache"))
    python, log = folder / "python", folder / "starts"
    python.write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)

    def run(*args, **options):
        log.write_text("")
        return ablate(*args, env={"ABLATE_PYTHON": python, "ABLATE_CACHE": folder}, **options)

    run.starts = lambda: len(log.read_text())
    return run


@pytest.fixture(scope="session")
def without_python(ablate, tmp_path_factory):
    """On a machine that has traced nothing before."""
    folder = new_cache(tmp_path_factory.mktemp("cache"))

    def run(*args, **options):
        shutil.rmtree(folder / "graphs", ignore_errors=True)
        return ablate(*args, env={"ABLATE_PYTHON": folder / "absent", "ABLATE_CACHE": folder}, **options)

    return run


@pytest.fixture(scope="session")
def add_ideas():
    return lambda folder: Path(shutil.copy(own_blocks.__file__, folder / "ideas.py"))
