"""Records a training loop for `ablate status`, the dashboard, TensorBoard and Weights & Biases."""

import argparse
import atexit
import contextlib
import dataclasses
import json
import math
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any

from ablate._loop.channel import Channel, Message, warn
from ablate._loop.devices import device_metrics
from ablate._loop.profiler import profiler_readings
from ablate._loop.secrets import redacted, redacted_value
from ablate._values import plain

MOST_HISTOGRAM_VALUES = 65_536


def _leaves(value: Any, separator: str, name: str = "") -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, argparse.Namespace):
        value = vars(value)
    if not isinstance(value, Mapping):
        yield name, value
        return
    for key, item in value.items():
        yield from _leaves(item, separator, f"{name}{separator}{key}" if name else str(key))


def _flat_config(config: object) -> dict[str, object]:
    values = {}
    for key, given in _leaves(config, "."):
        try:
            value = plain(given, key)
        except Exception:  # any object may be in a config
            value = str(given)
        if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
            value = json.dumps(value)
        values[key or "config"] = redacted_value(key, value)
    return values


def _sendable(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def _study_config() -> object:
    with contextlib.suppress(KeyError, OSError, ValueError):
        return json.loads(Path(os.environ["ABLATE_CONFIG"]).read_bytes())
    return {}


def _default_folder() -> Path:
    script = getattr(sys.modules["__main__"], "__file__", None)
    return Path("results", Path(script).stem if script else "loop")


class _Meter:
    """Speed, devices and profiled sections, by their tags."""

    def __init__(self) -> None:
        self.step: int | None = None
        self._started_at = time.perf_counter()
        self._earlier: tuple[float, float, int | None] = (self._started_at, sum(os.times()[:4]), None)

    def reach(self, step: int) -> None:
        if self.step is None:
            self._earlier = (time.perf_counter(), sum(os.times()[:4]), step)
        self.step = max(step, self.step or 0)

    def read(self) -> Message:
        devices, now, step = device_metrics(), time.perf_counter(), self.step
        then, earlier_cpu, earlier_step = self._earlier
        cpu = devices.pop("cpu_seconds", earlier_cpu)
        values = {f"{'memory' if name.endswith('_bytes') else 'device'}/{name}": devices[name] for name in devices}
        # A loop that logs rarely is not standing still.
        if step is not None and earlier_step is not None and step > earlier_step:
            values["speed/steps_per_second"] = (step - earlier_step) / (now - then)
            values["device/cpu_cores_busy"] = (cpu - earlier_cpu) / (now - then)
            self._earlier = (now, cpu, step)
        return {"do": "reading", "values": values | profiler_readings(self._started_at)}


class Tracker:
    """Records a loop in `folder`, by default results/SCRIPT. In a study's `command` it is always that run's {out}.

    `config` is a dict, a dataclass or argparse's result; `steps` is how many are planned; `wandb` is PROJECT or
    ENTITY/PROJECT. Nothing that goes wrong in it stops the loop. Under torchrun only rank 0 records.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        config: object = None,
        steps: int | None = None,
        wandb: str | None = None,
    ) -> None:
        self._out = os.environ.get("ABLATE_OUT")
        location = os.path.expanduser(self._out or folder or _default_folder())
        self.folder = location if "://" in location else os.path.abspath(location)
        self._meter = _Meter()
        self._warned: set[str] = set()
        self._channel: Channel | None = None
        if os.environ.get("RANK", "0") != "0":
            return
        name = Path(self.folder).name
        variant = os.environ.get("ABLATE_VARIANT", name)
        start: Message = {
            "do": "start",
            "in_study": bool(self._out),
            "config": _flat_config(_study_config() if config is None else config),
            "steps": int(steps) if steps else None,
            "wandb": wandb or os.environ.get("ABLATE_WANDB", ""),
            "study": os.environ.get("ABLATE_STUDY", name),
            "variant": variant,
            "run": f"{variant} seed {os.environ.get('ABLATE_SEED')}" if self._out else name,
        }
        self._channel = Channel(self.folder, start, self._meter.read)
        self._earlier_error = getattr(sys, "last_value", None)
        atexit.register(self._end_with_the_program)

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def _numbers(self, values: Mapping[str, Any], separator: str) -> dict[str, float]:
        numbers = {}
        for name, value in _leaves(values if isinstance(values, Mapping) else {"value": values}, separator):
            try:
                numbers[name] = float(value.item() if hasattr(value, "item") else value)
            except (TypeError, ValueError, RuntimeError, OverflowError):
                self._warn_once(f"{name} is not one number, so it is not tracked")
        return numbers

    def _send(self, message: Message, step: int) -> None:
        if self._channel is None:
            return None
        if not self._channel.is_open:
            return self._warn_once("this Tracker has ended or is another process's, so it records no more")
        self._meter.reach(step)
        return self._channel.send(message | {"step": step})

    def log(self, values: Mapping[str, Any], step: int | None = None) -> None:
        """Such as {"loss": loss, "validation/accuracy": 0.9}. Without `step`, it is the one after the last."""
        numbers = {name: _sendable(number) for name, number in self._numbers(values, "/").items()}
        self._send({"do": "log", "values": numbers}, (self._meter.step or 0) + 1 if step is None else int(step))

    def histogram(self, name: str, values: Any, step: int | None = None) -> None:
        """Of a tensor, an array or a list, for TensorBoard and W&B. Without `step`, it is the last one."""
        try:
            flat = values.reshape(-1) if hasattr(values, "reshape") else list(values)
            sample = flat[:: len(flat) // MOST_HISTOGRAM_VALUES + 1]
            numbers = [float(number) for number in (sample.tolist() if hasattr(sample, "tolist") else sample)]
        except (TypeError, ValueError, RuntimeError):
            self._warn_once(f"{name} is no array of numbers, so it gets no histogram")
            return
        message: Message = {"do": "histogram", "name": str(name), "values": list(filter(math.isfinite, numbers))}
        self._send(message, (self._meter.step or 0) if step is None else int(step))

    def finish(self, scores: Mapping[str, Any] | None = None) -> None:
        """Ends the run, and returns when all is written. In a study, `scores` become its scores.json."""
        if self._channel is None:
            return
        numbers = self._numbers({} if scores is None else scores, "." if self._out else "_")
        if self._out and numbers:
            self._write_scores(numbers)
        elif numbers and not self._channel.is_open:
            self._warn_once("this Tracker has ended, so its scores are not recorded; call finish inside the `with`")
        self._end({"do": "finish", "scores": {name: _sendable(number) for name, number in numbers.items()}})

    def _write_scores(self, scores: dict[str, float]) -> None:
        """Here and not by the program, since the run is lost without them."""
        partial = Path(self.folder, ".scores.json.partial")
        try:
            partial.write_text(json.dumps({name: x if math.isfinite(x) else None for name, x in scores.items()}) + "\n")
            partial.replace(partial.with_name("scores.json"))
        except OSError as error:
            warn(f"the scores {scores} could not be written: {error}")

    def _end(self, message: Message) -> None:
        atexit.unregister(self._end_with_the_program)
        if self._channel:
            self._channel.close(message)

    def _end_with(self, error: BaseException | None) -> None:
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.finish()
        elif isinstance(error, KeyboardInterrupt):
            self._end({"do": "stop"})
        else:
            self._end({"do": "crash", "cause": redacted(f"{type(error).__name__}: {error}")})

    def _end_with_the_program(self) -> None:
        error = getattr(sys, "last_value", None)
        self._end_with(None if error is self._earlier_error else error)

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._end_with(error)
