"""Ways to run and check an installed ablate."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("ABLATE_CACHE") or Path.home() / ".cache/ablate")
DEMO = "share/ablate/examples/demo.yaml"


def give_up(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run_apart(command, home, **variables):
    """Runs in `home`, with empty folders over the checkout, its build, the conda environment and the cache."""
    hidden = [os.environ["ABLATE_BUILD_DIR"], os.environ["ABLATE_ENV"], ROOT, CACHE]
    script = 'while [ "$1" != -- ]; do [ ! -d "$1" ] || mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'
    hide = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *hidden, "--"]
    if subprocess.run([*hide, "true"], env={"PATH": "/usr/bin:/bin"}, check=False).returncode != 0:
        give_up("this needs user namespaces")
    env = {"PATH": "/usr/bin:/bin", "HOME": home} | variables
    return subprocess.check_output([*hide, *command], cwd=home, env=env, text=True)


def check_demo(folder):
    """Only the baseline can learn the task."""
    means = {row["name"]: row["mean"] for row in json.loads((folder / "results.json").read_text())["variants"]}
    assert means["baseline"] > 0.95
    assert max(means["no-positions"], means["no-attention"]) < 0.6
    assert "no-attention" in (folder / "report.html").read_text()


def is_code(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def newest_glibc(folders):
    """The highest N of any symbol version GLIBC_2.N that a file asks for."""
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file() and is_code(path)]
    versions = subprocess.check_output(["readelf", "--version-info", *files], text=True)
    assert "GLIBC_ABI" not in versions  # such as GLIBC_ABI_DT_RELR, which needs 2.36
    return max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", versions))
