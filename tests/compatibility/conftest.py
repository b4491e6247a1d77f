import subprocess

import pytest

pytest.register_assert_rewrite("compatibility.kept")


@pytest.fixture(scope="session")
def program(bin_dir):
    """Runs today's `ablate`, or a library program of release 0.1 that is built with today's library."""

    def run(name, *args, cwd=None):
        command = [bin_dir / (name if name == "ablate" else f"{name}_0.1"), *map(str, args)]
        result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run
