"""Shared by the tests against the fake cloud."""

import os
import shutil
import socket
import sys
from pathlib import Path

from support.requirements import give_up

ZONE = "us-central2-b"
AWKWARD = ["a b", "it's", '"q"', "$(touch pwned)", "`touch pwned`", "*", "[a,b]", "#c", ";d", "back\\slash", "é ü"]
PYTHON = f'#!/bin/sh\nexec {sys.base_prefix}/bin/python3 "$@"\n'


def rent(laptop, cloud, *flags, kind="v4-16"):
    """Gives the workers of a new TPU: two, or with v4-8 one."""
    laptop.run("tpu", "create", *flags, TPU_TYPE=kind)
    return cloud.tpus["n1"].workers


def changes(cloud, *methods):
    """The requests, other than to Cloud Storage, that change something."""
    reads = ("/token", ":getGuestAttributes", ":getIamPolicy", ":getEffectiveOrgPolicy")
    wanted = methods or ("POST", "PATCH", "DELETE")
    sent = [request for request in cloud.requests if "/ablate-probe-" not in request.path]
    return [request for request in sent if request.method in wanted and not request.path.endswith(reads)]


def install(cloud, name, script):
    """Puts a program first in each worker's PATH."""
    (cloud.programs / name).write_text(script)
    (cloud.programs / name).chmod(0o755)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def tool(name):
    found = shutil.which(name, path=f"{os.environ.get('ABLATE_REMOTE_TOOLS', '')}/bin:{os.environ['PATH']}:/usr/sbin")
    if not found:
        give_up(f"this test needs {name}; see docs/cloud-commands.md")
    return Path(found)


def is_listening(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def processes_with(text):
    """The ids of the processes, in any sandbox too, that have `text` in their command line."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if text.encode() in file.read_bytes():
                found.append(int(file.parent.name))
        except OSError:
            continue
    return found


def processes_on(cloud, worker, command):
    """The command line and environment of each `ablate COMMAND` there, by its folder in /proc."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words, env = ((process / name).read_text().split("\0") for name in ["cmdline", "environ"])
            is_ours = os.path.samefile(process / "ns/net", "/proc/thread-self/ns/net")
        except (OSError, UnicodeError):
            continue
        if is_ours and words[1:2] == [command] and f"GCE_METADATA_HOST={worker.address}:{cloud.port}" in env:
            found[process] = words, env
    return found
