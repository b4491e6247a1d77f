"""Runs the program. It forks and loads XLA, neither of which a notebook's process could take."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ablate._program import environment, find_program
from ablate._progress import Progress, open_progress
from ablate._values import Error, plain, yaml_text

__all__ = ["Answer", "Error", "Location", "call", "flags_of", "positional"]

Location = str | os.PathLike[str]


@dataclass
class Answer:
    output: str = ""
    folder: str = ""  # of the study that was run


def positional(location: Location) -> str:
    text = os.path.expanduser(location)
    return f"./{text}" if text.startswith("-") else text


def flags_of(options: Mapping[str, object]) -> list[str]:
    """max_cost=5 is --max-cost 5, and with_ is --with. A list repeats its flag, and a dict gives KEY=VALUE."""
    words = []
    for name, given in options.items():
        value = plain(given, name)
        if isinstance(value, dict):
            value = [f"{key}={_flag_text(item)}" for key, item in value.items()]
        for item in value if isinstance(value, list) else [value]:
            flag = "--" + name.rstrip("_").replace("_", "-")
            # The value of a switch, and one that looks like a flag, must be joined to it.
            if isinstance(item, bool) or _flag_text(item).startswith("-"):
                words.append(f"{flag}={_flag_text(item)}")
            elif item is not None:
                words += [flag, _flag_text(item)]
    return words


def _flag_text(value: object) -> str:
    return value if isinstance(value, str) else yaml_text(value)


class _Listener:
    """Reads the program's log, which base/caller.h describes."""

    def __init__(self, process: "subprocess.Popen[bytes]", progress: Progress, reword: Callable[[str], str]) -> None:
        self.process, self.progress, self.reword = process, progress, reword
        self.folder = self.error = self.last_line = ""
        self.pending = b""

    def follow(self) -> None:
        assert self.process.stderr
        with selectors.DefaultSelector() as selector:
            selector.register(self.process.stderr, selectors.EVENT_READ)
            # A program that it started may keep the pipe open, so its end is not waited for.
            while (is_ready := bool(selector.select(0.25))) or self.process.poll() is None:
                if is_ready and not self._read(self.process.stderr.fileno()):
                    break
                self.progress.refresh()
        self._take(self.pending.decode(errors="replace"))
        self.pending = b""
        self.process.wait()

    def _read(self, pipe: int) -> bool:
        block = os.read(pipe, 1 << 16)
        *lines, self.pending = (self.pending + block).split(b"\n")
        for line in lines:
            self._take(line.decode(errors="replace"))
        return bool(block)

    def _take(self, line: str) -> None:
        other, message = _split_line(line)
        if other.strip():
            self.last_line = self.reword(other.rstrip("\r").rpartition("\r")[2])
            self.progress.add_line(self.last_line)
        self.folder = message.get("folder", self.folder)
        if "bars" in message:
            self.progress.set_bars(message["bars"])
        if message.get("log", "").startswith("error: "):
            self.error = self.reword(message["log"].removeprefix("error: "))
        elif "log" in message:
            self.progress.add_line(self.reword(message["log"]))

    def stop(self) -> None:
        """As Ctrl-C does. It may have a TPU to delete first, so only a second interrupt kills it."""
        try:
            self._signal(signal.SIGTERM)
            self.follow()
            if self.error:
                self.progress.add_line(f"warning: {self.error}")
        finally:
            self._signal(signal.SIGKILL)

    def _signal(self, number: signal.Signals) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def failure(self) -> Error:
        status = self.process.returncode
        how = f"died of signal {-status}" if status < 0 else f"exited with status {status}"
        return Error(self.error or f"ablate {how}. {self.last_line}".strip())


def _split_line(line: str) -> tuple[str, dict[str, Any]]:
    """The user's own code shares the pipe, and may have left a line open before the program's message."""
    start = max(line.rfind(f'{{"{key}":') for key in ("log", "bars", "folder"))
    with contextlib.suppress(ValueError):
        if start >= 0 and len(message := json.loads(line[start:])) == 1:
            [(key, value)] = message.items()
            if isinstance(value, list if key == "bars" else str):
                return line[:start], message
    return line, {}


def call(
    words: Sequence[str],
    *,
    quiet: bool = False,
    shows_output: bool = False,
    reword: Callable[[str], str] = str,
    variables: Mapping[str, str] | None = None,
) -> Answer:
    env = {**environment(), **(variables or {}), "ABLATE_CALLER": str(os.getpid())}
    program = find_program()
    with tempfile.TemporaryFile() as output, contextlib.closing(open_progress(quiet)) as progress:
        try:
            # In a session of its own, or one Ctrl-C would reach it twice.
            process = subprocess.Popen(
                [program, *words],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=env,
                start_new_session=True,
            )
        except OSError as error:
            advice = "install ablate again, or in a checkout run ./dev build"
            raise Error(f"cannot start {program}: {error.strerror}; {advice}") from None
        with process:
            listener = _Listener(process, progress, reword)
            try:
                listener.follow()
            except BaseException:
                listener.stop()
                raise
        output.seek(0)
        answer = Answer(output.read().decode(errors="replace"), listener.folder)
        if shows_output:
            progress.show_output(answer.output)
    if process.returncode != 0:
        raise listener.failure()
    return answer
