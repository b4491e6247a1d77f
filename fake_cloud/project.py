"""What the project holds, whichever API made it, and the faults that a test can set."""

import dataclasses
import datetime
import heapq
import itertools
import re
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from fake_cloud.server import Json, Refusal
from fake_cloud.worker import Sharing, Worker

PROJECT = "demo"
# The types of the TPU API that each zone offers, with their numbers of workers.
V4 = {"v4-8": 1, "v4-16": 2, "v4-32": 4}
V5E = {"v5litepod-1": 1, "v5litepod-4": 1, "v5litepod-8": 1, "v5litepod-16": 4}
V6E = {"v6e-1": 1, "v6e-4": 1, "v6e-8": 1, "v6e-16": 4}
ZONES = {
    "europe-west4-a": {"v2-8": 1, "v3-8": 1} | V5E | V6E,
    "us-central1-a": V4 | V5E,
    "us-central2-b": V4 | V5E | V6E,
    "us-east5-a": {"v5p-8": 1, "v5p-16": 2} | V6E,
    "us-west4-a": V4 | V5E,
}


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat().replace("+00:00", "Z")


def check_name_and_labels(name: str, body: Json) -> None:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise Refusal(400, f"Invalid resource name '{name}'.", status="INVALID_ARGUMENT")
    for key, value in body.get("labels", {}).items():
        if not re.fullmatch(r"[a-z][-_a-z0-9]{0,62}=[-_a-z0-9]{0,63}", f"{key}={value}"):
            raise Refusal(400, f"Invalid label '{key}'.", status="INVALID_ARGUMENT")


@dataclasses.dataclass(eq=False)
class Tpu:
    """A node of the TPU API, or an instance of Compute Engine."""

    api: str
    zone: str
    name: str
    id: int
    body: Json  # as it was asked for
    metadata: dict[str, str]
    state: str
    workers: list[Worker] = dataclasses.field(default_factory=list)
    disks: list[tuple[str, str, str]] = dataclasses.field(default_factory=list)  # name, mode, device
    queued: Json | None = None  # the queued resource that it came from
    created: str = dataclasses.field(default_factory=timestamp)


class Project:
    def __init__(self, folder: Path, sharing: Sharing) -> None:
        self.folder = folder
        self.all_tpus: list[Tpu] = []
        self.peak_tpus = 0  # the most that have held quota at one time
        self.queued: dict[tuple[str, str], Json] = {}  # by zone and name, as are the next two
        self.disks: dict[tuple[str, str], Json] = {}
        self.repositories: dict[tuple[str, str], Json] = {}
        ssh = {"allowed": [{"IPProtocol": "tcp", "ports": ["22"]}], "sourceRanges": ["0.0.0.0/0"]}
        self.firewalls: list[Json] = [{"name": "default-allow-ssh", "network": "global/networks/default"} | ssh]

        self.stock_out: set[str] = set()  # zones, as are the next three
        self.no_quota: set[str] = set()
        self.closed: set[str] = set()
        self.unreachable: set[str] = set()
        self.disabled: set[str] = set()  # APIs, such as "tpu"
        self.forbidden: set[str] = set()  # APIs in which the caller has no role
        self.create_errors: list[tuple[int, str]] = []  # the code and message of the next nodes' operations
        self.preempt_while_creating = 0  # the next so many nodes

        self.programs = folder / "programs"  # first in each worker's PATH
        self.worker_env: dict[str, str] = {}
        self.port = ""  # of the metadata server
        self.lock = threading.Condition()
        self.ids = itertools.count(1)
        self._sharing = sharing
        sharing.writable |= {"/opt/programs": self.programs, "/var/lib/disks": folder / "disks"}
        for shared in sharing.writable.values():
            shared.mkdir(parents=True, exist_ok=True)
        self._addresses = itertools.count(256 + 1)
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._is_open = True
        threading.Thread(target=self._run_events, daemon=True).start()

    @property
    def tpus(self) -> dict[str, Tpu]:
        return {tpu.name: tpu for tpu in list(self.all_tpus)}

    def preempt(self, name: str, shape: str = "PREEMPTED") -> None:
        """Kills the workers. A node then has the state `shape`, which may still be READY, or else it is "gone"."""
        with self.lock:
            tpu = self.tpus[name]
            self.halt(tpu, "TERMINATED" if tpu.api == "compute" else shape)
            if tpu.queued and shape != "READY":
                tpu.queued["state"] = {"state": "SUSPENDED", "stateInitiator": "SERVICE"}
            if shape == "gone" or tpu.body.get("scheduling", {}).get("instanceTerminationAction") == "DELETE":
                self.remove(tpu)

    def disk_file(self, zone: str, name: str) -> Path:
        return self.folder / "disks" / f"{zone}-{name}"

    def later(self, event: Callable[[], None], seconds: float = 0.01) -> None:
        with self.lock:
            heapq.heappush(self._events, (time.monotonic() + seconds, next(self.ids), event))
            self.lock.notify()

    def find(self, api: str, zone: str, name: str) -> Tpu | None:
        return next((tpu for tpu in self.all_tpus if (tpu.api, tpu.zone, tpu.name) == (api, zone, name)), None)

    def add(self, tpu: Tpu) -> None:
        self.all_tpus.append(tpu)
        self.peak_tpus = max(self.peak_tpus, len(self.all_tpus))

    def boot(self, tpu: Tpu, count: int, state: str) -> None:
        """Call it from an event, whose thread outlives the workers."""
        for index in range(len(tpu.workers), count):
            address = "127.0.{}.{}".format(*divmod(next(self._addresses), 256))
            tpu.workers.append(
                Worker(self.folder / "workers" / address, address, f"{tpu.name[:40]}-{tpu.id}-w-{index}")
            )
        self.update_workers(tpu)
        for worker in tpu.workers:
            own = {f"GCE_METADATA_{name}": f"{worker.address}:{self.port}" for name in ["HOST", "ROOT", "IP"]}
            worker.start(tpu.metadata.get("startup-script", ""), self.worker_env | own, self._sharing)
        tpu.state = state

    def update_workers(self, tpu: Tpu) -> None:
        for worker in tpu.workers:
            worker.authorize(tpu.metadata.get("ssh-keys", ""))
            worker.show_disks({device: f"/var/lib/disks/{tpu.zone}-{name}" for name, _, device in tpu.disks})

    def halt(self, tpu: Tpu, state: str) -> None:
        tpu.state = state
        for worker in tpu.workers:
            worker.kill()

    def remove(self, tpu: Tpu) -> None:
        self.halt(tpu, "DELETED")
        if tpu in self.all_tpus:
            self.all_tpus.remove(tpu)

    def users_of(self, zone: str, disk: str) -> list[tuple[Tpu, str]]:
        return [(tpu, mode) for tpu in self.all_tpus for name, mode, _ in tpu.disks if (tpu.zone, name) == (zone, disk)]

    def check_attachment(self, tpu: Tpu, name: str, mode: str, workers: int) -> None:
        if (tpu.zone, name) not in self.disks:
            raise Refusal(404, f"The resource 'projects/{PROJECT}/zones/{tpu.zone}/disks/{name}' was not found")
        others = [theirs for user, theirs in self.users_of(tpu.zone, name) if user is not tpu]
        if "READ_WRITE" in others or (mode == "READ_WRITE" and (others or workers > 1)):
            raise Refusal(400, f"The disk '{name}' can be attached in read-write mode to one VM only.")
        kind = tpu.body.get("acceleratorType") or tpu.body["machineType"]
        if "6e-" in kind and "hyperdisk" not in self.disks[tpu.zone, name]["type"]:
            raise Refusal(400, "This machine type takes only Hyperdisk.")

    def shut_down(self) -> None:
        with self.lock:
            self._is_open = False
            for tpu in self.all_tpus:
                self.halt(tpu, tpu.state)
            self.lock.notify()

    def _run_events(self) -> None:
        with self.lock:
            while self._is_open:
                wait = self._events[0][0] - time.monotonic() if self._events else None
                if wait is None or wait > 0:
                    self.lock.wait(wait)
                    continue
                try:
                    heapq.heappop(self._events)[2]()
                except Exception:
                    traceback.print_exc()
