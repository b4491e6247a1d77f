"""The programs in examples/library. tests/package builds them against an installation."""

import re
import subprocess

import pytest
from studies import ROOT, column, contents, read_csv, read_json, results, write_study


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


def test_a_block_that_leaks_is_warned_of_and_gets_no_verdict(ablate, example, tmp_path):
    variants = {name: {"model.blocks.ffn": name} for name in ("honest", "peek")}
    study = write_study(tmp_path, model={"type": "decoder"}, variants=variants, seeds=2, compare={"metric": "loss"})
    leak = "the block 'peek' reads later tokens and other examples"
    warnings = example("leaky_probe", study, tmp_path / "out").stderr
    assert leak in warnings
    assert "'honest'" not in warnings
    assert leak in " ".join(ablate("report", tmp_path / "out").stdout.split())
    judged = results(tmp_path / "out")
    assert "leak" not in (judged["honest"]["reason"] or "")
    assert judged["peek"]["verdict"] == "inconclusive"
    assert leak in judged["peek"]["reason"]

    example("leaky_probe", study, tmp_path / "out", "model.blocks.attention=peek")
    assert leak in results(tmp_path / "out")["honest"]["reason"]


def test_own_kinds_train_and_are_compared(ablate, example, tmp_path):
    study = ROOT / "examples/library/own_kinds.yaml"
    table = example("own_kinds", study, tmp_path, "seeds=1", "train.steps=60").stdout
    runs = {path.parts[-3]: path.parent for path in tmp_path.glob("runs/*/*/result.json")}
    assert len({read_json(run / "result.json")["test"]["loss"] for run in runs.values()}) == len(runs) == 6

    # The metric is the program's own, here from the predictions.
    rows = read_csv(runs["baseline"] / "predictions.csv")
    logits = [{name[6:]: float(row[name]) for name in row if name.startswith("logit_")} for row in rows]
    leads = [own.pop(row["label"]) - max(own.values()) for row, own in zip(rows, logits, strict=True)]
    assert results(tmp_path)["baseline"]["mean"] == pytest.approx(sum(leads) / len(leads), abs=1e-5)
    assert column(runs["signum"], "lr")[-1] == pytest.approx(1e-3 / 4)
    assert "layers.1.middle" in table

    # A program that has none of these kinds still reports, and says why it cannot load the models.
    assert "cross-entropy" in ablate("report", tmp_path).stdout
    assert "focal" in ablate("export", runs["baseline"], tmp_path / "exported", status=2).stderr


def test_an_added_loss_does_not_depend_on_the_layout(example, tmp_path):
    model = {"mixing": ["running", "gated"], "ffn": "sparse", "sparse.penalty": 5, "layers": 2, "pooling": "first"}
    variants = {"free": {"model.sparse.penalty": 0}}
    study = write_study(tmp_path, model=model, train={"epochs": None, "steps": 4, "log_every": 1}, variants=variants)

    def losses(name, *sets):
        example("own_kinds", study, tmp_path / name, *sets)
        return [column(tmp_path / name / "runs" / variant / "seed-0", "loss") for variant in ("baseline", "free")]

    paid, free = losses("packed")
    assert paid[0] > free[0] + 0.1
    spread = losses("spread", "train.packing=false", "train.micro_batch_size=3", "train.recompute=true")
    assert spread[0] == pytest.approx(paid, rel=1e-4)


def test_the_page_on_extending_shows_code_that_is_built():
    sources = [*ROOT.glob("examples/library/*.cpp"), *ROOT.glob("src/ablate/**/*.cpp")]
    built = " ".join(" ".join(path.read_text().split()) for path in sources)
    blocks = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    parts = [" ".join(part.split()) for block in blocks for part in block.split("\n\n")]
    assert len(parts) > 10
    assert [part for part in parts if part not in built] == []
