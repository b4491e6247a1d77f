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


CELLS = {
    "id": str,
    "hash": lambda row: f"{row * 7919:x}z",
    "text": sentence,
    "more": lambda row: f"and then {sentence(row + 1)} again",
    "tree": lambda row: f"( ( {sentence(row)} ) ( {sentence(row)} ) )",
    "flag": lambda row: str(row % 2),
    "class": lambda row: ["one", "two", "three"][row % 3],
    "stars": lambda row: str(row % 5 + 1),
    "amount": lambda row: f"{row % 21 / 4:.3f}",
    "date": lambda row: f"Mon Apr 06 22:19:{row:02} PDT 2009",
    "day": lambda row: f"Wednesday, September {row % 28 + 1}th, {1990 + row}",
    "rare": lambda row: "*?"[row % 2] * (row % 3 == 0),
}


def write_layout(folder, file, header, kinds):
    rows = [header.split(",")] * bool(header) + [[CELLS[kind](row) for kind in kinds.split()] for row in range(60)]
    separator = "," if file.endswith(".csv") else "\t"
    (folder / file).write_text("".join(separator.join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("file", "header", "kinds", "expected"),
    [
        ("cola.tsv", "", "class flag rare text", "classify,4,,2"),
        (
            "mrpc.txt",
            "Quality,#1 ID,#2 ID,#1 String,#2 String",
            "flag id id text more",
            "classify,#1 String,#2 String,Quality",
        ),
        (
            "stsb.tsv",
            "index,genre,year,source1,source2,sentence1,sentence2,score",
            "id class stars class class text more amount",
            "regress,sentence1,sentence2,score",
        ),
        ("stsb.csv", "", "text more amount", "regress,1,2,3"),
        (
            "qqp.tsv",
            "id,qid1,qid2,question1,question2,is_duplicate",
            "id hash hash text more flag",
            "classify,question1,question2,is_duplicate",
        ),
        (
            "mnli.tsv",
            "pairID,genre,s1_parse,s2_parse,s1,s2,label1,gold_label",
            "hash class tree tree text more class class",
            "classify,s1,s2,gold_label",
        ),
        ("qnli.tsv", "index,question,sentence,label", "id text more class", "classify,question,sentence,label"),
        (
            "watson.csv",
            "id,premise,hypothesis,language,label",
            "hash more text class stars",
            "classify,premise,hypothesis,label",
        ),
        ("patents.csv", "id,anchor,target,context,score", "hash text more class amount", "regress,anchor,target,score"),
        ("jigsaw.csv", "id,comment_text,lang,toxic", "id text class flag", "classify,comment_text,,toxic"),
        ("disasters.csv", "id,keyword,location,text,target", "id class rare text flag", "classify,text,,target"),
        (
            "airlines.csv",
            "tweet_id,airline_sentiment,airline_sentiment_confidence,airline,text",
            "id class amount class text",
            "classify,text,,airline_sentiment",
        ),
        ("movies.tsv", "PhraseId,SentenceId,Phrase,Sentiment", "id stars text stars", "classify,Phrase,,Sentiment"),
        ("sentiment140.csv", "", "stars id date hash text", "classify,5,,1"),
        ("dated.tsv", "", "class day text", "classify,3,,1"),
        ("apart.csv", "", "text class more", "classify,3,,2"),
        ("spam.csv", "v1,v2", "class text", "classify,v2,,v1"),
    ],
)
def test_it_knows_the_layouts_of_glue_and_kaggle(init, tmp_path, file, header, kinds, expected):
    write_layout(tmp_path, file, header, kinds)
    study = init("--data", file)
    assert (
        ",".join([study["task"], *(study["data"].get(key, "") for key in ["text", "text_pair", "label"])]) == expected
    )


def test_it_asks_where_it_cannot_tell(init, ablate, tmp_path):
    write_layout(tmp_path, "a.csv", "title,body,topic,author", "text more class stars")
    assert "columns topic, author; name one" in ablate("init", "--data", "a.csv", cwd=tmp_path, status=2).stderr
    warned = ablate("init", "one.yaml", "--data", "a.csv", "--label", "topic", cwd=tmp_path)
    assert "the texts in 'title' are left out; to read pairs, give --text-pair" in warned.stderr
    data = init("--data", "a.csv", "--label", "topic", "--text-pair", "body")["data"]
    assert (data["text"], data["text_pair"]) == ("title", "body")


def test_it_knows_conll_fasttext_and_nested_fields(init, tmp_path):
    def guess(file):
        study = init("--data", file, file=f"{file}.yaml")
        return study["task"], study["data"]["text"], study["data"]["label"]

    (tmp_path / "a.txt").write_text("".join(f"see V O\nplace{row} N B-LOC\n\n" for row in range(60)))
    assert guess("a.txt") == ("tag", "words", "tags")
    words = "".join(f"Sentence: {row},see,V,O\n,place{row},N,B-geo\n" for row in range(60))
    (tmp_path / "ner.csv").write_text("Sentence #,Word,POS,Tag\n" + words)
    assert guess("ner.csv") == ("tag", "Word", "Tag")
    (tmp_path / "b.txt").write_text("".join(f"__label__{row % 2} {sentence(row)}\n" for row in range(60)))
    assert guess("b.txt") == ("classify", "text", "label")
    write_rows(tmp_path / "c.jsonl", review=lambda row: {"body": sentence(row)}, meta=lambda row: {"label": row % 2})
    assert guess("c.jsonl") == ("classify", "review.body", "meta.label")
