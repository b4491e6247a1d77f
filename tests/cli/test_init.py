"""`ablate init` writes a study that runs as it is."""

import json
import re

import jsonschema
import pytest
import yaml
from studies import ROOT, write_study

WORDS = ["red fox", "blue whale swims", "a green frog sits still", "old grey owl"]


def write_rows(path, **columns):
    """Each column is a function of the row's number."""
    rows = [{name: value(row) for name, value in columns.items()} for row in range(60)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def sentence(row):
    return f"{WORDS[row % 4]} number {row}"


@pytest.fixture
def init(ablate, tmp_path):
    """Gives the study that was written, once the schema beside it and `ablate plan` have accepted it."""

    def run(*arguments, file="study.yaml"):
        ablate("init", file, *arguments, cwd=tmp_path)
        path = tmp_path / file
        study = yaml.safe_load(path.read_text())
        schema = re.match(r"# yaml-language-server: \$schema=(.*)", path.read_text())[1]
        jsonschema.Draft7Validator(json.loads((path.parent / schema).read_text())).validate(study)
        ablate("plan", file, "--no-compile", cwd=tmp_path)
        return study

    return run


def test_without_data_it_is_the_demo(init):
    assert init(file="demo.yaml") == yaml.safe_load((ROOT / "examples/demo.yaml").read_text())


def test_the_commented_keys_work(init, ablate, tmp_path):
    init()
    text, count = re.subn(r"# ([\w-]+: \{)", r"\1", (tmp_path / "study.yaml").read_text())
    assert count == 3
    (tmp_path / "study.yaml").write_text(text)
    assert "swiglu" in ablate("plan", "study.yaml", "--no-compile", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("columns", "flags", "task", "label"),
    [
        ({"id": str, "mood": lambda row: "ab"[row % 2]}, [], "classify", "mood"),
        ({"fold": lambda row: row % 3, "Target": lambda row: row % 2}, [], "classify", "Target"),
        ({"fold": lambda row: row % 3, "y": lambda row: row % 2}, ["--label", "y"], "classify", "y"),
        ({"id": int, "score": lambda row: row / 7}, [], "regress", "score"),
        ({"stars": lambda row: row % 5}, ["--task", "regress"], "regress", "stars"),
        ({"rude": lambda row: row % 2, "long": lambda row: row % 3 // 2}, [], "multilabel", ["rude", "long"]),
        ({"topics": lambda row: ["a", "b"][: row % 2 + 1]}, [], "multilabel", "topics"),
        ({}, ["--task", "masked_lm"], "masked_lm", None),
    ],
)
def test_it_guesses_the_columns_and_the_task(init, tmp_path, columns, flags, task, label):
    write_rows(tmp_path / "rows.jsonl", review=sentence, **columns)
    study = init("--data", "rows.jsonl", *flags)
    assert (study["task"], study["data"]["text"], study["data"].get("label")) == (task, "review", label)


def test_it_knows_tags_prose_and_images(init, tmp_path, data_dir):
    write_rows(tmp_path / "rows.jsonl", words=lambda row: ["see", f"place{row}"], kinds=lambda row: ["O", "B-LOC"])
    assert init("--data", "rows.jsonl", file="tags.yaml")["task"] == "tag"
    (tmp_path / "book.txt").write_text("".join(sentence(row) + "\n" for row in range(300)))
    assert init("--data", "book.txt", file="prose.yaml")["task"] == "causal_lm"
    assert init("--data", data_dir / "sign-digits", file="images.yaml")["data"]["image"] == "image"


def test_names_stay_text_and_paths_follow_the_study(init, tmp_path):
    write_rows(tmp_path / "my data/#1.jsonl", **{'a: "b" #c': sentence, "null": lambda row: row % 2})
    study = init("--data", "my data/#1.jsonl", file="studies/{new}.yaml")
    assert study["name"] == "{new}"
    assert [study["data"][key] for key in ["train", "text", "label"]] == ["../my data/#1.jsonl", 'a: "b" #c', "null"]


def test_a_study_from_a_trained_model_runs(init, ablate, tmp_path):
    ablate("run", write_study(tmp_path, "first.yaml"), "--out", tmp_path / "first")
    init("--data", "train.csv", "--from", "first/runs/baseline/seed-0", file="next/study.yaml")
    assert "no-pretraining" in ablate("run", "next/study.yaml", "--set", "seeds=1", cwd=tmp_path).stdout


def test_it_replaces_nothing(ablate, tmp_path):
    for name in ["study.yaml", "ablate.schema.json"]:
        (tmp_path / name).write_text("mine")
    assert "study.yaml exists" in ablate("init", cwd=tmp_path, status=2).stderr
    ablate("init", "other.yaml", cwd=tmp_path)
    assert {(tmp_path / name).read_text() for name in ["study.yaml", "ablate.schema.json"]} == {"mine"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "gpt2"], "need --data FILE"),
        (["--data", "missing.csv"], "missing.csv"),
        (["--data", "rows.jsonl"], "name one with --label"),
        (["--data", "rows.jsonl", "--task", "clasify"], "did you mean 'classify'"),
        (["--data", "rows.jsonl", "--text", "reveiw"], "did you mean 'review'"),
        (["--data", "rows.jsonl", "--task", "causal_lm", "--label", "id"], "takes no labels"),
    ],
)
def test_a_mistake_writes_nothing(ablate, tmp_path, flags, message):
    write_rows(tmp_path / "rows.jsonl", id=int, review=sentence)
    assert message in ablate("init", *flags, cwd=tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["rows.jsonl"]


def test_a_header_alone_is_not_blamed_on_the_labels(ablate, tmp_path):
    (tmp_path / "header.csv").write_text("text,label\n")
    assert "header.csv: there are no rows" in ablate("init", "--data", "header.csv", cwd=tmp_path, status=2).stderr
