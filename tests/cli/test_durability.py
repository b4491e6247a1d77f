"""Whatever stops a study, the same command ends with the bytes of an undisturbed one."""

import os
import random
import resource
import signal
import subprocess
import time

import pytest
from studies import STEPS_PER_EPOCH, contents, results, running, wait_for_line, worker_of, write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(
        tmp_path_factory.mktemp("study"),
        seeds=2,
        train={"epochs": 12, "log_every": 4, "checkpoint": {"every": 3}},
        variants={"flat": {"model.position": "none"}},
    )


@pytest.fixture(scope="module")
def undisturbed(ablate, study):
    ablate("run", study, "--out", study.parent / "out")
    return contents(study.parent / "out")


def test_kill_at_any_moment(ablate, bin_dir, study, undisturbed, tmp_path):
    draw = random.Random(0)
    interrupted = 0
    for attempt in range(16):
        with running(bin_dir, study, "--out", tmp_path) as process:
            # Some kills fall in the start-up, the rest among steps, checkpoints and results.
            for _ in range(draw.randrange(60) if attempt > 3 else 0):
                process.stderr.readline()
            time.sleep(draw.uniform(0, 0.005 if attempt > 3 else 0.05))
        interrupted += any(tmp_path.glob("runs/*/*/checkpoints/step-*/progress.json"))
    assert interrupted > 3
    ablate("run", study, "--out", tmp_path)
    assert contents(tmp_path) == undisturbed


def test_resuming_exactly_at_an_epochs_end(ablate, bin_dir, tmp_path):
    study = write_study(tmp_path, train={"epochs": 100, "checkpoint": {"every": STEPS_PER_EPOCH}})
    ablate("run", study, "--out", tmp_path / "whole")
    with running(bin_dir, study, "--out", tmp_path / "out") as process:
        wait_for_line(process, f"step {STEPS_PER_EPOCH + 1} ")
    assert "pending" in ablate("status", tmp_path / "out").stdout
    resumed = ablate("run", study, "--out", tmp_path / "out").stderr
    assert int(resumed.partition("goes on from step ")[2].split()[0]) % STEPS_PER_EPOCH == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_damaged_checkpoint_is_passed_over(ablate, bin_dir, study, undisturbed, tmp_path):
    with running(bin_dir, study, "--out", tmp_path) as process:
        wait_for_line(process, "step 20 ")
    for file in tmp_path.glob("runs/*/*/checkpoints/step-*/mean-part-0.safetensors"):
        os.truncate(file, 100)
    assert "is damaged" in ablate("run", study, "--out", tmp_path).stderr
    assert contents(tmp_path) == undisturbed


@pytest.mark.parametrize("largest_file", [100, 10_000])
def test_a_failed_write(ablate, bin_dir, study, undisturbed, tmp_path, largest_file):
    result = subprocess.run(
        [bin_dir / "ablate", "run", study, "--out", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, "free some disk space" in result.stderr) == (1, True), result.stderr
    ablate("run", study, "--out", tmp_path)
    assert contents(tmp_path) == undisturbed


def test_a_full_disk(ablate, bin_dir, study, undisturbed, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode and not os.environ.get("CI"):
        pytest.skip("a small file system needs user namespaces")
    script = 'mount -t tmpfs -o size=300k none disk && { "$0" run "$1" --out disk; echo "status $?"; cp -r disk out; }'
    (tmp_path / "disk").mkdir()
    command = ["unshare", "-rm", "sh", "-c", script, bin_dir / "ablate", study]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (result.stdout, "No space left" in result.stderr) == ("status 1\n", True), result.stderr
    ablate("run", study, "--out", tmp_path / "out")
    assert contents(tmp_path / "out") == undisturbed


def test_a_second_run_on_the_same_folder_waits(bin_dir, study, undisturbed, tmp_path):
    with running(bin_dir, study, "--out", tmp_path) as first:
        wait_for_line(first, "step 5 ")
        worker = worker_of(first)
        os.kill(worker, signal.SIGSTOP)
        with running(bin_dir, study, "--out", tmp_path) as second:
            wait_for_line(second, "another `ablate run` is working")
            os.kill(worker, signal.SIGCONT)
            first.stderr.read()
            assert "job" not in second.stderr.read()
            assert (first.wait(), second.wait()) == (0, 0)
    assert contents(tmp_path) == undisturbed


def test_a_run_that_keeps_crashing_costs_only_itself(ablate, bin_dir, study, undisturbed, tmp_path):
    with running(bin_dir, study, "--out", tmp_path, "--devices", 1) as process:
        for sign in ("will be tried again", "crashed"):
            wait_for_line(process, "baseline seed 1 step")
            os.kill(worker_of(process), signal.SIGABRT)
            wait_for_line(process, f"baseline seed 1 {sign}")
        process.stderr.read()
        assert process.wait() == 1
    variants = results(tmp_path)
    assert variants["baseline"]["states"] == ["finished", "crashed"]
    assert (variants["flat"]["states"], variants["flat"]["verdict"]) == (["finished"] * 2, "inconclusive")
    assert "Aborted" in ablate("status", tmp_path).stdout
    ablate("run", study, "--out", tmp_path)
    assert contents(tmp_path) == undisturbed
