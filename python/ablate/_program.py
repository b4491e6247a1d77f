"""Where the `ablate` program is, and the environment that it gets."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HOME = Path(__file__).absolute().parents[1]


def find_program() -> Path:
    """That of this package's own installation. PATH may lead to another release."""
    if named := os.environ.get("ABLATE_PROGRAM"):
        return Path(named).absolute()
    if HOME.match("lib/ablate/python"):
        return HOME.parents[2] / "bin/ablate"
    return _in_wheel() or Path(os.environ.get("ABLATE_BUILD_DIR") or HOME.parent / "build").absolute() / "bin/ablate"


@functools.cache
def _in_wheel() -> Path | None:
    import importlib.metadata

    for package in importlib.metadata.distributions(name="ablate", path=[str(HOME)]):
        for file in package.files or []:
            if file.match("bin/ablate"):
                return Path(os.path.normpath(HOME / file))
    return None


def environment() -> dict[str, str]:
    """The program starts Python to trace a block, to run a script and for W&B. That must be this very one."""
    variables = dict(os.environ)
    variables.setdefault("ABLATE_PYTHON", sys.executable)
    own = os.path.dirname(sys.executable)
    if os.path.dirname(shutil.which("python3") or "") != own:
        variables["PATH"] = os.pathsep.join([own, variables.get("PATH", os.defpath)])
    return variables


def import_path() -> str:
    """A PYTHONPATH with what a new Python would lack of this one's sys.path."""
    folders = dict.fromkeys(os.path.abspath(folder) for folder in sys.path)
    return os.pathsep.join(folder for folder in folders if folder not in _usual_import_path())


@functools.cache
def _usual_import_path() -> list[str]:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    script = "import json, sys; print(json.dumps(sys.path[1:]))"
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, stdin=subprocess.DEVNULL)
    return list(json.loads(printed.splitlines()[-1]))
