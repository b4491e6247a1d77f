"""The package's frames and pages, and studies whose blocks are a script's own classes."""

import io
import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from cli.studies import TINY, finished_at, results, write_study
from scipy import stats
from support.scripts import run_script

import ablate as package

NAMES = ["NA", "007", "-x", "<b>"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    write_study(folder)
    splits = {split: pd.read_csv(folder / f"{split}.csv") for split in ("train", "validation", "test")}
    variants = {name: {"train.lr": lr} for name, lr in zip(NAMES, np.geomspace(1e-3, 3e-2, 4), strict=True)}
    study = TINY | {"data": TINY["data"] | splits, "seeds": 2, "variants": variants, "compare": {"metric": "loss"}}
    return package.run(study, out=folder / "out")


def test_the_frames_are_the_csvs_and_names_stay_text(ablate, result):
    for frame, form in [(result.table, "csv"), (package.load(result.folder).runs, "runs")]:
        text = ablate("report", result.folder, "--format", form).stdout
        csv = pd.read_csv(io.StringIO(text.replace("'-x", "-x")))  # the apostrophe is for spreadsheets
        assert list(frame.variant.unique()) == ["baseline", *NAMES]
        pd.testing.assert_frame_equal(frame.drop(columns="variant"), csv.drop(columns="variant"), check_dtype=False)
    assert len(result.runs) == 10 and result.effects.empty
    assert result.runs.groupby("variant", sort=False).loss.mean().tolist() == pytest.approx(result.table["mean"])


def test_a_notebook_gets_the_table_and_figures(result):
    page = result._repr_html_()
    assert "<td>&lt;b&gt;</td>" in page and "<b>" not in page and "data:image/svg+xml" in page
    assert {"forest", "training-loss"} <= set(result.figures)
    assert all(ElementTree.fromstring(figure.svg).tag.endswith("}svg") for figure in result.figures.values())


def test_a_variants_model_gives_its_runs_score(result, tmp_path):
    write_study(tmp_path)
    test = pd.read_csv(tmp_path / "test.csv")
    run = result.runs.set_index(["variant", "seed"]).loc["<b>", 1]
    model = result.model("<b>", seed=1)
    assert model.evaluate(test)["loss"] == pytest.approx(run.loss, rel=1e-5)
    assert (model.predict(test.text).label == test.label).mean() == pytest.approx(run.accuracy)
    with pytest.raises(package.Error, match="the seed 5, only 0, 1"):
        result.model(seed=5)


def test_compare_takes_a_frame():
    values = np.random.default_rng(0).normal(size=(2, 5))
    runs = pd.DataFrame({"variant": ["NA"] * 5 + ["007"] * 5, "seed": [*range(5)] * 2, "error": values.ravel()})
    table = package.compare(runs, "error", baseline="NA", lower_is_better=True).table
    assert table.variant.tolist() == ["NA", "007"]
    assert table.p[1] == pytest.approx(stats.ttest_rel(values[1], values[0]).pvalue)


def test_a_scripts_classes_are_blocks(tmp_path):
    write_study(tmp_path)
    (tmp_path / "helpers.py").write_text("def squash(x):\n    return x.tanh()\n")
    script = f"""
        import ablate, json, torch
        from helpers import squash

        class Scale(torch.nn.Module):
            def forward(self, x):
                return squash(x) * FACTOR

        def make(factor):
            class Local(torch.nn.Module):
                def forward(self, x):
                    return x.tanh() * factor
            return Local

        FACTOR = 3.0
        insert = lambda block: {{"model.insert": [{{"at": "layers.0.ffn", "block": block}}]}}
        study = {TINY} | {{"variants": {{"source": insert(Scale), "pickle": insert(make(2.0))}}}}
        result = ablate.run(study, out="out", quiet=True)
        for name in "source", "pickle":
            seen = result.model(name).activations(["abc", "a"], ["layers.0.ffn.down", "layers.0.ffn"])
            print(json.dumps([array.tolist() for array in seen.values()]))
    """
    for line, factor in zip(run_script(tmp_path, script).stdout.splitlines(), [3, 2], strict=True):
        given, replaced = np.array(json.loads(line))
        np.testing.assert_allclose(replaced, np.tanh(given) * factor, atol=1e-5)
    assert "FACTOR = 3.0" in (tmp_path / "out/source/code_Scale.py").read_text()
    assert (
        list(results(tmp_path / "out")) == ["baseline", "source", "pickle"] and len(finished_at(tmp_path / "out")) == 3
    )


def test_a_study_with_settings(tmp_path, monkeypatch):
    write_study(tmp_path)
    monkeypatch.chdir(tmp_path)
    across = {"rate": {"slow": {"train.lr": 0.001}, "fast": {"train.lr": 0.02}}}
    result = package.run(TINY | {"across": across, "variants": {"short": {"train.epochs": 1}}}, quiet=True)
    rows = result.settings.set_index(["setting", "variant"])
    run = result.runs.set_index(["setting", "variant"]).loc["fast", "short"]
    assert len(rows) == 4 and rows["mean"]["fast", "short"] == run.accuracy
    assert result.model("short", setting="fast").evaluate("test.csv")["loss"] == pytest.approx(run.loss, rel=1e-5)
    assert "<td>fast</td><td>short</td>" in result._repr_html_()
    with pytest.raises(package.Error, match="several settings"):
        result.model()
