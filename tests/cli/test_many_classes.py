"""What a task with many classes is spared, and how it gets that back."""

import json
import shutil

import numpy as np
import pytest
from studies import read_csv, read_json, write_study

RUN = "runs/baseline/seed-0"
CLASSES = 101


@pytest.fixture(scope="module", params=["classify", "multilabel"])
def studies(request, ablate, tmp_path_factory):
    """A study's file, and its folders with all logits and with the top three."""
    folder = tmp_path_factory.mktemp("many")
    data = {"train": "rows.jsonl", "validation": "rows.jsonl", "test": None}
    study = write_study(folder, task=request.param, data=data, model={"layers": 0}, train={"epochs": 0.1}, seeds=2)
    with (folder / "rows.jsonl").open("w") as file:
        for i in range(2 * CLASSES):
            names = [f'c "{i % CLASSES}", x', f'c "{i * 7 % CLASSES}", x']
            label = names[0] if request.param == "classify" else names
            print(json.dumps({"text": f"row {i}", "label": label}), file=file)
    ablate("run", study, "--out", folder / "all")
    ablate("run", study, "--out", folder / "top", "--set", "train.top_logits=3")
    return study, folder / "all", folder / "top"


def test_only_the_top_logits_are_kept(studies):
    _, whole, top = studies
    for ours, full in zip(*(read_csv(out / RUN / "predictions.csv") for out in (top, whole)), strict=True):
        logits = [(key.removeprefix("logit_"), value) for key, value in full.items() if key.startswith("logit_")]
        logits.sort(key=lambda entry: -float(entry[1]))
        assert [(ours[f"top_{rank}"], ours[f"top_{rank}_logit"]) for rank in (1, 2, 3)] == logits[:3]
        assert (len(ours), ours["row"], ours["loss"]) == (10, full["row"], full["loss"])
    assert read_json(top / RUN / "config.json")["hash"] == read_json(whole / RUN / "config.json")["hash"]
    for name in ("results.json", "figures/confusion-0.svg"):
        assert (top / name).read_text() == (whole / name).read_text()


def logits_in(path):
    rows = read_csv(path)
    return {
        key.removeprefix("logit_"): [float(row[key]) for row in rows] for key in rows[0] if key.startswith("logit_")
    }


def auc_of(logits, data):
    """The mean over the classes, by counting pairs."""
    labels = [json.loads(line)["label"] for line in data.read_text().splitlines()]
    scores = np.array(list(logits.values()))
    if isinstance(labels[0], str):
        labels = [[label] for label in labels]
        scores -= np.logaddexp.reduce(scores)
    members = np.array([[name in label for label in labels] for name in logits])
    signs = [np.sign(row[has, None] - row[~has]).mean() for row, has in zip(scores, members, strict=True)]
    return (np.mean(signs) + 1) / 2


def test_auc_waits_until_it_is_asked_for(ablate, studies, tmp_path):
    study, whole, _ = studies
    before = read_json(whole / RUN / "result.json")["validation"]
    assert "roc_auc" not in before
    assert not (whole / "figures/roc.svg").exists()

    out = shutil.copytree(whole, tmp_path / "out")
    trained = (out / RUN / "model/model.safetensors").stat().st_mtime_ns
    command = ["run", study, "--out", out, "--set", "compare.metric=roc_auc"]
    assert ablate(*command).stderr.count("was scored again") == 2
    assert "scored again" not in ablate(*command).stderr
    assert (out / RUN / "model/model.safetensors").stat().st_mtime_ns == trained
    evaluate = ["evaluate", out / RUN, "--data", study.parent / "rows.jsonl", "--json"]
    scored = json.loads(ablate(*evaluate, "--auc", "--items", tmp_path / "items.csv").stdout)
    assert json.loads(ablate(*evaluate).stdout) == {key: scored[key] for key in scored.keys() - {"roc_auc"}}
    # The two batch differently, so their logits round differently. A near tie may then swap, and the AUC jumps.
    kept, again = logits_in(out / RUN / "predictions.csv"), logits_in(tmp_path / "items.csv")
    np.testing.assert_allclose(list(again.values()), list(kept.values()), rtol=0, atol=1e-6)
    data = study.parent / "rows.jsonl"
    assert scored["roc_auc"] == pytest.approx(auc_of(again, data))
    assert read_json(out / RUN / "result.json")["validation"] == before | {"roc_auc": pytest.approx(auc_of(kept, data))}
    assert (out / "figures/roc.svg").exists()
