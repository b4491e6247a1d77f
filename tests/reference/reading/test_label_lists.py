"""A list in a cell, as Python's libraries write it, reads as the same list in JSON does."""

import json
import subprocess

import datasets
import numpy as np
import pandas as pd
import pytest
import torch

NAMES = [["joy", "it's"], [], ["joy"], ['a "b", c', "é\u200b🙂\U000e0001", "back\\slash", "it's"]]
FLAGS = np.random.default_rng(0).integers(0, 2, (6, 50)).tolist()
WORDS = [["It", "'s", '"', "[", "]", ",", "...", "None", "\\"] * 4, ["1", "2"]]
TAGS = [["O", "B-X", "I-X"] * 12, ["B-X", "O"]]

IN_ORDER = {
    "json": json.dumps,
    "list": str,
    "tuple": lambda items: str(tuple(items)),
    "ascii": ascii,
    "numpy": lambda items: str(np.array(items)),
    "numpy's repr": lambda items: repr(np.array(items)),
    "objects": lambda items: repr(np.array(items, dtype=object)),
    "numpy's scalars": lambda items: str(list(np.array(items))),
}
OF_NAMES = {
    "set": lambda items: str(set(items)),
    "frozenset": lambda items: str(frozenset(items)),
    "keys": lambda items: str(dict.fromkeys(items).keys()),
    "bytes": lambda items: str([item.encode() for item in items]),
}
OF_FLAGS = {
    "floats": lambda items: str(np.array(items, dtype=np.float32)),
    "booleans": lambda items: str(np.array(items, dtype=bool)),
    "numpy's booleans": lambda items: str(list(np.array(items, dtype=bool))),
    "index": lambda items: repr(pd.Index(items)),
    "one row": lambda items: str(np.array([items])),
    "tensor": lambda items: str(torch.tensor(items, dtype=torch.float64)),
    "tensors": lambda items: str(list(torch.tensor(items, dtype=torch.int8))),
    "commas": lambda items: ",".join(map(str, items)),
    "spaces": lambda items: " ".join(map(str, items)),
}


@pytest.fixture
def read(bin_dir, tmp_path):
    def probe(task, path, status=0):
        command = [
            bin_dir / "table_probe",
            "--task",
            task,
            "tokenizer=characters",
            f"train={path}",
            f"validation={path}",
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status else json.loads(done.stdout)["digest"]

    def from_rows(task, texts, labels, write=None, status=0):
        frame = pd.DataFrame({"text": texts or [f"row {i}" for i in range(len(labels))], "label": labels})
        path = tmp_path / ("a.csv" if write else "a.jsonl")
        write(frame, path) if write else frame.to_json(path, orient="records", lines=True)
        return probe(task, path, status)

    return from_rows


def spelled(spell):
    def write(frame, path):
        frame.map(lambda cell: spell(cell) if isinstance(cell, list) else cell).to_csv(path, index=False)

    return write


def by_datasets(frame, path):
    datasets.Dataset.from_pandas(frame).to_csv(path)


@pytest.mark.parametrize(
    ("task", "texts", "labels", "spellings"),
    [
        ("multilabel", None, NAMES, IN_ORDER | OF_NAMES),
        ("multilabel", None, FLAGS, IN_ORDER | OF_FLAGS),
        ("regress", None, [[0.25, -1.5], [1e-5, 200.0]], IN_ORDER),
        ("tag", WORDS, TAGS, IN_ORDER),
    ],
    ids=["names", "multi-hot", "targets", "tags"],
)
def test_each_spelling_gives_the_same_data(read, task, texts, labels, spellings):
    expected = read(task, texts, labels)
    writers = {name: spelled(spell) for name, spell in spellings.items()} | {"datasets": by_datasets}
    assert {name: read(task, texts, labels, write) for name, write in writers.items()} == dict.fromkeys(
        writers, expected
    )


def test_multi_hot_lists_are_the_lists_of_their_places(read):
    assert read("multilabel", None, [[0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]) == read(
        "multilabel", None, [[1, 3], [0], [2], []]
    )


def test_labels_as_pandas_shows_them(read):
    labels = [["science fiction", "drama"], [], ["drama"]]
    shown = spelled(lambda items: pd.Series([items]).to_string(index=False))
    assert read("multilabel", None, labels, shown) == read("multilabel", None, labels)


def test_an_index_whose_quotes_pandas_left_bare_is_refused(read):
    said = read("multilabel", None, NAMES, spelled(OF_FLAGS["index"]), status=2)
    assert "the list in the column 'label' is cut off, nested or badly quoted" in said


def test_an_array_that_numpy_shortened_is_refused(read):
    said = read("multilabel", None, [[0, 1] * 501] * 2, by_datasets, status=2)
    assert "a.csv:2: the list in the column 'label' was printed with ..." in said
