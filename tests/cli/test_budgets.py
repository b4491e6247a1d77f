"""Budgets, `match: flops`, mixtures of data, and `tune` over any keys."""

import json
import math
import random
import re

import pytest
from studies import (
    SIZES,
    column,
    contents,
    finished_at,
    read_csv,
    read_json,
    results,
    running,
    wait_for_line,
    write_study,
)

RUN = "runs/baseline/seed-0"
LENGTH, BATCH = 16, 8
TEXT = {"train": "web.txt", "validation": 0.1, "test": 0.1, "max_length": LENGTH}


def mixture(web, code, suffix="txt"):
    return [{"path": f"web.{suffix}", "weight": web}, {"path": f"code.{suffix}", "weight": code}]


def write_texts(folder, data=None, train=None, **sections):
    """Two texts that share no letter."""
    for name, letters, size in [("web", "abcd ", 4000), ("code", "wxyz;", 1000)]:
        (folder / f"{name}.txt").write_text("".join(random.Random(0).choices(letters, k=size)))
    train = {"epochs": None} | (train or {})
    return write_study(folder, task="causal_lm", data=TEXT | (data or {}), train=train, **sections)


def plan(ablate, study, *flags):
    found = json.loads(ablate("plan", study, "--no-compile", "--json", *flags, cwd=study.parent).stdout)
    return {variant["name"]: variant for variant in found["variants"]}, found["warnings"]


def test_each_budget_is_reached_in_the_fewest_steps(ablate, tmp_path):
    variants = {
        "larger-batch": {"train.batch_size": 20},
        "flops": {"train.flops": "1e8"},
        "deep": {"train.flops": "0.1G", "model.layers": 3},
        "ratio": {"train.tokens_per_parameter": 20},
        "steps": {"train.steps": 3},
    }
    study = write_texts(tmp_path, train={"tokens": "2.5k"}, variants=variants)
    planned, warnings = plan(ablate, study)
    steps = {name: variant["steps"] for name, variant in planned.items()}
    assert (steps["baseline"], steps["larger-batch"], steps["steps"]) == (20, 8, 3)
    assert steps["ratio"] == math.ceil(20 * planned["ratio"]["parameters"] / (LENGTH * BATCH))
    for name in ("flops", "deep"):
        spent = planned[name]["flops_per_run"]
        assert spent * (1 - 1 / steps[name]) < 1e8 <= spent
    # By hand, for a token: four projections, the FFN, a whole row's attention and the output, then twice that backward.
    vocabulary = (planned["flops"]["parameters"] - 12 * 16 * 16 - 15 * 16) // 16 - LENGTH
    by_hand = 3 * 2 * (12 * 16 * 16 + 2 * LENGTH * 16 + vocabulary * 16) * planned["flops"]["tokens_per_run"]
    assert planned["flops"]["flops_per_run"] == pytest.approx(by_hand, rel=0.1)

    epochs = planned["ratio"]["tokens_per_run"] / 3200
    assert any(f"ratio repeats the training data for {epochs:.3g} epochs" in warning for warning in warnings)
    assert not any(warning.startswith(("baseline", "steps")) for warning in warnings)
    text = " ".join(ablate("plan", study, "--no-compile", cwd=tmp_path).stdout.split())
    assert "baseline takes 20 steps to reach its budget of 2.5" in text and "reads 0.8 epochs" in text


def test_a_budget_counts_no_padding_and_is_the_run_of_its_steps(ablate, tmp_path):
    study = write_study(tmp_path)
    epoch = plan(ablate, study, "--set", "train.epochs=1")[0]["baseline"]["tokens_per_run"]
    special = (epoch - sum(len(row["text"]) for row in read_csv(tmp_path / "train.csv"))) / SIZES["train"]
    assert special in (0, 1, 2)
    ablate("run", study, "--out", tmp_path / "out", "--set", f"train.tokens={2 * epoch}")
    assert read_json(tmp_path / "out" / RUN / "result.json")["steps"] == 20
    assert "fewest that reach a budget of" in (tmp_path / "out/report.md").read_text()
    before = finished_at(tmp_path / "out")
    ablate("run", study, "--out", tmp_path / "out", "--set", "train.steps=20")
    assert finished_at(tmp_path / "out") == before


def test_match_flops(ablate, tmp_path):
    variants = {
        "gated": {"model.ffn": "swiglu", "match": "flops"},
        "untied": {"model.ffn": "relu", "model.tie_embeddings": False, "match": "flops"},
        "deep": {"model.layers": 8, "match": "flops"},
    }
    planned, warnings = plan(ablate, write_texts(tmp_path, model={"ffn_width": 96}, variants=variants))
    usual = planned["baseline"]
    assert planned["gated"]["flops"] == planned["untied"]["flops"] == usual["flops"]
    assert planned["gated"]["flops_per_run"] == usual["flops_per_run"]
    assert planned["untied"]["parameters"] > usual["parameters"]
    [warning] = (warning for warning in warnings if "not matched" in warning)
    assert (
        warning.startswith("deep") and f"{100 * (planned['deep']['flops'] / usual['flops'] - 1):.2f}% more" in warning
    )


def test_a_mixture_of_texts(ablate, bin_dir, tmp_path):
    variants = {"web": {"data.train": mixture(1, 0)}, "code": {"data.train": mixture(0, 5)}}
    train = {"tokens": 6400, "checkpoint": {"every": 7}}
    study = write_texts(
        tmp_path, {"train": mixture(0.5, 0.5)}, train, model={"tie_embeddings": False}, variants=variants
    )
    log = ablate("run", study, "--out", tmp_path / "out").stderr
    assert "baseline repeats code.txt for 4 epochs" in log and "baseline repeats web" not in log
    assert "50% from code.txt" in (tmp_path / "out/report.md").read_text()

    # The test split is the last 400 letters of one text, and then 100 of the other.
    losses = {
        name: column(tmp_path / f"out/runs/{name}/seed-0", "loss", "predictions.csv")
        for name in ("baseline", *variants)
    }
    assert {len(each) for each in losses.values()} == {math.ceil(500 / LENGTH)}
    assert max(losses["web"][:24]) < 2 and min(losses["web"][26:]) > 3
    assert min(losses["code"][:24]) > 3 and max(losses["code"][26:]) < 2
    assert max(losses["baseline"][:24] + losses["baseline"][26:]) < 2
    assert "incomparable" not in {variant["verdict"] for variant in results(tmp_path / "out").values()}

    # The same shares, from tokens on disk, and with an interruption.
    same = ["--out", tmp_path / "again", "--set", "variants={}", "--set", "data.stream=always"]
    same += ["--set", f"data.train={json.dumps(mixture(3, 3))}"]
    with running(bin_dir, study, *same) as process:
        wait_for_line(process, "step 17 ")
    ablate("run", study, *same)
    ours, theirs = (contents(tmp_path / out / RUN) for out in ("again", "out"))
    assert ours["metrics.csv"] == theirs["metrics.csv"]
    assert json.loads(ours["config.json"])["hash"] == json.loads(theirs["config.json"])["hash"]


def test_a_mixture_of_rows_takes_each_in_turn(ablate, tmp_path):
    """With nothing learned, and one example a step, a step's loss tells which row it drew."""
    (tmp_path / "web.csv").write_text("text,y\n" + "".join(f"a,{y}\n" for y in range(1, 7)))
    (tmp_path / "code.jsonl").write_text("".join(json.dumps({"y": y, "text": "b"}) + "\n" for y in range(11, 14)))

    def sources(web, code):
        return [{"path": "web.csv", "weight": web}, {"path": "code.jsonl", "weight": code}]

    study = write_study(
        tmp_path,
        task="regress",
        data={"train": sources(3, 1), "validation": "web.csv", "test": None, "label": "y"},
        model={"layers": 0, "init_std": 0},
        train={"epochs": None, "steps": 48, "batch_size": 1, "lr": 0, "evaluate_every": 48},
        seeds=2,
        variants={"even": {"data.train": sources(1, 1)}},
    )
    ablate("run", study, "--out", tmp_path / "out")

    def drawn(run):
        rows = [round(math.sqrt(loss)) for loss in column(tmp_path / "out/runs" / run, "loss")]
        return [row for row in rows if row < 10], [row for row in rows if row > 10]

    web, code = drawn("baseline/seed-0")
    assert (len(web), len(code)) == (36, 12)
    epochs = [tuple(web[start : start + 6]) for start in range(0, 36, 6)]
    assert all(sorted(epoch) == [1, 2, 3, 4, 5, 6] for epoch in epochs) and len(set(epochs)) > 1
    even_web, even_code = drawn("even/seed-0")
    assert (even_web, even_code[:12], len(even_code)) == (web[:24], code, 24)
    assert drawn("baseline/seed-1")[0] != web


def test_a_masked_model_mixes_windows(ablate, tmp_path):
    study = write_texts(tmp_path, {"train": mixture(1, 3)}, {"steps": 50})
    text = " ".join(ablate("plan", study, "--no-compile", "--set", "task=masked_lm", cwd=tmp_path).stdout.split())
    passes = re.search(r"reads ([\d.]+) epochs of web.txt \(25% of the examples\), ([\d.]+) epochs of code.txt", text)
    assert float(passes[2]) / float(passes[1]) == pytest.approx(12, rel=0.02)


def test_a_variant_with_other_files_is_not_compared_on_their_ends(ablate, tmp_path):
    study = write_texts(tmp_path, {"train": mixture(1, 1)}, variants={"web": {"data.train": "web.txt"}})
    assert any(warning.startswith("web: scored on other") for warning in plan(ablate, study)[1])


def test_tune_chooses_any_keys_on_validation(ablate, tmp_path):
    tune = {"lr": [1e-3, 1e-2], "model": {"width": [8, 16]}, "train.momentum": [0, 0.9]}
    knockouts = {"heads": {"each": "layers.*.heads.*"}}
    variants = {"sgd": {"train.optimizer": "sgd"}}
    study = write_study(
        tmp_path, model={"layers": 1}, train={"select": "loss"}, tune=tune, variants=variants, knockouts=knockouts
    )
    planned, _ = plan(ablate, study)
    # AdamW has no momentum to search.
    assert (planned["baseline"]["runs"], planned["sgd"]["runs"]) == (4 + 1, 8 + 1)

    out = tmp_path / "out"
    ablate("run", study, "--out", out)
    for name, variant in results(out).items():
        trials = {path.parent: read_json(path) for path in out.glob(f"tuning/{name}/*/seed-1000000/result.json")}
        assert len(trials) == planned[name]["runs"] - 1 and not any(trial["test"] for trial in trials.values())
        best = read_json(min(trials, key=lambda trial: trials[trial]["validation"]["loss"]) / "config.json")["config"]
        assert read_json(out / f"runs/{name}/seed-0/config.json")["config"] == best
        keys = ["model.width", "train.momentum"] if name == "sgd" else ["model.width"]
        assert {key: float(value) for key, value in variant["tuned_keys"].items()} == {key: best[key] for key in keys}
        assert variant["lr"] == best["train.lr"]
        assert (variant["parameters"] > planned[name]["parameters"]) == (best["model.width"] == 16)
    assert any(variant["tuned_keys"]["model.width"] == "16" for variant in results(out).values())
    assert "model.width from 8 / 16" in (out / "report.md").read_text().replace("\n", " ")
    assert list(out.glob("**/knockouts/heads/**/*.json"))

    before = contents(out)
    ablate("run", study, "--out", out)
    assert contents(out) == before


def test_a_key_of_lora_is_searched_only_where_there_is_one(ablate, tmp_path):
    study = write_study(tmp_path, tune={"model.lora.alpha": [8, 16]}, variants={"lora": {"model.lora.rank": 2}})
    planned, _ = plan(ablate, study)
    assert (planned["baseline"]["runs"], planned["lora"]["runs"]) == (1 + 1, 2 + 1)


@pytest.mark.slow
def test_a_later_stage_starts_from_the_tuned_run(ablate, tmp_path):
    # With no rate the search is a tie, which the first value wins.
    stage = {"train": {"select": "loss"}, "tune": {"train.steps": [1, 20]}, "variants": {"still": {"train.lr": 0}}}
    write_study(tmp_path, "first.yaml", name="first", **stage)
    model = {"from": {"study": "first.yaml"}, "layers": None, "width": None, "heads": None}
    study = write_study(tmp_path, model=model, data={"tokenizer": None}, train={"lr": 0}, variants={"still": {}})
    table = " ".join(ablate("run", study, "--out", tmp_path / "out").stdout.split())
    assert "In the earlier stage, training tokens differ from the baseline's: still (0.05" in table
    first, second = (read_json(tmp_path / out / RUN / "result.json") for out in ("out/stages/first", "out"))
    assert first["steps"] == 20
    assert second["test"]["loss"] == pytest.approx(first["test"]["loss"], abs=1e-6)
    assert plan(ablate, study, "--out", tmp_path / "out")[0]["baseline"]["runs_left"] == 0

    write_study(tmp_path, "first.yaml", name="first", tune={"model.width": [8, 16]})
    assert "not known beforehand" in ablate("plan", study, "--no-compile", status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"train": {"tokens": "1M", "steps": 5}}, "train.tokens and train.steps both set the length"),
        ({"train": {"tokens": "1M", "flops": 1e9}}, "train.flops and train.tokens both set the length"),
        ({"train": {"tokens": "20 million"}}, "such as 2e7, 20M"),
        ({"train": {"flops": 1e29}}, "would take more than"),
        ({"variants": {"a": {"model.ffn_width": 8, "match": "flops"}}}, "`match: flops` chooses model.ffn_width"),
        ({"data": {"train": ["web.txt", "code.txt"]}}, "needs a path and a weight"),
        ({"data": {"train": {"path": "web.txt"}}}, "must be a path, or a list"),
        ({"data": {"train": [{"path": "web.txt", "wieght": 1}]}}, "did you mean 'weight'?"),
        ({"data": {"train": [{"path": "web.txt"}]}}, "has no weight"),
        ({"data": {"train": mixture(1, -1)}}, "must be at least 0"),
        ({"data": {"train": mixture(0, 0)}}, "no weight above 0"),
        ({"data": {"train": mixture(1, 1, "text")}}, "web.text"),
        ({"data": {"train": [*mixture(1, 1), {"path": "w*.txt", "weight": 1}]}}, "belongs to two entries"),
        ({"data": {"train": [*mixture(1, 1), {"path": "train.csv", "weight": 1}]}}, "mix files of one kind"),
        ({"data": {"train": mixture(1, 1), "max_length": 900}}, "of code.txt has 800 tokens"),
        ({"tune": {"weight_decay": [0, 0.1]}}, "did you mean 'train.weight_decay'?"),
        ({"tune": {"model.dropout": [0, 2]}}, "must be at most"),
        ({"tune": {"model.dropout": [0, 0]}}, "lists 0 twice"),
        ({"tune": {"train.momentum": [0, 0.9]}}, "every value of train.momentum trains the same"),
        ({"tune": {"model.lora.alpha": [8]}}, "needs model.lora.rank"),
        ({"tune": {"model.lora.alpha": [8, 16]}}, "every value of model.lora.alpha trains the same"),
        (
            {"tune": {"model.layers": [2, 1]}, "knockouts": {"last": {"each": "layers.1.heads.*"}}},
            "with model.layers=1, which `tune` may choose",
        ),
        ({"tune": {"data.validation": [0.1, 0.2]}}, "says how runs are scored"),
        ({"tune": {"data.tokenizer": ["characters", "sentencepiece"]}}, "set train.select: bits_per_byte"),
        (
            {"tune": {"train.steps": [1, 2]}, "variants": {"a": {"train.tokens": 99}}},
            "chooses every variant's train.steps",
        ),
        ({"tune": {"model.layers": [1, 2]}, "variants": {"a": {"model.ffn": "swiglu", "match": "flops"}}}, "one size"),
    ],
)
def test_a_mistake_is_refused(ablate, tmp_path, sections, message):
    refusal = ablate("plan", write_texts(tmp_path, **sections), "--no-compile", status=2, cwd=tmp_path).stderr
    assert re.search(r"study.yaml:\d+: ", refusal) and message in refusal
