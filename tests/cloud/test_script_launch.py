"""`ablate run --on` for a study with `command`."""

import zipfile

import pytest
from cli.own_script import write_script_study
from cli.studies import results
from launches import assert_nothing_left, creations

RUN = ["run", "study.yaml", "--devices", 1]
ON = [*RUN, "--on", "v4-8", "--max-hours", 1]


def write_wheel(folder):
    with zipfile.ZipFile(folder / "offset-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("offset.py", "VALUE = 0.125\n")
        wheel.writestr("offset-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: offset\nVersion: 1\n")
        wheel.writestr("offset-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("offset-1.dist-info/RECORD", "")


def test_the_script_its_files_and_its_requirements_travel_and_secrets_do_not(cloud, laptop):
    body = """
    import helper, offset
    scores["accuracy"] += helper.VALUE + offset.VALUE + float(Path("data", "more.txt").read_text())
    (out / "seen.txt").write_text(" ".join(sorted(str(path) for path in Path().rglob("*") if path.is_file())))
    """
    command = ["./start", "--seed", "{seed}", "--config", "{config}", "--out", "{out}"]
    write_script_study(laptop.home, body, command=command)
    write_wheel(laptop.home)
    laptop.write(
        {"start": '#!/bin/sh\nexec python -B train.py "$@"\n', "helper.py": "VALUE = 1\n", "data/more.txt": "2"}
    )
    laptop.write({"requirements.txt": "--no-index\n./offset-1-py3-none-any.whl\n"})
    laptop.write(dict.fromkeys(["prod.env", "data/hf_token.txt", "venv/pyvenv.cfg", "old/.ablate-files.json"], "x"))
    laptop.write({"old/report.md": "x", "demo-1234.json": "-----BEGIN PRIVATE KEY-----"})
    (laptop.home / "start").chmod(0o755)

    assert "better" in laptop.run(*RUN, "--on", "v4-16", "--max-hours", 1).stdout
    assert results(laptop.home / "results/own")["baseline"]["values"] == pytest.approx([3.625, 3.635])
    seen = (laptop.home / "results/own/runs/gated/seed-1/out/seen.txt").read_text().split()
    shipped = "data/more.txt helper.py offset-1-py3-none-any.whl requirements.txt start study.yaml train.py"
    assert seen == ["calls.jsonl", *shipped.split()]
    assert_nothing_left(cloud, laptop)
    laptop.run(*RUN)
    assert not (laptop.home / "calls.jsonl").exists()


def test_a_failed_install_keeps_no_tpu(cloud, laptop):
    write_script_study(laptop.home, python="python3")
    laptop.write({"requirements.txt": "--no-index\nno-such-package\n"})
    error = laptop.run(*ON, status=1).stderr
    assert "pip could not install requirements.txt" in error and "no-such-package" in error
    assert len(creations(cloud)) == 1
    assert_nothing_left(cloud, laptop)


def test_files_limits_what_is_shipped_and_may_hold_no_secret(cloud, laptop):
    write_script_study(laptop.home, python="python3", files=["data"], params={"gate": False, "words": "words.txt"})
    laptop.write(dict.fromkeys(["data/a.csv", "words.txt", "other.csv"], "x"))
    log = laptop.run(*ON, "--dry-run").stderr
    assert "data/a.csv, study.yaml, train.py, words.txt" in log and "other.csv" not in log and "Estimate" not in log
    assert ".env looks like a secret" in laptop.run(*ON, "--set", "files=[.env]", status=2).stderr
    with (laptop.home / "video.bin").open("wb") as large:
        large.truncate(600_000_000)
    assert "list what the script needs under `files`" in laptop.run(*ON, "--set", "files=null", status=2).stderr
    assert not creations(cloud)


def test_a_preempted_script_finds_its_folder_on_the_next_tpu(cloud, laptop, until):
    body = """
    if not (out / "checkpoint").exists():
        (out / "checkpoint").write_text("0.75")
        time.sleep(600)
    scores["accuracy"] = float((out / "checkpoint").read_text())
    """
    write_script_study(laptop.home, body, python="python3", seeds=1, variants=None)
    laptop.env["ABLATE_LEASE_SECONDS"] = 3
    laptop.run(*ON, "--spot", "--detach")
    until(lambda: "results/own/runs/baseline/seed-0/out/checkpoint" in cloud.storage.names())
    cloud.preempt(next(tpu.name for tpu in cloud.all_tpus if not tpu.is_ordinary))
    laptop.run(*ON, "--spot")
    assert results(laptop.home / "results/own")["baseline"]["mean"] == 0.75
    assert not cloud.all_tpus
