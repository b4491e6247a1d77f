"""Checks ablate on this machine's GPU, then races it there. The exit status is 1 unless every part passes."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness import Json, as_text

HERE = Path(__file__).resolve().parent
BUNDLE = HERE.parent
# Of a part, in seconds. A stage's parts run side by side: they mostly compile. A race has the card to itself.
STAGES = [
    {"doctor": 30},
    {"demo": 90, "losses": 90, "cudnn": 90, "resume": 90, "knockout": 90},
    {"bench-gpt2": 150},
    {"bench-full-rows": 130},
    {"bench-knockout": 90},
    {"bench-study": 180},
]
PARTS = [name for stage in STAGES for name in stage]
# There is no time for the trial that finds the fastest peer. The sweep has only one.
PEERS = {"bench-gpt2": "compiled", "bench-full-rows": "jax-cudnn", "bench-study": "jax"}
REHEARSAL_PEERS = {"bench-gpt2": "eager", "bench-full-rows": "jax", "bench-study": "eager"}


@dataclass(frozen=True)
class Started:
    name: str
    process: subprocess.Popen[bytes]
    at: float
    limit: float
    output: IO[str]
    log: IO[str]

    def stop(self) -> None:
        """With all that it started, which would keep the card from the next part."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def command_of(name: str, args: argparse.Namespace) -> list[object]:
    device = "cpu" if args.rehearse else "gpu"
    if not name.startswith("bench-"):
        return [sys.executable, HERE / "gpu_parts.py", name, device]
    command: list[object] = [sys.executable, HERE / "run.py", name.removeprefix("bench-"), "--device", device]
    command += ["--quick", "--bert", BUNDLE / "data/tiny-bert"] if args.rehearse else ["--bert", BUNDLE / "data/bert"]
    if args.full:
        return command
    peer = (REHEARSAL_PEERS if args.rehearse else PEERS).get(name)
    return [*command, "--brief", *(["--peer", peer] if peer else [])]


def run_stage(limits: dict[str, float], args: argparse.Namespace) -> Iterator[tuple[Json, str]]:
    """Each part's result and log, as it ends."""
    with contextlib.ExitStack() as stack:
        env: Json = {"ABLATE_BUILD_DIR": BUNDLE, "ABLATE_TEST_DATA": BUNDLE / "data", "HF_HUB_OFFLINE": 1}
        # A part that is stopped cannot remove its own files.
        env |= {"PYTHONUNBUFFERED": 1, "TMPDIR": stack.enter_context(tempfile.TemporaryDirectory(prefix="ablate-"))}
        if len(limits) > 1:
            env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        running = []
        for name, limit in limits.items():
            output, log = (stack.enter_context(tempfile.TemporaryFile("w+", errors="replace")) for _ in range(2))
            words, environment = as_text(command_of(name, args), env)
            process = subprocess.Popen(
                words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=log, start_new_session=True
            )
            running.append(Started(name, process, time.monotonic(), limit, output, log))
            stack.callback(running[-1].stop)
        while running:
            time.sleep(0.1)
            for part in list(running):
                status, seconds = part.process.poll(), time.monotonic() - part.at
                if status is None and seconds < part.limit:
                    continue
                part.stop()
                running.remove(part)
                part.output.seek(0)
                part.log.seek(0)
                state = "out of time" if status is None else "failed" if status else "passed"
                result = {"part": part.name, "state": state, "seconds": round(seconds, 1), "output": part.output.read()}
                yield result, part.log.read()


def save(out: Path, result: Json, log: str) -> None:
    heading = f"== {result['part']}: {result['state']} ({result['seconds']:.0f} s)\n{result['output']}"
    for name, text in {"results.jsonl": json.dumps({"format": 1} | result) + "\n", "log.txt": heading + log}.items():
        with (out / name).open("a") as file:
            file.write(text)
    print(heading + ("" if result["state"] == "passed" else log[-1000:]), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--out", default=os.environ.get("OUT") or "results", type=Path, help="by default $OUT, or results"
    )
    parser.add_argument("--seconds", default=465, type=float, help="for all the parts together; by default %(default)s")
    parser.add_argument(
        "--full", action="store_true", help="whole races with a trial of the peers, and no part's own limit"
    )
    parser.add_argument("--rehearse", action="store_true", help="on the CPU with tiny sizes, and no part's own limit")
    args = parser.parse_args()
    for name in args.parts:
        if name not in PARTS:
            parser.error(f"there is no part '{name}'; choose from {', '.join(PARTS)}")
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make {args.out}: {error.strerror}; name another folder with --out")
    # So that the parts are stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    deadline, states = time.monotonic() + args.seconds, {}
    for stage in STAGES:
        left = deadline - time.monotonic()
        limits = {name: left if args.full or args.rehearse else min(limit, left) for name, limit in stage.items()}
        limits = {name: limit for name, limit in limits.items() if name in (args.parts or PARTS)}
        late = [
            ({"part": name, "state": "not run", "seconds": 0, "output": "no time was left\n"}, "") for name in limits
        ]
        for result, log in run_stage(limits, args) if left > 0 else late:
            save(args.out, result, log)
            states[result["part"]] = result["state"]
    others = [f"{name} ({state})" for name, state in states.items() if state != "passed"]
    print(
        f"{len(states) - len(others)} of {len(states)} parts passed" + (f"; not {', '.join(others)}" if others else "")
    )
    return int(bool(others))


if __name__ == "__main__":
    sys.exit(main())
