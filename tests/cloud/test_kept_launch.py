"""A launch that release 0.1 left in a bucket, when its client was killed and its TPU preempted."""

import json
import shutil
import time

import pytest
from compatibility.kept import LAUNCH, ROUNDING, answer, assert_same, losses, unpack
from launches import Gate, account, creations, the_tpu, wait_for_line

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


def assert_finished_as_then(cloud, laptop, kept):
    for name in ("result.json", "model/model.safetensors"):
        assert (laptop.home / DONE / name).read_bytes() == (kept / "bucket" / DONE / name).read_bytes()
    report = json.loads(laptop.run("report", "results/tiny", "--format=json").stdout)
    assert_same(losses(report), losses(answer(kept, "onward")), ROUNDING)
    assert not cloud.all_tpus and laptop.json("cloud", "audit")["resources"] == []


def test_it_goes_on_within_its_budget(cloud, laptop, kept):
    accounts = []

    def note_account(request):
        if request.method == "POST" and request.path.endswith("/nodes"):
            accounts.append(json.loads(cloud.storage.get(ACCOUNT)))

    cloud.fault = note_account
    log = laptop.run(*LAUNCH).stderr
    assert "seed 1 goes on from step" in log and "seed 0" not in log and "does not say whose" not in log
    then = json.loads((kept / "bucket" / ACCOUNT).read_text())
    [now] = accounts
    assert now["max_cost"] == then["max_cost"] == 20
    assert [rental["start"] for rental in now["rentals"][:-1]] == [rental["start"] for rental in then["rentals"]]
    assert_finished_as_then(cloud, laptop, kept)


def test_its_job_at_work_is_attached_to_and_finished(cloud, laptop, kept):
    """The records are the release's, moved to the present. Its TPU and job are put back with today's program."""
    then = json.loads((kept / "bucket" / ACCOUNT).read_text())
    job, [rental] = then["job"], then["rentals"]
    name, age = rental["name"], time.time() - rental["seen"]
    rental |= {key: rental[key] + age for key in ("start", "seen", "deadline")}
    cloud.storage.put(ACCOUNT, json.dumps(then))
    laptop.run("tpu", "create", name, "--type", rental["type"], "--spot")
    tpu = the_tpu(cloud)
    tpu.body["labels"]["ablate-launch"] = name
    del tpu.metadata["enable-oslogin"]
    cloud.fault = gate = Gate(lambda request: request.kind == "upload" and request.name.endswith("result.json"))
    host = f'mkdir -p "$0" && cd "$0" && echo 0 0 0 >terms && exec {laptop.bin_dir}/ablate host "$@"'
    command = ["bash", "-c", host, f"/home/ablate/.ablate/launch/{name}", "gs://test-bucket/results/tiny", job]
    laptop.run("job", "submit", "--tpu", name, "--id", job, *command)

    process = laptop.start(*LAUNCH)
    wait_for_line(process, f"attached to job {job}")
    assert account(cloud)["max_cost"] == 20 and len(account(cloud)["rentals"]) == 1
    gate.opened.set()
    log = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and len(creations(cloud)) == 1, log
    assert_finished_as_then(cloud, laptop, kept)
