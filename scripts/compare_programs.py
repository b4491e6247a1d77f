"""Shows that two ablate binaries give the same StableHLO up to names, the same run hashes and the same numbers.

Each binary trains a set of tiny studies for two steps. They share a compile cache and compile without optimizing, so a
program that is unchanged is compiled once. The exit status is 1 if anything differs.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from compared_studies import CUDA_STUDIES, STUDIES, Study

ROOT = Path(__file__).resolve().parents[1]
QUICK_COMPILES = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
# Files that hold no clock time, and the commands whose output holds none.
NUMBERS = ("metrics.csv", "predictions.csv", "*.safetensors", "knockouts/*/*.csv", "knockout.csv", "*.out")
SIZES = re.compile(rb'"(?:parameters|flops\w*)": ([\d.e+]+)')
SCORING = ("evaluate", "predict")


@dataclass
class Outcome:
    programs: dict[str, Path]  # by their text without names
    hashes: dict[str, list[bytes]]  # of runs and knockouts, by file
    numbers: dict[str, str]  # a digest of each file


def without_names(program: str) -> str:
    """Arguments and values are numbered, so only the module's name and the ops' labels are left."""
    return re.sub(r' loc\(".*"\)$', "", re.sub(r"\Amodule @\S+", "module", program), flags=re.MULTILINE)


def read_outcome(folder: Path) -> Outcome:
    def by_path(*patterns: str) -> dict[str, bytes]:
        paths = (path for pattern in patterns for path in folder.rglob(pattern))
        return {str(path.relative_to(folder)): path.read_bytes() for path in paths}

    hashes = {name: re.findall(rb'"(?:hash|digest)": "(\w+)"', text) for name, text in by_path("*.json").items()}
    sizes = {name: b" ".join(SIZES.findall(text)) for name, text in by_path("study.json").items()}
    return Outcome(
        {without_names(path.read_text()): path for path in sorted(folder.glob("programs/*.mlir"))},
        {name: found for name, found in hashes.items() if found and not name.endswith("study.json")},
        {name: hashlib.sha256(text).hexdigest() for name, text in (by_path(*NUMBERS) | sizes).items()},
    )


def run(binary: Path, study: Study, folder: Path, options: argparse.Namespace) -> Outcome:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    env = os.environ | study.env | {"CUDA_VISIBLE_DEVICES": "", "XLA_FLAGS": QUICK_COMPILES}
    env |= {"ABLATE_DUMP": str(folder / "programs"), "ABLATE_COMPILE_CACHE": str(options.work / "cache")}
    if study.posing:
        env["ABLATE_PJRT_PLUGIN"] = str(options.plugins / f"posing_{study.posing}.so")
        env |= {"POSING_DEVICES": str(study.devices), "TPU_SKIP_MDS_QUERY": "1"}
    for command in study.commands:
        devices = [] if command[0] == "export" else ["--devices", str(study.devices)]
        done = subprocess.run([binary, *command, *devices], cwd=folder, env=env, capture_output=True, text=True)
        if done.returncode != 0:
            raise ChildProcessError(
                f"{binary} {' '.join(command)}: exit status {done.returncode}\n{done.stderr[-600:]}"
            )
        if command[0] in SCORING:
            (folder / f"{command[0]}.out").write_text(done.stdout)
    return read_outcome(folder)


def first_difference(old: str, new: str) -> str:
    lines = next(
        pair for pair in zip([*old.splitlines(), ""], [*new.splitlines(), ""], strict=False) if pair[0] != pair[1]
    )
    start = max(0, len(os.path.commonprefix(lines)) - 60)
    return "".join(f"\n    {sign} {line[start : start + 200].strip()}" for sign, line in zip("-+", lines, strict=True))


def changed(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]


def differences(old: Outcome, new: Outcome) -> list[str]:
    found = [] if old.programs else ["no program was written"]
    added = {path.name: text for text, path in new.programs.items() if text not in old.programs}
    for text, path in old.programs.items():
        if text in new.programs:
            continue
        namesakes = [name for name in added if name.rpartition("-")[0] == path.name.rpartition("-")[0]]
        if not namesakes:
            found.append(f"program {path.name} is gone")
            continue
        name = max(namesakes, key=lambda name: len(os.path.commonprefix([text, added[name]])))
        found.append(f"program {path.name} became {name}{first_difference(text, added.pop(name))}")
    found += [f"program {name} is new" for name in added]
    found += [f"another hash in {name}" for name in changed(old.hashes, new.hashes)]
    found += [f"other numbers in {name}" for name in changed(old.numbers, new.numbers)]
    return found


def parse_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=path)
    parser.add_argument("new", type=path)
    parser.add_argument(
        "--only", nargs="+", choices=STUDIES | CUDA_STUDIES, metavar="STUDY", help="these studies alone"
    )
    parser.add_argument("--cuda", action="store_true", help="also compile for an H100, with cuDNN's attention")
    parser.add_argument("--work", type=path, default=ROOT / "build/compared", help="keeps the studies and the cache")
    parser.add_argument(
        "--plugins", type=path, default=ROOT / "build/lib", help="holds posing_gpu.so and posing_tpu.so"
    )
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    names = options.only or [*STUDIES, *(CUDA_STUDIES if options.cuda else [])]
    different, programs, hashes = 0, set[str](), 0
    for name in names:
        study, folder = (STUDIES | CUDA_STUDIES)[name], options.work / name
        study.write(folder)
        try:
            old, new = (run(getattr(options, side), study, folder / side, options) for side in ("old", "new"))
            found = differences(old, new)
            programs.update(old.programs)
            hashes += len(old.hashes)
        except ChildProcessError as error:
            found = [str(error)]
        print(f"{name}: {'DIFFERS' if found else 'same'}", *found, sep="\n  ", flush=True)
        different += bool(found)
    print(f"{different} of {len(names)} studies differ; {len(programs)} programs and {hashes} hashes were compared")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
