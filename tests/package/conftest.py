"""What ./dev package wrote. Run by ./dev test package."""

import os
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def dist():
    if "ABLATE_DIST" not in os.environ:
        pytest.skip("run ./dev test package")
    return Path(os.environ["ABLATE_DIST"])


@pytest.fixture(scope="session")
def wheel(dist):
    [path] = dist.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def unpacked(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive") / "moved here"
    [path] = dist.glob("*.tar.xz")
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    [root] = folder.iterdir()
    return root
