"""`ablate tpu` and `ablate disk`, through both of Google's APIs."""

import json
import signal

import pytest
from helpers import ZONE, changes

BOTH_APIS = pytest.mark.parametrize("kind", ["v4-8", "v6e-4"])


def ledger(machine):
    file = machine.home / ".local/state/ablate/ledger.json"
    return [entry["name"] for entry in json.loads(file.read_text())["resources"]] if file.exists() else []


@BOTH_APIS
def test_each_step_can_be_tried_and_repeated(laptop, cloud, kind):
    laptop.env["TPU_TYPE"] = kind
    for verb, states in [("create", "READY RUNNING"), ("stop", "STOPPED TERMINATED"), ("start", "READY RUNNING")]:
        before = len(changes(cloud))
        assert len(laptop.json("tpu", verb, "--dry-run")["changes"]) == 1
        assert len(changes(cloud)) == before
        for _ in range(2):
            assert laptop.json("tpu", verb)["tpu"]["state"] in states.split()
        assert len(changes(cloud)) == before + 1
    [listed] = laptop.json("tpu", "list")["tpus"]
    assert listed == laptop.json("tpu", "status")["tpu"] and (listed["type"], listed["ours"]) == (kind, True)
    assert laptop.run("tpu", "ssh", "echo", "in").stdout == "in\n"
    assert "choose another name" in laptop.run("tpu", "create", "--type", "v4-16", status=2).stderr
    assert f"in {ZONE} already" in laptop.run("tpu", "create", "--zone", "us-west4-a", status=2).stderr
    assert [laptop.json("tpu", "delete", *flags)["deleted"] for flags in [["--dry-run"], [], []]] == [
        False,
        True,
        False,
    ]
    assert not cloud.all_tpus and not ledger(laptop)
    assert "there is no TPU n1" in laptop.run("tpu", "status", status=2).stderr


@BOTH_APIS
def test_a_tpu_is_recorded_first_and_made_once_whatever_the_replies(laptop, cloud, kind):
    faults, recorded = [429, 503, "drop", "lose reply"], []

    def trouble(request):
        if request.method != "POST" or request.path == "/token" or not faults:
            return None
        recorded.append(ledger(laptop))
        if faults[0] == "drop":
            cloud.expire_tokens()
        return faults.pop(0)

    cloud.fault = trouble
    result = laptop.run("tpu", "create", "--type", kind, ABLATE_LOG="debug")
    assert recorded == [["n1"]] * 4 and cloud.peak_tpus == 1
    assert cloud.tpus["n1"].body["labels"]["created-by"] == "ablate"
    assert "not-a-real" not in result.stderr + result.stdout


@pytest.mark.parametrize(
    ("kind", "fault", "value", "advice"),
    [
        *[(kind, "stock_out", {ZONE}, "has no capacity now") for kind in ["v4-8", "v6e-4"]],
        *[(kind, "no_quota", {ZONE}, "out of quota") for kind in ["v4-8", "v6e-4"]],
        ("v4-8", "create_errors", [(13, "an internal error has occurred")], "has no capacity now"),
        ("v4-8", "create_errors", [(9, "Insufficient reserved capacity")], "reservation is used up"),
        (
            "v4-8",
            "create_errors",
            [(7, "User does not have permission to submit requests into this queue")],
            "closed to this project",
        ),
        ("v4-8", "preempt_while_creating", 1, "took the spot TPU back"),
        ("v4-8", "closed", {ZONE}, "closed to this project"),
        ("v4-8", "forbidden", {"tpu"}, "lacks a permission"),
        ("v4-8", "disabled", {"tpu"}, "API is off"),
    ],
)
def test_failures_are_told_apart_and_leave_nothing(laptop, cloud, kind, fault, value, advice):
    setattr(cloud, fault, value)
    assert advice in laptop.run("tpu", "create", "--type", kind, status=1).stderr
    assert len(changes(cloud, "POST")) <= 1
    assert not cloud.all_tpus and not ledger(laptop)


@BOTH_APIS
def test_no_request_stays_in_the_queue(laptop, cloud, until, kind):
    cloud.stock_out.add(ZONE)
    command = ["tpu", "create", "--type", kind, "--queue-hours"]
    if kind == "v4-8":  # Compute Engine waits for at least 90 s
        assert "has no capacity now" in laptop.run(*command, 0.0001, status=1).stderr
        assert not cloud.queued
    process = laptop.start(*command, 6)
    until(lambda: cloud.queued or cloud.all_tpus)
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == 1
    assert not cloud.queued and not cloud.all_tpus


def test_a_suspended_request_is_replaced(laptop, cloud):
    for _ in range(2):
        laptop.run("tpu", "create", "--spot", "--queue-hours", 1)
        assert cloud.tpus["n1"].state == "READY"
        cloud.preempt("n1", "gone")
    assert "SUSPENDED" in laptop.run("cloud", "audit").stdout
    laptop.run("tpu", "delete")
    assert not cloud.queued and cloud.peak_tpus == 1


def test_a_colleagues_tpu_is_deleted_only_by_name(laptop, other, cloud):
    laptop.run("tpu", "create")
    laptop.run("tpu", "delete", "--dry-run")
    assert not other.json("tpu", "create")["tpu"]["ours"]
    assert "cannot be stopped" in other.run("tpu", "stop", status=2).stderr
    for command, zone in [([], ZONE), (["n1"], "us-west4-a")]:
        assert "did not create n1" in other.run("tpu", "delete", *command, status=2, TPU_ZONE=zone).stderr
    other.run("tpu", "delete", "n1")
    other.run("tpu", "create")
    assert "did not create n1" in laptop.run("tpu", "delete", status=2).stderr


def test_a_node_with_max_hours_deletes_itself(laptop, cloud, until):
    laptop.run("tpu", "create", "unlimited")
    assert "--max-hours or none" in laptop.run("tpu", "create", "unlimited", "--max-hours", 1, status=2).stderr
    process = laptop.start("tpu", "create", "--max-hours", 0.001)
    until(lambda: "n1" in cloud.tpus)
    process.kill()
    until(lambda: "n1" not in cloud.tpus)
    assert [request.headers["user-agent"] for request in changes(cloud, "DELETE")][0] == "ablate-watchdog"
    assert list(cloud.tpus) == ["unlimited"]


@pytest.mark.parametrize("replaces_one", [False, True])
def test_a_node_that_could_not_keep_its_deadline_is_not_left(laptop, cloud, replaces_one):
    if replaces_one:
        laptop.run("tpu", "create", "--spot")
        cloud.preempt("n1")
    cloud.fault = lambda request: 403 if "ablate-probe" in request.path else None
    assert "could not delete itself" in laptop.run("tpu", "create", "--max-hours", 1, status=1).stderr
    assert not cloud.all_tpus


def test_a_disk_is_checked_against_its_tpu_and_deleted_after_a_question(laptop, cloud):
    laptop.run("disk", "create", "d1", "--dry-run")
    assert not cloud.disks
    for _ in range(2):
        laptop.run("disk", "create", "d1")
    assert "of 200 GB" in laptop.run("disk", "create", "d1", "--size", 10, status=2).stderr
    laptop.run("tpu", "create")
    assert "--read-only" in laptop.run("disk", "attach", "d1", status=2).stderr
    assert "has no disk d2" in laptop.run("disk", "attach", "d2", status=2).stderr
    assert "blank and read-only" in laptop.run("disk", "attach", "d1", "--read-only", status=1).stderr
    assert "ablate disk detach d1" in laptop.run("disk", "delete", "d1", "--yes", status=2).stderr
    for _ in range(2):
        laptop.run("disk", "detach", "d1")
    laptop.run("tpu", "create", "vm", "--type", "v6e-1")
    assert "only Hyperdisk" in laptop.run("disk", "attach", "d1", "--tpu", "vm", status=2).stderr
    laptop.run("disk", "delete", "d1", answer="n\n", status=1)
    assert cloud.disks
    for _ in range(2):
        laptop.run("disk", "delete", "d1", "--yes")
    assert not cloud.disks and ledger(laptop) == ["n1", "vm"]
