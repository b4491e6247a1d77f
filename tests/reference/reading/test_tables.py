"""The table readers against Python's csv and json modules, and against published data sets."""

import csv
import json
import os
import random
import subprocess

import pytest


@pytest.fixture
def probe(bin_dir, tmp_path):
    def run(*args):
        env = os.environ | {"ABLATE_CACHE": str(tmp_path / "cache")}
        result = subprocess.run([bin_dir / "table_probe", *args], env=env, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize(
    ("name", "separator", "has_header", "count"),
    [
        ("emotion/train.txt", ";", False, 16000),
        ("sst2/train.tsv", "\t", True, 67349),
        ("sst2/dev.tsv", "\t", True, 872),
        ("jigsaw/train_sample.csv", ",", True, 2367),
        ("banking77/train.csv", ",", True, 10003),
        ("banking77/test.csv", ",", True, 3080),
    ],
)
def test_published_files(probe, data_dir, name, separator, has_header, count):
    rows, lines = [], [1]
    with (data_dir / name).open(newline="", encoding="utf-8") as file:
        reader = csv.reader(file, delimiter=separator)
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + 1)
    table = probe(data_dir / name)
    assert len(table["rows"]) == count
    assert table["rows"] == rows[has_header:]
    assert table["lines"] == lines[has_header:-1]


def random_rows(seed):
    rng = random.Random(seed)
    pieces = ["a", "word", " ", ",", ";", "\t", "|", '"', "'", "\n", "\r\n", "é", "漢", "🙂", "\\", "NA"]
    return [["".join(rng.choices(pieces, k=rng.randrange(8))), str(rng.randrange(3))] for _ in range(20)]


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t"), ("a.txt", "|")])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_reads_what_python_writes(probe, tmp_path, name, separator, quoting):
    for seed, encoding in enumerate(["utf-8", "utf-8-sig", "utf-16", "utf-32"] * 2):
        rows = random_rows(seed)
        with (tmp_path / name).open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=separator, quoting=quoting).writerows([["text", "label"], *rows])
        assert probe(tmp_path / name, "text", "label")["rows"] == rows, seed


def test_reads_json_lines(probe, tmp_path):
    rows = random_rows(0)
    lines = [json.dumps({"text": text, "label": int(label)}) for text, label in rows]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert probe(tmp_path / "a.jsonl")["rows"] == rows


def test_emotion_is_the_same_in_both_formats(probe, data_dir):
    def load(*names):
        splits = zip(("train", "validation", "test"), names, strict=True)
        paths = [f"{key}={data_dir / 'emotion' / name}" for key, name in splits]
        return probe("--task", "classify", "tokenizer=characters", *paths)

    data = load("train.jsonl", "validation.jsonl", "test.jsonl")
    assert data["sizes"] == [16000, 2000, 2000]
    assert data["labels"] == ["anger", "fear", "joy", "love", "sadness", "surprise"]
    assert "validation: 5 of 2000 texts also occur in train" in data["warnings"]
    assert "test: 11 of 2000 texts also occur in train" in data["warnings"]
    assert load("train.txt", "val.txt", "test.txt")["digest"] == data["digest"]


def test_shakespeare_splits_at_nine_tenths(probe, data_dir):
    data = probe("--task", "causal_lm", "tokenizer=characters", f"train={data_dir / 'shakespeare' / 'input.txt'}")
    # The first character of the validation text is no target.
    assert data["tokens"] == [1115394 - 111539, 111539 - 1, 0]
