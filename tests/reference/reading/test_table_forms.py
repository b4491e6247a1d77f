"""Workbooks, JSON tables and columns without names against pandas, and CoNLL against published files."""

import datetime
import gzip
import json
import re

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

FRAME = pd.DataFrame(
    {
        "text": ["plain", " a & <b>\nc ", "漢 🙂", "NA", "007", "tab\there"],
        "label": [0, 1, 2, 12345678901, -1, 1],
        "score": [0.5, 1e-5, 3.0, -2.25, 1e20, 0.1],
        "flag": [True, False] * 3,
    }
)


@pytest.fixture
def rows(ablate):
    def read(path, *settings):
        shown = ablate("data", "show", path, "--json", *(f"--set=data.{setting}" for setting in settings))
        return [json.loads(line) for line in shown.stdout.splitlines()]

    return read


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("place", [{}, {"startrow": 2, "startcol": 1}])
def test_a_workbook_gives_back_the_frame(rows, tmp_path, engine, place):
    FRAME.to_excel(tmp_path / "a.xlsx", engine=engine, index=False, **place)
    assert [{name: row[name] for name in FRAME} for row in rows(tmp_path / "a.xlsx")] == FRAME.to_dict("records")


@pytest.mark.parametrize("options", [{}, {"constant_memory": True}, {"date_1904": True}], ids=str)
def test_cells_are_read_as_a_spreadsheet_shows_them(rows, tmp_path, options):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "label"])
        sheet.write_rich_string(1, 0, "this is ", book.add_format({"bold": True}), "not", " good")
        sheet.write_formula(1, 1, '=IF(1,"bad","good")', None, "bad")
        sheet.write(2, 0, "a\rb _x000D_")
        sheet.write_formula(2, 1, "=NA()", None, "#N/A")
        sheet.write_datetime(4, 0, datetime.date(2024, 2, 29), book.add_format({"num_format": "d mmm yy"}))
        sheet.write(4, 1, 3, book.add_format({"num_format": '0 "days"'}))
    assert [list(row.values()) for row in rows(tmp_path / "a.xlsx")] == [
        ["this is not good", "bad"],
        ["a\rb _x000D_", None],
        ["2024-02-29", 3],
    ]


def test_the_sheet_with_the_columns_is_read_unless_one_is_named(ablate, rows, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    for name in ["Old", "Train", "Test"]:
        sheet = book.create_sheet(name)
        sheet.append(["text", "label"])
        sheet.append([name, 1])
    book["Old"].sheet_state = "hidden"
    book.save(path := tmp_path / "a.xlsx")
    assert "only 'Train' was read; data.sheet" in ablate("data", "show", path).stderr
    assert [rows(path, f"sheet={sheet}")[0]["text"] for sheet in ["test", 2]] == ["Test", "Old"]
    assert "did you mean 'Train'" in ablate("data", "show", path, "--set", "data.sheet=Trian", status=2).stderr


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize("indent", [0, 2])
def test_each_orient_of_json_gives_back_the_frame(rows, tmp_path, orient, indent):
    frame = FRAME.set_axis([10, 2, 33, 4, 0, 1])
    frame.to_json(tmp_path / "a.json", orient=orient, indent=indent)
    found = [{name: row[name] for name in frame} for row in rows(tmp_path / "a.json")]
    if orient == "split":  # its rows are lists of several types, whose items are all shown as texts
        found = [{name: cell if name == "text" else json.loads(cell) for name, cell in row.items()} for row in found]
    assert found == frame.to_dict("records")


def test_columns_without_names_hold_what_pandas_finds(rows, tmp_path):
    (path := tmp_path / "a.csv").write_text('v1,v2,,,\nham,"a, b",,,\nspam,c, d,,\nham,e,f,g,h\n')
    expected = json.loads(pd.read_csv(path).to_json(orient="values"))
    assert [list(row.values()) for row in rows(path)] == expected


@pytest.mark.parametrize(
    ("name", "count"), [("wnut17train.conll", 3394), ("emerging.dev.conll", 1009), ("emerging.test.annotated", 1287)]
)
def test_wnut_is_read_by_sentence(rows, data_dir, name, count):
    path = data_dir / "wnut17" / name
    sentences = rows(path)
    assert len(sentences) == count
    pairs = [list(pair) for row in sentences for pair in zip(row["words"], row["tags"], strict=True)]
    assert pairs == [line.split("\t") for line in path.read_text().split("\n") if line.strip()]


@pytest.mark.parametrize(("split", "count"), [("dev", 2001), ("test", 2077)])
def test_universal_dependencies_are_read_by_sentence(rows, data_dir, split, count):
    path = data_dir / "ud" / f"en_ewt-ud-{split}.conllu.gz"
    sentences = rows(path)
    assert len(sentences) == count
    pairs = [pair for row in sentences for pair in zip(row["form"], row["upos"], strict=True)]
    assert pairs == re.findall(r"(?m)^\d+\t([^\t]*)\t[^\t]*\t([^\t]*)", gzip.decompress(path.read_bytes()).decode())
