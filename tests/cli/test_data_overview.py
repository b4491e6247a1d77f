"""`plan` and `run` begin by showing what was read."""

from collections import Counter

from studies import SIZES, read_csv, write_study


def lines_of(result):
    return [" ".join(line.split()) for line in result.stderr.splitlines()]


def test_rows_classes_and_an_example_come_first(ablate, tmp_path):
    study = write_study(tmp_path, variants={"few": {"data.sample": 10}, "wide": {"model.width": 32}})
    train = read_csv(tmp_path / "train.csv")
    counts = Counter(row["label"] for row in train)
    planned = lines_of(ablate("plan", study, "--no-compile", "--json"))
    assert [line for line in planned if line.startswith("data")] == ["data:", "data of few:"]
    for line, (split, rows) in zip(planned[1:4], SIZES.items(), strict=True):
        assert line.startswith(f"{split} {rows} rows, ") and line.endswith(f"{split}.csv")
    assert planned[4] == f"classes 2; in train: less ({counts['less']}), more ({counts['more']})"
    assert planned[5].endswith(f"{' '.join(train[0]['text'].replace(' ', '▁'))} -> {train[0]['label']}")
    assert planned[7].startswith("train 10 rows")
    assert lines_of(ablate("run", write_study(tmp_path), "--out", tmp_path / "out"))[:6] == planned[:6]


def test_each_task_shows_its_labels(ablate, tmp_path):
    def shown(task, name, content, **data):
        (tmp_path / name).write_text(content)
        files = dict.fromkeys(SIZES, name)
        return lines_of(ablate("plan", write_study(tmp_path, task=task, data=files | data), "--no-compile"))

    tags = shown("tag", "a.conll", "ab B-X\nc O\n\nc O\nc O\n")
    assert tags[4] == "tags 2; in train: B-X (1), O (3)"
    assert "a/B-X b" in tags[5]
    table = "text,a,b\n\x1b[0m,1,0\ny,1,1\nz,0,0\n"
    flags = shown("multilabel", "a.csv", table, label=["a", "b"])
    assert flags[4] == "labels 2; in train: a (2), b (1)"
    assert flags[5].endswith("-> [a]") and "\x1b" not in flags[5]
    assert shown("regress", "a.csv", table, label="b")[4] == "outputs in train: b from 0 to 1"
    many = shown("classify", "a.csv", "text,label\nx,c29\n" + "".join(f"x,c{i}\n" for i in range(30)))
    assert many[4].startswith("classes 30; in train: c29 (2), ") and many[4].endswith(", and 10 more")
    prose = shown("causal_lm", "a.txt", "abc\n" * 100, max_length=80)
    assert prose[1].startswith("train one long text, 400 tokens")
    assert prose[4].startswith(r"example a b c \n a") and "(40 more)" in prose[4]


def test_tags_that_give_no_entity_f1_are_warned_of_before_training(ablate, tmp_path):
    def is_warned(inside, outside, **data):
        (tmp_path / "a.conll").write_text(f"ab {inside}\nc {outside}\n\nc {outside}\nc {outside}\n")
        study = write_study(tmp_path, task="tag", data=dict.fromkeys(SIZES, "a.conll") | data)
        planned = ablate("plan", study, "--no-compile", "--set", "compare.metric=f1_entity")
        return "no run will have f1_entity" in planned.stdout

    assert is_warned("b-x", "o") and is_warned("1", "0")
    assert not is_warned("B-X", "O") and not is_warned("1", "0", labels=["O", "B-X"])
