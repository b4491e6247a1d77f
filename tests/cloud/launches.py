"""A small study, and ways to launch, hold up and inspect it."""

import hashlib
import json
import re
import signal
import threading

from cli.studies import contents
from helpers import ZONE

SECTIONS = {"train": {"checkpoint.every": 5}, "seeds": 2, "variants": {"slow": {"train.lr": 0.001}}}
SECTIONS["knockouts"] = {"heads": {"each": "layers.*.heads.*", "with": ["zero"]}}
# The CPU plugin stands in for the TPU, and one device is the cheapest.
RUN = ["run", "study.yaml", "--devices", 1]
QUICK = [*RUN, "--no-compile", "--max-hours", 1]
ONE_RUN = ["--set", "seeds=1", "--set", "variants={}", "--set", "knockouts={}"]


def digests(folder):
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents(folder).items()}


def at_home(machine):
    return digests(machine.home / "results/tiny")


def is_creation(request):
    return request.method == "POST" and request.path.endswith(("/nodes", "/queuedResources", "/instances"))


def is_deletion(request):
    return request.method == "DELETE" and "/nodes/" in request.path and "/ablate-probe-" not in request.path


def is_checkpoint(request):
    return request.kind == "upload" and request.name.endswith("/progress.json")


def creations(cloud):
    return list(filter(is_creation, cloud.requests))


def the_tpu(cloud):
    [tpu] = cloud.all_tpus
    return tpu


def assert_nothing_left(cloud, machine):
    assert not cloud.all_tpus and not cloud.queued
    assert machine.json("cloud", "audit")["resources"] == []
    assert cloud.peak_tpus <= 1


class Gate:
    """Holds up the requests that match, and with them the job."""

    def __init__(self, matches=is_checkpoint):
        self.matches, self.reached, self.opened = matches, threading.Event(), threading.Event()

    def __call__(self, request):
        if self.matches(request):
            self.reached.set()
            self.opened.wait(120)


def wait_for_line(process, text):
    seen = ""
    while text not in seen:
        line = process.stderr.readline()
        assert line, seen
        seen += line


def kill(process):
    process.kill()
    process.wait()


def kill_at(cloud, machine, matches, *args, **env):
    """Kills the client as it sends such a request, which still takes effect."""
    cloud.fault = lambda request: process.kill() if matches(request) else None
    process = machine.start(*args, **env)
    assert process.wait(120) == -signal.SIGKILL, process.stderr.read()
    cloud.fault = lambda request: None


def seconds_allowed(script):
    return int(re.search(r"allowed='?(\d+)", script)[1])


def sell_out(cloud):
    cloud.stock_out |= {ZONE, "us-central1-a", "us-west4-a"}


def account(cloud):
    return json.loads(cloud.storage.get("results/tiny/.launch/account.json"))


def asked(cloud):
    """The zone and the collection of each request for a machine."""
    return [tuple(request.path.split("/")[-2:]) for request in creations(cloud)]


def rent_only(cloud, machine, *args, **options):
    """Ends a launch once it has a TPU, by refusing it the host keys. Gives that TPU and the log."""
    granted, earlier = [], cloud.fault

    def refuse(request):
        if not request.path.endswith("getGuestAttributes"):
            return earlier(request)
        granted.append(the_tpu(cloud))
        return 403

    cloud.fault = refuse
    log = machine.run(*args, status=1, **options).stderr
    cloud.fault = earlier
    assert granted and not cloud.all_tpus and not cloud.queued, log
    return granted[0], log
