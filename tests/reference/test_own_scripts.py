"""The scripts of examples/own-script, as studies and alone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli.studies import ROOT, column, read_json, results

EXAMPLES = ROOT / "examples/own-script"
ENV = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}


def test_the_pytorch_example_needs_its_positions_and_resumes_to_what_it_gives_alone(ablate, tmp_path):
    sets = ["--set", "seeds=1", "--set", "variants=null", "--set", "variants.no-positions.params.positions=false"]
    ablate("run", EXAMPLES / "pytorch.yaml", "--out", tmp_path / "study", *sets, env=ENV)
    table = results(tmp_path / "study")
    assert table["baseline"]["mean"] > 0.9 and abs(table["no-positions"]["mean"] - 0.5) < 0.06
    assert table["baseline"]["parameters"] - table["no-positions"]["parameters"] == 12 * 32
    run = tmp_path / "study/runs/baseline/seed-0"
    assert column(run, "step") == [64, 128, 192]

    for epochs in (1, 3):
        (tmp_path / "params.json").write_text(json.dumps(read_json(run / "params.json") | {"epochs": epochs}))
        flags = ["--seed", "0", "--config", tmp_path / "params.json", "--out", tmp_path / "alone"]
        subprocess.run([sys.executable, "-B", EXAMPLES / "train.py", *flags], check=True)
    assert read_json(tmp_path / "alone/scores.json")["accuracy"] == table["baseline"]["mean"]
    assert column(tmp_path / "alone", "loss") == column(run, "loss")


@pytest.mark.slow
def test_the_trainer_example_is_tuned_on_validation_and_resumes(ablate, tmp_path):
    sets = ["--set", "seeds=1", "--set", "variants=null", "--set", "tune.params.trainer.learning_rate=[0, 3e-3]"]
    command = ["run", EXAMPLES / "trainer.yaml", "--out", tmp_path, *sets]
    assert "flatters" not in ablate(*command, env=ENV).stderr
    baseline = results(tmp_path)["baseline"]
    assert baseline["tuned_keys"] == {"params.trainer.learning_rate": "0.003"} and baseline["mean"] > 0.7
    run = tmp_path / "runs/baseline/seed-0"
    assert len(column(run, "loss")) == 12 and len(column(run, "validation_accuracy")) >= 3

    # As if it had been stopped in the middle of a later checkpoint.
    [checkpoint] = run.glob("out/checkpoint-*")
    (run / "result.json").unlink()
    shutil.copytree(checkpoint, run / "out/checkpoint-999", ignore=shutil.ignore_patterns("trainer_state.json"))
    (run / "run.log").unlink()
    ablate(*command, env=ENV)
    assert results(tmp_path)["baseline"]["mean"] == baseline["mean"]
    assert "grad_norm" not in (run / "run.log").read_text()
