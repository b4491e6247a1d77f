"""`ablate data show` and studies on files that pyarrow, datasets and TensorFlow wrote."""

import base64
import csv
import datetime
import decimal
import gzip
import io
import json
import os
import struct
import subprocess

import datasets
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from PIL import Image

ROWS = [{"text": f'row {i} é🙂\n"{"x" * (i % 7)}"', "label": i % 3} for i in range(600)]
CLASSES = ["zebra", "ant", "moth"]


@pytest.fixture
def rows_of(ablate):
    def read(path):
        return [json.loads(line) for line in ablate("data", "show", path, "--json").stdout.split("\n")[:-1]]

    return read


@pytest.fixture
def load(bin_dir, tmp_path):
    def run(task="classify", status=0, **keys):
        words = [f"{key}={value}" for key, value in keys.items()]
        command = [bin_dir / "table_probe", "--task", task, "tokenizer=characters", *words]
        env = os.environ | {"ABLATE_CACHE": str(tmp_path / "cache")}
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout) if status == 0 else result.stderr

    return run


def with_classes(rows, names=CLASSES):
    return datasets.Dataset.from_list(rows).cast_column("label", datasets.ClassLabel(names=names))


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("emotion/train.txt", 16000),
        ("emotion/validation.jsonl", 2000),
        ("emotion/*.jsonl", 20000),
        ("sst2/train.tsv", 67349),
        ("sst2/dev.tsv", 872),
        ("jigsaw/train_sample.csv", 2367),
        ("banking77/train.csv", 10003),
        ("banking77/test.csv", 3080),
        ("tfrecord/cifar10_*.tfrecord", 256),
        ("tfrecord/penguins.tfrecord.gz", 100),
        ("save-to-disk/train", 3257),
        ("save-to-disk/validation", 374),
        ("save-to-disk/test", 1421),
    ],
)
def test_counts_the_rows_of_published_sets(ablate, data_dir, name, count):
    assert f"  rows     {count}\n" in ablate("data", "show", data_dir / name).stdout


@pytest.mark.parametrize("name", ["shakespeare/input.txt", "wikitext2/valid.txt", "wikitext2/test.txt"])
def test_prose_is_one_text_a_line(rows_of, data_dir, name):
    lines = [line for line in (data_dir / name).read_text().split("\n") if line.strip()]
    assert [list(row.values()) for row in rows_of(data_dir / name)] == [[line] for line in lines]


def test_show_counts_labels_lengths_and_missing_cells(ablate, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"Title\nid;text;label\n1;caf\xe9;yes\n2;ab;no\n3;;yes\n"))
    result = ablate("data", "show", tmp_path / "a.csv.gz")
    assert result.stdout.split("\n")[1:] == [
        "  read as  columns with ';' between them, header on line 2, Windows-1252, gzip",
        "  rows     3",
        "",
        "columns",
        "  id     numbers from 1 to 3",
        "  text   text of 2 to 4 characters (median 2, 95% up to 4); 1 missing",
        "  label  text of 2 to 3 characters (median 3, 95% up to 3)",
        "",
        "values of label",
        "  yes  2   66.7%",
        "  no   1   33.3%",
        "",
    ]
    assert "a.csv.gz:2: this is taken as the header" in result.stderr


def test_csv_spectrum(rows_of, data_dir):
    paths = sorted((data_dir / "csv-spectrum/json").glob("*.json"))
    assert len(paths) == 11
    for path in paths:
        expected = json.loads(path.read_text())
        assert rows_of(data_dir / "csv-spectrum/csvs" / f"{path.stem}.csv") == expected, path.name
        assert rows_of(path) == expected, path.name


def test_the_parquet_file_has_its_expected_values(rows_of, data_dir):
    with (data_dir / "parquet/delta_encoding_optional_column_expect.csv").open(newline="") as file:
        expected = list(csv.reader(file))[1:]
    rows = rows_of(data_dir / "parquet/delta_encoding_optional_column.parquet")
    assert [["" if value is None else str(value) for value in row.values()] for row in rows] == expected


@pytest.mark.parametrize("name", ["datapage_v2.snappy", "list_columns", "nulls.snappy"])
def test_parquet_files_as_pyarrow_reads_them(rows_of, data_dir, name):
    path = data_dir / "parquet" / f"{name}.parquet"
    assert rows_of(path) == pq.read_table(path).to_pylist()


def test_arrow_types(rows_of, tmp_path):
    plain = {
        "large": pa.array(["a", None], pa.large_string()),
        "coded": pa.array(["b", "b"]).dictionary_encode(),
        "unsigned": pa.array([2**64 - 1, 0], pa.uint64()),
        "single": pa.array([0.5, -1e10], pa.float32()),
        "double": [0.1, 1e-300],
        "flag": [True, False],
        "pairs": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
        "nested": [{"a": ["x", None], "b": {"c": 1}}, None],
    }
    spelled = {
        "bytes": ([b"text", b"\xff\x00"], ["text", "/wA="]),
        "day": ([datetime.date(2024, 2, 29), None], ["2024-02-29", None]),
        "price": ([decimal.Decimal("1.50"), None], ["1.50", None]),
    }
    table = pa.table(plain | {name: values for name, (values, _) in spelled.items()})
    expected = pa.table(plain | {name: values for name, (_, values) in spelled.items()}).to_pylist()
    pq.write_table(table, tmp_path / "a.parquet")
    pyarrow.feather.write_feather(table, tmp_path / "a.feather")
    assert rows_of(tmp_path / "a.parquet") == expected
    assert rows_of(tmp_path / "a.feather") == expected


def test_every_format_gives_the_same_examples(rows_of, load, tmp_path):
    table = pa.Table.from_pylist(ROWS)
    (tmp_path / "a.jsonl").write_bytes(json_lines(ROWS))
    (tmp_path / "a.json").write_text(json.dumps(ROWS, indent=2))
    halves = [json_lines(ROWS[:100]), json_lines(ROWS[100:])]
    (tmp_path / "a.jsonl.gz").write_bytes(b"".join(map(gzip.compress, halves)))
    (tmp_path / "a.jsonl.zst").write_bytes(b"".join(pa.compress(half, "zstd", asbytes=True) for half in halves))
    pq.write_table(table, tmp_path / "no-extension", row_group_size=270, compression="zstd")
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=250)
    (tmp_path / "shards").mkdir()
    for shard in range(3):
        pq.write_table(table.slice(shard * 200, 200), tmp_path / f"shards/part-{shard}.parquet")
    datasets.Dataset.from_list(ROWS).save_to_disk(tmp_path / "saved", num_shards=2)
    # Leaves a cache file in the folder, which is no part of the data.
    datasets.load_from_disk(tmp_path / "saved").map(lambda row: {"label": 0})

    digest = load(train=tmp_path / "a.jsonl")["digest"]
    for name in ["a.json", "a.jsonl.gz", "a.jsonl.zst", "no-extension", "a.arrow", "shards", "shards/*", "saved"]:
        assert rows_of(tmp_path / name) == ROWS, name
        assert load(train=tmp_path / name)["digest"] == digest, name


def test_a_saved_folder_gives_its_splits_and_class_names(ablate, rows_of, load, data_dir):
    folder = data_dir / "save-to-disk"
    data = load(train=folder, validation=folder, test=folder)
    assert data["sizes"] == [3257, 374, 1421]
    assert data["labels"] == ["anger", "joy", "optimism", "sadness"]
    test = datasets.load_from_disk(folder / "test")
    assert rows_of(folder / "test") == [row | {"label": data["labels"][row["label"]]} for row in test]
    assert ablate("data", "show", folder).stdout.count("4 named classes") == 3
    assert "name one, as in" in ablate("data", "show", folder, "--json", status=2).stderr


def test_classes_are_matched_by_name_and_else_by_number(load, tmp_path):
    with_classes(ROWS).to_parquet(tmp_path / "train.parquet")
    turned = [row | {"label": 2 - row["label"]} for row in ROWS]
    with_classes(turned, CLASSES[::-1]).to_parquet(tmp_path / "turned.parquet")
    with_classes(ROWS, ["a", "b", "c"]).to_parquet(tmp_path / "renamed.parquet")
    with_classes(ROWS, ["ant", "b", "c"]).to_parquet(tmp_path / "clash.parquet")
    (tmp_path / "numbers.jsonl").write_bytes(json_lines(ROWS))
    (tmp_path / "names.jsonl").write_bytes(json_lines(row | {"label": CLASSES[row["label"]]} for row in ROWS))

    train = tmp_path / "train.parquet"
    data = load(train=train, validation=train)
    assert data["labels"] == CLASSES
    for name in ["turned.parquet", "renamed.parquet", "numbers.jsonl", "names.jsonl"]:
        assert load(train=train, validation=tmp_path / name)["digest"] == data["digest"], name
    assert "clash.parquet:2: label 'b' is not one of" in load(
        train=train, validation=tmp_path / "clash.parquet", status=2
    )

    with_classes([*ROWS[:4], {"text": "secret", "label": -1}]).to_parquet(tmp_path / "hidden.parquet")
    data = load(train=train, validation=tmp_path / "hidden.parquet")
    assert data["sizes"][1] == 4
    assert "hidden.parquet:5: 1 of the file's 5 labels is '-1', which is taken as no label" in data["warnings"][0]


def test_tags_keep_their_names(rows_of, load, tmp_path):
    tags = datasets.List(datasets.ClassLabel(names=["O", "B-PER", "I-PER"]))
    rows = [{"text": ["Ada", "ran"], "label": [1, 0]}] * 10
    datasets.Dataset.from_list(rows).cast_column("label", tags).to_parquet(tmp_path / "a.parquet")
    assert rows_of(tmp_path / "a.parquet")[0] == {"text": ["Ada", "ran"], "label": ["B-PER", "O"]}
    assert load("tag", train=tmp_path / "a.parquet")["labels"] == ["O", "B-PER", "I-PER"]


def test_an_image_column_gives_the_bytes(rows_of, tmp_path):
    data = datasets.Dataset.from_dict({"image": [Image.new("L", (3, 2), 7)]})
    data.to_parquet(tmp_path / "a.parquet")
    stored = pq.read_table(tmp_path / "a.parquet")["image"][0]["bytes"].as_py()
    assert base64.b64decode(rows_of(tmp_path / "a.parquet")[0]["image"]) == stored


def test_tfrecords_that_tfx_wrote(rows_of, data_dir):
    rows = rows_of(data_dir / "tfrecord/cifar10_train.tfrecord")
    assert len(rows) == 128
    assert {row["label"] for row in rows} == set(range(10))
    for row in rows:
        assert Image.open(io.BytesIO(base64.b64decode(row["image"]))).convert("RGB").size == (32, 32)
    penguins = rows_of(data_dir / "tfrecord/penguins.tfrecord.gz")
    assert {row.pop("species") for row in penguins} == {0, 1, 2}
    assert all(len(row) == 4 and all(0 <= value <= 1 for value in row.values()) for row in penguins)


def test_a_damaged_tfrecord_is_named_with_its_position(ablate, data_dir, tmp_path):
    whole = (data_dir / "tfrecord/cifar10_test.tfrecord").read_bytes()
    second = 16 + struct.unpack_from("<Q", whole)[0]

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]

    for reason, damaged in [
        ("the checksum of its length is wrong", flipped(second)),
        ("the checksum of its data is wrong", flipped(second + 100)),
        ("the file ends inside it", whole[: second + 100]),
    ]:
        (tmp_path / "a.tfrecord").write_bytes(damaged)
        message = ablate("data", "show", tmp_path / "a.tfrecord", status=2).stderr
        assert f"a.tfrecord:2: record 2, at byte {second}, is damaged: {reason}" in message


def test_damaged_files_are_named(ablate, tmp_path):
    def refusal(name, content):
        (tmp_path / name).write_bytes(content)
        return ablate("data", "show", tmp_path / name, status=2).stderr

    path = tmp_path / "whole.parquet"
    pq.write_table(pa.Table.from_pylist(ROWS), path, row_group_size=200, compression="none", write_page_checksum=True)
    whole = path.read_bytes()
    assert "a.parquet:201: the rows from 201 on cannot be read" in refusal(
        "a.parquet", whole.replace(b"row 333", b"row 334")
    )
    assert "a.parquet: the file is damaged or cut short" in refusal("a.parquet", whole[:-100])
    packed = gzip.compress(json_lines(ROWS))
    assert f"a.jsonl.gz: the compressed data is damaged near byte {len(packed) - 9}" in refusal(
        "a.jsonl.gz", packed[:-9]
    )
    assert "incorrect data check" in refusal("a.jsonl.gz", packed[:-8] + b"\0\0\0\0" + packed[-4:])
    assert "it ends too soon" in refusal("a.jsonl.zst", pa.compress(json_lines(ROWS), "zstd", asbytes=True)[:-5])
    endless = gzip.compress(b'text\n"') + gzip.compress(b"a" * 10**7) * 1000
    assert "a.csv.gz:2: this row is longer than 100 MB" in refusal("a.csv.gz", endless)


def test_no_thread_outlives_reading_arrow(load, tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "a.parquet", row_group_size=100)
    pyarrow.feather.write_feather(pa.Table.from_pylist(ROWS), tmp_path / "a.feather", compression="zstd")
    assert load(train=tmp_path / "a.parquet", validation=tmp_path / "a.feather")["threads"] == 1
