"""Metrics and tests against scikit-learn, SciPy, statsmodels and seqeval."""

import json
import subprocess

import numpy as np
import pytest
import seqeval.metrics
import seqeval.scheme
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from statsmodels.stats.weightstats import ttost_paired

TRIALS = 25
AVERAGES = ("macro", "weighted", "micro")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def check(bin_dir):
    def run(name, arguments, expected):
        request = "|".join([name, *(" ".join(map(str, np.ravel(argument))) for argument in arguments)])
        result = subprocess.run([bin_dir / "stats_probe"], input=request, capture_output=True, text=True, check=True)
        ours = [float(word) for word in result.stdout.split()]
        assert_allclose(ours, np.ravel(expected), rtol=1e-9, atol=1e-13, equal_nan=False, err_msg=request)

    return run


def classification_scores(labels, predictions):
    f1 = [metrics.f1_score(labels, predictions, average=average, zero_division=0) for average in AVERAGES]
    return [metrics.accuracy_score(labels, predictions), *f1]


def test_accuracy_and_f1(check, rng):
    for _ in range(TRIALS):
        # So few rows that some classes are missing from one side or from both.
        labels, predictions = rng.integers(rng.integers(2, 9), size=(2, rng.integers(1, 20)))
        check("classes", [labels, predictions], classification_scores(labels, predictions))


def test_multilabel_accuracy_and_f1(check, rng):
    for _ in range(TRIALS):
        labels, predictions = (rng.random((2, 12, 4)) < [0.02, 0.1, 0.5, 0.9]).astype(int)
        check("multilabel", [labels, predictions, 4], classification_scores(labels, predictions))


def test_auc_with_ties(check, rng):
    for _ in range(TRIALS):
        labels = rng.permutation(np.r_[0, 1, 2, rng.integers(3, size=40)])
        matrix = np.eye(3, dtype=int)[labels]
        scores = np.round(rng.normal(size=matrix.shape) + matrix)
        probabilities = special.softmax(scores, axis=1)
        check("auc", [matrix[:, 0], scores[:, 0]], metrics.roc_auc_score(matrix[:, 0], scores[:, 0]))
        check("multilabel_auc", [matrix, scores, 3], metrics.roc_auc_score(matrix, scores))
        expected = metrics.roc_auc_score(labels, probabilities, multi_class="ovr")
        check("multiclass_auc", [labels, probabilities, 3], expected)


def test_regression_metrics(check, rng):
    for _ in range(TRIALS):
        targets = np.round(rng.normal(1000, 2, size=30))
        predictions = np.round(targets + rng.normal(0, 2, size=30), 1)
        expected = [
            metrics.mean_squared_error(targets, predictions),
            metrics.mean_absolute_error(targets, predictions),
            stats.pearsonr(targets, predictions).statistic,
            stats.spearmanr(targets, predictions).statistic,
            metrics.r2_score(targets, predictions),
        ]
        check("regression", [targets, predictions], expected)


@pytest.mark.filterwarnings("ignore:.* seems not to be NE tag")
@pytest.mark.parametrize(
    "names",
    [
        "O B-PER I-PER B-LOC I-LOC",
        "O B-A I-A E-A S-A B-A-B I-A-B E-A-B S-A-B",
        "O B I",
        "O I-A E-A I-B E-B",
        "O B_PER I_PER B_LOC I_LOC",
        "O PER-B PER-I PER-E PER-S LOC-B LOC-I",
    ],
    ids=str,
)
def test_entity_f1(check, rng, names):
    suffix = "PER-B" in names
    names = np.array(names.split())
    for _ in range(TRIALS):
        lengths = rng.integers(1, 12, size=8)
        labels, noise = rng.integers(len(names), size=(2, lengths.sum()))
        predictions = np.where(rng.random(len(labels)) < 0.2, noise, labels)
        sides = [
            [part.tolist() for part in np.split(names[ids], lengths.cumsum()[:-1])] for ids in (labels, predictions)
        ]
        check("entities", [labels, predictions, lengths, names], seqeval.metrics.f1_score(*sides, suffix=suffix))


def tags_of(pieces, scheme):
    """Each piece is an entity's type, or O, and its number of words."""
    tags = []
    for index, (kind, size) in enumerate(pieces):
        follows, precedes = (0 <= i < len(pieces) and pieces[i][0] == kind for i in (index - 1, index + 1))
        first = {"IOB1": "B" * follows, "IOE1": "", "IOE2": ""}.get(scheme, "B")
        last = {"IOE1": "E" * precedes, "IOE2": "E", "IOBES": "E", "BILOU": "L"}.get(scheme, "")
        alone = {"IOBES": "S", "BILOU": "U"}.get(scheme, first + last)
        places = [alone] if size == 1 else [first, *[""] * (size - 2), last]
        tags += ["O" if kind == "O" else f"{place or 'I'}-{kind}" for place in places]
    return tags


@pytest.mark.parametrize("scheme", ["IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU"])
def test_entity_f1_in_each_scheme(check, rng, scheme):
    for _ in range(TRIALS):
        sizes = rng.integers(1, 4, size=(8, 5))
        kinds, noise = rng.choice(["O", "A", "B"], size=(2, 8, 5))
        guesses = np.where(rng.random(kinds.shape) < 0.3, noise, kinds)
        pieces = [[list(zip(*row, strict=True)) for row in zip(side, sizes, strict=True)] for side in (kinds, guesses)]
        # seqeval's strict IOB1 and IOE1 miss some entities of one word, so it is given the same ones in IOB2.
        asked = "IOB2" if scheme.endswith("1") else scheme
        sides = [[tags_of(row, asked) for row in side] for side in pieces]
        expected = seqeval.metrics.f1_score(*sides, mode="strict", scheme=getattr(seqeval.scheme, asked))
        names, ids = np.unique([tag for side in pieces for row in side for tag in tags_of(row, scheme)], False, True)
        check("entities", [*ids.reshape(2, -1), sizes.sum(axis=1), names], expected)


@pytest.mark.parametrize("pairs", [2, 3, 5, 1000])
def test_paired_t_and_tost(check, rng, pairs):
    for alpha in rng.choice([0.01, 0.05, 0.1], size=TRIALS):
        baseline = rng.normal(0.8, 0.05, size=pairs)
        variant = baseline + rng.normal(rng.normal(0, 0.005), 0.01, size=pairs)
        margin = rng.uniform(0.001, 0.03)
        test = stats.ttest_rel(variant, baseline)
        expected = [
            variant.mean(),
            variant.std(ddof=1),
            (variant - baseline).mean(),
            *test.confidence_interval(1 - alpha),
            test.pvalue,
            ttost_paired(variant, baseline, -margin, margin)[0],
        ]
        check("paired", [variant, baseline, alpha, margin], expected)


def test_corrections(check, rng):
    for count in range(1, TRIALS):
        p = np.round(rng.random(count) ** 3, 2)
        check("holm", [p], multipletests(p, method="holm")[1])
        check("benjamini_hochberg", [p], stats.false_discovery_control(p))


def test_results_json_follows_from_its_values(bin_dir, rng):
    margin = 0.005
    baseline = rng.normal(0.8, 0.02, size=5)
    effects = {"worse": (-0.05, 0.003), "better": (0.03, 0.003), "equivalent": (0, 0.0005), "inconclusive": (0, 0.02)}
    values = {name: baseline + rng.normal(*effect, size=5) for name, effect in effects.items()}
    command = [bin_dir / "report_probe", "json", str(margin)]
    for name, row in {"baseline": baseline, **values}.items():
        command += [name, " ".join(map(str, row))]
    first, *rows = json.loads(subprocess.check_output(command))["variants"]

    assert [first[key] for key in ("delta", "ci", "p", "p_holm", "verdict")] == [None] * 5
    assert [row["verdict"] for row in rows] == list(effects)
    assert [row["values"] for row in rows] == [row.tolist() for row in values.values()]
    tests = [stats.ttest_rel(row, baseline) for row in values.values()]
    tost = [ttost_paired(row, baseline, -margin, margin)[0] for row in values.values()]
    assert_allclose([row["ci"] for row in rows], [test.confidence_interval() for test in tests])
    assert_allclose([row["p_holm"] for row in rows], multipletests([test.pvalue for test in tests], method="holm")[1])
    assert_allclose([row["p_equivalent_holm"] for row in rows], multipletests(tost, method="holm")[1])


@pytest.mark.parametrize(("delta", "alpha", "pairs"), [(0.3, 0.05, 3), (-1, 0.01, 5), (0.5, 0.002, 40), (2, 0.05, 2)])
def test_the_seeds_that_would_settle_a_result(bin_dir, rng, delta, alpha, pairs):
    def ours(margin):
        request = f"power|{delta} 1 {alpha} {margin} {pairs}"
        return [
            float(word) for word in subprocess.check_output([bin_dir / "stats_probe"], input=request, text=True).split()
        ]

    chance, needed = ours(0)
    assert chance == pytest.approx(TTestPower().power(delta, pairs, alpha), abs=1e-4)
    assert TTestPower().power(delta, needed - 1, alpha) < 0.8 <= TTestPower().power(delta, needed, alpha)

    margin, samples = 1.5, rng.normal(delta, 1, (100_000, pairs))
    sides = [
        stats.ttest_1samp(samples, bound, axis=1, alternative=side).pvalue
        for bound, side in [(-margin, "greater"), (margin, "less")]
    ]
    decided = (stats.ttest_1samp(samples, 0, axis=1).pvalue < alpha) | (np.maximum(*sides) < alpha)
    assert ours(margin)[0] == pytest.approx(decided.mean(), abs=0.006)
