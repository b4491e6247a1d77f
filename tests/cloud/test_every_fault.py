"""All that the stand-in can do to a launch, at once."""

import subprocess
import threading

import pytest
from helpers import ZONE, tool
from launches import QUICK, RUN, assert_nothing_left, at_home, digests, is_checkpoint, is_creation, kill, wait_for_line
from mail_server import mailpit
from support.machine import wait_until

from fake_cloud.project import OFF_AT_FIRST, ZONES

pytestmark = pytest.mark.usefixtures("study")
COMMAND = [*QUICK, "--on", "v6e-4", "--spot", "--device", "cpu"]
NEAR, FAR = "us-east5-a", "europe-west4-a"


class Trouble:
    """Refuses each request at first, loses the replies that matter, and preempts when a run has a checkpoint."""

    def __init__(self, cloud, preemptions):
        self.cloud, self.preemptions = cloud, preemptions
        self.lock, self.faults, self.saved = threading.Lock(), {}, set()

    def __call__(self, request):
        with self.lock:
            if "/projects/" in request.path or request.name.endswith("result.json"):
                kind = request.method, request.path.rpartition("/operations")[0] or request.path, request.name
                if left := self.faults.setdefault(kind, [429, 503, *["lose reply"] * is_creation(request)]):
                    return left.pop(0)
            if request.method == "POST" and request.path.endswith("/queuedResources"):
                self.cloud.later(lambda: self.cloud.stock_out.discard(FAR), 0.5)
            return self.preempt(request.name.partition("/checkpoints")[0]) if is_checkpoint(request) else None

    def preempt(self, run):
        if run not in self.saved or not self.preemptions:
            return self.saved.add(run)
        self.saved.clear()
        self.preemptions -= 1
        self.cloud.expire_tokens()
        self.cloud.missing_packages.discard("rsync")  # or the whole package would pass the relay again
        [tpu] = [machine for machine in self.cloud.all_tpus if not machine.is_ordinary]
        self.cloud.preempt(tpu.name)
        return "drop"


def shrink_plugin(laptop):
    """The one that the workers are sent is then a few kilobytes, which load the real one's 259 MB."""
    plugins = laptop.home / "cache/plugins"
    [real] = plugins.resolve().glob("cpu/xla_plugins/*/*.so")
    small = plugins / real.relative_to(plugins.resolve())
    plugins.unlink()
    small.parent.mkdir(parents=True)
    link = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}"]
    subprocess.run([tool("c++"), "-shared", "-o", small, "-x", "c", "/dev/null", "-x", "none", *link], check=True)


@pytest.fixture(autouse=True)
def locked_down(cloud, laptop):
    cloud.policies |= {"compute.vmExternalIpAccess", "compute.requireOsLogin", "compute.disableGuestAttributesAccess"}
    cloud.policies.add("iam.automaticIamGrantsForDefaultServiceAccounts")
    cloud.roles |= {"roles/tpu.admin", "roles/compute.instanceAdmin.v1", "roles/storage.objectUser"}
    cloud.address_limit = 0
    lab = {"name": "lab-1", "network": "lab", "privateIpGoogleAccess": True}
    cloud.subnets = [lab | {"region": region} for region in ["us-central2", "europe-west4"]]
    cloud.barred[ZONE] = 400
    cloud.withhold_plugin()
    shrink_plugin(laptop)
    laptop.env |= {"TPU_NETWORK": "lab", "ABLATE_IDLE_SECONDS": 120}
    cloud.disabled |= OFF_AT_FIRST | {"oslogin"}
    laptop.run("cloud", "check", "--yes", "--allow-ssh-from", "35.235.240.0/20")


@pytest.fixture
def local(laptop, study, locked_down):
    """With the same small plugin, since a result names its plugin's size."""
    laptop.run(*RUN)
    return digests((laptop.home / "results").rename(laptop.home / "local") / "tiny")


def test_the_one_command_gives_the_local_result_and_leaves_nothing(cloud, laptop, local):
    cloud.fault = trouble = Trouble(cloud, preemptions=1)
    process = laptop.start(*COMMAND)
    log = process.communicate(timeout=400)[1]
    assert process.returncode == 0 and not trouble.preemptions, log
    assert "sent from here" in log and "goes on from step" in log and cloud.tunnels
    assert at_home(laptop) == local
    assert_nothing_left(cloud, laptop)


def test_so_does_detach_with_the_client_killed_and_two_preemptions(cloud, laptop, local):
    cloud.no_quota |= {("compute", zone) for zone in ZONES}
    cloud.subnets.append(cloud.subnets[0] | {"region": "us-east5"})
    cloud.stock_out |= {NEAR, FAR}
    cloud.no_queue.add(NEAR)
    cloud.create_errors.append((9, "Insufficient reserved capacity"))
    cloud.preempt_while_creating = 1
    cloud.fault = trouble = Trouble(cloud, preemptions=2)
    command = [*COMMAND, "--notify", "you@example.org"]
    with mailpit(cloud, laptop, 587, "--smtp-require-starttls") as messages:
        process = laptop.start(*command, "--detach")
        wait_for_line(process, "only through Cloud NAT")
        wait_for_line(process, "needs this machine no more")
        kill(process)
        for left in [1, 0]:
            wait_until(lambda left=left: trouble.preemptions <= left or not cloud.all_tpus)
        wait_until(lambda: not cloud.all_tpus)
        assert not messages()
    assert not (trouble.preemptions or cloud.create_errors or cloud.preempt_while_creating or cloud.queued)
    log = laptop.run(*command).stderr
    assert "nothing is left to do" in log and "could not send its mail" in log
    assert at_home(laptop) == local
    assert_nothing_left(cloud, laptop)
