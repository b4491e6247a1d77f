"""What a study's folder shows of settings, chosen columns and learning curves."""

import json
import shutil
from statistics import mean

import pytest
from cli.studies import read_csv, read_json, results, write_study

SECTIONS = {
    "seeds": 3,
    "variants": {"still": {"train.lr": 0}, "twice": {"train.batch_size": 32}},
    "across": {"rate": {"slow": {"train.weight_decay": 0.2}, "fast one": {"train.weight_decay": 0.3}}},
    "compare": {"metric": "loss", "columns": ["slow", "delta", "verdict"]},
}


@pytest.fixture(scope="module")
def out(ablate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    ablate("run", write_study(folder, **SECTIONS), "--out", folder / "out")
    return folder / "out"


def test_a_settings_own_report_has_the_whole_studys_verdicts(ablate, out, tmp_path):
    whole = read_json(out / "results.json")
    folders = sorted((out / "settings").iterdir(), reverse=True)
    for setting, folder in zip(whole["settings"], folders, strict=True):
        printed = json.loads(ablate("report", ".", "--format", "json", cwd=folder).stdout)
        assert printed["variants"] == setting["variants"] == read_json(folder / "results.json")["variants"]
        assert ablate("report", folder, "--format", "html").stdout == (folder / "report.html").read_text()
        link = f"settings/{folder.name}/report"
        assert (
            f'href="{link}.html"' in (out / "report.html").read_text()
            and f"({link}.md)" in (out / "report.md").read_text()
        )
    alone = json.loads(ablate("report", shutil.copytree(folders[0], tmp_path / "copy"), "--format", "json").stdout)
    assert (alone["comparisons"], whole["comparisons"]) == (2, 6) and "covers it alone" in alone["warnings"][-1]


def test_the_columns_are_the_chosen_ones(ablate, out, tmp_path):
    def titles(*flags):
        return next(line for line in ablate("report", out, *flags).stdout.splitlines() if line.startswith("|"))

    assert titles() == "| variant | slow | delta | verdict |"
    assert titles("--columns", "fast one, params,ci") == "| variant | fast one | params | 95% interval |"
    assert r"Variant & slow & Average $\Delta$ & Verdict \\" in ablate("report", out, "--format", "tex").stdout
    assert "did you mean 'verdict'?" in ablate("report", out, "--columns", "verdcit", status=2).stderr
    assert "tex or md" in ablate("report", out, "--columns", "p", "--format", "csv", status=2).stderr
    study = write_study(tmp_path, compare={"columns": ["mean", "f1_macro"]})
    message = ablate("run", study, "--out", tmp_path / "out", status=2).stderr
    assert "study.yaml:" in message and "no column 'f1_macro'" in message and not (tmp_path / "out/runs").exists()


def test_curves_go_by_tokens_and_flops_and_against_the_baseline(out):
    folder = out / "settings/slow"
    variants = results(folder)

    def drawn(figure, name):
        rows = [list(row.values()) for row in read_csv(folder / f"figures/{figure}.csv") if row["series"] == name]
        return {float(row[1]): float(row[2]) for row in rows}

    def losses(name):
        runs = [read_csv(run / "metrics.csv") for run in (folder / "runs" / name).iterdir()]
        steps = [i for i, row in enumerate(runs[0]) if row["validation_loss"]]
        return {float(runs[0][i]["step"]): mean(float(run[i]["validation_loss"]) for run in runs) for i in steps}

    for name, variant in variants.items():
        assert max(drawn("validation-by-tokens", name)) == pytest.approx(variant["training_tokens"])
        assert max(drawn("validation-by-flops", name)) == pytest.approx(variant["training_flops"])
    baseline = losses("baseline")
    assert drawn("validation-difference", "still") == pytest.approx(
        {x: y - baseline[x] for x, y in losses("still").items()}
    )
    # Twice the batch ends after half the steps, and as many tokens.
    by_tokens = drawn("validation-difference-by-tokens", "twice")
    assert by_tokens[max(by_tokens)] == pytest.approx(losses("twice")[max(losses("twice"))] - baseline[max(baseline)])


def test_runs_from_elsewhere_get_no_words_about_training(ablate, tmp_path):
    rows = [
        f"{name},{i * 10 + seed},{i + seed**2 / 10},1" for i, name in enumerate(["old", "new"]) for seed in range(3)
    ]
    (tmp_path / "runs.csv").write_text("variant,seed,score,eval/../x\n" + "\n".join(rows).replace("0,1\n", "0,2\n"))
    command = ["compare", tmp_path / "runs.csv", "--metric", "score", "--also", "eval/../x:higher"]
    forms = [ablate(*command, "--out", tmp_path / "out").stdout]
    forms += [ablate(*command, "--format", form).stdout for form in ["md", "tex"]]
    for text in forms:
        assert "Welch" in text
        assert not [
            word for word in ["param", "FLOPs", "learning rate", "paired by seed", "split", "()"] if word in text
        ]
    figures = [file.name for file in (tmp_path / "out").rglob("*.pdf")]
    assert len(figures) == 2 and all((tmp_path / "out/figures" / name).exists() for name in figures)
