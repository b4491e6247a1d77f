"""Fixtures shared by the end-to-end tests (tests/cli) and the comparisons with other libraries (tests/reference)."""

import os
import subprocess
import warnings
from pathlib import Path

import pytest
from support.requirements import ON_GPU, give_up

ROOT = Path(__file__).resolve().parent.parent
if ON_GPU:
    # Many tests compare two runs byte for byte, and several may use the card at once.
    os.environ["XLA_FLAGS"] = f"--xla_gpu_deterministic_ops=true {os.environ.get('XLA_FLAGS', '')}".strip()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
else:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_runtest_setup(item):
    if ON_GPU and item.get_closest_marker("cpu_only"):
        pytest.skip("it is about the CPU")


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
        if ON_GPU and status == 0 and "this machine has only" in result.stderr:
            pytest.skip("it needs more GPUs than this machine has")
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


@pytest.fixture(scope="session", autouse=ON_GPU)
def gpu_in_use(ablate):
    """ablate takes the CPU where it finds no GPU, and the tests would then pass for nothing."""
    report = ablate("doctor").stdout
    assert "(gpu)" in report, f"ABLATE_TEST_DEVICE is gpu, but ablate does not choose one:\n{report}"


@pytest.fixture(scope="session")
def libtpu():
    """Installs the TPU compiler, when the first test that needs it runs."""
    script = 'source scripts/common.sh; use_environment; install_tpu_compiler; printf %s "${ABLATE_LIBTPU_WITHHELD:-}"'
    if subprocess.check_output(["bash", "-c", script], cwd=ROOT):
        message = "the package index withholds libtpu, so NOTHING IS COMPILED FOR A TPU; see docs/tpu-compiler.md"
        warnings.warn(message, stacklevel=1)
        pytest.skip(message)
