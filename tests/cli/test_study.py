"""What a study does, and what it does again."""

import json
import shutil

import pytest
from safetensors.numpy import load_file
from studies import ROOT, SIZES, column, contents, finished_at, read_csv, read_json, results, write_study

NO_POSITIONS = {"model.position": "none"}


def test_the_demo_needs_positions_and_attention(ablate, tmp_path):
    table = ablate("run", ROOT / "examples/demo.yaml", "--out", tmp_path).stdout
    variants = results(tmp_path)
    assert variants["baseline"]["mean"] > 0.95
    for name in ("no-positions", "no-attention"):
        assert variants[name]["verdict"] == "worse"
        assert variants[name]["ci"][1] < -0.3
        assert name in table
    assert "synthetic" in table
    assert table.count("\nlayers.1 ") == 3, "a heat map of the heads for each seed"
    assert variants["no-attention"]["parameters"] < variants["baseline"]["parameters"]
    assert variants["no-attention"]["flops"] < 0.7 * variants["baseline"]["flops"]
    run = tmp_path / "runs/baseline/seed-2"
    for name in ("config.json", "metrics.csv", "predictions.csv", "model/model.safetensors"):
        assert (run / name).stat().st_size > 0
    assert [path.name for path in (run / "checkpoints").iterdir()] == [".keep"]
    assert ablate("report", tmp_path, "--format", "json").stdout == (tmp_path / "results.json").read_text()
    assert ablate("report", tmp_path).stdout == (tmp_path / "report.md").read_text()
    assert "finished" in ablate("status", tmp_path).stdout


def test_only_what_is_missing_or_changed_runs(ablate, tmp_path):
    out = tmp_path / "out"
    ablate("run", write_study(tmp_path), "--out", out)
    first, original = finished_at(out), contents(out / "runs")

    study = write_study(tmp_path, seeds=2, variants={"flat": NO_POSITIONS})
    assert "3 of 4 runs are left" in ablate("plan", study, "--out", out, "--no-compile").stdout
    assert "3 jobs" in ablate("run", study, "--out", out).stderr
    assert first.items() < finished_at(out).items()

    # Neither paths nor names nor the way of running are part of a run.
    moved = shutil.copytree(tmp_path, tmp_path / "moved", ignore=shutil.ignore_patterns("out"))
    renamed = write_study(moved, seeds=2, variants={"unordered": NO_POSITIONS}, train={"parallel": "data"})
    assert "job" not in ablate("run", renamed, "--out", out, "--devices", 2).stderr
    assert results(out)["unordered"]["states"] == ["finished"] * 2

    ablate("run", write_study(tmp_path, train={"lr": 0.02}), "--out", out)
    (aside,) = out.glob("superseded/runs/baseline/seed-0-*")
    assert (aside / "metrics.csv").read_bytes() == original["baseline/seed-0/metrics.csv"]
    assert "job" not in ablate("run", write_study(tmp_path), "--out", out).stderr
    assert original.items() <= contents(out / "runs").items()

    with (tmp_path / "test.csv").open("a") as file:
        file.write("aaa.,more\n")
    assert "1 job" in ablate("run", tmp_path / "study.yaml", "--out", out).stderr


def test_a_runs_hash_never_changes(ablate, tmp_path):
    """If it did, an upgrade would train every stored run again."""
    ablate("run", write_study(tmp_path), "--out", tmp_path / "out", "--device", "cpu")
    assert read_json(tmp_path / "out/runs/baseline/seed-0/config.json")["hash"].startswith("fa755af46c9f5684")


@pytest.mark.cpu_only
def test_automatic_precision_stays_as_the_first_run_fixed_it(ablate, tmp_path):
    study, manifest = write_study(tmp_path), tmp_path / "out/study.json"
    ablate("run", study, "--out", tmp_path / "out")
    record = read_json(manifest) | {"automatic_precision": "bf16"}
    del record["crc32c"]
    manifest.write_text(json.dumps(record))
    ablate("run", study, "--out", tmp_path / "out")
    assert read_json(tmp_path / "out/runs/baseline/seed-0/config.json")["config"]["train.precision"] == "bf16"
    manifest.write_text("")
    assert "job" not in ablate("run", study, "--out", tmp_path / "out").stderr
    assert read_json(manifest)["automatic_precision"] == "bf16"


def test_a_folder_from_a_later_release_is_left_alone(ablate, tmp_path):
    study, result = write_study(tmp_path), tmp_path / "out/runs/baseline/seed-0/result.json"
    ablate("run", study, "--out", tmp_path / "out")
    result.write_text('{"format": 99}')
    assert "upgrade ablate" in ablate("run", study, "--out", tmp_path / "out", status=2).stderr
    assert result.read_text() == '{"format": 99}'


def test_a_grid_cell_that_equals_the_baseline_reuses_its_runs(ablate, tmp_path):
    study = write_study(tmp_path, seeds=2, grid={"train.lr": [0.01, 0.03]})
    assert "4 jobs" in ablate("run", study, "--out", tmp_path / "out").stderr
    variants = results(tmp_path / "out")
    assert variants["lr=0.01"]["values"] == variants["baseline"]["values"]
    assert variants["lr=0.01"]["p"] is None
    assert variants["lr=0.03"]["p_holm"] == variants["lr=0.03"]["p"]


def test_a_diverged_run_is_shown_and_the_others_go_on(ablate, tmp_path):
    study = write_study(tmp_path, seeds=2, variants={"wild": {"train.lr": 1e30}, "flat": NO_POSITIONS})
    table = ablate("run", study, "--out", tmp_path / "out").stdout
    variants = results(tmp_path / "out")
    assert (variants["wild"]["states"], variants["wild"]["values"]) == (["diverged"] * 2, [None] * 2)
    assert variants["wild"]["verdict"] == "inconclusive"
    assert variants["flat"]["states"] == ["finished"] * 2
    assert "diverged" in table
    assert "job" not in ablate("run", study, "--out", tmp_path / "out").stderr


def test_tuning_uses_other_seeds_and_warns_at_the_edge(ablate, tmp_path):
    out = tmp_path / "out"
    sections = {"train": {"select": "loss", "epochs": 6}, "variants": {"flat": NO_POSITIONS}}
    table = ablate("run", write_study(tmp_path, tune={"lr": [1e-6, 1e-2]}, **sections), "--out", out).stdout
    assert "edge of the grid" in table
    for name, variant in results(out).items():
        trials = sorted(out.glob(f"tuning/{name}/*/seed-1000000/result.json"))
        assert [read_json(trial)["test"] for trial in trials] == [{}, {}]
        assert variant["lr"] == read_json(out / f"runs/{name}/seed-0/config.json")["config"]["train.lr"] == 0.01
    before = finished_at(out)
    table = ablate("run", write_study(tmp_path, tune={"lr": [1e-6, 1e-2, 1e30]}, **sections), "--out", out).stdout
    assert "edge of the grid" not in table
    assert finished_at(out) == before


def test_shards_add_up_to_the_whole_study(ablate, tmp_path):
    study = write_study(tmp_path, seeds=3)
    ablate("run", study, "--out", tmp_path / "whole")
    ablate("run", study, "--out", tmp_path / "parts", "--shard", "1/2")
    assert results(tmp_path / "parts")["baseline"]["states"] == ["pending", "finished", "pending"]
    ablate("run", study, "--out", tmp_path / "parts", "--shard", "0/2")
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_validation_chooses_the_weights_and_stops_the_run(ablate, tmp_path):
    train = {"epochs": 200, "lr": 0.03, "schedule": "constant", "warmup": 0, "select": "loss", "patience": 3}
    table = ablate("run", write_study(tmp_path, train=train, data={"test": None}), "--out", tmp_path / "out").stdout
    run = tmp_path / "out/runs/baseline/seed-0"
    losses, result = column(run, "validation_loss"), read_json(run / "result.json")
    assert losses.index(min(losses)) == len(losses) - 4
    assert result["steps"] == result["best_step"] + 30 < 2000
    assert result["validation"]["loss"] == min(losses)
    saved = ablate("evaluate", run, "--data", tmp_path / "validation.csv", "--text", "text", "--json").stdout
    assert read_json(run / "result.json")["validation"]["loss"] == pytest.approx(json.loads(saved)["loss"], abs=1e-5)
    assert len(read_csv(run / "predictions.csv")) == SIZES["validation"]
    assert read_json(tmp_path / "out/results.json")["split"] == "validation"
    assert "chose" in table


def test_checkpoints_stay_as_asked(ablate, tmp_path):
    ablate("run", write_study(tmp_path, train={"checkpoint": {"every": 6, "keep": 2}}), "--out", tmp_path / "out")
    run = tmp_path / "out/runs/baseline/seed-0"
    assert {path.name for path in run.glob("checkpoints/step-*")} == {"step-18", "step-20"}
    kept = contents(run)
    ablate("run", write_study(tmp_path, "other.yaml"), "--out", run.parents[2], "--yes")
    assert contents(run) == kept
    plan = json.loads(ablate("plan", tmp_path / "study.yaml", "--json", "--no-compile").stdout)
    assert plan["variants"][0]["disk"] == pytest.approx(sum(map(len, contents(run).values())), rel=0.4)


def test_each_variant_and_seed_starts_from_its_namesake_in_the_earlier_stage(ablate, tmp_path):
    write_study(tmp_path, "first.yaml", name="first", task="masked_lm", seeds=2, variants={"flat": NO_POSITIONS})
    model = dict.fromkeys(["layers", "width", "heads"]) | {"from": {"study": "first.yaml"}, "freeze": ["layers.*"]}
    study = write_study(tmp_path, model=model, data={"tokenizer": None}, seeds=2, variants={"flat": {}})
    plan = json.loads(ablate("plan", study, "--json", "--no-compile", cwd=tmp_path).stdout)
    assert plan["earlier_stages"][0]["name"] == "first"
    assert plan["variants"][1]["tensors"]["fresh"] == ["head.output.bias", "head.output.weight"]
    assert "head.transform.weight" in plan["variants"][1]["tensors"]["dropped"]

    ablate("run", study, cwd=tmp_path)
    frozen = set()
    for run in ("baseline/seed-0", "baseline/seed-1", "flat/seed-0", "flat/seed-1"):
        before, after = (
            load_file(tmp_path / f"results/{s}/runs/{run}/model/model.safetensors") for s in ("first", "tiny")
        )
        assert (before["layers.0.ffn.up.weight"] == after["layers.0.ffn.up.weight"]).all()
        assert (before["embeddings.token.weight"] != after["embeddings.token.weight"]).any()
        assert ("embeddings.position.weight" in after) == run.startswith("baseline")
        frozen.add(after["layers.0.ffn.up.weight"].tobytes())
    assert len(frozen) == 4
    assert "job" not in ablate("run", tmp_path / "first.yaml", cwd=tmp_path).stderr


def test_poolings_with_one_graph_are_different_variants(ablate, tmp_path):
    study = write_study(tmp_path, grid={"model.pooling": ["mean", "first", "last"]})
    plan = json.loads(ablate("plan", study, "--no-compile", "--json").stdout)
    assert [variant.get("same_as") for variant in plan["variants"]] == [None, "baseline", None, None]


def test_without_a_train_section_the_model_stays_as_it_is(ablate, tmp_path):
    ablate("run", write_study(tmp_path), "--out", tmp_path / "first")
    source = tmp_path / "first/runs/baseline/seed-0"
    study = tmp_path / "examine.yaml"
    study.write_text(
        f"data: {{train: train.csv, validation: validation.csv, test: test.csv}}\nmodel: {{from: {source}}}"
    )
    out = tmp_path / "out"
    assert "no `train:` section" in ablate("run", study, "--out", out).stderr
    examined = read_json(out / "runs/baseline/seed-0/result.json")
    assert examined["steps"] == 0
    assert examined["test"]["loss"] == pytest.approx(read_json(source / "result.json")["test"]["loss"], abs=1e-6)
    assert "3 of 3 runs" in ablate("plan", study, "--out", out, "--no-compile", "--set", "train.epochs=3").stdout


@pytest.mark.parametrize(
    ("sections", "warning"),
    [
        ({"task": "causal_lm", "variants": {"other": {"data.test": "validation.csv"}}}, "scored on other examples"),
        ({"task": "masked_lm", "variants": {"other": {"data.test": "validation.csv"}}}, "scored on other examples"),
        ({"task": "causal_lm", "variants": {"flat": NO_POSITIONS}}, None),
        ({"train": {"lr": 0}}, "learns nothing"),
        ({"train": {"warmup": 500}}, "never reaches its learning rate"),
    ],
)
def test_a_doubtful_study_gets_a_warning(ablate, tmp_path, sections, warning):
    plan = json.loads(ablate("plan", write_study(tmp_path, **sections), "--no-compile", "--json").stdout)
    assert warning in plan["warnings"][0] if warning else plan["warnings"] == []


def test_a_result_without_its_config_is_not_believed(ablate, tmp_path):
    out = tmp_path / "out"
    run = out / "runs/baseline/seed-0"
    ablate("run", write_study(tmp_path), "--out", out)
    (run / "config.json").write_text("")
    assert "delete its folder" in ablate("run", tmp_path / "study.yaml", "--out", out, status=2).stderr
    (run / "config.json").unlink()
    assert "1 job" in ablate("run", tmp_path / "study.yaml", "--out", out).stderr
    assert (out / "superseded/runs/baseline/seed-0-unknown/result.json").exists()


def test_an_absurd_size_is_refused_at_once(ablate, tmp_path):
    study = write_study(tmp_path, model={"layers": 1000, "width": 1_000_000})
    assert "too many; lower model.layers" in ablate("plan", study, status=2).stderr


def test_the_list_of_keys_is_current(ablate):
    assert (ROOT / "docs/study.md").read_text() == ablate("keys").stdout, "run: ablate keys > docs/study.md"
