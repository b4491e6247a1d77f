"""`plan` says how much memory a study takes, and `run` keeps to that."""

import ctypes
import json
import os
import random
import re
import resource
import subprocess
from dataclasses import dataclass

import pytest
from studies import write_study

pytestmark = pytest.mark.cpu_only

MB = 1_000_000
PR_SET_THP_DISABLE = 41
# A step's scratch is about 4 MB for each example, nearly all of it the FFN's.
HUNGRY = {"layers": 1, "width": 16, "heads": 2, "ffn_width": 4096, "dropout": 0}


@dataclass
class Outcome:
    status: int
    output: str
    errors: str
    peak: int
    faulted: int  # bytes of pages that were touched for the first time


@pytest.fixture
def measure(bin_dir, tmp_path):
    """Runs `ablate` in a process that is told, as a batch system would, that it has `limit` bytes."""

    def run(*args, limit=None):
        def prepare():
            ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)  # so that every fault is one small page
            if limit:
                resource.setrlimit(resource.RLIMIT_RSS, (limit, limit))

        command = [bin_dir / "ablate", *map(str, args), "--device", "cpu"]
        with (tmp_path / "output").open("w+") as output, (tmp_path / "errors").open("w+") as errors:
            process = subprocess.Popen(command, stdout=output, stderr=errors, cwd=tmp_path, preexec_fn=prepare)
            _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        texts = [(tmp_path / name).read_text() for name in ("output", "errors")]
        return Outcome(process.returncode, *texts, 1024 * usage.ru_maxrss, usage.ru_minflt * resource.getpagesize())

    return run


def write_language_model(folder, model=HUNGRY, steps=3, batch_size=32, **sections):
    (folder / "text.txt").write_text("".join(random.Random(0).choices("abcdefgh \n", k=20_000)))
    study = {
        "task": "causal_lm",
        "data": {"train": "text.txt", "tokenizer": "characters", "max_length": 64},
        "model": model,
        "train": {"steps": steps, "batch_size": batch_size, "evaluate_every": steps},
        "seeds": 1,
    }
    (folder / "study.yaml").write_text(json.dumps(study | sections))
    return folder / "study.yaml"


def succeeded(outcome):
    assert outcome.status == 0, outcome.errors
    return outcome


def test_further_steps_take_no_further_memory(measure, tmp_path):
    study = write_language_model(tmp_path, batch_size=72)
    planned = json.loads(succeeded(measure("plan", study, "--json")).output)["variants"][0]["memory"]
    assert planned > 280 * MB, "a smaller scratch may be held twice"
    short = succeeded(measure("run", study, "--out", "short"))
    long = succeeded(measure("run", write_language_model(tmp_path, steps=13, batch_size=72), "--out", "long"))
    assert long.peak < 1.5 * planned + 400 * MB
    assert long.peak - short.peak < planned / 2
    # Ten more steps, which would each fault their scratch in again if it went back to the kernel.
    assert long.faulted - short.faulted < planned / 2


def test_runs_that_do_not_fit_together_take_turns(measure, tmp_path):
    flags = [write_language_model(tmp_path, batch_size=128, seeds=3), "--devices", 3]
    plan = json.loads(succeeded(measure("plan", *flags, "--json")).output)
    one = plan["variants"][0]["memory"]
    assert 3 * one < plan["host_memory"] < 3 * one + MB
    assert succeeded(measure("run", *flags, "--out", "free")).peak < 1.5 * plan["host_memory"] + 400 * MB

    limit = 200 * MB + 3 * one // 2
    assert json.loads(succeeded(measure("plan", *flags, "--json", limit=limit)).output)["host_memory"] < limit
    assert succeeded(measure("run", *flags, "--out", "limited", limit=limit)).peak < limit


def test_what_the_plan_says_does_not_fit_is_not_tried(measure, tmp_path):
    variants = {"large": {"train.batch_size": 1024}}
    study = write_language_model(tmp_path, variants=variants)
    plan = measure("plan", study, "--json", limit=1000 * MB)
    small, large = json.loads(plan.output)["variants"]
    assert (plan.status, small["fits"], large["fits"]) == (1, True, False)

    run = measure("run", study, "--out", "out", limit=1000 * MB)
    assert run.status == 1
    assert large["memory_problem"] in run.errors
    assert "train.micro_batch_size" in run.errors
    assert run.peak < 1000 * MB
    assert [path.parts[-3] for path in tmp_path.glob("out/runs/*/*/predictions.csv")] == ["baseline"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        {"width": 16, "mixing": "delta_net", "delta_net.key_size": 512},
        {"width": 256, "experts": {"count": 16, "active": 16}},
    ],
    ids=["delta_net", "experts"],
)
def test_memory_that_the_widths_do_not_tell_is_counted_too(measure, tmp_path, model):
    study = write_language_model(tmp_path, HUNGRY | {"ffn_width": 2} | model, steps=1, batch_size=256)
    run = measure("run", study, "--out", "out", "--devices", 1, limit=700 * MB)
    assert run.status == 1
    assert "does not fit in the device's memory" in run.errors


@pytest.mark.parametrize("command", ["plan", "run", "profile"])
@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.width=400000", r"its 6\d\d(\.\d+)?G parameters need at least .* lower model.width"),
        ("train.batch_size=1000000", r"a pass of 64(\.0+)?M tokens needs at least .* train.micro_batch_size"),
    ],
    ids=["weights", "batch"],
)
def test_an_absurd_size_is_refused_without_a_compile(measure, tmp_path, monkeypatch, command, setting, words):
    monkeypatch.setenv("ABLATE_DUMP", str(tmp_path / "programs"))
    refusal = measure(command, write_language_model(tmp_path), "--set", setting, limit=2000 * MB)
    assert refusal.status == 1
    assert re.search("baseline does not fit: " + words, " ".join((refusal.output + refusal.errors).split()))
    assert not (tmp_path / "programs").exists()


def test_a_finished_study_is_reported_where_it_would_not_fit(measure, tmp_path):
    study = write_study(tmp_path)
    succeeded(measure("run", study))
    assert "baseline" in succeeded(measure("run", study, limit=MB)).output


def test_the_plan_compiles_what_the_run_does(ablate, tmp_path):
    knockouts = {"heads": {"with": "mean"}, "gradients": {"analysis": "importance"}, "probes": {"analysis": "probe"}}
    study = write_study(tmp_path, train={"together": 2}, seeds=3, knockouts=knockouts)

    def programs_of(command):
        ablate(command, study, "--out", tmp_path / "out", "--devices", 1, env={"ABLATE_DUMP": tmp_path / command})
        return {path.name for path in (tmp_path / command).iterdir()}

    planned, used = programs_of("plan"), programs_of("run")
    # These two only copy a run into its group and out of it.
    assert sorted(name.partition("-")[0] for name in used - planned) == ["join", "look"]
    # A short run may never meet one of the usual batch shapes.
    assert {name.partition("-")[0] for name in planned - used} <= {"gradients"}
