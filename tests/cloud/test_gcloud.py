"""Our requests beside those that the real gcloud sent, and the real gcloud on what we create."""

import json
import os
import re
import subprocess
from urllib.parse import parse_qsl, urlsplit

import pytest
from helpers import ZONE, install
from support.requirements import give_up

from fake_cloud.discovery import mistakes_of
from fake_cloud.server import Request

# For each recorded command: its distinguishing words, and the command of ours that means the same.
SAME = [
    ("tpus locations list", "cloud zones"),
    ("accelerator-types list", "cloud zones"),
    ("versions list", "cloud versions"),
    ("tpu-vm create n1 --accelerator-type", "tpu create"),
    ("tpu-vm list", f"tpu list --zone {ZONE}"),
    ("queued-resources list", f"tpu list --zone {ZONE}"),
    ("tpu-vm describe n1", "tpu status"),
    ("disks create", "disk create d1 --size 200 --disk-type pd-balanced"),
    ("tpu-vm update", "disk attach d1 --read-only"),
    ("tpu-vm delete", "tpu delete"),
    ("tpu-vm create n1 --spot", "tpu create --spot"),
    (None, "tpu delete"),
    (None, "tpu create --type v4-8"),
    ("tpu-vm stop", "tpu stop"),
    ("tpu-vm start", "tpu start"),
    ("queued-resources create q1 --node-id n1 --spot", "tpu create q1 --spot --queue-hours 6"),
    ("queued-resources delete", "tpu delete q1"),
    ("instances create", "tpu create t1 --type v6e-4 --queue-hours 2 --max-hours 4"),
    ("buckets create", "bucket create demo-b"),
]
# What gcloud was told to add, or sends back unchanged, and `ablate` has no flag for.
OTHERS = {"tpu-vm create n1 --spot": {"dataDisks", "labels", "metadata"}}
PRESENTATION = {"alt", "projection", "enableObjectRetention", "pageToken"}


def meaning(method, target):
    parts = urlsplit(target)
    query = {key: value.lower() for key, value in parse_qsl(parts.query) if key not in PRESENTATION}
    return method, re.sub(r"^/v1(/projects/demo/locations)$", r"/v2\1", parts.path), query


def assert_says(ours, theirs, where):
    """All that gcloud says, we say too. A false or empty field is a missing one, and a link may be relative."""
    if isinstance(theirs, dict) and theirs:
        for key, value in theirs.items():
            assert_says((ours or {}).get(key), value, f"{where}.{key}")
    elif isinstance(theirs, list):
        for our_item, their_item in zip(ours, theirs, strict=True):
            assert_says(our_item, their_item, where)
    elif where.endswith(".nodeId"):
        assert ours == "q1"  # a request and its node have one name
    elif where.endswith(".sourceImage"):
        assert ours.replace("global/images/family", "zones/-/imageFamilyViews") in theirs
    elif where.endswith(".seconds"):
        assert 0 <= int(theirs) - int(ours) <= 30, where  # a margin before the limit
    elif isinstance(theirs, str) and theirs.startswith("http://127."):
        assert theirs.endswith(f"/{ours}"), where
    elif theirs == {}:
        assert ours is not None or not where.endswith(".spot"), where
    else:
        assert (ours or False) == theirs, where


def test_our_requests_mean_what_gclouds_do(laptop, cloud, data_dir):
    recorded = [json.loads(line) for line in (data_dir.parent / "gcloud-requests.jsonl").read_text().splitlines()]
    install(cloud, "mountpoint", "#!/bin/sh\n")
    for words, command in SAME:
        cloud.requests.clear()
        cloud.storage.requests.clear()
        laptop.run(*command.split())
        if not words:
            continue
        theirs = [each for each in recorded if words in each["command"]]
        wanted = next((each for each in theirs if each["method"] != "GET"), theirs[0])
        sent = cloud.requests + cloud.storage.requests
        matches = [
            each for each in sent if meaning(each.method, each.target) == meaning(wanted["method"], wanted["path"])
        ]
        assert matches, wanted
        body = {key: value for key, value in (wanted["body"] or {}).items() if key not in OTHERS.get(words, ())}
        assert_says(matches[0].json, {"dataDisks": body["dataDisks"]} if wanted["method"] == "PATCH" else body, words)


@pytest.fixture
def gcloud(laptop):
    folder = os.environ.get("ABLATE_GCLOUD")
    if not folder:
        give_up("needs gcloud; run ./dev test cloud")
    env = {name: str(value) for name, value in laptop.env.items()} | {"PATH": f"{folder}/bin:{os.environ['PATH']}"}

    def run(words):
        command = [f"{folder}/bin/gcloud", *words.split(), "--quiet", "--format=json"]
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout or "[]")

    return run


def test_gcloud_lists_and_deletes_what_we_created(laptop, cloud, gcloud):
    for command in ["tpu create", "tpu create q1 --queue-hours 1", "tpu create t1 --type v6e-4", "disk create d1"]:
        laptop.run(*command.split())
    kinds = {"tpus queued-resources": "q1", "tpus tpu-vm": "n1", "instances": "t1", "disks": "d1"}
    for kind, name in kinds.items():
        [listed] = gcloud(f"compute {kind} list --zone{'' if 'tpus' in kind else 's'} {ZONE}")
        assert listed["name"].split("/")[-1] == name
        assert "'created-by': 'ablate'" in str(listed)
        gcloud(f"compute {kind} delete {name} --zone {ZONE} {'--force' if name == 'q1' else ''}")
    assert laptop.json("cloud", "audit")["resources"] == []


def test_the_fake_finds_what_googles_documents_do_not_allow():
    body = {"networkConfig": {"externalIps": True}, "tags": "ablate", "state": "ASLEEP"}
    request = Request("POST", f"/v2/projects/demo/locations/{ZONE}/nodes?id=n1", {}, json.dumps(body).encode(), "")
    assert [mistake.partition(": ")[2] for mistake in mistakes_of("tpu", request)] == [
        "there is no parameter id",
        "the body.networkConfig has no field externalIps",
        "the body.tags must be of type array",
        "the body.state cannot be ASLEEP",
    ]
