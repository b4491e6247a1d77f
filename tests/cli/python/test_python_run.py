"""ablate.run, as far as it needs neither pandas nor PyTorch."""

import csv
import json
import signal
from pathlib import Path

import numpy as np
import pytest
import yaml
from ablate._values import plain, yaml_text
from cli.own_script import write_script_study
from cli.studies import TINY, finished_at, read_json, results, write_study
from support.scripts import run_script, start_script, until

import ablate as package

LONG = TINY | {"train": {"steps": 600, "batch_size": 8, "checkpoint": {"every": 20}}}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    write_study(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_a_dict_is_the_same_study_as_its_file(ablate, tmp_path, capsys):
    ablate("run", "study.yaml", "--out", "a/b")
    before = finished_at(tmp_path / "a/b")
    train = {"epochs": np.int64(2), "batch_size": 8, "lr": np.float32(0.01)}
    study = TINY | {"data": TINY["data"] | {"train": Path("train.csv")}, "train": train, "seeds": (0,)}
    result = package.run(study, out=Path("a/b"), device="cpu")
    assert (result.folder, finished_at(tmp_path / "a/b")) == (str(tmp_path / "a/b"), before)
    assert result.details == read_json(tmp_path / "a/b/results.json")
    assert "baseline" in capsys.readouterr().out
    ablate("run", "a/b/source/tiny.yaml", "--relative-to", ".", "--out", "a/b")
    assert finished_at(tmp_path / "a/b") == before


def test_a_file_takes_settings_and_finds_its_own_folder(tmp_path, capsys):
    result = package.run("study.yaml", set={"name": "my study", "variants": {"007": {"train.lr": 0}}}, quiet=True)
    assert list(results(Path(result.folder))) == ["baseline", "007"]
    assert Path(result.folder).parent == tmp_path / "results"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variants": {"slim": {"model.haeds": 1}}}, r"^study\['variants'\]\['slim'\]\['model.haeds'\]: .*model.heads"),
        ({"data": {"train": "trian.csv"}}, "trian.csv: there is no such file; did you mean 'train.csv'"),
        ({"seeds": {1, 2}}, r"^study\['seeds'\] is of type set"),
    ],
)
def test_an_error_names_the_key(change, message):
    with pytest.raises(package.Error, match=message):
        package.run(TINY | change)


def test_a_result_never_shows_a_later_studys_numbers(tmp_path):
    study = write_script_study(tmp_path / "own", seeds=1)
    first = package.run(study, out="out", quiet=True)
    [baseline, _] = csv.DictReader(first.report("csv").splitlines())
    assert (baseline["mean"], baseline["parameters"]) == ("0.5", "")
    package.run(study, out="out", set={"seeds": [3]}, quiet=True)
    for read in [lambda: first.details, lambda: first.figures, first.report, first.model]:
        with pytest.raises(package.Error, match="the runs have changed"):
            read()
    assert "<td>0.5</td>" in first._repr_html_()


def test_other_failures_are_the_same_error(monkeypatch):
    with pytest.raises(package.Error, match="is not a study's folder"):
        package.load(".")
    with pytest.raises(package.Error, match="did you mean '--device'"):
        package.run("study.yaml", devcie="cpu")
    monkeypatch.setenv("ABLATE_PROGRAM", "/absent/ablate")
    with pytest.raises(package.Error, match="cannot start /absent/ablate"):
        package.load(".")


def test_text_stays_text_in_the_study_file():
    texts = ["007", "1e-3", "no", "null", "", "a: b", "#", "*", "<<", "[x]", "é😀", "a\nb\u2028\x7f", " x", "a\\b", '"']
    value = {text: [text, 1, 0.5, True, None] for text in texts}
    assert yaml.safe_load(yaml_text(plain(value, "study"))) == value


def states(ablate):
    listing = ablate("status", "out", "--json", status=None).stdout
    return [run["state"] for run in json.loads(listing)["runs"]] if listing else []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_program_stops_with_python(ablate, tmp_path, stop):
    endless = LONG | {"train": LONG["train"] | {"steps": 1_000_000}}
    script = f"import ablate, signal\nsignal.signal(2, signal.default_int_handler)\nablate.run({endless}, out='out')"
    with start_script(tmp_path, script) as process:
        until(lambda: list(tmp_path.glob("out/runs/*/*/checkpoints/*/progress.json")))
        process.send_signal(stop)
        assert ("KeyboardInterrupt" in process.communicate()[1]) == (stop == signal.SIGINT)
    until(lambda: states(ablate) == ["pending"])


def test_an_interrupted_study_goes_on(tmp_path):
    script = f"""
        import ablate, glob, os, signal, threading, time
        signal.signal(2, signal.default_int_handler)

        def interrupt():
            while not glob.glob("out/runs/*/*/checkpoints/*/progress.json"):
                time.sleep(0.005)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        try:
            ablate.run({LONG}, out="out")
        except KeyboardInterrupt:
            ablate.run({LONG}, out="out")
    """
    assert "goes on from step" in run_script(tmp_path, script).stderr
    assert results(tmp_path / "out")["baseline"]["states"] == ["finished"]
