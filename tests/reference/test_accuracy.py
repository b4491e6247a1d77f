"""The examples, run in full on real data, against what PyTorch and nanoGPT reach, or a floor."""

import json
import math
from pathlib import Path

import pytest
from sklearn import metrics
from tiny_studies import column, read_csv

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

pytestmark = pytest.mark.slow


def run_example(ablate, name, out, settings):
    """Returns results.json, with the variants by name."""
    flags = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    print(ablate("run", EXAMPLES / name, "--out", out, *flags).stdout)
    results = json.loads((out / "results.json").read_text())
    return results | {"variants": {variant["name"]: variant for variant in results["variants"]}}


@pytest.fixture(scope="module")
def emotion(ablate, data_dir, tmp_path_factory):
    files = {f"data.{split}": data_dir / f"emotion/{split}.jsonl" for split in ("train", "validation", "test")}
    return run_example(ablate, "emotion.yaml", tmp_path_factory.mktemp("emotion"), files | {"seeds": 3})


def test_the_emotion_baseline_is_near_pytorchs_89_percent(emotion):
    assert (emotion["metric"], emotion["split"]) == ("accuracy", "test")
    assert min(emotion["variants"]["baseline"]["values"]) >= 0.87


def test_the_emotion_study_compares_every_variant_over_three_seeds(emotion):
    assert list(emotion["variants"]) == ["baseline", "no-positions", "no-attention", "swiglu"]
    baseline, *others = emotion["variants"].values()
    for variant in others:
        assert variant["seeds"] == [0, 1, 2]
        assert all(map(math.isfinite, variant["values"]))
        assert variant["delta"] == pytest.approx(variant["mean"] - baseline["mean"])
        assert variant["ci"][0] <= variant["delta"] <= variant["ci"][1]
        assert variant["verdict"] in ("better", "worse", "equivalent", "inconclusive")


def test_shakespeare_is_near_nanogpts_loss_of_1_88(ablate, data_dir, tmp_path):
    settings = {"data.train": data_dir / "shakespeare/input.txt", "seeds": 1, "variants": "{}"}
    results = run_example(ablate, "shakespeare.yaml", tmp_path, settings)
    assert (results["metric"], results["split"]) == ("loss", "validation")
    # Far below nanoGPT would mean that the model sees its targets.
    assert 1.7 < results["variants"]["baseline"]["mean"] <= 1.93


def test_bert_on_the_jigsaw_sample_reaches_an_auc_of_0_96(ablate, data_dir, tmp_path):
    settings = {"data.train": data_dir / "jigsaw/train_sample.csv", "seeds": 1, "variants": "{}"}
    results = run_example(ablate, "jigsaw-bert.yaml", tmp_path, settings)
    predictions = read_csv(tmp_path / "runs/baseline/seed-0/predictions.csv")
    [logit] = [name for name in predictions[0] if name.startswith("logit")]
    auc = metrics.roc_auc_score(column(predictions, "label"), column(predictions, logit))
    assert results["metric"] == "roc_auc"
    assert results["variants"]["baseline"]["mean"] == pytest.approx(auc, abs=1e-5)
    assert auc >= 0.96
