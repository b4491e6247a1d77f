"""Fixtures shared by the end-to-end tests (tests/cli) and the comparisons with other libraries (tests/reference)."""

import os
import subprocess
from pathlib import Path

import pytest
from support.requirements import give_up

ROOT = Path(__file__).resolve().parent.parent
# The tests expect a CPU's float32, its devices and its repeatable sums.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def bin_dir():
    """The folder of the `ablate` binary and the probes."""
    return Path(os.environ.get("ABLATE_BUILD_DIR") or ROOT / "build").resolve() / "bin"


@pytest.fixture(scope="session")
def ablate(bin_dir):
    """Runs the binary and checks its exit status, unless `status` is None. `env` adds to the environment."""

    def run(*args, status=0, env=None, cwd=None):
        result = subprocess.run(
            [bin_dir / "ablate", *map(str, args)],
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert status in (None, result.returncode), f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
        return result

    return run


@pytest.fixture(scope="session")
def data_dir():
    """Real data sets, which are not part of the repository."""
    folder = Path(os.environ.get("ABLATE_TEST_DATA") or ROOT.parent / "shared" / "data").resolve()
    if not folder.is_dir():
        give_up(f"no test data in {folder}; set ABLATE_TEST_DATA")
    return folder
