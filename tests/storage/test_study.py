"""Studies whose data and results are in a bucket."""

import json
import random
import threading

import pytest

from fake_cloud.storage import BUCKET, every_other

OUT = f"gs://{BUCKET}/results/tiny"
STUDY = """
name: tiny
task: classify
data: {train: DATA, validation: 0.25, text: text, label: label, tokenizer: characters, max_length: 8}
model: {layers: 1, width: 8, heads: 2}
train: {steps: 12, batch_size: 8, lr: 1e-2, checkpoint: {every: 4}}
seeds: 2
"""
TEXTS = ["".join(random.Random(number).choices("abc", k=5)) for number in range(64)]
ROWS = "text,label\n" + "".join(f"{text},{'yes' if 'ab' in text else 'no'}\n" for text in TEXTS)
RUN = ["run", "study.yaml", "--device", "cpu", "--devices", "1"]
SECOND_RUN = "results/tiny/runs/baseline/seed-1"


@pytest.fixture(autouse=True)
def study(storage, machines, tmp_path_factory):
    storage.put("sets/rows.csv", ROWS.encode())
    for machine in machines:
        machine.write({"study.yaml": STUDY.replace("DATA", f"gs://{BUCKET}/sets/rows.csv"), "rows.csv": ROWS})
        machine.env |= {"ABLATE_COMPILE_CACHE": tmp_path_factory.getbasetemp() / "compiled", "ABLATE_LEASE_SECONDS": 3}


def comparable(files):
    kept = ("results.json", "predictions.csv", "model.safetensors", "result.json")
    return {name: content for name, content in files.items() if name.endswith(kept)}


def with_data_in_bucket(report):
    """The methods paragraph names the data's place."""
    return report.replace("train=rows.csv", f"train=gs://{BUCKET}/sets/rows.csv")


def local_results(machine, *flags):
    machine.run(*RUN, "--out", "local", "--set", "data.train=rows.csv", *flags)
    results = comparable(machine.files("local"))
    return results | {"results.json": with_data_in_bucket(results["results.json"].decode()).encode()}


def stored_results(storage):
    prefix = "results/tiny/"
    return comparable({name.removeprefix(prefix): storage.get(name) for name in storage.names(prefix)})


def kill_in_second_run(storage, machine):
    def kill(request):
        if request.kind == "upload" and request.name == f"{SECOND_RUN}/checkpoints/step-8/progress.json":
            machine.started[-1].kill()
            return "drop"
        return None

    storage.fault = kill
    machine.run(*RUN, "--out", OUT, status=-9)


def test_another_machine_resumes_with_the_results_of_a_local_run(storage, laptop, other):
    kill_in_second_run(storage, laptop)

    # An outage is no reason to give a checkpoint up.
    storage.fault = lambda request: 503 if request.kind == "download" and "safetensors" in request.name else None
    assert "damaged" not in other.run(*RUN, "--out", OUT, status=1, ABLATE_STORAGE_PATIENCE=1).stderr
    assert storage.get(f"{SECOND_RUN}/checkpoints/step-4/progress.json")

    faults = every_other(429, "lose reply", 503, "drop")
    storage.fault = lambda request: faults(request) if "step-" in request.name else None
    assert "seed 1 goes on from step 4" in other.run(*RUN, "--out", OUT).stderr
    expected = local_results(laptop)
    assert len(expected) == 7
    assert stored_results(storage) == expected
    assert storage.names("results/tiny/.locks") == []

    storage.authorize = lambda request: None if request.method == "GET" else 403
    for command in [["status"], ["report", "--format", "json"]]:
        assert laptop.run(*command, OUT).stdout == with_data_in_bucket(laptop.run(*command, "local").stdout)
    rows = ["--data", "rows.csv", "--text", "text", "--device", "cpu"]
    run = "runs/baseline/seed-1"
    assert laptop.run("predict", f"{OUT}/{run}", *rows).stdout == laptop.run("predict", f"local/{run}", *rows).stdout
    assert "name one of its runs" in laptop.run("predict", OUT, *rows, status=2).stderr
    laptop.run("export", f"{OUT}/{run}", "exported")
    laptop.run("export", f"local/{run}", "expected")
    assert laptop.files("exported") == laptop.files("expected")


def test_training_goes_on_while_a_checkpoint_is_written_and_stops_if_that_fails(storage, laptop):
    released = threading.Event()

    def hold(request):
        if request.kind == "upload" and "/checkpoints/step-4/" in request.name:
            released.wait(120)
            return 403
        return None

    storage.fault = hold
    process = laptop.start(*RUN, "--out", OUT, "--set", "seeds=1", ABLATE_LOG="debug")
    assert any(" step 6 at " in line for line in process.stderr)
    released.set()
    log = process.communicate(timeout=120)[1]
    assert f"error: {OUT}/runs/baseline/seed-0/checkpoints/step-4/" in log and process.returncode != 0
    assert not [name for name in storage.names() if name.endswith(("progress.json", "result.json"))]


def test_a_failed_upload_stops_the_run_without_waiting_for_the_next(storage, laptop):
    storage.fault = lambda request: 403 if request.kind == "upload" and "/checkpoints/" in request.name else None
    # Its first weights stay the best, so nothing else is ever saved.
    endless = "train={steps: 10000000, batch_size: 8, lr: 1e-30, evaluate_every: 50, checkpoint: {seconds: 100000}}"
    log = laptop.run(*RUN, "--out", OUT, "--set", "seeds=1", "--set", endless, status=1).stderr
    assert f"error: {OUT}/runs/baseline/seed-0/checkpoints/" in log


def test_a_launch_sets_the_time_between_checkpoints(storage, laptop):
    often = ["--set", "seeds=1", "--set", "train.checkpoint={every: 0, seconds: 0}"]
    for out, seconds in [("often", None), ("rarely", 1800)]:
        laptop.run(*RUN, "--out", f"{OUT}-{out}", *often, ABLATE_CHECKPOINT_SECONDS=seconds)
    saved = [request.name for request in storage.served("upload") if request.name.endswith("progress.json")]
    assert len(saved) == 11 and all("tiny-often" in name for name in saved)


def test_a_second_run_waits_and_trains_nothing_twice(storage, laptop, other, until):
    reached, go_on = threading.Event(), threading.Event()

    def hold(request):
        if request.kind == "upload" and request.name == f"{SECOND_RUN}/metrics.csv":
            reached.set()
            go_on.wait(60)

    storage.fault = hold
    first = laptop.start(*RUN, "--out", OUT, ABLATE_LEASE_SECONDS=60)
    until(reached.is_set)
    second = other.start(*RUN, "--out", OUT)
    until(lambda: "another `ablate run` is working" in second.stderr.readline())
    assert "running" in other.run("status", OUT).stdout
    go_on.set()
    tables = [process.communicate(timeout=120)[0] for process in [first, second]]
    assert [first.returncode, second.returncode] == [0, 0]
    assert tables[0] == tables[1]
    assert sum(request.name.endswith("/result.json") for request in storage.served("upload")) == 2


def test_a_superseded_run_is_set_aside_and_reused(storage, laptop):
    def hash_and_model():
        run = "results/tiny/runs/baseline/seed-0"
        return json.loads(storage.get(f"{run}/config.json"))["hash"], storage.get(f"{run}/model/model.safetensors")

    command = [*RUN, "--out", OUT, "--set", "seeds=1"]
    laptop.run(*command)
    first = hash_and_model()
    laptop.run(*command, "--set", "train.lr=1e-3")
    assert hash_and_model()[1] != first[1]
    assert "is reused" in laptop.run(*command).stderr
    assert hash_and_model() == first


def test_a_missing_bucket_or_right_stops_a_study_before_it_trains(storage, laptop):
    assert "no such bucket" in laptop.run(*RUN, "--out", "gs://absent-bucket/x", status=2).stderr
    assert "not a study's folder" in laptop.run("status", OUT, status=2).stderr
    storage.authorize = lambda request: None if request.method == "GET" else 403
    assert "cannot write" in laptop.run(*RUN, "--out", OUT, status=2).stderr


def test_a_bucket_keeps_its_owners_files_and_mends_its_own(storage, laptop):
    command = [*RUN, "--out", OUT, "--set", "seeds=1"]
    storage.put("results/tiny/report.md", b"mine")
    assert "did not write report.md" in laptop.run(*command, status=2).stderr
    assert storage.names("results/tiny") == ["results/tiny/report.md"]

    command = [*RUN, "--out", f"{OUT}-2", "--set", "seeds=1"]
    laptop.run(*command)
    names = [f"results/tiny-2/{name}" for name in ("study.json", "report.md", "runs/baseline/seed-0/predictions.csv")]
    sound = [storage.get(name) for name in names]
    for name, content in zip(names, sound, strict=True):
        storage.put(name, content[:-40])
    assert "was scored again" in laptop.run(*command).stderr
    assert [storage.get(name) for name in names] == sound
    assert len(storage.names("results/tiny-2/superseded")) == 3
