"""`ablate compare`: files as people save them, its flags, and our own table of runs."""

import json

import pytest
from studies import read_json, write_study

CLEAN = """variant,seed,accuracy,loss
baseline,0,0.812,1.5
baseline,1,0.805,1.75
baseline,2,0.821,1.25
mine,0,0.853,1.25
mine,1,0.844,1.6
mine,2,0.865,1.125
"""
NUMBERS = ("name", "values", "mean", "sd", "delta", "ci", "p", "p_holm", "verdict")


@pytest.fixture
def compare(ablate, tmp_path):
    def run(text, *flags, metric="accuracy", status=0):
        (tmp_path / "runs.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return ablate("compare", "runs.csv", "--metric", metric, *flags, status=status, cwd=tmp_path)

    return run


@pytest.fixture
def results(compare):
    return lambda *args, **options: json.loads(compare(*args, "--format=json", **options).stdout)


def numbers(found):
    return [{key: variant[key] for key in NUMBERS} for variant in found["variants"]]


def with_cells(change, column=2):
    header, *rows = (line.split(",") for line in CLEAN.splitlines())
    for row in rows:
        row[column] = change(row[column])
    return "\n".join(",".join(row) for row in [header, *rows])


FORMS = {
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": with_cells(lambda cell: f'"{cell.replace(".", ",")}"'),
    "per cent": with_cells(lambda cell: f"{100 * float(cell):.1f}%"),
    "per cent in French": with_cells(lambda cell: f"{100 * float(cell):.1f}\u202f%")
    .replace(",", ";")
    .replace(".", ","),
    "seeds as floats": with_cells(lambda cell: cell + ".0", 1),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "a title, and spaces": "My runs\n\n" + CLEAN.replace(",", ", ").replace("variant", "Variant"),
    "pandas's index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "reversed": "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    "joined to itself": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it(results, form):
    found = results(FORMS[form])
    assert found["variants"][1]["values"] == [0.853, 0.844, 0.865]
    assert numbers(found) == numbers(results(CLEAN))


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "#DIV/0!", "N/A"])
def test_a_run_without_a_number_withholds_the_verdict(results, cell):
    found = results(CLEAN.replace("0.844", cell))
    assert [found["variants"][1][key] for key in ("values", "verdict")] == [[0.853, None, 0.865], "inconclusive"]
    assert any("line 6" in note for note in found["notes"])


def test_amounts(results):
    cells = ['"1,200,000"', "1.2e6", "1.2M", '"1,200"', "1200", "1 200"]
    text = "\n".join(f"{line},{cell}" for line, cell in zip(CLEAN.splitlines(), ["FLOPs", *cells], strict=True))
    assert [variant["training_flops"] for variant in results(text)["variants"]] == [1.2e6, 1200]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (
            CLEAN.replace("0.844", "0.84 ± 0.01"),
            [],
            "runs.csv:6: '0.84 ± 0.01' in the column 'accuracy' is not a number",
        ),
        (CLEAN.replace("0.844", '"1,844"'), [], "runs.csv:6: '1,844' in the column 'accuracy' may or may not be 1.844"),
        (
            CLEAN.replace("0.844", "84.4").replace("0.812", "81.2%"),
            [],
            "runs.csv:6: '84.4' in the column 'accuracy' has no %",
        ),
        (CLEAN + "mine,1,0.9,1\n", [], "runs.csv:8: mine has this seed on line 6 too"),
        (CLEAN + "mine,mean,0.854,1\n", [], "runs.csv:8: 'mean' in the column 'seed'"),
        (CLEAN + "Total,,0.854,1\n", [], "runs.csv:8: the seed is ''"),
        (CLEAN + ",3,0.854,1\n", [], "runs.csv:8: this row has no variant"),
        (CLEAN + "Mine,3,0.854,1\n", [], "runs.csv:8: the variant 'Mine' is 'mine' on line 5"),
        (CLEAN.replace("variant", "model"), [], "has no column 'variant'"),
        (CLEAN.replace("accuracy", "acuracy"), [], "did you mean 'acuracy'?"),
        (CLEAN.splitlines()[0], [], "has no runs"),
        (CLEAN, ["--baseline=mien"], "did you mean 'mine'?"),
        (CLEAN, ["--pairs=mine,mine"], "name two of the file's variants"),
        (CLEAN.replace("loss", "cost"), ["--also=cost"], "cost:higher or cost:lower"),
        (CLEAN, ["--seeds=4,8"], "baseline has 3 seeds, and each variant must have 4 to 8"),
        (CLEAN.replace("mine,2", "mine,5"), ["--seeds=2,8"], "mine has seed 5 where another has seed 2"),
        (CLEAN, ["--alpha=5"], "--alpha is 5"),
        (CLEAN, ["--output=runs.csv"], "is not a report of ablate's"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(compare, text, flags, message):
    assert message in compare(text, *flags, status=2).stderr


def test_no_direction_is_guessed_in_silence(compare, results):
    doubted = compare(CLEAN, "--format=json", metric="loss")
    assert "--lower-is-better" in doubted.stderr
    assert json.loads(doubted.stdout)["higher_is_better"]
    assert "--lower-is-better" in compare(CLEAN, metric="loss").stdout
    assert results(CLEAN, "--lower-is-better", metric="loss")["warnings"] == []
    assert [(each["metric"], each["higher_is_better"]) for each in results(CLEAN, "--also=loss")["also"]] == [
        ("loss", False)
    ]


def test_seeds_that_were_added_until_it_was_settled(results):
    fixed, sequential = (results(CLEAN, *flags)["variants"][1] for flags in ([], ["--seeds=3,12"]))
    assert (sequential["test"], sequential["delta"]) == ("sequential", fixed["delta"])
    assert fixed["p"] < sequential["p"] < 10 * fixed["p"]


def test_effects_rest_on_the_first_of_the_added_seeds(compare):
    rows = [f"a={a},{seed},{0.5 + 0.2 * a + 0.001 * (seed * a % 3)}" for a in range(2) for seed in range(4)]
    said = " ".join(compare("\n".join(["variant,seed,accuracy", *rows]), "--seeds=3,6").stdout.split())
    assert "its 95% confidence interval over the first 3 seeds" in said
    assert "leaves out" not in said


def test_a_name_that_may_be_mistyped(compare):
    assert "'mine' and 'mine.' count as two" in compare(CLEAN.replace("mine,2", "mine.,2")).stdout
    assert "count as two" not in compare(CLEAN.replace("mine", "base_line")).stdout


def test_the_baseline(results):
    assert results(CLEAN, "--baseline=mine")["variants"][1]["verdict"] == "worse"
    unnamed = results(CLEAN.replace("baseline", "plain"))
    assert unnamed["variants"][0]["name"] == "plain"
    assert any("--baseline" in note for note in unnamed["notes"])


def in_settings(*settings):
    header, *rows = CLEAN.splitlines()
    return "\n".join([f"{header},setting", *(f"{row},{setting}" for setting in settings for row in rows)]) + "\n"


def test_a_variant_that_a_setting_lacks_has_no_average(compare, results):
    text = in_settings("x", "y") + "".join(f"new,{seed},0.9{seed},1,x\n" for seed in range(3))
    found = results(text)
    assert [found["variants"][2][key] for key in ("mean", "delta", "verdict")] == [None, None, "inconclusive"]
    assert "in y, there are no runs" in found["variants"][2]["reason"]
    assert found["settings"][0]["variants"][2]["mean"] == pytest.approx(0.91)
    for form in ("md", "html", "tex", "csv", "runs", "tables"):
        assert "new" in compare(text, "--format", form).stdout
    assert "Welch" not in compare(text).stdout


def test_settings_with_seeds_of_their_own_are_paired_within_each(results):
    rows = [row.split(",") for row in CLEAN.splitlines()[1:]]
    others = "".join(f"{name},1{seed},{accuracy},{loss},y\n" for name, seed, accuracy, loss in rows)
    mine = results(in_settings("x") + others)["variants"][1]
    assert "paired within each" in mine["reason"]
    # The differences are 0.041, 0.039 and 0.044 in each, and t is 2.776445 at 4 degrees of freedom.
    assert mine["ci"][1] - mine["delta"] == pytest.approx(2.776445 * 0.00251661 / 6**0.5, rel=1e-5)


def test_the_report_folder(compare, results, tmp_path):
    for _ in range(2):
        compare(in_settings("x", "y"), "--out=report")
    assert read_json(tmp_path / "report/results.json") == results(in_settings("x", "y"))
    assert "<svg" in (tmp_path / "report/report.html").read_text()
    assert list(tmp_path.glob("report/figures/*.pdf"))


def test_a_studys_runs_read_back_to_its_numbers(ablate, compare, results, tmp_path):
    grid = {"model.norm": ["layer", "rms"], "train.lr": [0.01, 0.02]}
    across = {"data": {"-x": {"train.epochs": 1}, "long": {"train.epochs": 2}}}
    study = write_study(tmp_path, seeds=2, model={"layers": 0}, grid=grid, across=across, compare={"metric": "loss"})
    ablate("run", study, "--out", tmp_path / "out")
    own = read_json(tmp_path / "out/results.json")
    runs = ablate("report", tmp_path / "out", "--format=runs").stdout
    found = results(runs, "--lower-is-better", metric="loss")
    for ours, theirs in zip([own, *own["settings"]], [found, *found["settings"]], strict=True):
        assert numbers(theirs) == numbers(ours)
        effects = [
            [[each[key] for key in ("delta", "ci", "p_holm")] for each in side["effects"]] for side in (ours, theirs)
        ]
        assert effects[0] == effects[1]
    assert [each["name"] for each in own["effects"]] == ["model.norm", "train.lr", "model.norm × train.lr"]
    assert [each["name"] for each in found["settings"]] == ["-x", "long"]
    assert "holds a study" in compare(runs, "--out=out", status=2).stderr
