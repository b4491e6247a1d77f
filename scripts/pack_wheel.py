"""pack_wheel.py TREE FOLDER: writes a wheel that installs TREE into a Python's prefix.

pip puts the binary itself in bin, with lib and share beside that, as they are in the archive. The Python package in
lib, which the binary gives to a study's scripts, also goes to site-packages.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# The glibc of the sysroot in environment.yml. tests/package checks it against every file's symbols.
TAG = "py3-none-manylinux_2_28_x86_64"
LIMIT = 80_000_000
# Without versions, so that pip keeps those of Colab and Kaggle. PyTorch is the user's own.
REQUIREMENTS = ["cloudpickle", "numpy", "pandas"]


def metadata(program: Path, version: str) -> str:
    listing = subprocess.check_output([program, "backend", "list"], text=True)
    pins = dict(line.split()[:2] for line in listing.splitlines())
    lines = [
        "Metadata-Version: 2.1",
        "Name: ablate",
        f"Version: {version}",
        "Summary: Which parts of this Transformer matter?",
        "License: Apache-2.0",
        "Classifier: Private :: Do Not Upload",  # the name on PyPI is another project's
        f"Requires-Dist: {pins.pop('cpu')}",
        *(f"Requires-Dist: {name}" for name in REQUIREMENTS),
    ]
    for extra, pin in pins.items():
        lines += [f"Provides-Extra: {extra}", f'Requires-Dist: {pin}; extra == "{extra}"']
    return "\n".join(lines) + "\n\nRun the demo with `ablate init && ablate run study.yaml`.\n"


def pack(tree: Path, folder: Path, limit: int = LIMIT) -> Path:
    program = tree / "bin/ablate"
    version = subprocess.check_output([program, "--version"], text=True).split()[1]
    with tempfile.TemporaryDirectory(dir=tree.parent) as temporary:
        root = Path(temporary, "wheel")
        data, info = root / f"ablate-{version}.data", root / f"ablate-{version}.dist-info"
        shutil.copytree(tree, data / "data", copy_function=os.link)
        (data / "data/bin").rename(data / "scripts")
        shutil.copytree(tree / "lib/ablate/python/ablate", root / "ablate", copy_function=os.link)
        info.mkdir()
        (info / "METADATA").write_text(metadata(program, version))
        (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: ablate\nRoot-Is-Purelib: false\nTag: {TAG}\n")
        command = [sys.executable, "-m", "wheel", "pack", str(root), "--dest-dir", temporary]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        [wheel] = Path(temporary).glob("*.whl")
        if (size := wheel.stat().st_size) > limit:
            sys.exit(f"the wheel has {size / 1e6:.1f} MB, and may have {limit / 1e6:g}; drop a library from {tree}")
        return Path(shutil.move(wheel, folder / wheel.name))


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), Path(sys.argv[2])))
