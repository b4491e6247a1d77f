"""Users' text stays text when another program reads the report."""

import csv
import io
import json
import subprocess

from markdown_it import MarkdownIt

NAMES = [
    *("<script>alert(1)</script>", "a|b", "a\\|b", "=1+1", "-2+3", "@x", 'say "hi", twice', "&lt;", "`code`"),
    *("layers.*.heads.*", "_a_", "roc_auc", "__a__b", "[a](b)", "![a](b)", "~~a~~", "# a", "> a", "a\\"),
    *("- a", "+ a", "1. a", "2) a", "---", "-- -", "-", "[a]: b", "注意"),
]


def render(bin_dir, form):
    arguments = [word for name in NAMES for word in (name, "0.5 0.6 nan")]
    return subprocess.check_output([bin_dir / "report_probe", form, "0", *arguments], text=True)


def test_markdown(bin_dir):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render(bin_dir, "md"))
    spans = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for span in spans for child in span} == {"text"}
    assert sum(token.type.endswith("list_open") for token in tokens) == 1
    texts = ["".join(child.content for child in span) for span in spans]
    # Once in each of three tables, once under changes, and once as a note.
    assert {name: texts.count(name) for name in NAMES} == dict.fromkeys(NAMES, 5)


def test_csv(bin_dir):
    names = [row["variant"] for row in csv.DictReader(io.StringIO(render(bin_dir, "csv")))]
    assert names == ["'" + name if name[0] in "=+-@" else name for name in NAMES]


def test_json(bin_dir):
    rows = json.loads(render(bin_dir, "json"))["variants"]
    assert [row["name"] for row in rows] == NAMES
    assert rows[0]["seeds"] == [0, 1, 2]
    assert rows[0]["values"] == [0.5, 0.6, None]
    assert rows[0]["states"] == ["finished", "finished", "diverged"]
