"""A verdict is given only where it means something, and what qualifies it is in every form of the report."""

import csv
import html
import io
import json
import math
import re

import pytest
from studies import SIZES, read_csv, read_json, results, write_study

PIECES = {"data.tokenizer": "sentencepiece", "data.vocabulary": 40}
ROTARY = {"position": "rotary"}


@pytest.fixture
def plan(ablate, tmp_path):
    def run(edit=lambda: None, **sections):
        study = write_study(tmp_path, **sections)
        edit()
        return json.loads(ablate("plan", study, "--no-compile", "--json", cwd=tmp_path).stdout)

    return run


def every_form(ablate, out):
    """As plain words on one line."""
    forms = {form: ablate("report", out, "--format", form).stdout for form in ["md", "html", "tex", "csv", "json"]}
    forms["tex"] = forms["tex"].partition(r"\end{tabular}")[2].replace(r"$\times$", "×")
    forms["status"] = ablate("status", out).stdout
    return {form: " ".join(html.unescape(text).replace("\\", "").split()) for form, text in forms.items()}


def test_other_tokens_are_compared_by_the_byte_or_not_at_all(ablate, tmp_path):
    out, sections = tmp_path / "out", {"task": "causal_lm", "seeds": 2, "variants": {"pieces": PIECES}}
    ablate("run", write_study(tmp_path, **sections), "--out", out)
    assert read_json(out / "results.json")["metric"] == "bits_per_byte"
    size = sum(len(row["text"].encode()) for row in read_csv(tmp_path / "test.csv"))
    by_byte = results(out)
    for name, variant in by_byte.items():
        rows = read_csv(out / f"runs/{name}/seed-1/predictions.csv")
        bits = sum(float(row["loss"]) * int(row["tokens"]) for row in rows) / math.log(2)
        assert variant["values"][1] == pytest.approx(bits / size, rel=1e-6)
    assert by_byte["pieces"]["p"] is not None

    table = ablate("run", write_study(tmp_path, compare={"metric": "loss"}, **sections), "--out", out).stdout
    pieces = results(out)["pieces"]
    assert pieces["verdict"] == "incomparable" and "incomparable" in table and pieces["mean"] > 0
    assert [pieces[key] for key in ["delta", "ci", "p", "p_holm", "seeds_needed"]] == [None] * 5
    for form, text in every_form(ablate, out).items():
        assert "pieces: scored on other tokens than the baseline" in text, form
        assert re.search(r"Training tokens differ from the baseline's: pieces \(0\.\d\d×\)", text), form
    assert not [file for file in out.glob("figures/*.csv") if "pieces" in file.read_text()]


def test_two_constant_answers_are_not_equivalent(ablate, tmp_path):
    compare = {"equivalent_within": 0.2}
    study = write_study(tmp_path, seeds=3, variants={"flat": {"model.position": "none"}}, compare=compare)
    for split in SIZES:
        rows = "".join(f"{'ab' * (1 + i % 7)},{'rare' if i % 10 == 0 else 'usual'}\n" for i in range(70))
        (tmp_path / f"{split}.csv").write_text("text,label\n" + rows)
    ablate("run", study, "--out", tmp_path / "out")
    flat = results(tmp_path / "out")["flat"]
    assert flat["values"] == [flat["constant_answer"]] * 3 == [0.9] * 3
    assert (flat["verdict"], flat["p_equivalent"], flat["seeds_needed"]) == ("inconclusive", None, None)
    assert flat["seeds_no_better_than_constant"] == [0, 1, 2]
    for form, text in every_form(ablate, tmp_path / "out").items():
        assert "baseline and flat: no better than a constant answer, whose accuracy is 0.9" in text, form
        assert "70 of 70 texts also occur in train" in text, form
    rows = list(csv.DictReader(io.StringIO(ablate("report", tmp_path / "out", "--format", "csv").stdout)))
    assert [(row["no_better_than_constant"], "constant" in row["caveats"]) for row in rows] == [("3", True)] * 2


@pytest.mark.parametrize(
    ("task", "data", "changes", "reason"),
    [
        ("classify", {}, {"data.test": "reversed.csv"}, "other examples"),
        ("classify", {"test": 0.2}, {"data.split_seed": 1}, "other examples"),
        ("classify", {"test": None, "validation": 0.2}, {"data.validation": 0.3}, "other examples"),
        ("classify", {}, {"data.label": "other"}, "other labels"),
        ("classify", {}, {"data.labels": ["more", "less"]}, None),
        ("classify", {}, {"data.text": "reversed"}, None),
        ("classify", {}, {"data.max_length": 8}, None),
        ("classify", {}, PIECES, None),
        ("regress", {"label": ["x", "y"]}, {"data.label": ["y", "x"]}, None),
        ("regress", {"label": "x"}, {"data.label": "y"}, "other labels"),
        ("tag", {"label": "tags"}, {"data.max_length": 8}, "other words"),
        ("tag", {"label": "tags"}, PIECES, None),
        ("causal_lm", {}, {"data.max_length": 8}, None),
        ("causal_lm", {}, {"data.max_length": 8, "data.long_rows": "truncate"}, "other parts of the text"),
        ("causal_lm", {}, PIECES | {"data.text": "reversed"}, "other text"),
        ("causal_lm", {"max_length": 8, "long_rows": "truncate"}, PIECES, "more of the text"),
        ("causal_lm", {"text": "wide"}, {"data.vocabulary": 16}, "less of the text"),
        ("causal_lm", {"text": "wide"}, {"data.tokenizer": "sentencepiece"}, None),
        ("masked_lm", {}, PIECES, "other tokens"),
        ("masked_lm", {}, {"data.max_length": 8}, "other masked tokens"),
        ("masked_lm", {}, {"train.masking.rate": 0.4}, None),
    ],
)
def test_what_compares(plan, tmp_path, task, data, changes, reason):
    def add_columns():
        for split in SIZES:
            rows = read_csv(tmp_path / f"{split}.csv")
            lines = ["text,label,reversed,other,x,y,tags,wide"]
            for i, (text, label) in enumerate(map(dict.values, rows)):
                tags = " ".join("OX"[len(word) % 2] for word in text.split())
                wide = "".join(chr(0x3B1 + (i * j) % 24) + letter for j, letter in enumerate(text))
                lines.append(f"{text},{label},{text[::-1]},{'uv'[i % 2]},{i},{-i},{tags},{wide}")
            (tmp_path / f"{split}.csv").write_text("\n".join(lines) + "\n")
        # Other texts, with the same labels in the same order.
        other = "".join(f"{row['text'][::-1]},{row['label']}\n" for row in rows)
        (tmp_path / "reversed.csv").write_text("text,label\n" + other)

    warnings = plan(add_columns, task=task, data=data, variants={"v": changes})["warnings"]
    found = [warning for warning in warnings if warning.startswith("v: scored on")]
    assert [reason in warning for warning in found] == ([True] if reason else []), warnings


@pytest.mark.parametrize(
    ("baseline", "changes"),
    [
        ({}, {"model.remove": ["layers.*.neurons.0-31"], "match": "parameters"}),
        ({}, {"model.ffn_width": 96, "model.remove": ["layers.*.neurons.10-41"]}),
        ({}, {"model.layers": 2, "model.remove": ["layers.0"]}),
        ({}, {"model.heads": 3, "model.head_size": 8, "model.remove": ["layers.*.heads.1"]}),
        ({"model": {"freeze": ["layers.0.heads.1"]}}, {"model.layers": 2, "model.remove": ["layers.0"]}
         | {"model.freeze": ["layers.1.heads.1"]}),
        ({}, {"model.mixing": "window", "model.window": 64}),
        ({"model": ROTARY}, {"data.max_length": 256}),
        ({}, {"train.steps": 20}),
        ({}, {"train.warmup": 2}),
        ({}, {"train.evaluate_every": 10}),
        ({}, {"train.patience": 5}),
        ({"train": {"batch_size": 4096}}, {"train.batch_size": 8192}),
        ({"train": {"schedule": "constant"}}, {"train.schedule": "cosine", "train.final_lr": 1}),
        ({"train": {"optimizer": "sgd"}}, {"train.beta2": 0.95}),
        ({"task": "masked_lm"}, {"train.masking.span": 5}),
    ],
)  # fmt: skip
def test_any_route_to_the_baseline_is_refused(ablate, tmp_path, baseline, changes):
    study = write_study(tmp_path, variants={"same": changes}, **baseline)
    message = ablate("plan", study, "--no-compile", status=2).stderr
    assert "variants.same: it trains the very same model as the baseline" in message
    assert ("puts back what was removed" in message) == ("match" in changes)


def test_what_only_looks_like_the_baseline_is_kept_and_a_cell_that_equals_it_reuses_its_runs(plan):
    third_head = {"model.heads": 3, "model.head_size": 8, "model.remove": ["layers.*.heads.1"]}
    variants = {
        "slopes": third_head,
        "window": {"model.mixing": "window", "model.window": 30},
        "first": {"model.remove": ["layers.0.heads.0"]},
        "second": {"model.remove": ["layers.0.heads.1"]},
        "warmup": {"train.warmup": 3},
    }
    grid = {"model.remove": ["layers.*.neurons.0-7", "layers.*.heads.0"], "match": "parameters"}
    planned = plan(model={"position": "alibi"}, variants=variants, grid=grid)["variants"]
    assert [variant.get("same_as") for variant in planned] == [None] * 6 + ["baseline", None]


def test_a_match_that_misses_is_a_warning(plan):
    variants = {
        "near": {"model.ffn": "swiglu", "match": "parameters"},
        "far": {"model.width": 64, "match": "parameters"},
    }
    planned = plan(variants=variants)
    base, near, far = (variant["parameters"] for variant in planned["variants"])
    assert near != base and abs(near / base - 1) < 0.02
    [warning] = planned["warnings"]
    assert warning.startswith("far is not matched") and f"{100 * (far / base - 1):.1f}% more" in warning


def test_training_is_counted_in_tokens_and_flops(plan, tmp_path):
    variants = {"longer": {"train.epochs": 4}, "probe": {"model.freeze": ["backbone"]}, "fast": {"train.lr": 0.1}}
    planned = plan(variants=variants)
    base, longer, probe, _ = planned["variants"]
    tokens = sum(1 + len(row["text"]) for row in read_csv(tmp_path / "train.csv"))
    assert (base["tokens_per_run"], longer["tokens_per_run"]) == (2 * tokens, 4 * tokens)
    # The layer's twelve squares of weights, attention's two products, and the head, which reads one state.
    length = round(tokens / SIZES["train"])
    forward = 2 * tokens * (2 * 12 * 16**2 + 4 * length * 16)
    assert base["flops_per_run"] == pytest.approx(3 * forward, rel=0.01)
    assert probe["flops_per_run"] == pytest.approx(forward, rel=0.01)
    assert planned["caveats"] == [
        "Training tokens differ from the baseline's: longer (2.00×).",
        "Training FLOPs differ from the baseline's: longer (2.00×) and probe (0.33×).",
    ]


def test_the_methods_name_every_setting_that_was_changed(ablate, tmp_path):
    model = {"position": "rotary", "rotary.theta": 500, "norm": "rms", "norm_position": "post", "ffn": "swiglu"}
    model |= {"kv_heads": 1, "mixing": "window", "window": 3, "dropout": 0.25, "bias": False, "freeze": "embeddings"}
    train = {"optimizer": "sgd", "momentum": 0.5, "clip": 0.125, "schedule": "cosine", "final_lr": 0.2, "warmup": 3}
    data = {"sample": 0.5, "clean": "nfkc", "max_length": 24}
    ablate("run", write_study(tmp_path, model=model, train=train, data=data), "--out", tmp_path / "out")
    methods = read_json(tmp_path / "out/results.json")["methods"]
    for section, settings in {"model": model, "train": train, "data": data}.items():
        listed = re.search(rf"The {section} settings are (.*?)\. The ", methods)[1].split(", ")
        assert {f"{key}={str(value).lower()}" for key, value in settings.items()} < set(listed)
    assert "weight_decay=0.01" in methods and "A run takes 10 steps, of which 3 warm up" in methods
    assert not re.search("(?i)adam|beta1|resnet|masking|max_positions", methods)
    forms = every_form(ablate, tmp_path / "out")
    assert methods in forms["md"] and methods in forms["html"]


def test_unequal_pretraining_and_a_knockouts_doubtful_interval_are_caveats(ablate, tmp_path):
    longer = {"longer": {"train.epochs": 4}}
    write_study(tmp_path, "first.yaml", name="first", task="causal_lm", data={"max_length": 8}, variants=longer)
    study = write_study(
        tmp_path,
        task="causal_lm",
        data={"tokenizer": None, "max_length": 8},
        model={"from": {"study": "first.yaml"}},
        variants={"longer": {}},
        knockouts={"ffn": {"each": "layers.*.ffn", "with": ["zero", "mean"]}},
    )
    ablate("run", study, "--out", tmp_path / "out", cwd=tmp_path)
    report = read_json(tmp_path / "out/results.json")
    assert "In the earlier stage, training tokens differ from the baseline's: longer (2.00×)." in report["notes"]
    assert sum("knockouts.ffn" in warning and "too narrow" in warning for warning in report["warnings"]) == 1
