"""Whole studies on data that is streamed, cleaned or in another format."""

import json

import pytest
from studies import contents, read_json, results, running, wait_for_line, write_study


def outcome(out):
    """The runs' files but config.json, which names the data's files and keys."""
    return {name: data for name, data in contents(out / "runs").items() if not name.endswith("seed-0/config.json")}


def test_a_streamed_run_resumes_to_the_result_of_one_in_memory(ablate, bin_dir, tmp_path):
    study = write_study(tmp_path, train={"epochs": 60, "checkpoint": {"every": 7}})
    ablate("run", study, "--out", tmp_path / "memory")
    streamed = [study, "--out", tmp_path / "disk", "--set", "data.stream=always"]
    with running(bin_dir, *streamed) as process:
        wait_for_line(process, "step 16 ")
    assert "goes on from step" in ablate("run", *streamed).stderr
    assert outcome(tmp_path / "disk") == outcome(tmp_path / "memory")


def test_a_long_text_streams_and_serves_knockouts(ablate, tmp_path):
    study = write_study(
        tmp_path,
        task="causal_lm",
        data={"train": "train.txt", "validation": 0.2, "test": None, "max_length": 16},
        knockouts={"heads": {"each": "layers.*.heads.*", "with": ["mean"], "reference": "train"}},
    )
    (tmp_path / "train.txt").write_text((tmp_path / "train.csv").read_text())
    for stream in ["never", "always"]:
        ablate("run", study, "--out", tmp_path / stream, "--set", f"data.stream={stream}")
    assert outcome(tmp_path / "always") == outcome(tmp_path / "never")
    assert read_json(tmp_path / "always/results.json") == read_json(tmp_path / "never/results.json")


def test_a_run_remembers_its_cleaning(ablate, tmp_path):
    ablate("run", write_study(tmp_path, data={"clean": ["html", "whitespace"]}), "--out", tmp_path / "out")
    run = tmp_path / "out/runs/baseline/seed-0"
    (tmp_path / "new.csv").write_text("text\na b\n<p>a</p>  &#98;\n")

    def reads_both_alike(command, model, *flags):
        lines = ablate(command, model, "--data", tmp_path / "new.csv", *flags).stdout.splitlines()
        plain, marked = (row.get("ids") or row["logits"] for row in map(json.loads, lines))
        return marked == pytest.approx(plain, abs=1e-5)

    assert reads_both_alike("predict", run)
    assert reads_both_alike("tokenize", run / "model")
    assert reads_both_alike("tokenize", run, "--set", "data.clean=whitespace,html")
    assert not reads_both_alike("tokenize", run, "--set", "data.clean=[]")


def test_emotion_gives_one_result_from_txt_and_jsonl(ablate, data_dir, tmp_path):
    for form, validation in [("txt", "val"), ("jsonl", "validation")]:
        names = {"train": "train", "validation": validation, "test": "test"}
        files = {split: str(data_dir / f"emotion/{name}.{form}") for split, name in names.items()}
        study = write_study(tmp_path, data=files | {"max_length": 24}, train={"epochs": None, "steps": 20})
        ablate("run", study, "--out", tmp_path / form)
    assert results(tmp_path / "txt") == results(tmp_path / "jsonl")
    assert outcome(tmp_path / "txt") == outcome(tmp_path / "jsonl")
