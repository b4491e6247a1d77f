"""The tables and figures of every design, as pdflatex and a reader of PDF see them. The studies are made up."""

import re
import subprocess
from statistics import mean
from xml.etree import ElementTree

import pytest
from cli.studies import read_csv, read_json, results

DESIGNS = [
    *["plain", "seven", "names", "rows", "columns", "metrics", "across", "mixed", "settings"],
    *["ladder", "grid", "folds", "adaptive", "scaling", "budgets"],
]
COLUMN = 219  # points, in the ACL's style
# These faces are wider than Times, and the article's page is short.
PREAMBLES = {
    "latin modern": r"\documentclass[twocolumn,11pt]{article}\usepackage[T1]{fontenc}\usepackage{lmodern}",
    "computer modern": r"\documentclass[twocolumn]{article}",
}


@pytest.fixture(scope="module")
def made_up(bin_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("designs")
    subprocess.run([bin_dir / "designs_probe", folder, *DESIGNS], check=True)
    return folder


@pytest.fixture
def typeset(program, tmp_path):
    """In columns of 219 points, with no complaint."""

    def run(preamble, body):
        layout = rf"\setlength{{\columnsep}}{{18pt}}\setlength{{\textwidth}}{{{2 * COLUMN + 18}pt}}\pagestyle{{empty}}"
        (tmp_path / "paper.tex").write_text(rf"{preamble}{layout}\begin{{document}}{body}\end{{document}}")
        command = [program("pdflatex"), "-halt-on-error", "-no-shell-escape", "paper.tex"]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=True).stdout
        assert not re.findall("Overfull.*|.*too large.*|.*pdfTeX warning.*", log)
        return tmp_path / "paper.pdf"

    return run


def words_of(program, pdf):
    """Each with its left, top, right and bottom edge, and then the page's width and height."""
    page = ElementTree.fromstring(subprocess.check_output([program("pdftotext"), "-bbox", pdf, "-"])).find(".//{*}page")
    words = [(word.text, *(float(word.get(edge)) for edge in ["xMin", "yMin", "xMax", "yMax"])) for word in page]
    return words, float(page.get("width")), float(page.get("height"))


def first_table(folder):
    return (folder / "table.tex").read_text().partition(r"\end{table}")[0]


@pytest.mark.parametrize("face", PREAMBLES)
def test_every_table_fits_a_column_with_booktabs_alone(made_up, typeset, program, face):
    body = "".join(rf"\input{{{made_up}/{design}/table}}\clearpage" for design in DESIGNS)
    paper = typeset(PREAMBLES[face] + r"\usepackage{booktabs}", body)
    text = subprocess.check_output([program("pdftotext"), paper, "-"], text=True)
    assert all(f"variant-{number}\n" in text.replace(" ", "\n") for number in range(100))
    for design in DESIGNS:
        source = (made_up / design / "table.tex").read_text()
        assert "table*" not in source and set(re.findall(r"\\fontsize{(\d+)}", source)) <= {"8", "9"}


def test_the_table_has_the_results_with_the_best_in_bold(made_up):
    variants, table = results(made_up / "plain"), first_table(made_up / "plain")
    rows = {line.split(" & ")[0]: line for line in table.splitlines() if line.endswith(r"\\")}
    for name, variant in variants.items():
        assert f"{variant['mean']:.3f}" in rows[name] and rf"$\pm$\,{variant['sd']:.3f}" in rows[name]
        assert ("textbf" in rows[name]) == (name == max(variants, key=lambda each: variants[each]["mean"]))
        assert ("^{*}" in rows[name]) == (variant["verdict"] in ("better", "worse"))
    low, high = variants["rotary"]["ci"]
    assert rf"+{(low + high) / 2:.3f}\,$\pm$\,{(high - low) / 2:.3f}" in rows["rotary"]
    caption, _, note = table.partition(r"\label")
    assert "Training FLOPs differ" in note.partition(r"\end{tabular}")[2] and "FLOPs differ" not in caption
    # Where lower is better, and in each setting by its own metric.
    assert re.search(r"no-attention & .* & .* & \\textbf{0\.4", first_table(made_up / "mixed"))


def test_a_figure_says_the_same_in_both_forms_and_no_label_is_cut_or_covered(made_up, program):
    designs = ["seven", "names", "across", "settings", "grid", "budgets"]
    for pdf in [pdf for design in designs for pdf in (made_up / design).glob("*.pdf")]:
        words, width, height = words_of(program, pdf)
        drawn = " ".join(each.text for each in ElementTree.parse(pdf.with_suffix(".svg")).findall("{*}text"))
        assert sorted("".join(word[0] for word in words)) == sorted(drawn.replace(" ", "")), pdf
        # Poppler's boxes reach from the font's highest accent to its lowest tail.
        boxes = [(text, left + 1, top + 1.5, right - 1, bottom - 1.5) for text, left, top, right, bottom in words]
        for i, (text, left, top, right, bottom) in enumerate(boxes):
            assert left > 0 and top > 0 and right < width and bottom < height, (pdf, text)
            assert not [b for b in boxes[:i] if b[1] < right and left < b[3] and b[2] < bottom and top < b[4]], (
                pdf,
                text,
            )


def test_figures_go_into_a_paper_with_their_font(made_up, typeset, program):
    figures = [pdf for design in ["names", "budgets"] for pdf in sorted((made_up / design).glob("*.pdf"))]
    body = "".join(rf"\noindent\includegraphics{{{pdf}}}\par\newpage" for pdf in figures)
    paper = typeset(PREAMBLES["computer modern"] + r"\usepackage{graphicx}", body)
    fonts = subprocess.check_output([program("pdffonts"), paper], text=True).splitlines()[2:]
    assert len(fonts) == len(figures) and all(
        re.search(r"CID TrueType +Identity-H +yes yes yes", font) for font in fonts
    )
    command = [program("pdftoppm"), "-gray", "-r", "72", made_up / "names/forest.pdf"]
    picture = subprocess.run(command, capture_output=True, check=True)
    _, size, _, pixels = picture.stdout.split(b"\n", 3)
    width = int(size.split()[0])
    # The names stand at the left, where nothing else is drawn.
    assert picture.stderr == b"" and sum(pixel < 128 for i, pixel in enumerate(pixels) if i % width < width // 3) > 100


def test_the_same_study_gives_the_same_bytes(made_up, bin_dir, tmp_path):
    subprocess.run([bin_dir / "designs_probe", tmp_path, "plain"], check=True)
    assert all(
        file.read_bytes() == (made_up / "plain" / file.name).read_bytes() for file in (tmp_path / "plain").iterdir()
    )


def test_the_designs_figures_hold_their_results(made_up):
    whole = read_json(made_up / "across/results.json")
    drawn = {(row["variant"], row["name"]): row for row in read_csv(made_up / "across/settings.csv")}
    for setting in [*whole["settings"], whole | {"name": "average"}]:
        for variant in setting["variants"][1:]:
            row = drawn[variant["name"], setting["name"]]
            assert [float(row[key]) for key in ["difference", "ci_low", "ci_high"]] == [
                variant["delta"],
                *variant["ci"],
            ]

    gains = [row for row in read_csv(made_up / "mixed/settings.csv") if row["variant"] == "rotary"]
    assert mean(float(row["difference"]) for row in gains[:-1]) == pytest.approx(float(gains[-1]["difference"]))

    cells = results(made_up / "grid")
    points = read_csv(made_up / "grid/interaction.csv")
    assert len(points) == 6
    for row in points:
        assert float(row["test accuracy"]) == cells[f"{row['series']},layers={row['model.layers']}"]["mean"]

    lines = {row["series"] for row in read_csv(made_up / "scaling/scaling.csv")}
    assert lines == {"baseline", "baseline (fit)", "baseline (fit, extrapolated)", "gated", "gated (fit)", "idle"}
    assert len(list((made_up / "budgets").glob("iso-flop*.pdf"))) == 3


def test_the_page_shows_every_design_without_scrolling(made_up, page):
    for design in ["across", "settings", "grid", "budgets", "metrics"]:
        page.goto((made_up / design / "report.html").as_uri())
        tables = page.locator("#results .table, .added .table")
        assert tables.count() > 1
        assert tables.evaluate_all("tables => tables.every(table => table.scrollWidth <= table.clientWidth)"), design
    assert page.problems == []
