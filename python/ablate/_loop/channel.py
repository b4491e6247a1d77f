"""Hands a loop's records to `ablate track`, which writes the files. study/loop/track.h describes the messages."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

from ablate._program import environment, find_program

Message = dict[str, object]
SECONDS_BETWEEN_WRITES = 0.2
SECONDS_BETWEEN_READINGS = 3.0
# The program itself waits two minutes for W&B.
SECONDS_TO_END = 600

# By their folders, in the order of their start.
open_channels: dict[str, "Channel"] = {}


def warn(message: str) -> None:
    """Not by `warnings`, which a program may have turned into errors."""
    with contextlib.suppress(OSError, ValueError):
        print(f"warning: {message}", file=sys.stderr, flush=True)


class Channel:
    """A thread does the writing, so the loop never waits for a disk. A failure is one warning."""

    def __init__(self, folder: str, start: Message, read: Callable[[], Message]) -> None:
        self._folder, self._read, self._owner = folder, read, os.getpid()
        self._waiting: deque[Message] = deque([start])
        self._last: Message | None = None
        self._has_failed = False
        self._is_ending = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="ablate tracker", daemon=True)
        # As when a cell is run again.
        if earlier := open_channels.get(folder):
            earlier.close({"do": "stop"})
        open_channels[folder] = self
        self._thread.start()

    @property
    def is_open(self) -> bool:
        return self._last is None and os.getpid() == self._owner

    def send(self, message: Message) -> None:
        if self.is_open and not self._has_failed:
            self._waiting.append(message)

    def close(self, last: Message) -> None:
        if not self.is_open:
            return
        self._last = last
        del open_channels[self._folder]
        self._is_ending.set()
        self._thread.join(SECONDS_TO_END)

    def _serve(self) -> None:
        try:
            # In a session of its own, so that after Ctrl-C it still writes what it has.
            with subprocess.Popen(
                [find_program(), "track", self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=environment(),
                start_new_session=True,
            ) as process:
                self._feed(process)
            reason = "see the error above" if process.returncode else ""
        except BrokenPipeError:
            reason = "see the error above"
        except OSError as error:
            reason = str(error)
        if reason:
            self._has_failed = True
            self._waiting.clear()
            warn(f"the loop goes on, but {self._folder} will be incomplete: {reason}")

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        due, is_last = time.monotonic() + SECONDS_BETWEEN_READINGS, False
        while True:
            if is_last or time.monotonic() >= due:
                self._waiting.append(self._read())
                due = time.monotonic() + SECONDS_BETWEEN_READINGS
            messages = [self._waiting.popleft() for _ in range(len(self._waiting))]
            messages += [self._last] if is_last and self._last else []
            # A name that is not Unicode gets question marks.
            text = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in messages)
            process.stdin.write(text.encode(errors="replace"))
            process.stdin.flush()
            if is_last:
                return
            is_last = self._is_ending.wait(SECONDS_BETWEEN_WRITES)
