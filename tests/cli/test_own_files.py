"""ablate deletes and overwrites only what it wrote, and believes nothing that it reads back damaged."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from studies import contents, finished_at, read_json, results, running, wait_for_line, worker_of, write_study

RUN = "runs/baseline/seed-0"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(
        tmp_path_factory.mktemp("study"),
        train={"checkpoint": {"every": 5, "keep": 3}},
        variants={"flat": {"model.position": "none"}},
        knockouts={"heads": {"each": "layers.*.heads.*"}},
    )


@pytest.fixture(scope="module")
def calm(ablate, study):
    ablate("run", study, "--out", study.parent / "out", "--devices", 1)
    return study.parent / "out"


@pytest.fixture
def out(calm, tmp_path):
    return shutil.copytree(calm, tmp_path / "out")


@pytest.fixture
def run_again(ablate, study, out):
    return lambda *flags, status=0: ablate("run", study, "--out", out, "--devices", 1, *flags, status=status).stderr


def write(path, text="mine\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def change_a_digit(path):
    """One near the end, before a record's checksum. The file keeps its size, and still parses."""
    data = bytearray(path.read_bytes())
    end = data.rfind(b'"crc32c"') if path.suffix == ".json" else len(data)
    place = max(data.rfind(digit, 0, end) for digit in b"12345678")
    data[place] += 1
    path.write_bytes(data)


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-512] + bytes(512))


def current(out):
    return {name: data for name, data in contents(out).items() if not name.startswith("superseded/")}


def superseded(out):
    return [path.read_bytes() for path in (out / "superseded").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "name",
    [
        *["report.md", "report.html", "results.json", "examples.json", "study.json"],
        *["figures/roc.svg", "figures", "report.md/notes.txt", f"{RUN}/config.json", "tuning/a/b/seed-1/log"],
    ],
)
def test_a_clash_is_refused_before_anything_is_written(ablate, study, tmp_path, name):
    write(tmp_path / name, '{"mine": true}')
    for command in ("plan", "run"):
        assert f"did not write {name}," in ablate(command, study, "--out", ".", cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == {name: b'{"mine": true}'}


def test_a_study_lives_beside_other_files(ablate, study, calm, tmp_path):
    names = ["notes.md", "figures/photo.png", "figures/two/data.csv", "figures/draft.partial", "runs/Dec29/events"]
    names += ["figures/mine.svg", "figures/roc-final.csv", "figures/confusion-matrix.svg"]
    for name in names:
        write(tmp_path / name)
    ablate("run", study, "--out", ".", "--devices", 1, cwd=tmp_path)
    assert contents(tmp_path) == contents(calm) | dict.fromkeys(names, b"mine\n")


def test_files_added_to_a_study_stay(run_again, out):
    added = [
        write(out / name)
        for name in ["figures/mine.svg", "figures/mine.csv", f"{RUN}/knockouts/heads/notes.json", f"{RUN}/notes.txt"]
    ]
    added.append(write(out / RUN / "checkpoints/step-15-good/weights-part-0.safetensors"))
    (out / RUN / "result.json").unlink()
    run_again("--set", "train.checkpoint.keep=0")
    assert [path.read_text() for path in added] == ["mine\n"] * len(added)
    assert {path.name for path in (out / RUN / "checkpoints").iterdir()} == {".keep", "step-15-good"}


def test_outdated_figures_go_unless_they_were_edited(ablate, study, out):
    write(out / "figures/confusion-1.svg")
    ablate("run", write_study(out.parent), "--out", out)
    assert {path.name for path in out.glob("figures/confusion-1.*")} == {"confusion-1.svg"}
    assert not (out / "examples.json").exists()
    # Nor is that name ours any more.
    write(out / "examples.json")
    assert "did not write examples.json" in ablate("run", study, "--out", out, status=2).stderr


def test_an_edited_report_is_kept(run_again, calm, out):
    for name in ("report.md", "figures/roc.svg"):
        write(out / name, (out / name).read_text() + "my notes")
    assert "report.md is not as ablate wrote it" in run_again()
    assert [data[-8:] for data in superseded(out)] == [b"my notes"] * 2
    assert current(out) == contents(calm)


def test_a_folder_without_the_list_knows_its_figures_by_its_page(run_again, calm, out):
    (out / ".ablate-files.json").unlink()
    shutil.copy(out / "figures/roc.svg", out / "figures/roc-final.svg")
    run_again()
    assert contents(out) == contents(calm) | {"figures/roc-final.svg": (calm / "figures/roc.svg").read_bytes()}


def test_a_folder_without_the_list_keeps_an_edited_report(run_again, calm, out):
    (out / ".ablate-files.json").unlink()
    for name in ("report.md", "figures/roc.svg"):
        write(out / name, (out / name).read_text() + "my notes")
    run_again()
    assert [data[-8:] for data in superseded(out)] == [b"my notes"] * 2
    assert current(out) == contents(calm)


def test_every_figure_has_a_name_that_is_guarded(ablate, study, calm, tmp_path):
    for figure in (calm / "figures").glob("*.svg"):
        write(tmp_path / figure.stem / "figures" / figure.name)
        assert figure.name in ablate("plan", study, "--out", tmp_path / figure.stem, status=2).stderr
    assert (tmp_path / "forest").exists()


@pytest.mark.parametrize("form", ["md", "html", "tex", "csv", "json"])
def test_output_replaces_only_a_report(ablate, calm, tmp_path, form):
    command = ["report", calm, "--format", form, "--output"]
    mine = write(tmp_path / "paper", "# Notes\n\\begin{table}\n")
    assert "is not a report" in ablate(*command, mine, status=2).stderr
    assert mine.read_text().startswith("# Notes")
    ablate(*command, tmp_path / "table")
    (tmp_path / "link").symlink_to("table")
    ablate("report", calm, "--format", "csv", "--output", tmp_path / "link")
    assert (tmp_path / "table").read_text().startswith("variant,")


@pytest.mark.parametrize("form", ["md", "html", "tex", "csv", "json"])
def test_output_keeps_a_copy_of_a_report_that_was_edited(ablate, calm, tmp_path, form):
    file = tmp_path / "paper/r.txt"

    def report(form):
        return ablate("report", calm, "--format", form, "--output", file, env={"ABLATE_CACHE": tmp_path / "cache"})

    report("csv" if form == "md" else "md")
    assert report(form).stderr == ""
    clean = file.read_bytes()
    assert contents(file.parent) == {"r.txt": clean}
    file.write_bytes(clean + b"My discussion.")
    said = report(form).stderr
    [copy] = file.parent.glob("r-*.txt")
    assert copy.name in said
    assert contents(file.parent) == {"r.txt": clean, copy.name: clean + b"My discussion."}


def test_output_refuses_a_table_that_only_starts_like_a_report(ablate, calm, tmp_path):
    mine = write(tmp_path / "mine.csv", "variant,metric,value\na,f1,0.5\n")
    assert "is not a report" in ablate("report", calm, "--format", "csv", "--output", mine, status=2).stderr
    assert mine.read_text() == "variant,metric,value\na,f1,0.5\n"


def test_output_writes_into_a_pipe(ablate, calm, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    ablate("report", calm, "--format", "csv", "--output", tmp_path / "pipe")
    assert os.read(reader, 8) == b"variant,"
    os.close(reader)


def test_a_knockout_replaces_only_a_knockout(ablate, study, calm, tmp_path):
    command = ["knockout", calm / RUN, "--data", study.parent / "test.csv", "--out", tmp_path]
    mine = write(tmp_path / "knockout.csv")
    assert "no earlier knockout's" in ablate(*command, status=2).stderr
    assert mine.read_text() == "mine\n"
    mine.unlink()
    ablate(*command)
    ablate(*command, "--with", "mean")
    assert read_json(tmp_path / "knockout.json")["with"] == "mean"
    assert not list(tmp_path.glob("knockout-*"))
    edited = write(mine, mine.read_text() + "my notes").read_text()
    assert "knockout.csv may have been edited" in ablate(*command).stderr
    assert [copy.read_text() for copy in tmp_path.glob("knockout-*")] == [edited]


@pytest.mark.parametrize("name", ["model.safetensors", "vocab.txt"])
def test_an_export_that_was_saved_over_is_not_replaced(ablate, calm, tmp_path, name):
    for _ in range(2):
        ablate("export", calm / RUN, tmp_path)
    write(tmp_path / name)
    before = contents(tmp_path)
    assert f"{name} is not as the earlier export left it" in ablate("export", calm / RUN, tmp_path, status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("damage", [cut, zero_the_end])
def test_an_export_with_a_damaged_marker_is_not_replaced(ablate, calm, tmp_path, damage):
    ablate("export", calm / RUN, tmp_path)
    damage(tmp_path / "ablate-export.json")
    before = contents(tmp_path)
    said = ablate("export", calm / RUN, tmp_path, status=2).stderr
    assert "ablate-export.json is damaged" in said and "name a new folder" in said
    assert contents(tmp_path) == before


@pytest.mark.parametrize("damage", [cut, change_a_digit])
@pytest.mark.parametrize(
    "name",
    ["study.json", "examples.json", "results.json", f"{RUN}/predictions.csv", f"{RUN}/knockouts/heads/zero.json"],
)
def test_what_can_be_made_again_is(run_again, calm, out, name, damage):
    damage(out / name)
    damaged = (out / name).read_bytes()
    said = run_again()
    assert f"{name} is not as ablate wrote it" in said
    assert " seed 0: test " not in said
    assert current(out) == contents(calm)
    assert superseded(out) == [damaged]


def test_a_damaged_status_is_no_obstacle(ablate, run_again, calm, out):
    (out / RUN / "result.json").unlink()
    write(out / RUN / "status.json", '{"form')
    assert "pending" in ablate("status", out).stdout
    run_again()
    assert results(out) == results(calm)


@pytest.mark.parametrize("name", ["predictions.csv", "metrics.csv"])
def test_the_figures_leave_out_a_damaged_table(ablate, out, name):
    change_a_digit(out / RUN / name)
    page = ablate("report", out, "--format", "html")
    assert f"{RUN}/{name} is not as the run wrote it" in page.stderr
    (out / RUN / name).unlink()
    without = ablate("report", out, "--format", "html")
    assert page.stdout == without.stdout
    assert f"{RUN}/{name} is gone" in without.stderr


def test_deleted_predictions_are_made_again(run_again, calm, out):
    (out / RUN / "predictions.csv").unlink()
    assert run_again().count("was scored again") == 1
    assert contents(out) == contents(calm)


def test_without_checksums_a_table_cut_in_mid_line_is_still_noticed(run_again, calm, out):
    result = read_json(out / RUN / "result.json")
    write(out / RUN / "result.json", json.dumps({key: result[key] for key in result.keys() - {"files", "crc32c"}}))
    assert "job" not in run_again()
    table = out / RUN / "predictions.csv"
    os.truncate(table, table.read_bytes().index(b",", table.stat().st_size // 2))
    run_again()
    assert table.read_bytes() == (calm / RUN / "predictions.csv").read_bytes()


@pytest.mark.parametrize("name", ["study.json", f"{RUN}/result.json", f"{RUN}/config.json"])
def test_a_report_names_a_damaged_record_and_the_way_out(ablate, out, name):
    change_a_digit(out / name)
    said = ablate("report", out, status=2).stderr
    assert f"{name} is damaged" in said
    assert "`ablate run`" in said or "delete its folder" in said


@pytest.mark.parametrize(
    ("name", "damage", "step"),
    [
        ("step-15/weights-part-0.safetensors", zero_the_end, 10),
        ("step-15/mean-part-0.safetensors", zero_the_end, 10),
        ("step-15/progress.json", change_a_digit, 10),
        ("step-10/progress.json", cut, 15),
        ("best-10/weights-part-0.safetensors", zero_the_end, None),
    ],
)
def test_a_run_goes_back_past_a_damaged_checkpoint(run_again, calm, out, name, damage, step):
    run = out / RUN
    # As a kill after step 15 leaves it.
    for later in ("model", "knockouts", "checkpoints/step-20", "checkpoints/best-20"):
        shutil.rmtree(run / later, ignore_errors=True)
    (run / "result.json").unlink()
    damage(run / "checkpoints" / name)
    said = run_again()
    assert "is damaged" in said
    assert f"goes on from step {step}\n" in said if step else "goes on" not in said
    assert read_json(run / "result.json") == read_json(calm / RUN / "result.json")


def test_damaged_weights_are_never_used(ablate, run_again, study, out):
    zero_the_end(out / RUN / "model/model.safetensors")
    data = ["--data", study.parent / "test.csv"]
    for command in (["evaluate", out / RUN, *data], ["export", out / RUN, out / "export"]):
        assert "model.safetensors: the weights do not match their checksum" in ablate(*command, status=2).stderr
    # Sound weights, but another run's.
    shutil.copy(out / "runs/flat/seed-0/model/model.safetensors", out / RUN / "model")
    cut(out / RUN / "predictions.csv")
    said = run_again("--set", "knockouts.heads.with=mean", status=2)
    assert "cannot be scored again" in said
    assert f"model.safetensors is not as the run wrote it; restore it, or delete {out / RUN} " in said.splitlines()[-1]


def test_a_runs_damaged_config_does_not_change_how_it_reads_a_file(ablate, study, out):
    change_a_digit(out / RUN / "config.json")
    said = ablate("evaluate", out / RUN, "--data", study.parent / "test.csv", status=2).stderr
    assert "config.json is damaged" in said


def test_an_edited_tokenizer_is_a_warning(ablate, study, out):
    command = ["evaluate", out / RUN, "--data", study.parent / "test.csv"]
    assert ablate(*command).stderr == ""
    path = out / RUN / "model/tokenizer.json"
    write(path, path.read_text().replace('"a"', '"z"'))
    assert "tokenizer.json is not as ablate wrote it" in ablate(*command).stderr


def test_weights_overwritten_during_a_study_are_not_recorded(ablate, bin_dir, tmp_path):
    ablate("run", write_study(tmp_path, seeds=2), "--out", tmp_path / "first")
    old, new = (tmp_path / f"first/runs/baseline/seed-{seed}/model/model.safetensors" for seed in (0, 1))
    weights = shutil.copytree(old.parent, tmp_path / "model") / "model.safetensors"
    model = dict.fromkeys(["layers", "width", "heads"]) | {"from": "model"}
    study = write_study(tmp_path, model=model, data={"tokenizer": None}, seeds=3, train={"epochs": 20})
    flags = ["--out", tmp_path / "out", "--devices", 1]
    with running(bin_dir, study, *flags) as process:
        worker = worker_of(process)
        wait_for_line(process, "seed 0 step 1 ")
        os.kill(worker, signal.SIGSTOP)
        weights.write_bytes(new.read_bytes())
        os.kill(worker, signal.SIGCONT)
        assert "the weights were overwritten while in use" in process.stderr.read()
        assert process.wait() == 2
    assert len(finished_at(tmp_path / "out")) < 3
    weights.write_bytes(old.read_bytes())
    ablate("run", study, *flags)
    ablate("run", study, "--out", tmp_path / "calm", "--devices", 1)
    assert results(tmp_path / "out") == results(tmp_path / "calm")


@pytest.mark.parametrize("closing", ["2>&-", "<&- >&- 2>&-", "2>&1 | true"])
def test_a_study_runs_with_its_streams_closed(bin_dir, study, calm, tmp_path, closing):
    command = ["sh", "-c", f'"$0" run "$1" --out "$2" --devices 1 {closing}', bin_dir / "ablate", study, tmp_path]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    assert contents(tmp_path) == contents(calm)
    assert not any(path.stat().st_size for path in (tmp_path / ".locks").rglob("*.lock"))
