"""pack_archive.py TREE FOLDER LEVEL: writes FOLDER/TREE.tar.xz. Python can write xz, which a bare machine may lack."""

import shutil
import sys
import tarfile
from pathlib import Path

LIMIT = 50_000_000


def pack(tree: Path, folder: Path, level: int, limit: int = LIMIT) -> Path:
    staged = tree.with_name(tree.name + ".tar.xz")
    with tarfile.open(staged, "w:xz", preset=level) as archive:  # type: ignore[call-overload]
        archive.add(tree, tree.name)
    if (size := staged.stat().st_size) >= limit:
        sys.exit(f"{staged} has {size / 1e6:.1f} MB, and must stay under {limit / 1e6:g}; drop a library from {tree}")
    return Path(shutil.move(staged, folder / staged.name))


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
