"""ablate data upload, download, list, count and clean, and data read from gs://."""

import gzip
import json
import os
import random
import subprocess
import threading
from pathlib import Path

import pytest
from support.requirements import give_up

from fake_cloud.storage import BUCKET, every_other, in_turn

CHUNK = 8 << 20
LARGE = random.Random(0).randbytes(2 * CHUNK + 12345)
FILES = {
    "emotion/train.csv": b"text,label\r\nglad,joy\r\n",
    "emotion/empty": b"",
    "emotion/deep/a b+c%20#?&=$(x)'\"é.bin": random.Random(1).randbytes(70_000),
    "emotion2/train.csv": b"text,label\nsad,sadness\n",
} | {f"shards/part-{number}.txt": b"%d\n" % number for number in range(10)}
WITHOUT_WAITING = {"ABLATE_STORAGE_PATIENCE": 1}


@pytest.fixture(autouse=True)
def settings(machines):
    for machine in machines:
        machine.write({".env": f"BUCKET_NAME={BUCKET}\nBUCKET_DATRAIN=sets\n"})


@pytest.fixture
def filled(storage):
    for name, content in FILES.items():
        storage.put(f"sets/{name}", content)


def put_in_data(machine, files):
    machine.write({f"data/{name}": content for name, content in files.items()})


def locate(machine, spec, **options):
    lines = machine.run(spec, program="locate_probe", **options).stdout.splitlines()
    return [(Path(path).read_bytes(), name, relative) for path, name, relative in (line.split("\t") for line in lines)]


@pytest.mark.parametrize("faults", [[], [429, 503, "drop", "lose reply", "cut"]], ids=["calm", "faults"])
def test_another_machine_downloads_what_was_uploaded(storage, laptop, other, faults):
    files = FILES | {"emotion/large.bin": LARGE}
    put_in_data(laptop, files | {"emotion/.env": "SECRET=1"})
    if faults:
        storage.fault = every_other(*faults)
    laptop.run("data", "upload")
    assert {name: storage.get(name) for name in storage.names()} == {f"sets/{name}": files[name] for name in files}
    other.run("data", "download", "--output-dir", "here")
    assert other.files("here") == files


def test_gcloud_reads_what_was_uploaded_and_writes_what_is_downloaded(storage, laptop):
    folder = os.environ.get("ABLATE_GCLOUD")
    if not folder:
        give_up("no gcloud; run ./dev test storage")
    files = FILES | {"emotion/large.bin": LARGE}
    put_in_data(laptop, files)
    laptop.run("data", "upload")
    laptop.write({"token": "none", "theirs/note.txt": "from gcloud"})
    env = laptop.env | {
        "PATH": f"{folder}/bin:/usr/bin:/bin",
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"{storage.url}/storage/v1/",
        "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE": "token",
        "CLOUDSDK_STORAGE_PROCESS_COUNT": "1",
        "CLOUDSDK_STORAGE_CHECK_HASHES": "always",
    }
    for source, target in [(f"gs://{BUCKET}/sets", "."), ("theirs", f"gs://{BUCKET}/sets/")]:
        subprocess.run(["gcloud", "storage", "cp", "-r", source, target], env=env, cwd=laptop.home, check=True)
    assert laptop.files("sets") == files
    laptop.run("data", "download", "theirs")
    assert laptop.files("data/theirs") == {"note.txt": b"from gcloud"}


def test_only_what_changed_is_sent_or_fetched(storage, laptop, filled):
    put_in_data(laptop, FILES | {"shards/part-3.txt": b"x\n"})
    assert "1 file copied (2 B), 9 unchanged" in laptop.run("data", "upload").stderr
    assert [request.name for request in storage.served("upload")] == ["sets/shards/part-3.txt"]
    put_in_data(laptop, {"shards/part-4.txt": b"y\n"})
    laptop.run("data", "download")
    assert [request.name for request in storage.served("download")] == ["sets/shards/part-4.txt"]
    assert laptop.files("data") == FILES | {"shards/part-3.txt": b"x\n"}


def test_files_travel_side_by_side(storage, laptop):
    put_in_data(laptop, {f"four/{number}": "x" for number in range(4)})
    together = threading.Barrier(4)

    def hold(request):
        if request.kind == "upload":
            together.wait(30)

    storage.fault = hold
    laptop.run("data", "upload", ABLATE_STORAGE_PATIENCE=20)
    assert not together.broken
    assert len(storage.names()) == 4


@pytest.mark.parametrize("meanwhile", ["nothing", "session expired", "file changed"])
def test_an_upload_goes_on_after_a_kill(storage, laptop, meanwhile):
    put_in_data(laptop, {"big/x": LARGE})

    def kill_at_second_chunk(request):
        if request.kind == "chunk" and storage.served("chunk"):
            laptop.started[-1].kill()
            return "drop"
        return None

    storage.fault = kill_at_second_chunk
    laptop.run("data", "upload", status=-9)
    assert storage.names() == []
    assert (laptop.home / "cache/uploads/v1").stat().st_mode & 0o077 == 0
    storage.fault, storage.requests = lambda request: None, []
    content = LARGE[::-1] if meanwhile == "file changed" else LARGE
    put_in_data(laptop, {"big/x": content})
    if meanwhile == "session expired":
        storage.forget_uploads()
    laptop.run("data", "upload")
    assert storage.get("sets/big/x") == content
    sent = sum(len(request.body) for request in storage.served("chunk"))
    assert sent == len(LARGE) - (CHUNK if meanwhile == "nothing" else 0)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_download_goes_on_after_an_outage(storage, laptop, replaced):
    storage.put("sets/big/x", LARGE)
    storage.fault = in_turn("download", ["cut"] + [503] * 100)
    assert "run the same command again" in laptop.run("data", "download", status=1, **WITHOUT_WAITING).stderr
    [(name, kept)] = laptop.files("data").items()
    assert name == "big/x.incomplete"
    storage.fault, storage.requests = lambda request: None, []
    content = LARGE[::-1] if replaced else LARGE
    storage.put("sets/big/x", content)
    laptop.run("data", "download")
    assert laptop.files("data") == {"big/x": content}
    ranges = [request.headers.get("range") for request in storage.served("download")]
    assert ranges == [f"bytes={len(kept)}-"] + [None] * replaced


@pytest.mark.parametrize(("kind", "size"), [("upload", 70_000), ("chunk", CHUNK + 1), ("download", 70_000)])
def test_damaged_bytes_are_never_kept(storage, laptop, other, kind, size):
    put_in_data(laptop, {"set/x": LARGE[:size]})
    machine, command = (other, "download") if kind == "download" else (laptop, "upload")
    if kind == "download":
        laptop.run("data", "upload")
    storage.fault = lambda request: "damage" if request.kind == kind else None
    assert "match" in machine.run("data", command, status=1).stderr
    assert not (other.files("data") if kind == "download" else storage.names())
    storage.fault = in_turn(kind, ["damage"])
    machine.run("data", command)
    assert (other.files("data")["set/x"] if kind == "download" else storage.get("sets/set/x")) == LARGE[:size]


def test_an_object_stored_with_gzip_encoding_arrives_unpacked(storage, laptop):
    storage.put("sets/packed/a.csv", gzip.compress(b"a,b\n" * 99), contentEncoding="gzip")
    laptop.run("data", "download")
    assert laptop.files("data") == {"packed/a.csv": b"a,b\n" * 99}
    assert "1 unchanged" in laptop.run("data", "download").stderr


@pytest.mark.parametrize("name", ["emotion/../../../escaped", "../escaped", "emotion//escaped", "emotion/empty/x"])
def test_a_name_that_no_file_in_the_folder_can_have_stops_the_download(storage, laptop, filled, name):
    storage.phantoms = [f"sets/{name}"]
    assert f"gs://{BUCKET}/sets/{name}: " in laptop.run("data", "download", status=2).stderr
    assert sorted(path.name for path in laptop.home.iterdir()) == [".env", "cache"]
    assert storage.served("download") == []


def test_list_and_count(storage, laptop, filled):
    storage.phantoms = ["sets/emotion/", "sets/emotion/deep/"]  # as the console makes for folders
    listed = [json.loads(line) for line in laptop.run("data", "list", "--json").stdout.splitlines()]
    assert {row["address"]: row["bytes"] for row in listed} == {
        f"gs://{BUCKET}/sets/{name}": len(content) for name, content in FILES.items()
    }
    counts = json.loads(laptop.run("data", "count", "--datasets", "emotion,none", "shards", "--json").stdout)
    assert [(row["name"], row["files"]) for row in counts["datasets"]] == [("emotion", 3), ("none", 0), ("shards", 10)]
    assert counts["bytes"] == sum(len(content) for name, content in FILES.items() if "emotion2" not in name)
    assert laptop.run("data", "count").stdout.splitlines()[-1].split()[:2] == ["total", "14"]
    assert "emotion2" not in laptop.run("data", "list", "emotion").stdout


def test_clean_lists_and_asks_and_keeps_to_its_data_set(storage, laptop, filled):
    before = storage.names()
    assert "name the data sets" in laptop.run("data", "clean", "--yes", status=2).stderr
    for word in ["", ",", "..", "emotion/..", "owner/emotion:test", "/"]:
        laptop.run("data", "clean", "--yes", "--datasets", word, status=2)
    assert "--yes" in laptop.run("data", "clean", "emotion", status=2).stderr
    refused = laptop.run("data", "clean", "emotion", answer="n\n", status=1)
    assert len(refused.stdout.splitlines()) == 3
    assert "Delete these 3 objects?" in refused.stderr
    assert storage.names() == before
    laptop.run("data", "clean", "emotion", answer="y\n")
    assert storage.names() == [name for name in before if not name.startswith("sets/emotion/")]
    storage.fault = every_other("lose reply", 503)
    laptop.run("data", "clean", "--datasets", "shards", "--yes")
    assert storage.names() == ["sets/emotion2/train.csv"]


def test_clean_spares_what_was_written_while_it_asked(storage, laptop, filled):
    process = laptop.start("data", "clean", "emotion2")
    assert "train.csv" in process.stdout.readline()
    storage.put("sets/emotion2/train.csv", b"new")
    assert "so it stays" in process.communicate("yes\n")[1]
    assert storage.get("sets/emotion2/train.csv") == b"new"


def test_a_key_of_the_settings_never_deletes_its_namesake_unasked(storage, laptop, filled):
    laptop.env["DATASET_EMOTION_NAME"] = "owner/emotion2"
    assert "write emotion/ or emotion2" in laptop.run("data", "clean", "emotion", "--yes", status=2).stderr
    laptop.run("data", "clean", "emotion/", "--yes")
    assert storage.names("sets/emotion") == ["sets/emotion2/train.csv"]


def test_a_folder_can_be_uploaded_from_anywhere(storage, laptop):
    laptop.write({"my reviews/a.csv": "a"})
    laptop.run("data", "upload", "./my reviews/")
    assert storage.names() == ["sets/my reviews/a.csv"]
    assert "no such folder to upload" in laptop.run("data", "upload", "absent", status=2).stderr
    assert "nothing here" in laptop.run("data", "download", "absent", status=2).stderr


def test_an_address_names_an_object_a_folder_or_a_pattern(laptop, filled):
    root = f"gs://{BUCKET}/sets"
    assert locate(laptop, f"{root}/emotion/train.csv") == [
        (FILES["emotion/train.csv"], f"{root}/emotion/train.csv", "")
    ]
    assert locate(laptop, f"{root}/emotion") == [
        (FILES[name], f"{root}/{name}", name.removeprefix("emotion/")) for name in sorted(FILES) if "emotion/" in name
    ]
    assert [file[2] for file in locate(laptop, f"{root}/*/train.csv")] == ["emotion/train.csv", "emotion2/train.csv"]
    assert [file[0] for file in locate(laptop, f"gs://{BUCKET}/**/part-[2-4].txt")] == [b"2\n", b"3\n", b"4\n"]
    for spec in [f"{root}/emo", f"{root}/*.csv", "gs://Bad_Bucket/x", "gs://", f"{root}/../x", "gs://absent-bucket/x"]:
        assert locate(laptop, spec, status=2) == []


def test_the_cache_follows_the_bucket(storage, laptop, filled):
    shards = f"gs://{BUCKET}/sets/shards"
    locate(laptop, shards)
    storage.put("sets/shards/part-0.txt", b"z\n")
    storage.delete("sets/shards/part-1.txt")
    storage.put("sets/shards/part-1.txt/now a folder", b"1\n")
    storage.delete("sets/shards/part-9.txt")
    cached = f"cache/buckets/v1/{BUCKET}/sets/shards"
    laptop.write({f"{cached}/part-2.txt": b"?\n"})
    storage.requests = []
    assert b"".join(file[0] for file in locate(laptop, shards)).split() == b"z 1 2 3 4 5 6 7 8".split()
    assert len(storage.served("download")) == 3
    assert len(laptop.files(cached)) == 9
