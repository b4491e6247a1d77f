"""The bundle of ./dev gpu-check, rehearsed on the CPU. Run by ./dev test package."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from installs import CACHE, ROOT, give_up

CHECKS = ["doctor", "demo", "losses", "cudnn", "resume", "knockout"]
RACES = ["bench-gpt2", "bench-full-rows", "bench-knockout", "bench-study"]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    env = os.environ | {"ABLATE_DIST": str(tmp_path_factory.mktemp("dist"))}
    return Path(subprocess.check_output([ROOT / "dev", "gpu-check"], env=env, text=True).strip())


@pytest.fixture(scope="module")
def tree(bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "moved here"
    with tarfile.open(bundle) as archive:
        archive.extractall(folder, filter="data")
    return folder / "ablate-gpu-check"


def rehearse(tree, home, *arguments):
    """The exit status and each part's result. It is given the CPU's plugin, a compile cache and the peers' Python."""
    if not (CACHE / "reference/bin/python3").exists():
        give_up("this needs PyTorch and JAX, which ./dev test reference installs")
    [plugin] = CACHE.glob("plugins/cpu/**/xla_cpu_pjrt.so")
    env = {"PATH": f"{CACHE}/reference/bin:/usr/bin:/bin", "HOME": home, "OUT": home / "out"}
    env |= {"ABLATE_PJRT_PLUGIN": plugin, "ABLATE_COMPILE_CACHE": CACHE / "programs"}
    status = subprocess.run([tree / "check", "--rehearse", *arguments], cwd=home, env=env, check=False).returncode
    return status, {
        each["part"]: each for each in map(json.loads, (home / "out/results.jsonl").read_text().splitlines())
    }


def states(results):
    return {part: result["state"] for part, result in results.items()}


def test_it_is_under_60_mb(bundle):
    assert bundle.stat().st_size < 60e6


@pytest.mark.parametrize("parts", [[*CHECKS, RACES[0]], pytest.param(RACES[1:], marks=pytest.mark.slow)])
def test_the_rehearsal_passes(tree, tmp_path, parts):
    status, results = rehearse(tree, tmp_path, *parts)
    assert (status, states(results)) == (0, dict.fromkeys(parts, "passed"))


def test_a_failing_part_does_not_stop_the_rest(tree, tmp_path):
    copy = shutil.copytree(tree, tmp_path / "copy", copy_function=os.link)
    wanted = json.loads((copy / "expected/losses.json").read_text())
    wanted["long seed-1"][2] *= 1.01
    (copy / "expected/losses.json").unlink()
    (copy / "expected/losses.json").write_text(json.dumps(wanted))
    (copy / "bench/run.py").unlink()
    status, results = rehearse(copy, tmp_path, "losses", "knockout", *RACES[:2])
    assert status == 1
    assert states(results) == {"losses": "failed", "knockout": "passed"} | dict.fromkeys(RACES[:2], "failed")
    assert "too far from the CPU's: long seed-1\n" in (tmp_path / "out/log.txt").read_text()


def test_it_ends_when_the_time_is_up(tree, tmp_path):
    status, results = rehearse(tree, tmp_path, "--seconds", "0.3", *RACES[:2])
    assert (status, states(results)) == (1, {RACES[0]: "out of time", RACES[1]: "not run"})
