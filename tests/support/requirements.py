import os

import pytest

ON_GPU = os.environ.get("ABLATE_TEST_DEVICE") == "gpu"
# It skips the test only if the package index answers a request for libtpu with 403 Forbidden.
needs_libtpu = pytest.mark.usefixtures("libtpu")


def give_up(message):
    """For a test that lacks what it needs: a skip on a user's machine, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(message)


def torch_python():
    """A Python with PyTorch, for a suite whose own has none."""
    return os.environ.get("ABLATE_TORCH_PYTHON") or give_up("this test needs PyTorch; run it through ./dev test")
