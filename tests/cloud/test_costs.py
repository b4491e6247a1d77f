"""What a launch pays beside its TPU, where it may go, and whose folder it uses."""

import os
import pty
import re

import pytest
from helpers import ZONE
from launches import (
    ONE_RUN,
    QUICK,
    RUN,
    Gate,
    account,
    asked,
    at_home,
    creations,
    rent_only,
    seconds_allowed,
    wait_for_line,
)

from fake_cloud.project import V5E, ZONES
from fake_cloud.storage import BUCKET

pytestmark = pytest.mark.usefixtures("study")
FAR = "europe-west4-a"
# Eight runs at a time of a model as large as GPT-2.
LARGE = ["run", "study.yaml", "--no-compile", "--on", "v5litepod-8", "--spot"]
for each in ["model.width=768", "model.heads=12", "model.layers=16", "seeds=4", "train.checkpoint.every=0"]:
    LARGE += ["--set", each]


def test_the_zones_are_never_left_and_the_zone_is_a_preference(cloud, laptop):
    cloud.no_quota |= {ZONE, "us-west4-a"}
    command = [*QUICK, "--on", "v5litepod-8"]
    log = laptop.run(*command, "--zone", "us-west4-a", status=1, TPU_ZONES="us-central2 us-west4-a").stderr
    assert [zone for zone, _ in asked(cloud)] == ["us-west4-a", ZONE] and "--zones widens it" in log
    tpu, log = rent_only(cloud, laptop, *command, "--zones", FAR, TPU_ZONES="us-central2")
    assert tpu.zone == FAR and f"{ZONE} is not in TPU_ZONES" in log
    assert rent_only(cloud, laptop, *command, TPU_ZONES="us-central2")[0].zone == FAR
    assert "not in TPU_ZONES" in laptop.run("tpu", "create", status=2, TPU_ZONES=FAR).stderr


@pytest.mark.parametrize(
    ("flags", "zones"),
    [
        (["--zone", FAR], "europe-west4"),
        (["--bucket-region", "US-EAST5"], "us-east5"),
        (["--bucket-region", "us"], "us-central2"),
        (["--zones", f"{ZONE},{FAR}"], f"{ZONE},{FAR}"),
    ],
)
def test_init_keeps_the_tpus_where_a_new_bucket_would_be_or_in_a_grants_zones(laptop, flags, zones):
    laptop.run("cloud", "init", *flags)
    laptop.run("cloud", "init", "--zone", "us-west4-a")
    assert re.search(f"^TPU_ZONES='?{zones}'?$", (laptop.home / ".env").read_text(), re.MULTILINE)


def test_traffic_is_announced_and_counts_in_the_estimate_and_the_budget(cloud, laptop):
    cloud.storage.retention[BUCKET] = 0
    plan = laptop.json("plan", *LARGE[1:5], *LARGE[6:])
    weights = 4 * plan["variants"][0]["parameters"] / 2**30
    checkpoints = 8 * 3 * weights  # with Adam's two slots
    home, best = 8 * weights * 0.12, 8 * 2 * weights  # a model for each run, and its best weights at each epoch
    estimate = plan["estimate"]
    assert estimate["traffic_and_storage"] == pytest.approx([home, home], abs=0.01)
    assert estimate["cost"][0] == pytest.approx(9.6 * estimate["seconds"][0] / 3600 + home, abs=0.01)

    _, log = rent_only(cloud, laptop, *LARGE, "--max-cost", 100)
    near = account(cloud)["rentals"][-1]
    assert "outside the bucket's region" not in log and near["per_hour"] == pytest.approx(9.6, abs=0.01)

    cloud.no_quota |= {ZONE, "us-central1-a", "us-west4-a"}
    tpu, log = rent_only(cloud, laptop, *LARGE, "--max-cost", 100)
    far = account(cloud)["rentals"][-1]
    assert 120 < near["checkpoint_seconds"] < far["checkpoint_seconds"] == 1800
    hourly, once = 2 * checkpoints * 0.08, (best + 8 * weights) * 0.08
    said = re.search(rf"{FAR} is outside the bucket's region, us-central2: .*0.08 a GiB, about \$(\S+) an hour", log)
    assert float(said[1]) == pytest.approx(hourly, abs=0.01) and said.start() < log.rindex("going to create")
    allowed = seconds_allowed(tpu.metadata["startup-script"])
    assert 99 < allowed / 3600 * (9.6 + hourly) + once + home <= 100

    rent_only(cloud, laptop, *LARGE, "--set", "variants.slow={train.lr: 0.001, train.checkpoint.seconds: 900}")
    own = account(cloud)["rentals"][-1]
    # The study now decides, and its baseline has the default of two minutes.
    assert own["checkpoint_seconds"] == 0 and own["per_hour"] == pytest.approx(9.6 + 15 * hourly, abs=0.01)
    cloud.requests.clear()
    assert (
        "the budget does not cover"
        in laptop.run(*LARGE, "--zones", FAR, "--out", "b", "--max-cost", 1, status=1).stderr
    )
    assert not creations(cloud)


def test_a_bucket_that_may_not_be_described_is_not_taken_to_be_near(cloud, laptop, monkeypatch):
    def traffic(*hidden, zone=FAR, **env):
        cloud.fault = lambda request: 403 if request.path.endswith(hidden) else None
        log = laptop.run(*LARGE, "--zones", zone, "--dry-run", **env).stderr
        return re.search("Traffic and storage: .*", log)[0], "set BUCKET_REGION" in log

    far, _ = traffic()
    bucket, layout = f"/b/{BUCKET}", "/storageLayout"
    assert traffic(bucket) == (far, False) and traffic(bucket, layout) == (far, True)
    assert traffic(bucket, layout, BUCKET_REGION="europe-west4")[0] != far
    monkeypatch.setitem(ZONES, "southamerica-west1-a", V5E)
    assert traffic(bucket, layout, zone="southamerica-west1", BUCKET_REGION="southamerica-east1") == (far, False)


def test_a_v6e_costs_more_in_europe(cloud, laptop):
    assert f"${4 * 2.97:.2f} an hour" in rent_only(cloud, laptop, *QUICK, "--on", "v6e-4", "--zone", FAR)[1]
    assert account(cloud)["rentals"][0]["per_hour"] == pytest.approx(4 * 2.97, abs=0.001)


def test_our_buckets_keep_nothing_deleted_and_a_users_bucket_is_named(cloud, laptop):
    remedy = f"gcloud storage buckets update gs://{BUCKET} --clear-soft-delete"
    [bucket] = [check for check in laptop.json("cloud", "check")["checks"] if check["name"] == "bucket"]
    assert remedy in bucket["detail"] and remedy in laptop.run("cloud", "cost").stderr
    assert remedy in rent_only(cloud, laptop, *QUICK, "--on", "v4-8")[1] and cloud.storage.retention[BUCKET]

    laptop.env["BUCKET_NAME"] = "ours"
    cloud.storage.soft_deleted.clear()
    rent_only(cloud, laptop, *QUICK, "--on", "v4-8")
    assert not cloud.storage.soft_deleted and "soft-delete" not in laptop.run("cloud", "cost").stderr
    cloud.storage.retention["ours"] = cloud.storage.retention[BUCKET]  # as release 0.1 made it
    rent_only(cloud, laptop, *QUICK, "--on", "v4-8")
    assert cloud.storage.retention["ours"] == 0


def test_two_peoples_studies_of_one_name_stay_apart(cloud, laptop, colleague, local):
    cloud.fault = gate = Gate()
    mine = laptop.start(*QUICK, "--on", "v4-8")
    wait_for_line(mine, "started job")
    command = [*QUICK, "--on", "v4-8", *ONE_RUN]
    theirs = colleague.start(*command)
    wait_for_line(theirs, "belongs to me@example.org, so your study is in gs://test-bucket/namesakes/2/results/tiny")
    wait_for_line(theirs, "started job")
    assert len(cloud.tpus) == 2
    gate.opened.set()
    for process in (mine, theirs):
        log = process.communicate(timeout=120)[1]
        assert process.returncode == 0, log
    assert at_home(laptop) == local and not (colleague.home / "results/tiny/runs/slow").exists()

    for name in cloud.storage.names("results/"):
        cloud.storage.delete(name)
    assert "nothing is left to do in gs://test-bucket/namesakes/2" in colleague.run(*command).stderr
    assert not cloud.all_tpus


def test_neither_an_outage_nor_an_unsigned_folder_changes_whose_it_is(cloud, laptop, colleague):
    command, signature = [*QUICK, "--on", "v4-8"], "results/tiny/.launch/owner.json"
    outage = [503] * 5
    cloud.fault = lambda request: outage.pop() if outage and request.path.endswith("userinfo") else None
    rent_only(cloud, laptop, *command)
    assert b"me@example.org" in cloud.storage.get(signature)

    cloud.storage.delete(signature)  # as release 0.1 left it
    assert "is used as yours" in rent_only(cloud, laptop, *command)[1]
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    assert "does not say whose; it is used as yours" in colleague.run(*command, "--dry-run").stderr
    assert "Is it yours?" in rent_only(cloud, colleague, *command, stdin=theirs)[1]
    os.close(ours)
    os.close(theirs)
    assert not cloud.storage.names(signature) and cloud.storage.names(f"namesakes/2/{signature}")
    assert "namesakes" not in laptop.run(*command, "--dry-run").stderr


def test_people_whose_credentials_show_no_address_are_told_apart_by_their_logins(cloud, laptop, other):
    cloud.forbidden.add("oauth2")
    rent_only(cloud, laptop, *QUICK, "--on", "v4-8", USER="ada")
    dry = [*RUN, "--no-compile", "--on", "v4-8", "--dry-run"]
    assert "namesakes" not in other.run(*dry, USER="ada").stderr
    assert "belongs to ada" in other.run(*dry, USER="bob").stderr
    assert "namesakes" not in other.run(*dry, "--out", f"gs://{BUCKET}/results/tiny", USER="bob").stderr
