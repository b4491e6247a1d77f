"""How a launch finds a TPU when Google refuses."""

import re
import signal
import time

import pytest
from helpers import ZONE
from launches import QUICK, RUN, account, asked, assert_nothing_left, is_creation, rent_only, sell_out

from fake_cloud.project import OFF_AT_FIRST, ZONES

pytestmark = pytest.mark.usefixtures("study")
NEXT, LAST = "us-central1-a", "us-west4-a"
V6E = [ZONE, "us-east5-a", "europe-west4-a"]


def drop_subnet(cloud):
    cloud.subnets = [subnet for subnet in cloud.subnets if subnet["region"] != "us-central2"]


@pytest.mark.parametrize(
    ("kind", "refuse", "reason"),
    [
        ("v4-8", lambda cloud: cloud.barred.update({ZONE: 400}), "does not have permission to submit requests"),
        ("v4-8", lambda cloud: cloud.barred.update({ZONE: 403}), "does not have permission to submit requests"),
        ("v6e-4", lambda cloud: cloud.barred.update({ZONE: 400}), "cannot be used in this zone"),
        ("v4-8", drop_subnet, "No default subnetwork"),
        ("v6e-4", drop_subnet, "No default subnetwork"),
        ("v4-8", lambda cloud: cloud.create_errors.append((9, "Insufficient reserved capacity")), "reserved capacity"),
        ("v4-8", lambda cloud: cloud.create_errors.append((3, "Words never seen before")), "never seen before"),
    ],
    ids=["barred-400", "barred-403", "unsupported", "no-subnet", "no-subnet-compute", "reservation", "unknown"],
)
def test_any_refusal_moves_on_to_the_next_zone(cloud, laptop, kind, refuse, reason):
    refuse(cloud)
    tpu, log = rent_only(cloud, laptop, *QUICK, "--on", kind)
    assert [zone for zone, _ in asked(cloud)] == [ZONE, NEXT if kind == "v4-8" else V6E[1]] and reason in log
    assert [rental["zone"] for rental in account(cloud)["rentals"]] == [tpu.zone]


def test_then_to_the_other_api_unless_one_is_named(cloud, laptop):
    cloud.no_quota |= {("compute", zone) for zone in ZONES}
    tpu, _ = rent_only(cloud, laptop, *QUICK, "--on", "v6e-4")
    assert asked(cloud) == [*((zone, "instances") for zone in V6E), (ZONE, "nodes")] and tpu.api == "tpu"

    cloud.requests.clear()
    assert "TPUS_PER_TPU_FAMILY" in laptop.run(*QUICK, "--on", "v6e-4", "--api", "compute", status=1).stderr
    assert {kind for _, kind in asked(cloud)} == {"instances"}
    cloud.no_quota.clear()
    assert rent_only(cloud, laptop, *QUICK, "--on", "v6e-4", "--api", "tpu")[0].api == "tpu"
    cloud.forbidden.add("compute")
    assert rent_only(cloud, laptop, *QUICK, "--on", "v6e-4")[0].api == "tpu"


def test_then_to_each_queue(cloud, laptop):
    sell_out(cloud)
    cloud.no_quota.add(NEXT)
    cloud.no_queue.add(ZONE)
    cloud.fault = lambda request: (
        cloud.stock_out.clear() if f"{LAST}/queuedResources" in request.path and is_creation(request) else None
    )
    rent_only(cloud, laptop, *QUICK, "--on", "v4-8")
    queues = [(ZONE, "queuedResources"), (LAST, "queuedResources")]
    assert asked(cloud) == [(ZONE, "nodes"), (NEXT, "nodes"), (LAST, "nodes"), *queues]


def test_when_all_refuse_a_table_gives_each_reason(cloud, laptop):
    cloud.barred[ZONE] = 403
    cloud.no_quota.add(NEXT)
    cloud.stock_out.add(LAST)
    cloud.no_queue.add(LAST)
    command = [*QUICK, "--on", "v4-8", "--zones", f"us-central2,{NEXT},{LAST},us-east5"]
    table = laptop.run(*command, status=1).stderr.partition("no zone lets")[2]
    for row in [
        f"{ZONE} +the TPU API +User does not have permission",
        f"{NEXT} +the TPU API +Quota limit",
        f"{LAST} +the TPU API +There is no more capacity",
        f"{LAST} +the queue of the TPU API +Queueing is not supported",
        "us-east5 +the TPU API +it does not offer",
    ]:
        assert re.search(row, table), table
    assert account(cloud)["rentals"] == []
    assert_nothing_left(cloud, laptop)


@pytest.mark.parametrize(
    ("status", "message"), [(401, "credentials"), (503, "may have taken effect"), (403, "API is off")]
)
def test_what_would_be_the_same_elsewhere_or_may_have_made_a_tpu_stops_the_search(cloud, laptop, status, message):
    tried = set()

    def refuse(request):
        if not is_creation(request):
            return None
        tried.add(request.path)
        return cloud.disabled.add("tpu") if status == 403 else status

    cloud.fault = refuse
    assert message in laptop.run(*QUICK, "--on", "v4-8", status=1, ABLATE_CLOUD_PATIENCE=1).stderr
    assert len(tried) == 1


def test_a_refusal_after_a_lost_reply_waits_for_the_first_request_to_show(cloud, laptop):
    lost, looks = [], []

    def arrive_late(request):
        if is_creation(request) and not lost:
            lost.append(request)
            cloud.no_quota.add(ZONE)
            return "drop"
        looks.extend([request] if lost and "/nodes/" in request.path else [])
        if len(looks) == 3 and cloud.no_quota:
            cloud.no_quota.clear()
            cloud.answer(lost[0])
        return None

    cloud.fault = arrive_late
    assert rent_only(cloud, laptop, *QUICK, "--on", "v4-8")[0].zone == ZONE and cloud.peak_tpus == 1


def test_a_request_that_is_being_provisioned_is_withdrawn_once_google_allows(cloud, laptop, until):
    sell_out(cloud)
    cloud.keeps_provisioning = True
    process = laptop.start(*QUICK, "--on", "v4-8")
    until(lambda: cloud.queued)
    cloud.stock_out.clear()
    until(lambda: cloud.all_tpus)
    process.send_signal(signal.SIGINT)
    until(lambda: sum(request.method == "DELETE" for request in cloud.requests) > 1)
    cloud.keeps_provisioning = False
    assert "not supported when state is PROVISIONING; waiting" in process.communicate(timeout=120)[1]
    assert_nothing_left(cloud, laptop)


def test_nothing_is_queued_that_could_not_delete_itself_unless_the_user_accepts(cloud, laptop):
    cloud.policies.add("iam.automaticIamGrantsForDefaultServiceAccounts")
    command = [*QUICK, "--on", "v4-8"]
    sell_out(cloud)
    cloud.disabled |= OFF_AT_FIRST
    log = laptop.run(*command, status=1).stderr
    assert "can enable the API that tells" in log and "lacks a permission" not in log
    assert "`ablate cloud check --yes` enables it" in laptop.run("cloud", "check", "--json").stdout
    laptop.run("cloud", "check", "--yes")
    for answer in ["", "n\n"]:
        log = laptop.run(*command, answer=answer, status=1).stderr
        assert log.count("[y/N]") == 1 and "has no role on the project" in log
    assert "--yes" in laptop.run("tpu", "create", "--queue-hours", 1, "--max-hours", 1, status=1).stderr
    assert {kind for _, kind in asked(cloud)} == {"nodes"}

    cloud.fault = lambda request: cloud.stock_out.clear() if request.path.endswith("/queuedResources") else None
    for roles, flags, answer in [(set(), [], "y\n"), (set(), ["--yes"], ""), ({"roles/tpu.admin"}, [], "")]:
        sell_out(cloud)
        cloud.roles = roles
        tpu, log = rent_only(cloud, laptop, *command, *flags, answer=answer)
        assert tpu.queued and ("has no role" in log) == (not roles)


def test_flex_start_bills_from_its_start_at_its_own_price_and_needs_ten_minutes(cloud, laptop):
    cloud.stock_out.add(ZONE)
    command = [*RUN, "--no-compile", "--on", "v6e-4", "--api", "compute", "--zones", ZONE, "--max-hours"]
    assert "at least 10 minutes" in laptop.run(*command, 0.1, status=1).stderr
    granted = []

    def grant_in_a_later_second(request):
        if not granted and any(tpu.state == "PENDING" for tpu in cloud.all_tpus):
            time.sleep(2)
            granted.append(time.time())
            cloud.stock_out.clear()

    cloud.fault = grant_in_a_later_second
    tpu, _ = rent_only(cloud, laptop, *command, 1)
    [rental] = account(cloud)["rentals"]
    assert tpu.body["scheduling"]["provisioningModel"] == "FLEX_START"
    assert rental["start"] >= int(granted[0]) and rental["per_hour"] == pytest.approx(4 * 1.35, abs=0.001)
