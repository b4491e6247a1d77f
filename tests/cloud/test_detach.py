"""`ablate run --detach`, whose controller outlives the client."""

import os
import signal

import pytest
from helpers import ZONE, files_in, processes_on
from launches import (
    ONE_RUN,
    QUICK,
    RUN,
    Gate,
    account,
    assert_nothing_left,
    at_home,
    creations,
    is_creation,
    kill,
    kill_at,
    sell_out,
    wait_for_line,
)
from mail_server import mailpit

pytestmark = pytest.mark.usefixtures("study")
COMMAND = [*QUICK, "--on", "v4-8", "--spot"]


def controllers(cloud):
    return [machine for machine in cloud.all_tpus if machine.is_ordinary]


def test_it_is_shown_waited_for_and_counted(cloud, laptop, other, local):
    cloud.fault = gate = Gate()
    assert "would hand the launch to a controller" in laptop.run(*COMMAND, "--detach", "--dry-run").stderr
    assert laptop.run(*COMMAND, "--detach").stdout == ""
    [controller] = controllers(cloud)
    scheduling = controller.body["scheduling"]
    assert scheduling["instanceTerminationAction"] == "DELETE" and controller.zone == ZONE
    assert int(scheduling["maxRunDuration"]["seconds"]) == 25 * 3600
    shown = [(each["kind"], each["ours"]) for each in laptop.json("cloud", "audit")["resources"]]
    assert shown == [("controller", True), ("tpu", True)]
    assert [each["per_hour"] for each in account(cloud)["controllers"]] == [0.015]

    other.run(*COMMAND, "--detach")
    assert "wait for it with --on v4-8" in other.run(*QUICK, "--on", "v4-16", status=2).stderr
    assert "--yes" in other.run(*COMMAND, "--set", "seeds=1", status=2).stderr
    waiting = other.start(*COMMAND)
    wait_for_line(waiting, "started job")
    gate.opened.set()
    table, log = waiting.communicate(timeout=120)
    assert waiting.returncode == 0 and "slow" in table, log
    assert at_home(other) == local and len(creations(cloud)) == 2
    assert_nothing_left(cloud, other)


def test_it_outlasts_a_crash_and_a_shortage_and_its_job_outlasts_it(cloud, laptop, until):
    cloud.fault = gate = Gate()
    command = [*QUICK, "--on", "v6e-4", "--spot", "--api", "compute", "--zones", ZONE, *ONE_RUN]
    laptop.run(*command, "--detach", ABLATE_IDLE_SECONDS=30)
    [controller] = controllers(cloud)
    [log] = controller.workers[0].home.glob(".ablate/jobs/*/log")
    [process] = processes_on(cloud, controller.workers[0], "control")
    os.kill(int(process.name), signal.SIGKILL)
    until(lambda: "attached to job" in log.read_text())

    cloud.stock_out.add(ZONE)
    deleted = laptop.run("tpu", "delete", controller.name.removesuffix("-controller"))
    assert f"will rent another; to stop the study, run `ablate tpu delete {controller.name} " in deleted.stderr
    until(lambda: "asking again in" in log.read_text())
    cloud.stock_out.clear()
    until(lambda: log.read_text().count("started job") == 2)
    assert account(cloud)["max_hours"] == 1 and cloud.peak_tpus == 1

    cloud.preempt(controller.name)
    gate.opened.set()
    until(lambda: not cloud.all_tpus)
    assert "nothing is left to do" in laptop.run(*command).stderr
    assert_nothing_left(cloud, laptop)


def test_a_job_that_ends_during_the_handover_gets_no_second_tpu(cloud, laptop, until):
    cloud.fault = gate = Gate()
    command = [*COMMAND, *ONE_RUN]
    process = laptop.start(*command, ABLATE_IDLE_SECONDS=30)
    wait_for_line(process, "started job")
    kill(process)

    def finish_first(request):
        if request.kind == "upload" and "/jobs/controller-" in request.name:
            gate.opened.set()
            until(lambda: cloud.all_tpus == controllers(cloud))
        return gate(request)

    cloud.fault = finish_first
    laptop.run(*command, "--detach")
    assert account(cloud)["max_hours"] == 1
    assert "nothing is left to do" in laptop.run(*command).stderr and len(creations(cloud)) == 2
    assert_nothing_left(cloud, laptop)


def test_a_launch_that_cannot_get_through_says_so_at_once_and_by_mail(cloud, laptop):
    cloud.no_quota |= {("tpu", zone) for zone in [ZONE, "us-central1-a", "us-west4-a"]}
    with mailpit(cloud, laptop, 587, "--smtp-require-starttls") as messages:
        log = laptop.run(*COMMAND, "--detach", "--notify", "you@example.org", status=1).stderr
        [message] = messages()
    assert "no zone lets" in log and "Quota limit" in message["Text"]
    assert "w0rd" not in log + str([request.body for request in cloud.requests + cloud.storage.requests])
    [root] = cloud.folder.glob("workers/*")
    assert "w0rd" not in str(files_in(root / "home"))
    assert_nothing_left(cloud, laptop)


def test_a_controller_that_could_not_work_is_not_left(cloud, laptop, until):
    log = laptop.run(*QUICK, "--on", "v5p-8", "--zones", ZONE, "--detach", status=1).stderr
    assert "does not offer" in log and not creations(cloud)
    kill_at(cloud, laptop, is_creation, *COMMAND, "--detach", ABLATE_IDLE_SECONDS=1)
    until(lambda: list(cloud.folder.glob("workers/*")) and not cloud.all_tpus)
    cloud.policies.add("iam.automaticIamGrantsForDefaultServiceAccounts")
    assert "could not delete itself" in laptop.run(*COMMAND, "--detach", status=1).stderr
    cloud.roles.add("roles/compute.instanceAdmin.v1")
    assert "Storage Object User" in laptop.run(*COMMAND, "--detach", status=1).stderr
    assert_nothing_left(cloud, laptop)


def test_it_keeps_to_the_budget_and_deletes_itself(cloud, laptop, until):
    cloud.fault = gate = Gate()
    command = [*RUN, "--no-compile", "--on", "v4-8", "--spot", "--max-cost", 10, "--detach"]
    process = laptop.start(*command, TPU_HOURLY_PRICE=3600, ABLATE_IDLE_SECONDS=60)
    wait_for_line(process, "needs this machine no more")
    process.kill()
    until(lambda: not cloud.all_tpus)
    gate.opened.set()
    assert "the budget is spent" in laptop.run(*command, status=1, TPU_HOURLY_PRICE=3600).stderr
    assert len(creations(cloud)) == 2
    assert_nothing_left(cloud, laptop)


def test_a_killed_client_leaves_one_controller_a_new_budget_reaches_it_and_down_ends_it(cloud, laptop):
    sell_out(cloud)
    kill_at(cloud, laptop, is_creation, *COMMAND, "--detach")
    laptop.run(*COMMAND, "--detach")
    [first], [request] = controllers(cloud), cloud.queued.values()
    longer = [*RUN, "--no-compile", "--on", "v4-8", "--spot", "--max-hours", 2, "--detach"]
    assert "a new one takes its place" in laptop.run(*longer).stderr
    [second] = controllers(cloud)
    assert second is not first and account(cloud)["max_hours"] == 2 and list(cloud.queued.values()) == [request]
    laptop.run("cloud", "down", "--yes")
    assert_nothing_left(cloud, laptop)
