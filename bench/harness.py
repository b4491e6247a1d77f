"""Starts and measures the two sides, each in a process of its own."""

import csv
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

Json = dict[str, Any]
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("ABLATE_CACHE") or USER_CACHE / "ablate").resolve()


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Row:
    name: str
    ours: str
    peer: str
    ratio: float | None
    target: str
    met: bool | None
    agrees: bool | None = None
    note: str = ""


def lone_row(name: str, ours: str, note: str) -> Row:
    return Row(name, ours, "", None, "", None, None, note)


def speed_row(
    name: str, ours: str, peer: str, ratio: float, target: float | None, agrees: bool | None, note: str
) -> Row:
    if target is None:
        return Row(name, ours, peer, ratio, "", None, agrees, note)
    return Row(name, ours, peer, ratio, f"≥ {target:g}×", ratio >= target, agrees, note)


def memory_row(name: str, peak: int, gigabytes: float, note: str = "") -> Row:
    return Row(name, f"{peak / 1e9:.2f} GB", "", None, f"< {gigabytes:g} GB", peak < gigabytes * 1e9, None, note)


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int
    output: str
    log: str

    def json(self) -> Json:
        return json.loads(self.output)


def as_text(command: Sequence[object], env: Mapping[str, object]) -> tuple[list[str], dict[str, str]]:
    return [str(word) for word in command], os.environ | {name: str(value) for name, value in env.items()}


def measure(command: Sequence[object], env: Mapping[str, object]) -> Finished:
    words, environment = as_text(command, env)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        started = time.monotonic()
        process = subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=log)
        # The peak is that of the largest process below, so it covers ablate's forked worker.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        log.seek(0)
        if process.returncode != 0:
            raise BenchError(f"{shlex.join(words)} ended with status {process.returncode}:\n{log.read()[-3000:]}")
        return Finished(seconds, usage.ru_maxrss * 1024, output.read(), log.read())


def seconds_until(marks: Sequence[str], command: Sequence[object], env: Mapping[str, object]) -> list[float]:
    """From the start of the process until it logs each of these in turn. Then it is killed."""
    words, environment = as_text(command, env)
    started, log = time.monotonic(), []
    seconds: list[float] = []
    with subprocess.Popen(
        words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        for line in process.stderr or []:
            log.append(line)
            if marks[len(seconds)] in line:
                seconds.append(time.monotonic() - started)
            if len(seconds) == len(marks):
                os.killpg(process.pid, signal.SIGKILL)
                return seconds
    raise BenchError(f"{shlex.join(words)} never logged '{marks[len(seconds)]}':\n{''.join(log)[-3000:]}")


def column(run: Path, name: str) -> list[float]:
    """Of a run's metrics.csv."""
    with (run / "metrics.csv").open(newline="") as file:
        return [float(row[name]) for row in csv.DictReader(file)]


def share_of_peak(runs: Sequence[Path]) -> str:
    """By the runs' own meters."""
    shares, peaks = [], []
    for run in runs:
        with (run / "speed.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["share_of_peak"]]
        together = json.loads((run / "result.json").read_text())["hardware"]["together"]
        shares += [float(row["share_of_peak"]) for row in rows]
        peaks += [together * float(row["flops_per_second"]) / float(row["share_of_peak"]) for row in rows]
    if not shares:
        return "the device's peak is unknown"
    share, peak = median(shares), median(peaks)
    return f"our median step does its products at {share:.0%} of its device's peak, {peak / 1e9:.0f} GFLOP/s"


@dataclass(frozen=True)
class Bench:
    binary: Path
    data: Path
    scratch: Path  # this benchmark's own
    device: str
    precision: str
    quick: bool
    brief: bool
    alone: bool
    bert: str
    only_peer: str | None

    @property
    def on_gpu(self) -> bool:
        return self.device == "gpu"

    @property
    def one_card(self) -> list[object]:
        """Flags that give a study the peers' hardware: one GPU, or all the cores."""
        return ["--devices", 1] if self.on_gpu else []

    @property
    def rounds(self) -> int:
        return 1 if self.quick or self.brief else 3

    @property
    def kept(self) -> Path:
        """For what a later benchmark may use too: models, and what the peers have compiled."""
        return CACHE / "bench"

    @property
    def loss_tolerance(self) -> float:
        """Between two implementations of one model, with the same weights and no dropout."""
        return 2e-2 if self.precision == "bf16" else 1e-4

    @property
    def plugins(self) -> Path:
        return CACHE / "plugins"

    def ablate(self, *args: object, **env: object) -> Finished:
        return measure([self.binary, *args, "--device", self.device], {"ABLATE_PYTHON": sys.executable} | env)

    def peer_command(self, script: str, **job: object) -> list[object]:
        """A peer takes its job as one JSON argument, and prints one JSON object."""
        job = {"device": "cuda" if self.on_gpu else "cpu", "precision": self.precision} | job
        return [sys.executable, Path(__file__).parent / "peers" / script, json.dumps(job, default=str)]

    def peer(self, script: str, *, cold: bool = False, **job: object) -> Finished:
        """A cold one finds nothing compiled, for a race in which compiling counts."""
        cache = Path(tempfile.mkdtemp(dir=self.scratch)) if cold else self.kept
        env: Json = {"TORCHINDUCTOR_CACHE_DIR": cache / "torch", "JAX_PLATFORMS": "cuda" if self.on_gpu else "cpu"}
        if not cold:
            env["JAX_COMPILATION_CACHE_DIR"] = cache / "jax"
        return measure(self.peer_command(script, **job), env)

    def read_lines(self, name: str) -> list[Json]:
        with (self.data / name).open() as file:
            return [json.loads(line) for line in file]

    def write_lines(self, name: str, rows: Sequence[Json]) -> Path:
        path = self.scratch / name
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    def write_study(self, **study: object) -> Path:
        path = self.scratch / "study.yaml"
        path.write_text(json.dumps({"name": "bench", "task": "classify", "seeds": 1} | study, default=str))
        return path

    def cold_caches(self) -> Json:
        """The environment of a first run: the plugins are installed, and nothing else is kept."""
        cache = Path(tempfile.mkdtemp(dir=self.scratch))
        (cache / "plugins").symlink_to(self.plugins)
        return {"ABLATE_CACHE": cache, "ABLATE_COMPILE_CACHE": cache / "programs"}

    def time_steps(self, study: Path, untimed: int) -> tuple[float, Path]:
        """Mean seconds of the steps after the first `untimed`, none of them beside a compile; and the run's folder."""
        for _ in range(2):
            out = Path(tempfile.mkdtemp(dir=self.scratch))
            log = self.ablate("run", study, "--out", out, "--devices", 1, ABLATE_LOG="debug").log
            steps = {int(line[1]): line for line in re.finditer(r" step (\d+) at ([\d.]+) s", log)}
            first, last = steps[untimed], steps[max(steps)]
            if not re.search(r"compiled \S+ in ", log[first.end() : last.start()]):
                return (float(last[2]) - float(first[2])) / (max(steps) - untimed), out / "runs/baseline/seed-0"
        raise BenchError("programs were compiled during the timed steps, even with a warm cache")


def uninterrupted(steps: int) -> Json:
    """Keys of `train` for these steps in the file's order, with no evaluation or checkpoint in between."""
    return {"steps": steps, "shuffle": False, "evaluate_every": steps, "checkpoint": {"seconds": 1e6}}
