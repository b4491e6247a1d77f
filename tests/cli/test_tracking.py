"""What a run records about itself. tests/reference reads the events with the real TensorBoard and wandb."""

import os
import re
import signal
import sys

import pytest
from studies import (
    SIZES,
    column,
    contents,
    finished_at,
    read_csv,
    read_json,
    running,
    wait_for_line,
    worker_of,
    write_study,
)
from support.machine import wait_until

RUN = "runs/baseline/seed-0"
LOG_LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z (DEBUG|INFO|WARNING|ERROR) (.+)")


def log_of(run):
    return [LOG_LINE.fullmatch(line).groups() for line in (run / "run.log").read_text().splitlines()]


def test_tracking_changes_no_result_and_no_hash(ablate, tmp_path):
    study = write_study(tmp_path, train={"micro_batch_size": 4})
    ablate("run", study, "--out", tmp_path / "on", "--set", "track.histogram_every=1")
    ablate("run", study, "--out", tmp_path / "off", "--set", "track.enabled=false")
    assert contents(tmp_path / "on/runs") == contents(tmp_path / "off/runs")
    assert [len(list(tmp_path.glob(f"{out}/{RUN}/events.*"))) for out in ("on", "off")] == [1, 0]
    before = finished_at(tmp_path / "off")
    ablate("run", study, "--out", tmp_path / "off")
    assert finished_at(tmp_path / "off") == before


@pytest.mark.cpu_only
def test_speed_counts_the_examples_and_tokens(ablate, tmp_path):
    # Every step is the whole training split.
    study = write_study(tmp_path, train={"batch_size": 128}, track={"peak_tflops": 0.5})
    ablate("run", study, "--out", tmp_path, env={"ABLATE_COMPILE_CACHE": tmp_path / "cold"})
    last = {name: float(cell) for name, cell in read_csv(tmp_path / RUN / "speed.csv")[-1].items() if cell}
    # A text has a token for each character, and one before them.
    characters = sum(len(row["text"]) for row in read_csv(tmp_path / "train.csv"))
    assert last["tokens_per_second"] / last["examples_per_second"] == pytest.approx(characters / SIZES["train"] + 1)
    assert last["share_of_peak"] == pytest.approx(last["flops_per_second"] / 0.5e12)
    assert (last["step"], "device_memory_bytes" in last) == (2, False)
    assert 2e7 < last["host_memory_bytes"] < 2e9
    assert min(last["compile_seconds"], last["input_wait_seconds"], last["tracking_seconds"]) > 0


def test_the_files_grow_while_it_trains_and_the_log_tells_of_a_crash(ablate, bin_dir, tmp_path):
    study = write_study(tmp_path, train={"epochs": 1e5, "log_every": 5, "evaluate_every": 50})
    run = tmp_path / RUN
    with running(bin_dir, study, "--out", tmp_path) as process:
        wait_for_line(process, "step 60 ")
        worker = worker_of(process)
        wait_until(
            lambda: process.stderr.readline() and (run / "metrics.csv").exists() and len(column(run, "step")) >= 3
        )
        assert not any(run.glob("checkpoints/step-*"))
        assert column(run, "step")[:3] == [5, 10, 15]
        assert column(run, "step", "speed.csv")
        os.kill(worker, signal.SIGABRT)
        wait_for_line(process, "will be tried again")
        wait_for_line(process, "step 2 ")
        os.kill(worker_of(process), signal.SIGABRT)
        process.stderr.read()
    log = log_of(run)
    assert sum(text.startswith("baseline seed 0 starts on 1 x") for _, text in log) == 2
    assert any(level == "INFO" and text.startswith("step 50: validation ") for level, text in log)
    assert log[-1] == ("ERROR", "crashed: the worker died of signal 6 (Aborted)")


def test_each_run_has_its_own_log(ablate, tmp_path):
    study = write_study(tmp_path, variants={"wild": {"train.lr": 1e30}})
    ablate("run", study, "--out", tmp_path, "--devices", 2)
    assert {level for level, _ in log_of(tmp_path / RUN)} == {"INFO"}
    assert log_of(tmp_path / RUN)[-1][1].startswith("baseline seed 0: test accuracy")
    level, text = log_of(tmp_path / "runs/wild/seed-0")[-1]
    assert (level, text.startswith("wild seed 0 diverged")) == ("WARNING", True)


@pytest.mark.parametrize(
    ("client", "reason"),
    [
        ("raise ImportError", "pip install wandb"),
        ("Settings = dict\ndef init(**_): raise OSError('no login')", "no login"),
        ("import os; os.abort()", "its client stopped"),
        ("import time; time.sleep(1000)", "silent for 1 s"),
    ],
)
def test_a_failure_of_wandb_stops_nothing(ablate, tmp_path, client, reason):
    (tmp_path / "wandb.py").write_text(client)
    study = write_study(tmp_path, seeds=2, track={"wandb": "tiny"})
    env = {"PYTHONPATH": tmp_path, "ABLATE_WANDB_PATIENCE": 1 if "sleep" in client else 120}
    env["PATH"] = os.path.dirname(sys.executable)
    errors = ablate("run", study, "--out", tmp_path / "out", env=env).stderr
    [warning] = [line for line in errors.splitlines() if "Weights & Biases" in line]
    assert reason in warning
    assert len(finished_at(tmp_path / "out")) == 2


CLIENT_THAT_NOTES_IDS = """
from pathlib import Path
from unittest.mock import Mock

Settings = Histogram = Mock()

def init(id, **_):
    with Path(__file__).with_name("ids").open("a") as file:
        print(id, file=file)
    return Mock(step=0, starting_step=0)
"""


def test_a_resumed_run_keeps_its_wandb_id_unless_that_is_damaged(ablate, tmp_path):
    (tmp_path / "wandb.py").write_text(CLIENT_THAT_NOTES_IDS)
    study = write_study(tmp_path, track={"wandb": "tiny"}, train={"checkpoint": {"every": 5, "keep": 2}})
    run = tmp_path / "out" / RUN

    def go_on():
        (run / "result.json").unlink(missing_ok=True)
        env = {"PYTHONPATH": tmp_path, "PATH": os.path.dirname(sys.executable)}
        return ablate("run", study, "--out", tmp_path / "out", env=env).stderr

    go_on()
    assert "Weights & Biases" not in go_on()
    record = run / "wandb.json"
    record.write_text(record.read_text().replace(read_json(record)["id"], "0" * 16))
    assert re.search("wandb.json is damaged.*gets a new run", go_on())
    first, resumed, fresh = (tmp_path / "ids").read_text().split()
    assert first == resumed and fresh == read_json(record)["id"] and fresh not in (first, "0" * 16)
    assert read_json(run / "result.json")["state"] == "finished"


def test_mistakes_in_the_keys(ablate, tmp_path):
    study = write_study(tmp_path, track={"histogram_evry": 1})
    assert "did you mean 'track.histogram_every'" in ablate("run", study, "--out", tmp_path, status=2).stderr
    study = write_study(tmp_path, model={"blocks": {"ffn": "mine"}})
    assert re.search(r"study.yaml:\d+: .* no block 'mine'", ablate("run", study, "--out", tmp_path, status=2).stderr)
