"""Hands ablate's runs to the wandb client. The argument is the descriptor of a growing file of JSON lines."""

import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]


def messages(descriptor: int) -> Iterator[Message]:
    offset, rest = 0, b""
    while True:
        block = os.pread(descriptor, 1 << 16, offset)
        if not block:
            time.sleep(0.1)
        offset += len(block)
        *lines, rest = (rest + block).split(b"\n")
        yield from map(json.loads, lines)
        if block:
            print("alive", flush=True)


def start(wandb: Any, message: Message) -> Any:
    entity, _, project = message["project"].rpartition("/")
    return wandb.init(
        entity=entity or None,
        project=project,
        id=message["id"],
        name=message["name"],
        group=message["group"],
        job_type=message["study"],
        config=message["config"],
        resume="allow",
        reinit="create_new",
        # The client's own readings would be of this process, not of the one that trains.
        settings=wandb.Settings(console="off", x_disable_stats=True, x_disable_meta=True),
    )


def log(wandb: Any, run: Any, message: Message) -> None:
    values = {
        tag: wandb.Histogram(np_histogram=value) if isinstance(value, list) else float(value)
        for tag, value in message["values"].items()
    }
    # After a resume the server has the earlier steps.
    if message["step"] >= run.starting_step:
        run.log(values, step=message["step"])


def main() -> None:
    # The client keeps its files in ./wandb, which must not pass for the package.
    sys.path = [folder for folder in sys.path if folder]
    try:
        wandb = __import__("wandb")
    except ImportError:
        sys.exit(f"{sys.executable} lacks its client; run `{sys.executable} -m pip install wandb`")
    runs: dict[str, Any] = {}
    for message in messages(int(sys.argv[1])):
        if message["do"] == "exit":
            return
        try:
            if message["do"] == "start":
                runs[message["id"]] = start(wandb, message)
            elif message["id"] in runs and message["do"] == "log":
                log(wandb, runs[message["id"]], message)
            elif message["id"] in runs:
                runs.pop(message["id"]).finish(exit_code=0 if message["succeeded"] else 1)
        except Exception as error:
            reason = " ".join(str(error).split())
            # Without a login or a server, every other run would fail too.
            if message["do"] == "start" and not runs:
                sys.exit(reason)
            print("dropped a run:", reason, flush=True)
            runs.pop(message["id"], None)
        if message["do"] != "log":
            print("alive", flush=True)


if __name__ == "__main__":
    main()
