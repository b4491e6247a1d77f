"""report.html, its figures, and the table for LaTeX."""

import csv
import io
import json
import shutil
import subprocess
from statistics import mean
from xml.etree import ElementTree

import pytest
from cli.studies import column, read_csv, read_json, results, write_study
from traps import LABELS, NAMES

FIGURES = ["forest", "flops", "dose-train.weight_decay", "training-loss", "validation", "roc", "confusion-0"]


def test_the_page_is_whole_in_itself_and_keeps_names_as_text(page, study):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((study / "report.html").as_uri())
    assert requests == [page.url] and page.locator("script, i").count() == 0
    assert page.locator("h1").inner_text() == "<script>a_b&c%"
    assert page.locator("main > section").first.get_attribute("class") == "findings"
    assert page.locator("h2").all_inner_texts()[-2:] == ["Methods", "Reproducing it"]
    rows = [row.split("\t") for row in page.locator("#results tbody tr").all_inner_texts()]
    variants = results(study)
    assert set(NAMES) < set(variants)
    for row, (name, variant) in list(zip(rows, variants.items(), strict=True))[1:]:
        assert name.endswith(row[0]) and row[-1] == variant["verdict"]
        assert float(row[7].split(" ± ")[0]) == pytest.approx(variant["mean"], abs=1e-3)
    drawn = page.locator("figure").evaluate_all("figures => figures.map(figure => figure.id)")
    assert {path.name for path in (study / "figures").iterdir()} == {
        f"{name}.{kind}" for name in drawn for kind in ["svg", "pdf", "csv"]
    }
    assert set(FIGURES) < set(drawn)
    assert {name.split("-")[1] for name in drawn if "knockout" in name} == {
        "sweep",
        "heads",
        "pruning",
        "probe",
        "attention",
    }
    assert "newly gets wrong" in page.content() and LABELS["more"] in page.locator(".examples").first.text_content()
    assert page.locator("#results .table").evaluate("table => table.scrollWidth <= table.clientWidth")
    for width in [1280, 380]:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.problems == []


def test_each_figure_is_an_svg_with_its_csv_and_no_name_is_markup_or_a_formula(ablate, study):
    texts = {}
    for file in (study / "figures").glob("*.svg"):
        elements = list(ElementTree.parse(file).iter())
        assert not [each for each in elements if each.tag.endswith("script")]
        texts[file.stem] = {each.text for each in elements}
    assert set(NAMES) < texts["forest"] and set(LABELS.values()) < texts["confusion-0"]
    tables = [file.read_text() for file in (study / "figures").glob("*.csv")]
    cells = {
        cell
        for table in [*tables, ablate("report", study, "--format", "csv").stdout]
        for row in csv.reader(io.StringIO(table))
        for cell in row
    }
    assert "'=1+1" in cells and not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_the_figures_hold_the_runs_numbers(study):
    variants = results(study)
    forest = [row for row in read_csv(study / "figures/forest.csv") if row["variant"] == "a_b&c%"]
    ours, base = variants["a_b&c%"], variants["baseline"]
    differences = [value - other for value, other in zip(ours["values"], base["values"], strict=True)]
    assert [float(row["difference"]) for row in forest] == pytest.approx([ours["delta"], *differences], rel=1e-4)
    assert [float(forest[0][end]) for end in ["ci_low", "ci_high"]] == pytest.approx(ours["ci"], rel=1e-4)

    predictions = [read_csv(run / "predictions.csv") for run in sorted((study / "runs/baseline").iterdir())]
    matrix = read_csv(study / "figures/confusion-0.csv")
    assert sum(float(cell["mean_count"]) for cell in matrix) == pytest.approx(len(predictions[0]), rel=1e-4)
    for cell in matrix:
        counts = [
            sum((row["label"], row["prediction"]) == (cell["label"], cell["prediction"]) for row in rows)
            for rows in predictions
        ]
        assert float(cell["mean_count"]) == pytest.approx(mean(counts), rel=1e-4)


def test_the_command_gives_the_stored_page_and_counts_the_seeds_that_are_needed(ablate, study):
    page = ablate("report", study, "--format", "html").stdout
    assert page == (study / "report.html").read_text()
    needed = {name: each["seeds_needed"] for name, each in results(study).items() if each["seeds_needed"]}
    assert needed
    for seeds in needed.values():
        assert seeds > 3 and f"with about {seeds} seeds" in page


def with_unequal_costs(study, out):
    """The widest table: no column can go into the caption."""
    shutil.copytree(study, out)
    manifest = read_json(out / "study.json")
    del manifest["crc32c"]
    for i, variant in enumerate(manifest["variants"]):
        variant |= {key: variant[key] * (i + 1) for key in ["flops", "training_tokens", "training_flops"]}
        variant["tuned"] = True
    (out / "study.json").write_text(json.dumps(manifest))
    return out


@pytest.mark.parametrize("equal_costs", [True, False])
def test_pdflatex_sets_the_table_within_a_column(ablate, program, study, tmp_path, equal_costs):
    study = study if equal_costs else with_unequal_costs(study, tmp_path / "out")
    ablate("report", study, "--format", "tex", "--output", tmp_path / "table.tex")
    paper = r"\documentclass[twocolumn]{article}\usepackage[T1]{fontenc}\usepackage{lmodern}"
    (tmp_path / "paper.tex").write_text(paper + r"\usepackage{booktabs}\begin{document}\input{table}\end{document}")
    command = [program("pdflatex"), "-halt-on-error", "-no-shell-escape", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log
    text = " ".join(subprocess.check_output([program("pdftotext"), tmp_path / "paper.pdf", "-"], text=True).split())
    assert all(name in text for name in [*NAMES, "<script>a_b&c%", "Note.", "learns nothing"])
    assert ("Every variant takes" in text) == equal_costs


def test_a_twin_a_diverged_cell_and_an_early_stop_mislead_no_one(ablate, tmp_path):
    grid = {"train.lr": [0.003, 0.01, 1e30]}
    study = write_study(tmp_path, seeds=3, grid=grid, variants={"few": {"data.sample": 20}})
    ablate("run", study, "--out", tmp_path)
    # As if this seed had stopped at its first evaluation.
    metrics = tmp_path / "runs/baseline/seed-0/metrics.csv"
    metrics.write_text("".join(metrics.read_text().splitlines(keepends=True)[:11]))
    ablate("run", study, "--out", tmp_path)
    page, table = (tmp_path / "report.html").read_text(), ablate("report", tmp_path, "--format", "tex").stdout
    assert "= baseline" in table and "3 of 12 runs diverged" in page and "Left out: 1 variant with a seed" in page
    assert len({variant["flops"] for variant in results(tmp_path).values()}) == 1
    ends = [column(run, "step")[-1] for run in (tmp_path / "runs/baseline").iterdir()]
    drawn = [row for row in read_csv(tmp_path / "figures/validation.csv") if "baseline" in row.values()]
    assert min(ends) < max(ends) == max(float(row["step"]) for row in drawn)
