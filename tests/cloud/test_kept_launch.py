"""A launch that release 0.1 left in a bucket, when its client was killed and its TPU preempted."""

import json
import shutil

import pytest
from compatibility.kept import LAUNCH, ROUNDING, answer, assert_same, losses, unpack
from launches import QUICK, Gate, account, assert_nothing_left, at_home, creations, kill, the_tpu, wait_for_line

DONE = "results/tiny/runs/baseline/seed-0"
ACCOUNT = "results/tiny/.launch/account.json"


@pytest.fixture
def kept(cloud, laptop, tmp_path):
    folder = unpack("launch", tmp_path)
    for path in (folder / "bucket").rglob("*"):
        if path.is_file():
            cloud.storage.put(str(path.relative_to(folder / "bucket")), path.read_bytes())
    shutil.copytree(folder / "home", laptop.home, dirs_exist_ok=True)
    laptop.env["ABLATE_LEASE_SECONDS"] = 3
    return folder


def test_it_goes_on_within_its_budget(cloud, laptop, kept):
    accounts = []

    def note_account(request):
        if request.method == "POST" and request.path.endswith("/nodes"):
            accounts.append(json.loads(cloud.storage.get(ACCOUNT)))

    cloud.fault = note_account
    log = laptop.run(*LAUNCH).stderr
    assert "seed 1 goes on from step" in log and "seed 0" not in log
    then = json.loads((kept / "bucket" / ACCOUNT).read_text())
    [now] = accounts
    assert now["max_cost"] == then["max_cost"] == 20
    assert [rental["start"] for rental in now["rentals"][:-1]] == [rental["start"] for rental in then["rentals"]]

    for name in ("result.json", "model/model.safetensors"):
        assert (laptop.home / DONE / name).read_bytes() == (kept / "bucket" / DONE / name).read_bytes()
    report = json.loads(laptop.run("report", "results/tiny", "--format=json").stdout)
    assert_same(losses(report), losses(answer(kept, "onward")), ROUNDING)
    assert not cloud.all_tpus and laptop.json("cloud", "audit")["resources"] == []


def test_a_job_at_work_is_attached_to_with_only_the_records_that_the_release_kept(
    cloud, laptop, study, local, tmp_path
):
    then = json.loads((unpack("launch", tmp_path) / "bucket" / ACCOUNT).read_text())
    cloud.fault = gate = Gate()
    process = laptop.start(*QUICK, "--on", "v4-8")
    wait_for_line(process, "started job")
    kill(process)
    now = account(cloud)
    assert now["job"].startswith(then["rentals"][0]["name"])
    rentals = [{key: rental[key] for key in then["rentals"][0]} for rental in now["rentals"]]
    cloud.storage.put(ACCOUNT, json.dumps({key: now[key] for key in then} | {"rentals": rentals}))
    cloud.storage.delete("results/tiny/.launch/owner.json")
    del the_tpu(cloud).metadata["enable-oslogin"]

    process = laptop.start(*QUICK, "--on", "v4-8")
    wait_for_line(process, "attached to job")
    gate.opened.set()
    log = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and len(creations(cloud)) == 1, log
    assert at_home(laptop) == local
    assert_nothing_left(cloud, laptop)
