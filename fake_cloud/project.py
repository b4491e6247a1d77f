"""What the project holds, whichever API made it, and the faults that a test can set."""

import collections
import dataclasses
import datetime
import heapq
import ipaddress
import itertools
import re
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from fake_cloud.server import Json, Refusal
from fake_cloud.worker import LOGIN, Sharing, Worker

PROJECT = "demo"
PEOPLE = ["me@example.org", "colleague@example.org"]
ACCOUNT = "machine@example.com"  # the project's default service account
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
OFF_AT_FIRST = {"cloudresourcemanager"}  # in a new project whose owner has enabled the APIs that TPUs need
INTERNAL_RANGE = ipaddress.ip_network("10.128.0.0/20")  # as the firewall sees the machines


def region_of(zone: str) -> str:
    return zone.rpartition("-")[0]


def login_of(account: str) -> str:
    """Its name under OS Login."""
    return re.sub(r"\W", "_", account)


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
    """A node of the TPU API, or an instance of Compute Engine, which may be an ordinary VM."""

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
    started: str | None = None
    early_questions: int = 2  # for its guest attributes, which come before they are published

    @property
    def is_ordinary(self) -> bool:
        return "/e2-" in self.body.get("machineType", "")

    @property
    def interface(self) -> Json:
        return self.body.get("networkConfig") or self.body.get("networkInterfaces", [{}])[0]

    @property
    def network(self) -> str:
        return self.interface.get("network", "default").split("/")[-1]

    @property
    def is_external(self) -> bool:
        return bool(self.interface.get("enableExternalIps") or self.interface.get("accessConfigs"))

    @property
    def tags(self) -> set[str]:
        tags = self.body.get("tags", [])
        return set(tags["items"] if isinstance(tags, dict) else tags)

    def has_published(self) -> bool:
        self.early_questions -= 1
        return self.early_questions < 0


class Project:
    def __init__(self, folder: Path, sharing: Sharing, package: Path) -> None:
        self.folder = folder
        self.all_tpus: list[Tpu] = []
        self.peak_tpus = 0  # the most that have held quota at one time
        self.queued: dict[tuple[str, str], Json] = {}  # by zone and name, as are the next two
        self.disks: dict[tuple[str, str], Json] = {}
        self.repositories: dict[tuple[str, str], Json] = {}
        ssh = {"allowed": [{"IPProtocol": "tcp", "ports": ["22"]}], "sourceRanges": ["0.0.0.0/0"]}
        self.firewalls: list[Json] = [{"name": "default-allow-ssh", "network": "global/networks/default"} | ssh]

        usual = {"name": "default", "network": "default", "privateIpGoogleAccess": False}
        self.subnets: list[Json] = [usual | {"region": region} for region in sorted({*map(region_of, ZONES)})]
        self.address_limit = 8  # external ones, in each region
        self.policies: set[str] = set()  # the organisation's, such as "compute.requireOsLogin"
        self.roles: set[str] = set()  # that someone has given to the default service account
        self.login_keys: dict[str, set[str]] = collections.defaultdict(set)  # of OS Login, by account

        self.no_quota: set[str | tuple[str, str]] = set()  # zones, or for one API alone ("tpu", zone)
        self.barred: dict[str, int] = {}  # zones that list a type and refuse it, with the TPU API's HTTP status
        self.keeps_provisioning = False  # a queued request that has been granted
        self.stock_out: set[str] = set()  # zones, as are the next three
        self.no_queue: set[str] = set()
        self.closed: set[str] = set()
        self.unreachable: set[str] = set()
        self.disabled = set(OFF_AT_FIRST)  # APIs, such as "tpu"
        self.forbidden: set[str] = set()  # APIs in which the caller has no role
        self.create_errors: list[tuple[int, str]] = []  # the code and message of the next nodes' operations
        self.preempt_while_creating = 0  # the next so many nodes

        self.missing_packages = {"python3-pip", "docker.io", "rsync"}  # from the image of Compute Engine's next TPUs
        self.programs = folder / "programs"  # first in each worker's PATH
        self.worker_env: dict[str, str] = {}
        self.offline_env: dict[str, str] = {}  # more, for a worker that has no external address
        self.port = ""  # of the metadata server
        self.lock = threading.Condition()
        self.ids = itertools.count(1)
        self._sharing, self._package = sharing, package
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

    def roles_of_machines(self) -> set[str]:
        is_granted = "iam.automaticIamGrantsForDefaultServiceAccounts" not in self.policies
        return self.roles | ({"roles/editor"} if is_granted else set())

    def lacks_quota(self, api: str, zone: str) -> bool:
        return bool({zone, (api, zone)} & self.no_quota)

    def rules_of(self, tpu: Tpu) -> list[Json]:
        return [rule for rule in self.firewalls if rule["network"].split("/")[-1] == tpu.network]

    def lets_ssh_out_of(self, tpu: Tpu) -> bool:
        """To another machine of its network, where all that no rule admits is refused."""
        return any(
            tpu.tags & {*rule.get("sourceTags", [])}
            or any(INTERNAL_RANGE.overlaps(ipaddress.ip_network(each)) for each in rule.get("sourceRanges", []))
            for rule in self.rules_of(tpu)
        )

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
        self.peak_tpus = max(self.peak_tpus, sum(not each.is_ordinary for each in self.all_tpus))

    def boot(self, tpu: Tpu, count: int, state: str) -> None:
        """Call it from an event, whose thread outlives the workers."""
        logins = [LOGIN, *map(login_of, [*PEOPLE, ACCOUNT])]
        lacks = set() if tpu.api == "tpu" else self.missing_packages - ({"rsync"} if tpu.is_ordinary else set())
        for index in range(len(tpu.workers), count):
            address = "127.0.{}.{}".format(*divmod(next(self._addresses), 256))
            hostname = f"{tpu.name[:40]}-{tpu.id}-w-{index}"
            tpu.workers.append(Worker(self.folder / "workers" / address, address, hostname, logins, lacks))
        self.update_workers(tpu)
        writable = dict(self._sharing.writable)
        # Shared, so that its copy is not paid for once a worker. Only rsync leaves alone what is there.
        if tpu.is_external or "rsync" not in lacks:
            writable |= {f"/home/{login}/.ablate/package": self._package for login in logins}
        env = self.worker_env | ({} if tpu.is_external else self.offline_env)
        for worker in tpu.workers:
            own = {f"GCE_METADATA_{name}": f"{worker.address}:{self.port}" for name in ["HOST", "ROOT", "IP"]}
            if not tpu.is_external:
                (worker.root / "etc/offline").touch()
            worker.start(tpu.metadata.get("startup-script", ""), env | own, Sharing(self._sharing.readable, writable))
        tpu.state, tpu.started = state, timestamp()

    def update_workers(self, tpu: Tpu) -> None:
        keys = tpu.metadata.get("ssh-keys", "")
        if "compute.requireOsLogin" in self.policies or tpu.metadata.get("enable-oslogin", "").upper() == "TRUE":
            keys = "\n".join(f"{login_of(account)}:{key}" for account, own in self.login_keys.items() for key in own)
        for worker in tpu.workers:
            worker.authorize(keys)
            worker.set_firewall(self.lets_ssh_out_of(tpu))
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
