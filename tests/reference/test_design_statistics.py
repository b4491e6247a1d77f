"""Averages, pairs, effects, trends, folds and Welch's test against SciPy and statsmodels, through `ablate compare`."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_ind


@pytest.fixture
def compare(ablate, tmp_path):
    def run(frame, *flags):
        frame.to_csv(tmp_path / "runs.csv", index=False)
        return json.loads(ablate("compare", tmp_path / "runs.csv", "--metric=score", "--format=json", *flags).stdout)

    return run


def runs(**columns):
    """Each combination, with scores that depend on the seed, on each other column, and on chance."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(itertools.product(*columns.values()), columns=list(columns))
    frame["score"] = 5 + rng.normal(0, 0.1, len(frame))
    for column, levels in columns.items():
        frame["score"] += frame[column].map(dict(zip(levels, rng.normal(0, 0.3, len(levels)), strict=True)))
    return frame


def by_seed(frame, columns, value="score"):
    return frame.pivot_table(value, index="seed", columns=columns)


def assert_is_t_test(row, differences):
    test = stats.ttest_1samp(differences, 0)
    assert_allclose(
        [row["delta"], *row["ci"], row["p"]], [np.mean(differences), *test.confidence_interval(), test.pvalue]
    )


def assert_is_holm(rows, key="p"):
    expected = multipletests([row.get(key, row["p"]) for row in rows], method="holm")[1]
    assert_allclose([row["p_holm"] for row in rows], expected)


@pytest.mark.parametrize("with_seeds", [True, False])
def test_welch(compare, with_seeds):
    rng = np.random.default_rng(1)
    base, mine = rng.normal(0.8, 0.01, 4), rng.normal(0.83, 0.04, 7)
    frame = pd.DataFrame({"variant": ["baseline"] * 4 + ["mine"] * 7, "seed": range(11), "score": [*base, *mine]})
    found = compare(frame if with_seeds else frame.drop(columns="seed"), "--equivalent-within=0.07", "--alpha=0.1")
    row, test = found["variants"][1], stats.ttest_ind(mine, base, equal_var=False)
    expected = [mine.mean() - base.mean(), *test.confidence_interval(0.9), test.pvalue]
    assert_allclose([row["delta"], *row["ci"], row["p"]], expected)
    assert_allclose(row["p_equivalent"], ttost_ind(mine, base, -0.07, 0.07, usevar="unequal")[0])
    assert row["test"] == "welch"
    assert any("Welch" in note for note in found["notes"])


def test_it_pairs_the_variants_that_it_can(compare):
    frame = runs(variant=["baseline", "same", "fewer", "other"], seed=range(5))
    frame = frame[(frame.variant != "fewer") | (frame.seed > 1)].copy()
    frame.loc[frame.variant == "other", "seed"] += 3
    rows = {row["name"]: row for row in compare(frame.sample(frac=1, random_state=0))["variants"]}
    table = by_seed(frame, "variant")
    for name in ("same", "fewer"):
        assert_is_t_test(rows[name], (table[name] - table.baseline).dropna())
    assert "3 seeds" in rows["fewer"]["reason"]
    welch = stats.ttest_ind(table.other.dropna(), table.baseline.dropna(), equal_var=False)
    assert (rows["other"]["test"], rows["other"]["p"]) == ("welch", pytest.approx(welch.pvalue))


@pytest.mark.parametrize("settings", [["x", "y"], ["x", "y", "z"]])
def test_settings_their_average_and_one_correction(compare, settings):
    frame = runs(variant=["baseline", "a", "b"], setting=settings, seed=range(4))
    found = compare(frame, "--ladder=a,b", "--pairs=a,b")
    assert [setting["name"] for setting in found["settings"]] == settings
    family = []
    for part in [found, *found["settings"]]:
        table = by_seed(frame if part is found else frame[frame.setting == part["name"]], "variant")
        for row in part["variants"]:
            assert_allclose(row["values"], table[row["name"]])
            assert_allclose([row["mean"], row["sd"]], [table[row["name"]].mean(), table[row["name"]].std()])
        for row in part["variants"][1:]:
            assert_is_t_test(row, table[row["name"]] - table.baseline)
        for pair in part["pairs"]:
            assert_is_t_test(pair, table[pair["variant"]] - table[pair["reference"]])
        family += [*part["variants"][1:], part["pairs"][1]]
    assert_is_holm(family)

    between = [row["between_settings"] for row in family[:3]]
    for row, sides in zip(between, [("a", "baseline"), ("b", "baseline"), ("a", "b")], strict=True):
        anova = AnovaRM(frame[frame.variant.isin(sides)], "score", "seed", ["variant", "setting"]).fit().anova_table
        assert_allclose(row["p"], stats.f.sf(anova.loc["variant:setting", "F Value"], 1, 3))
    assert_is_holm(between)


def test_settings_with_different_metrics_are_averaged_as_relative_gains(compare):
    frame = runs(variant=["baseline", "a"], setting=["x", "y"], seed=range(4))
    frame["loss"] = 30 - 2 * frame.score
    found = compare(frame, "--metric-of=y=loss")
    score, loss = (
        by_seed(frame[frame.setting == "x"], "variant"),
        by_seed(frame[frame.setting == "y"], "variant", "loss"),
    )
    gains = 50 * (score / score.baseline.mean() - 1) + 50 * (1 - loss / loss.baseline.mean())
    assert (found["metric"], found["higher_is_better"]) == ("relative_gain", True)
    assert_allclose(found["variants"][1]["values"], gains.a)
    assert_is_t_test(found["variants"][1], gains.a - gains.baseline)


def test_settings_that_share_no_seeds_are_independent(compare):
    frame = runs(variant=["baseline", "a"], setting=["x", "y"], seed=range(4))
    gains = [by_seed(part, "variant").eval("a - baseline") / 2 for _, part in frame.groupby("setting")]
    frame.loc[frame.setting == "y", "seed"] += 10
    row = compare(frame)["variants"][1]
    test = stats.ttest_ind(gains[0], -gains[1], equal_var=False)
    assert_allclose([*row["ci"], row["p"]], [*test.confidence_interval(), test.pvalue])
    assert_allclose(row["between_settings"]["p"], stats.ttest_ind(*gains, equal_var=False).pvalue)
    assert_allclose(row["mean"], frame[frame.variant == "a"].score.mean())


def grid(factors, **others):
    frame = runs(**factors, **others, seed=range(4))
    frame["variant"] = [",".join(f"{key}={row[key]}" for key in factors) for row in frame.to_dict("records")]
    return frame


@pytest.mark.parametrize("others", [{}, {"setting": ["x", "y"]}], ids=["alone", "across"])
def test_effects_are_a_repeated_measures_anova(compare, others):
    factors = {"norm": ["layer", "rms"], "ffn": ["gelu", "relu", "glu"], "position": ["learned", "rotary"]}
    frame = grid(factors, **others)
    found = compare(frame)
    anova = AnovaRM(frame, "score", "seed", list(factors), aggregate_func="mean").fit().anova_table
    effects = {effect["name"].replace(" × ", ":"): effect for effect in found["effects"]}
    assert_allclose([effects[name]["p"] for name in anova.index], anova["Pr > F"])
    assert len(effects) == len(anova)
    assert_allclose([effects["norm:ffn"]["f"], *effects["norm:ffn"]["df"]], anova.loc["norm:ffn"].iloc[:3])
    assert_is_holm([row for part in [found, *found.get("settings", [])] for row in part["effects"]], "p_conservative")

    norms, ffns = by_seed(frame, "norm"), by_seed(frame, "ffn")
    assert_is_t_test(effects["norm"], norms.rms - norms.layer)
    for level in effects["ffn"]["levels"]:
        assert_is_t_test(level, ffns[level["level"]] - ffns.gelu)
    fit = smf.ols("score ~ norm * position + C(seed)", frame).fit()
    assert_allclose(effects["norm:position"]["delta"], fit.params["norm[T.rms]:position[T.rotary]"])


@pytest.mark.parametrize(
    ("levels", "per"),
    [([1, 2, 3], "unit"), ([0, 0.1, 0.4], "unit"), ([8, 1, 2, 4], "doubling"), ([1e-4, 3e-4, 1e-3], "doubling")],
)
def test_a_trend_is_the_mean_of_each_seeds_slope(compare, levels, per):
    frame = grid({"size": levels, "norm": ["layer", "rms"]})
    found = compare(frame)
    (trend,) = found["trends"]
    scale = np.log2 if per == "doubling" else np.asarray
    assert (trend["name"], trend["per"]) == ("size", per)
    assert_is_t_test(
        trend, [stats.linregress(scale(part["size"]), part.score).slope for _, part in frame.groupby("seed")]
    )
    assert_is_holm([*found["effects"], trend], "p_conservative")


@pytest.mark.parametrize("repeats", [1, 2])
def test_folds(compare, repeats):
    frame = runs(variant=["baseline", "a"], seed=range(repeats), fold=range(1, 6))
    row = compare(frame)["variants"][1]
    differences = frame.pivot_table("score", index="fold", columns="variant").eval("a - baseline")
    error = np.sqrt((1 / 5 + 1 / 4) * differences.var())
    expected = [
        *stats.t.interval(0.95, 4, differences.mean(), error),
        2 * stats.t.sf(abs(differences.mean()) / error, 4),
    ]
    assert_allclose([*row["ci"], row["p"]], expected)
    assert (row["test"], row["pairs"]) == ("folds", 5)
