"""A launch that release 0.1 left in a bucket, when its client was killed and its TPU preempted."""

import json
import shutil

import pytest
from compatibility.kept import LAUNCH, ROUNDING, answer, assert_same, losses, unpack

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
