"""The programs in examples/library. tests/package builds them against an installation."""

import subprocess

import pytest
from studies import ROOT, contents, read_json, results, write_study


@pytest.fixture
def example(bin_dir):
    def run(name, *args, status=0):
        result = subprocess.run([bin_dir / name, *map(str, args)], capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


def test_a_program_runs_a_study_as_the_command_does(ablate, example, tmp_path):
    study = write_study(tmp_path, variants={"still": {"train.lr": 0}}, compare={"metric": "loss"})
    sets = ["seeds=4", "train.epochs=10"]
    table = ablate("run", study, "--out", tmp_path / "command", *(f"--set={each}" for each in sets)).stdout
    output = example("run_study", study, tmp_path / "program", *sets).stdout
    assert contents(tmp_path / "program") == contents(tmp_path / "command")
    assert output == f"{table}still: loss {results(tmp_path / 'command')['still']['delta']:.6g}\n"
    assert "model.layers" in example("run_study", study, tmp_path, "model.layres=1", status=2).stderr


def test_own_blocks_train_and_are_compared(ablate, example, tmp_path):
    knockouts = "knockouts.ffns={each: layers.*.ffn, with: zero}"
    example("own_block", ROOT / "examples/library/own_block.yaml", tmp_path, "seeds=1", knockouts)
    variants = results(tmp_path)
    assert list(variants) == ["baseline", "squared-relu", "sigmoid-attention"]
    assert len({variant["parameters"] for variant in variants.values()}) == 1
    # Without attention that works, this task's accuracy stays near a half.
    assert min(variant["mean"] for variant in variants.values()) > 0.8
    assert len({read_json(path)["test"]["loss"] for path in tmp_path.glob("runs/*/*/result.json")}) == 3
    assert "squared-relu" in ablate("report", tmp_path).stdout
    refusal = ablate("export", tmp_path / "runs/squared-relu/seed-0", tmp_path / "exported", status=2).stderr
    assert "no block 'squared_relu'" in refusal
