"""The tutorial's commands run as they are written, and give the table that it shows."""

import json
import os
import re
import subprocess

import pytest
from studies import ROOT


def table_in(text):
    """Each variant's cells."""
    rows = (re.split(r" {2,}", line) for line in text.splitlines() if " ± " in line and "  " in line)
    return {name: cells for name, *cells in rows}


def test_from_a_csv_to_a_table(bin_dir, tmp_path):
    env = os.environ | {"PATH": f"{bin_dir}:{os.environ['PATH']}"}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
    printed = ""
    for language, text in blocks:
        if language == "sh":
            printed = subprocess.check_output(["bash", "-ec", text], cwd=tmp_path, env=env, text=True)
        elif language == "yaml":
            assert re.search(r"text: review\b.*\n *label: sentiment", (tmp_path / "reviews.yaml").read_text())
            (tmp_path / "reviews.yaml").write_text(text)
        else:
            shown, ours = table_in(text), table_in(printed)

    assert list(ours) == list(shown) == ["baseline", "no-positions", "rms-norm"]
    for name, cells in shown.items():
        assert ours[name][0] == cells[0], "parameters"
        assert float(ours[name][1].split()[0]) == pytest.approx(float(cells[1].split()[0]), abs=0.04)
        assert name == "baseline" or ours[name][-1] == cells[-1], "the verdict"
    assert "no-positions &" in (tmp_path / "table.tex").read_text()
    labels = [json.loads(line)["label"] for line in (tmp_path / "labels.jsonl").read_text().splitlines()]
    assert (len(labels), set(labels)) == (2000, {"negative", "positive"})
