"""Runs clang-tidy on the sources that have changed, with their headers or settings, since they last passed."""

import argparse
import hashlib
import json
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
LIBRARY_HEADERS = ROOT / "src/ablate/precompiled.h"


def fingerprint(entry: dict[str, str], tool: list[str]) -> str:
    """The same in every checkout. Library headers count through their folder, whose name holds the pins' hash."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.run([*command, "-MM"], cwd=entry["directory"], capture_output=True, text=True, check=False)
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]]
    digest = hashlib.sha256(repr([tool, command, rule.returncode]).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", LIBRARY_HEADERS, Path(entry["file"]), *inputs]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def precompile(clang: str, compiler: str, flags: list[str], output: Path) -> None:
    """Parsing the libraries' headers again for each source would double the time."""
    # As clang-tidy does, find the standard library from the compiler's folder.
    driver = [clang, "--driver-mode=g++", "-ccc-install-dir", str(Path(compiler).parent)]
    header = ["-fpch-instantiate-templates", "-x", "c++-header", str(LIBRARY_HEADERS)]
    subprocess.run([*driver, "-std=c++20", "-DFMT_SHARED", "-fPIE", *flags, *header, "-o", str(output)], check=True)


def passes(entry: dict[str, str], tool: list[str], precompiled: Path, stamp: Path) -> bool:
    # Clang refuses a header that was precompiled for another kind of relocation.
    shortcut = [f"--extra-arg={flag}" for flag in ("-fPIE", "-include-pch", precompiled)]
    command = [*tool, *shortcut, "-p", entry["build"], entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    if stamp.name == fingerprint(entry, tool):  # not edited meanwhile
        stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", required=True)
    parser.add_argument("--clang", required=True, help="the compiler of the tool's own release")
    parser.add_argument("--build", required=True)
    parser.add_argument("--stamps", type=Path, required=True)
    parser.add_argument("--include", required=True, help="a folder that the compiler searches unasked")
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    args.stamps.mkdir(parents=True, exist_ok=True)
    # Warnings are the compiler's job, and Clang's differ from GCC's.
    # One level of optimization for all lets them share a precompiled header.
    flags = [f"-isystem{args.include}", "-w", "-O2"]
    tool = [args.tool, "--quiet", *(f"--extra-arg={flag}" for flag in flags)]
    wanted = {path.resolve() for path in args.files}
    database = json.loads(Path(args.build, "compile_commands.json").read_text())
    entries = [entry | {"build": args.build} for entry in database if Path(entry["file"]).resolve() in wanted]
    unlisted = {path for path in wanted if path.suffix == ".cpp"} - {Path(entry["file"]).resolve() for entry in entries}
    for path in sorted(unlisted):
        print(f"{path}: no CMake target compiles this source by itself, so clang-tidy cannot check it; add it to one")
    with ThreadPoolExecutor(args.jobs) as pool, tempfile.TemporaryDirectory() as scratch:
        stamps = pool.map(lambda entry: args.stamps / fingerprint(entry, tool), entries)
        changed = [(entry, stamp) for entry, stamp in zip(entries, stamps, strict=True) if not stamp.exists()]
        precompiled = Path(scratch, "libraries.pch")
        if changed:
            precompile(args.clang, shlex.split(entries[0]["command"])[0], flags, precompiled)
        results = list(pool.map(lambda pair: passes(pair[0], tool, precompiled, pair[1]), changed))
    print(f"clang-tidy: {len(entries) - results.count(False)} of {len(entries)} sources are clean")
    return 0 if all(results) and not unlisted else 1


if __name__ == "__main__":
    sys.exit(main())
