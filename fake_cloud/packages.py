"""What a worker's image lacks, and the apt-get and the wheel from which it can get that."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

PYTHON = f"{sys.base_prefix}/bin/python3"
# For each of Ubuntu's packages: a program that it brings, and what that runs.
PACKAGES = {
    "rsync": ("rsync", "/opt/real/rsync"),
    "python3-pip": ("python3", PYTHON),
    "docker.io": ("docker", "/opt/programs/docker-engine"),
}
APT_GET = """#!/bin/sh
[ "$(id -u)" = 0 ] || { echo "E: Unable to acquire the dpkg frontend lock, are you root?" >&2; exit 100; }
for word; do
  [ "$word" != update ] || [ -e /etc/offline ] || touch /var/lib/apt-lists
  [ -d "/opt/packages/$word" ] || continue
  [ -e /var/lib/apt-lists ] || { echo "E: Unable to locate package $word" >&2; exit 100; }
  cp "/opt/packages/$word"/* /usr/local/bin/
  echo "$word" >>/var/log/apt.log
done
"""


def image_files(lacks: set[str]) -> dict[str, str]:
    files = {"opt/fallback/apt-get": APT_GET, "opt/nothing": ""}
    for package, (program, real) in PACKAGES.items():
        files[f"opt/packages/{package}/{program}"] = f'#!/bin/sh\nexec {real} "$@"\n'
    # Without its site folder, Python finds no pip.
    flags = "-S" if "python3-pip" in lacks else ""
    return files | {"local-programs/python3": f'#!/bin/sh\nexec {PYTHON} {flags} "$@"\n'}


def image_mounts(root: Path, lacks: set[str]) -> list[str | Path]:
    """bubblewrap's arguments. A file that cannot be run covers each of this machine's programs that the image lacks."""
    (root / "opt/nothing").chmod(0o644)
    mounts: list[str | Path] = ["--bind", root / "local-programs", "/usr/local/bin"]
    mounts += ["--ro-bind", shutil.which("rsync") or "rsync", "/opt/real/rsync"]
    for package in lacks - {"python3-pip"}:
        if (program := Path("/usr/bin", PACKAGES[package][0])).exists():
            mounts += ["--ro-bind", root / "opt/nothing", program]
    return mounts


def pack_wheel(installed: Path, folder: Path) -> None:
    """Puts the wheel that was installed in a folder of its own together again."""
    [record] = installed.glob("*.dist-info")
    wheel = folder / f"{record.stem}-py3-none-any.whl"
    if wheel.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{os.getpid()}.partial"
    with zipfile.ZipFile(partial, "w") as archive:
        for path in installed.rglob("*"):
            archive.write(path, path.relative_to(installed))
    partial.rename(wheel)
