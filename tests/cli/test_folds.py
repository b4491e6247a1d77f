"""`folds`: every row is tested once, on the same fold for all variants, by a search that has not seen it."""

import json
import re

import pytest
from own_script import WORDS, take_calls, write_script_study
from studies import SIZES, read_csv, read_json, results, write_study

NO_TEST = {"test": None, "validation": 0.2}


def rows_tested(out, variant, seed):
    return [int(row["row"]) for row in read_csv(out / f"runs/{variant}/seed-{seed}/predictions.csv")]


def test_all_variants_and_repeats_test_each_row_on_the_same_fold(ablate, tmp_path):
    variants = {"cleaned": {"data.clean": "whitespace"}}
    study = write_study(tmp_path, data=NO_TEST, folds=2, seeds=2, variants=variants, train={"epochs": 1})
    # These are duplicates only once they are cleaned.
    with (tmp_path / "train.csv").open("a") as file:
        file.writelines(f"a{' ' * count}a.,more\n" for count in range(1, 7))
    out = tmp_path / "out"
    ablate("run", study, "--out", out)
    folds = [rows_tested(out, "baseline", seed) for seed in range(2)]
    assert len(set(folds[0] + folds[1])) == len(folds[0] + folds[1]) == SIZES["train"] + 6
    assert [rows_tested(out, "cleaned", seed) for seed in range(4)] == folds * 2
    row = results(out)["cleaned"]
    assert (row["seeds"], row["pairs"], row["test"]) == ([0, 1, 2, 3], 2, "folds")
    assert row["verdict"] != "incomparable"
    plan = json.loads(ablate("plan", study, "--out", out, "--no-compile", "--json", "--set", "seeds=3").stdout)
    assert [(row["runs"], row["runs_left"]) for row in plan["variants"]] == [(6, 2), (6, 2)]
    assert (
        "set data.test to none" in ablate("plan", study, "--set", "data.test=test.csv", cwd=tmp_path, status=2).stderr
    )


def test_the_report_quotes_the_rows_that_a_variant_gets_wrong_in_any_fold(ablate, tmp_path):
    variants = {"untrained": {"train.lr": 1e-9}}
    study = write_study(tmp_path, data=NO_TEST, folds=2, variants=variants, train={"epochs": 10})
    ablate("run", study, "--out", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text().partition("newly gets wrong")[2].partition("</table>")[0]
    assert f"Of {SIZES['train']} examples" in page
    quoted = re.findall(r"<tr><td[^>]*>(\d+)</td><td[^>]*>([^<]*)</td>", page)
    rows = read_csv(tmp_path / "train.csv")
    assert quoted and all(text.split() == rows[int(row)]["text"].split() for row, text in quoted)


def test_what_all_folds_warn_of_is_said_once_and_no_constant_answer_is_missed(ablate, tmp_path):
    study = write_study(tmp_path, data=NO_TEST | {"max_length": 12}, folds=4)
    plan = json.loads(ablate("plan", study, "--no-compile", "--json", cwd=tmp_path).stdout)
    [warning] = [warning for warning in plan["warnings"] if warning.startswith("test: ")]
    assert warning.endswith("(in fold 0, and likewise in 3 more)")
    # 46 of the 77 rows have the commoner class, and a fold of 19 has 12 of them.
    assert plan["variants"][0]["constant_answer"] == pytest.approx(12 / 19)


def test_each_fold_has_its_own_search_evaluations_and_knockouts(ablate, tmp_path):
    further = {"evaluate": {"short": {"max_length": 8}}, "knockouts": {"ffn": {"each": "layers.*.ffn"}}}
    study = write_study(tmp_path, data=NO_TEST, folds=2, tune={"lr": [0.01]}, train={"epochs": 1}, **further)
    out = tmp_path / "out"
    ablate("run", study, "--out", out)

    def data_of(pattern):
        return [read_json(path)["data_digest"] for path in sorted(out.glob(pattern))]

    assert data_of("tuning/baseline/*/*/config.json") == data_of("runs/baseline/*/config.json")
    assert len(set(data_of("runs/baseline/*/config.json"))) == 2
    status = ablate("status", out).stdout
    assert "short: 2 of 2 runs finished" in status and "(zero): 2 of 2 seeds finished" in status


def test_a_script_is_told_its_fold_in_each_setting(ablate, tmp_path):
    across = {"rate": {"slow": {}, "fast": {"params.lr": 1}}}
    study = write_script_study(tmp_path, folds=3, seeds=None, variants=None, across=across)
    study.write_text(study.read_text().replace(f"- '{WORDS[-1]}'", f"- '{WORDS[-1]}'\n- '{{fold}}/{{folds}}'"))
    ablate("run", study, "--out", tmp_path / "out")
    calls = sorted((call["params"]["lr"], call["seed"], call["argv"][-1]) for call in take_calls(tmp_path))
    assert calls == [(lr, fold, f"{fold}/3") for lr in (0.001, 1) for fold in range(3)]
