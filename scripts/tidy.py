"""Runs clang-tidy on the sources that have changed, with their headers or settings, since they last passed."""

import argparse
import hashlib
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent


def fingerprint(entry: dict[str, str], tool: list[str]) -> str:
    """The same in every checkout. Library headers count through their folder, whose name holds the pins' hash."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.run([*command, "-MM"], cwd=entry["directory"], capture_output=True, text=True, check=False)
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]]
    digest = hashlib.sha256(repr([tool, command, rule.returncode]).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", Path(entry["file"]), *inputs]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def passes(entry: dict[str, str], tool: list[str], stamps: Path) -> bool:
    stamp = stamps / fingerprint(entry, tool)
    if stamp.exists():
        return True
    result = subprocess.run([*tool, "-p", entry["build"], entry["file"]], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    if stamp.name == fingerprint(entry, tool):  # not edited meanwhile
        stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", required=True)
    parser.add_argument("--build", required=True)
    parser.add_argument("--stamps", type=Path, required=True)
    parser.add_argument("--include", required=True, help="a folder that the compiler searches unasked")
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    args.stamps.mkdir(parents=True, exist_ok=True)
    # Warnings are the compiler's job, and Clang's differ from GCC's.
    tool = [args.tool, "--quiet", f"--extra-arg=-isystem{args.include}", "--extra-arg=-w"]
    wanted = {path.resolve() for path in args.files}
    database = json.loads(Path(args.build, "compile_commands.json").read_text())
    entries = [entry | {"build": args.build} for entry in database if Path(entry["file"]).resolve() in wanted]
    unlisted = {path for path in wanted if path.suffix == ".cpp"} - {Path(entry["file"]).resolve() for entry in entries}
    for path in sorted(unlisted):
        print(f"{path}: no CMake target compiles this source by itself, so clang-tidy cannot check it; add it to one")
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(lambda entry: passes(entry, tool, args.stamps), entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} sources are clean")
    return 0 if all(results) and not unlisted else 1


if __name__ == "__main__":
    sys.exit(main())
