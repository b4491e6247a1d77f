"""`ablate cloud`: the settings, the checks, and finding and removing what bills."""

import json
import os
import pty
import subprocess

import pytest
from helpers import ZONE, changes

from fake_cloud.storage import BUCKET

KEYS = """PROJECT_ID TPU_REGION TPU_ZONE TPU_ZONES TPU_NAME TPU_TYPE RUNTIME_VERSION BUCKET_REGION BUCKET_NAME
          BUCKET_DATRAIN BUCKET_TENSORBOARD SERVICE_ACCOUNT_JSON SERVICE_ACCOUNT_EMAIL TPU_NETWORK TPU_SUBNETWORK
          TPU_IPS TPU_LOGIN"""


def git(machine, *args):
    return subprocess.run(["git", *args], cwd=machine.home, check=True, capture_output=True, text=True).stdout


def test_init_writes_a_private_file_that_git_and_a_shell_agree_with(laptop, cloud):
    file, key = laptop.home / ".env", 'my "$(key)" [1]\'s.json'
    file.unlink()
    laptop.write({key: "{}", ".gitignore": "cache"})
    git(laptop, "init")
    command = ["cloud", "init", "--project", "demo", "--zone", ZONE, "--key-file", key]
    assert laptop.json(*command, "--dry-run")["changes"] and not file.exists()
    laptop.run(*command)
    assert "changes" not in laptop.json(*command)
    assert [line.split("=")[0] for line in file.read_text().splitlines() if line[:1].isupper()] == KEYS.split()
    assert file.stat().st_mode & 0o777 == 0o600
    read = subprocess.check_output(["sh", "-c", '. "$0"; echo "$TPU_ZONES $SERVICE_ACCOUNT_JSON"', file], text=True)
    assert read == f"us-central2 {key}\n"
    assert git(laptop, "status", "--short") == "?? .gitignore\n"
    git(laptop, "add", "--force", ".env")
    assert "git rm --cached .env" in laptop.run(*command).stderr
    assert "--zone is not valid" in laptop.run("cloud", "init", "--zone", "moon", status=2).stderr
    assert not cloud.requests


def test_init_asks_at_a_terminal_for_what_is_missing(laptop, bin_dir):
    laptop.write({".env": "TPU_ZONE=us-west4-a\n"})
    ours, theirs = pty.openpty()
    os.write(ours, b"demo\nv9-1\nv4-8\n\nmine\nus-west4-a, europe-west4-a\n")
    subprocess.run(
        [bin_dir / "ablate", "cloud", "init"], stdin=theirs, cwd=laptop.home, env={"HOME": laptop.home}, check=True
    )
    os.close(ours)
    os.close(theirs)
    answers = 'PROJECT_ID=demo\nTPU_ZONES="us-west4-a, europe-west4-a"\nTPU_TYPE=v4-8\nBUCKET_NAME=mine\n'
    assert (laptop.home / ".env").read_text() == f"TPU_ZONE=us-west4-a\n{answers}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "# é\nexport TPU_ZONE = 'us-west4-a'  # why\nA='1\n2'\n",
            "# é\nexport TPU_ZONE =us-east5-a  # why\nA='1\n2'\n",
        ),
        ("TPU_ZONE= # unset\r\n# TPU_ZONE=x\r\n", "TPU_ZONE=us-east5-a # unset\r\n# TPU_ZONE=x\r\n"),
        ("TPU_ZONE=a\nTPU_ZONE=us-west4-a", "TPU_ZONE=a\nTPU_ZONE=us-east5-a"),
        ("MY_TPU_ZONE=a", "MY_TPU_ZONE=a\nTPU_ZONE=us-east5-a\n"),
    ],
)
def test_zones_writes_back_and_keeps_the_rest(laptop, before, after):
    laptop.write({".env": before})
    command = ["cloud", "zones", "--project", "demo", "--type", "v5p-16", "--write"]
    laptop.run(*command, "--dry-run")
    assert (laptop.home / ".env").read_bytes() == before.encode()
    assert laptop.run(*command).stdout == "us-east5-a\n"
    assert (laptop.home / ".env").read_bytes() == after.encode()


def test_flags_beat_the_environment_which_beats_the_file(laptop, cloud):
    def first(*flags, **env):
        return laptop.json("cloud", "zones", *flags, **env)["zones"][0]

    assert first() == ZONE
    assert first(TPU_ZONE="us-west4-a") == "us-west4-a"
    assert first("--zone", "us-central1-a", TPU_ZONE="us-west4-a") == "us-central1-a"
    cloud.closed.add(ZONE)
    assert first() == "us-central1-a"
    assert "does not offer" in laptop.run("cloud", "zones", "--write", "--zone", "us-east5-a", status=2).stderr
    assert laptop.json("cloud", "versions", "--zone", "us-west4-a", "--type", "v6e-4")["usual"] == "v2-alpha-tpuv6e"
    laptop.write({".env": "PROJECT_ID=demo\n"})
    assert "v3-8" in laptop.json("cloud", "zones")["types"]["europe-west4-a"]
    laptop.write({".env": "PROJECT_ID=demo\nTPU_ZONE=../x\n"})
    assert ".env:2: TPU_ZONE is not valid" in laptop.run("cloud", "versions", status=2).stderr


def failed(laptop, *flags, **options):
    process = laptop.start("cloud", "check", "--json", *flags)
    checks = json.loads(process.communicate(options.get("answer", ""))[0])["checks"]
    names = [check["name"] for check in checks if not check["ok"]]
    assert process.returncode == bool(names)
    return names


def test_check_offers_to_enable_what_is_off(laptop, cloud):
    assert failed(laptop) == []
    cloud.disabled |= {"tpu", "artifactregistry"}
    assert "`ablate cloud check` can enable it" in laptop.run("cloud", "versions", status=1).stderr
    assert (
        failed(laptop)
        == failed(laptop, "--dry-run", "--yes")
        == [f"{api}.googleapis.com" for api in ["tpu", "artifactregistry"]]
    )
    assert failed(laptop, answer="y\nn\n") == ["artifactregistry.googleapis.com"]
    assert failed(laptop, "--yes") == [] and not cloud.disabled
    cloud.fault = lambda request: 400 if request.path == "/token" else None
    assert failed(laptop) == ["credentials"]


def test_check_never_opens_ssh_to_the_world(laptop, cloud):
    [usual] = cloud.firewalls
    for useless in [
        {"disabled": True},
        {"targetTags": ["web"]},
        {"sourceRanges": ["10.128.0.0/9"]},
        {"allowed": [{"IPProtocol": "tcp", "ports": ["23-80"]}]},
    ]:
        cloud.firewalls[:] = [usual | useless]
        assert failed(laptop, "--yes") == ["firewall"]
    laptop.run("cloud", "check", "--allow-ssh-from", "0.0.0.0/0", status=2)
    for _ in range(2):
        assert failed(laptop, "--allow-ssh-from", "203.0.113.7") == []
    [_, rule, inside] = cloud.firewalls
    assert inside["sourceTags"] == inside["targetTags"] == ["ablate"] and "sourceRanges" not in inside
    assert (rule["sourceRanges"], rule["targetTags"]) == (["203.0.113.7/32"], ["ablate"])


def test_audit_and_cost_see_every_zone_and_each_command_removes_its_own(laptop, other, cloud, until):
    laptop.run("tpu", "create", "--spot")
    laptop.run("tpu", "create", "vm", "--type", "v6e-4", "--zone", "us-east5-a")
    other.run("tpu", "create", "lost", "--zone", "us-central1-a")
    cloud.preempt("lost")
    other.run("disk", "create", "d1", "--zone", "europe-west4-a", "--size", 730)
    cloud.repositories["us-central2", "ablate"] = {"sizeBytes": str(73 << 30)}
    cloud.stock_out.add("us-west4-a")
    waiting = laptop.start("tpu", "create", "waits", "--zone", "us-west4-a", "--queue-hours", 1)
    until(lambda: cloud.queued)
    waiting.kill()
    cloud.storage.put("a", "12345")

    resources = laptop.json("cloud", "audit")["resources"]
    assert {each["name"]: (each["kind"], each["ours"], pytest.approx(each["hourly_price"])) for each in resources} == {
        "n1": ("tpu", True, 8 * 3.22),
        "vm": ("tpu", True, 4 * 2.70),
        "lost": ("tpu", False, 0),
        "waits": ("request", True, 0),
        "d1": ("disk", False, 0.10),
        "ablate": ("repository", False, 0.01),
    }
    cost = laptop.json("cloud", "cost")
    assert cost["hourly_price"] == pytest.approx(36.67) and cost["resources"][-1]["detail"] == "5 B"
    assert laptop.json("cloud", "cost", "--type", "v3-8")["new_tpu"]["hourly_price"] is None
    for each in resources:
        laptop.run(*each["remove"].split()[1:], "--yes")
    assert laptop.run("cloud", "audit").stdout.startswith("No TPU")


def test_an_audit_that_could_not_look_everywhere_does_not_say_that_all_is_clear(laptop, cloud):
    cloud.unreachable.add("us-west4-a")
    for command in [["cloud", "audit"], ["cloud", "cost"], ["tpu", "list"], ["cloud", "down"]]:
        result = laptop.run(*command, status=1)
        assert "no answer from us-west4-a" in result.stderr and "No TPU" not in result.stdout
    cloud.unreachable.clear()
    cloud.forbidden.add("compute")
    assert "no permission" in laptop.run("cloud", "audit", status=1).stderr


def test_down_deletes_ours_in_order_and_nothing_else(laptop, other, cloud):
    laptop.env["BUCKET_NAME"] = "mine"
    laptop.run("bucket", "create")
    cloud.storage.put("results/a", "1", bucket="mine")
    laptop.run("tpu", "create")
    laptop.run("tpu", "create", "elsewhere")
    laptop.run("disk", "create", "d1")
    other.run("cloud", "down", "--yes")
    assert len(changes(cloud, "DELETE")) == 0 and BUCKET in cloud.storage.buckets

    assert len(laptop.json("cloud", "down", "--dry-run")["changes"]) == 2
    assert "the bucket mine" in laptop.run("cloud", "down", status=2).stderr
    laptop.run("cloud", "down", answer="n\n", status=1)
    assert not changes(cloud, "DELETE")
    done = laptop.json("cloud", "down", answer="y\n")
    assert [change.split()[2] for change in done["changes"]] == ["TPU", "bucket"]
    assert [each["name"] for each in done["left"]] == ["elsewhere", "d1"]
    assert list(cloud.tpus) == ["elsewhere"] and cloud.storage.buckets == {BUCKET}
    assert "changes" not in laptop.json("cloud", "down")


def test_a_bucket_is_deleted_only_if_it_is_ours_or_named(laptop, cloud):
    cloud.storage.put("a", "1")
    assert "changes" not in laptop.json("bucket", "create")
    assert f"ablate bucket delete {BUCKET}" in laptop.run("bucket", "delete", "--yes", status=2).stderr
    assert "1 object" in laptop.run("bucket", "delete", BUCKET, status=2).stderr
    assert cloud.storage.get("a")
    for _ in range(2):
        laptop.run("bucket", "delete", BUCKET, "--yes")
    assert not cloud.storage.buckets
