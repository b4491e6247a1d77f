"""Knockouts as part of a study, and long sweeps."""

import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import time

import pytest
from studies import SIZES, contents, finished_at, read_csv, read_json, results, write_study

MODEL = {"layers": 2}
BLOCKS = "layers.*.attention,layers.*.ffn"
KNOCKOUTS = {
    "heads": {"with": ["zero", "mean"]},
    "blocks": {"each": BLOCKS, "with": "resample", "metric": "kl", "positions": ["first", -2], "reference": "train"},
    "together": {"sites": ["embeddings.position", "layers.1.neurons.0-9"], "metric": "f1_macro"},
    "gradients": {"analysis": "importance"},
    "curve": {"analysis": "pruning", "steps": 2, "orders": 2, "prune": 0.5},
    "scores": {"analysis": "heads"},
    "maps": {"analysis": "attention", "example": 2, "each": "layers.0.heads.1"},
    "probes": {"analysis": "probe"},
}
ZERO = {"heads": {"with": "zero"}}


def entries(out):
    return {(entry["name"], entry["part"]): entry for entry in read_json(out / "results.json")["knockouts"]}


def first_result(out, name, part):
    return entries(out)[name, part]["seeds"][0]["result"]


def deltas(record):
    return [site["delta"] for site in record["sites"]]


def rounded(value):
    """Programs of other shapes round differently."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return pytest.approx(value, rel=1e-2, abs=1e-5) if isinstance(value, float) else value


@pytest.fixture(scope="module")
def folder(ablate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("knockouts")
    study = write_study(folder, model=MODEL, seeds=2, knockouts=KNOCKOUTS)
    (folder / "printed").write_text(ablate("run", study, "--out", folder / "out", "--devices", 1).stdout)
    return folder


@pytest.fixture
def run(folder):
    return folder / "out/runs/baseline/seed-1"


@pytest.fixture
def copy(folder, tmp_path):
    """The finished study's folder, to change."""
    return shutil.copytree(folder / "out", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "part", "flags"),
    [
        ("heads", "zero", ""),
        ("heads", "mean", "--with mean --reference validation.csv"),
        (
            "blocks",
            "resample",
            f"--each {BLOCKS} --with resample --metric kl --positions first --positions -2 --reference train.csv",
        ),
        ("together", "zero", "--sites embeddings.position,layers.1.neurons.0-9 --metric f1_macro"),
        ("gradients", "importance", "--analysis importance"),
        ("curve", "pruning", "--analysis pruning --steps 2 --orders 2 --prune 0.5 --reference validation.csv"),
        ("scores", "heads", "--analysis heads"),
        ("maps", "attention", "--analysis attention --example 2 --each layers.0.heads.1"),
        ("probes", "probe", "--analysis probe --reference validation.csv"),
    ],
)
def test_a_study_gives_what_the_command_gives(ablate, folder, run, name, part, flags):
    command = ablate("knockout", run, "--data", "test.csv", "--json", "--devices", 1, *flags.split(), cwd=folder)
    expected = json.loads(command.stdout)
    found = entries(folder / "out")[name, part]["seeds"][1]["result"]
    assert found["data"] == "the test split"
    if "--reference" in flags:
        assert found["reference"] == f"the {expected['reference'].removesuffix('.csv')} split"
    for key in expected.keys() - {"model", "data", "reference"}:
        assert found[key] == rounded(expected[key]), key
    assert read_csv(run / f"knockouts/{name}/{part}.csv")
    assert f"### {name} ({part})" in (folder / "out/report.md").read_text()
    assert f"Knockout {name} ({part})" in (folder / "printed").read_text()


def test_the_intact_model_is_the_one_that_the_table_reports(folder, run):
    intact = read_json(run / "knockouts/heads/zero.json")["baseline"]
    assert intact == pytest.approx(read_json(run / "result.json")["test"]["loss"], abs=1e-6)


def test_heads_of_different_random_starts_are_never_averaged(folder):
    found = entries(folder / "out")
    assert [key for key, entry in found.items() if entry["average"]] == [("blocks", "resample")]
    first, second = (deltas(seed["result"]) for seed in found["heads", "zero"]["seeds"])
    assert first != pytest.approx(second, abs=1e-4)
    assert "never averaged" in (folder / "out/report.md").read_text()


def test_blocks_are_averaged_with_an_interval_over_seeds(folder):
    blocks = entries(folder / "out")["blocks", "resample"]
    seeds = [deltas(seed["result"]) for seed in blocks["seeds"]]
    for site, *values in zip(blocks["average"]["sites"], *seeds, strict=True):
        mean, reach = statistics.mean(values), 12.7062 * statistics.stdev(values) / 2**0.5
        assert site["delta"] == pytest.approx(mean)
        assert site["ci"] == pytest.approx([mean - reach, mean + reach], rel=1e-4)


@pytest.mark.parametrize("weights", [True, False])
def test_heads_are_averaged_only_from_one_checkpoint(ablate, run, tmp_path, weights):
    model = {"layers": None, "width": None, "heads": None, "from": str(run), "pretrained": weights}
    study = write_study(tmp_path, model=model, data={"tokenizer": None}, seeds=2, knockouts=ZERO)
    ablate("run", study, "--out", tmp_path / "out", "--devices", 1)
    assert (entries(tmp_path / "out")["heads", "zero"]["average"] is not None) == weights


@pytest.mark.parametrize("splits", [["test"], ["train", "validation", "test"]])
def test_without_training_masking_equals_removing_but_saves_no_flops(ablate, folder, run, tmp_path, splits):
    data = {split: str(folder / f"{split}.csv") for split in splits}
    study = {"task": "classify", "data": data, "model": {"from": str(run)}}
    study |= {"variants": {"removed": {"model.remove": ["layers.0.heads.1"]}}, "compare": {"metric": "loss"}}
    (tmp_path / "study.yaml").write_text(json.dumps(study | {"knockouts": ZERO}))
    ablate("run", tmp_path / "study.yaml", "--out", tmp_path / "out", "--devices", 1)

    masked, variants = first_result(tmp_path / "out", "heads", "zero"), results(tmp_path / "out")
    assert deltas(masked) == pytest.approx(deltas(read_json(run / "knockouts/heads/zero.json")), abs=1e-6)
    assert masked["sites"][1]["value"] == pytest.approx(variants["removed"]["mean"], abs=1e-6)
    assert abs(masked["sites"][1]["delta"]) > 1e-4
    assert variants["removed"]["flops"] < variants["baseline"]["flops"]
    assert "flop" not in json.dumps(read_json(folder / "out/results.json")["knockouts"]).lower()
    report = (tmp_path / "out/report.md").read_text()
    assert "Nothing was trained" in report
    assert "saves no computation" in report
    assert "replaced by zero" in report


def test_the_pruned_model_is_smaller_and_scores_as_its_curve(ablate, folder, run):
    pruned = run / "knockouts/curve/model"
    (point,) = (point for point in read_json(run / "knockouts/curve/pruning.json")["curve"] if point["pruned"] == 2)
    scores = json.loads(ablate("evaluate", pruned, "--data", folder / "test.csv", "--json").stdout)
    assert scores["loss"] == pytest.approx(point["value"], abs=1e-5)
    assert (pruned / "model.safetensors").stat().st_size < (run / "model/model.safetensors").stat().st_size


def test_only_a_changed_knockout_runs_and_its_old_result_comes_back(ablate, folder, copy, tmp_path):
    trained = finished_at(copy)
    assert "job" not in ablate("run", folder / "study.yaml", "--out", copy).stderr

    changed = KNOCKOUTS | {"gradients": {"analysis": "importance", "metric": "probability"}}
    study = write_study(tmp_path, model=MODEL, seeds=2, knockouts=changed)
    plans = json.loads(ablate("plan", study, "--out", copy, "--no-compile", "--json").stdout)["knockouts"]
    left = [(plan["name"], plan["sites"], plan["examples"], plan["seeds_left"]) for plan in plans if plan["flops"]]
    assert left == [("gradients", 4, SIZES["test"], 2)]
    assert "2 jobs" in ablate("run", study, "--out", copy, "--devices", 1).stderr
    assert first_result(copy, "gradients", "importance")["metric"] == "probability"

    undone = ablate("run", folder / "study.yaml", "--out", copy, env={"ABLATE_LOG": "debug"}).stderr
    assert "importance in " not in undone, "no program is compiled or loaded"
    assert contents(folder / "out").items() <= contents(copy).items()
    assert finished_at(copy) == trained


def test_shards_share_the_knockouts(ablate, folder, copy):
    for seed in (0, 1):
        shutil.rmtree(copy / f"runs/baseline/seed-{seed}/knockouts/heads")
    ablate("run", folder / "study.yaml", "--out", copy, "--devices", 1, "--shard", "1/2")
    assert "Knockout heads (mean): 1 of 2 seeds finished" in ablate("status", copy).stdout
    assert "Seed 0: pending" in (copy / "report.md").read_text()
    ablate("run", folder / "study.yaml", "--out", copy, "--devices", 1, "--shard", "0/2")
    assert contents(copy) == contents(folder / "out")


def test_a_diverged_seed_is_shown_without_a_result(ablate, tmp_path):
    study = write_study(tmp_path, model=MODEL, train={"lr": 1e30}, knockouts=ZERO)
    ablate("run", study, "--out", tmp_path / "out", "--devices", 1)
    (seed,) = entries(tmp_path / "out")["heads", "zero"]["seeds"]
    assert (seed["state"], seed["result"]) == ("diverged", None)


@pytest.mark.parametrize(
    ("knockout", "words"),
    [
        ({"eahc": "layers.0"}, "did you mean 'each'?"),
        ({"each": "layers.0.heads.7"}, "matches nothing"),
        ({"with": "maen"}, "did you mean 'mean'?"),
        ({"metric": "perplexity"}, "classify has no metric 'perplexity'"),
        ({"positions": 99}, "no example has position 99"),
        ({"answer": "label"}, "is for language models"),
        ({"paired": "other"}, "other"),
        ({"with": "mean", "reference": "valid"}, "give train, validation, test, or a file"),
    ],
)
def test_a_bad_knockout_is_refused_by_its_line_before_training(ablate, tmp_path, knockout, words):
    study = write_study(tmp_path, knockouts={"bad": knockout})
    errors = ablate("run", study, "--out", tmp_path / "out", status=2).stderr
    assert f"study.yaml:{len(study.read_text().splitlines())}: " in errors
    assert words in errors
    assert not (tmp_path / "out").exists()


def write_texts(path, count):
    draw = random.Random(1)
    rows = [f"{''.join(draw.choices('abc', k=24))},{draw.choice(['more', 'less'])}\n" for _ in range(count)]
    path.write_text("text,label\n" + "".join(rows))
    return path


def kill_once_saved(command, folder):
    """The command is held back most of the time, so that a save falls due early in its work on any machine."""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        try:
            while not [path for path in folder.glob("*/[0-9a-f]*") if len(path.name) == 32]:
                os.killpg(process.pid, signal.SIGCONT)
                time.sleep(0.02)
                assert process.poll() is None, "it ended before it saved"
                os.killpg(process.pid, signal.SIGSTOP)
                time.sleep(0.2)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


NEURONS = "layers.*.neurons.*"


def test_the_command_resumes_after_a_kill(ablate, bin_dir, run, tmp_path):
    command = ["knockout", run, "--data", write_texts(tmp_path / "long.csv", 400), "--each", NEURONS, "--json"]
    whole = ablate(*command).stdout
    command += ["--out", tmp_path / "out"]
    kill_once_saved([bin_dir / "ablate", *command], tmp_path / "out/sweeps")
    resumed = ablate(*command)
    assert "resuming the sweep at" in resumed.stderr
    assert resumed.stdout == whole


def test_a_study_resumes_its_sweep_after_a_kill(ablate, bin_dir, tmp_path):
    study = write_study(tmp_path, model=MODEL, knockouts={"neurons": {"each": NEURONS}})
    write_texts(tmp_path / "test.csv", 400)
    ablate("run", study, "--out", tmp_path / "whole")
    out = shutil.copytree(tmp_path / "whole", tmp_path / "out", ignore=shutil.ignore_patterns("knockouts"))
    unfinished = out / "runs/baseline/seed-0/knockouts/neurons/zero-unfinished"
    kill_once_saved([bin_dir / "ablate", "run", study, "--out", out], unfinished)
    assert "0 of 1 seed finished" in ablate("status", out).stdout
    assert "resuming the sweep at" in ablate("run", study, "--out", out).stderr
    assert contents(out) == contents(tmp_path / "whole")


def test_too_many_devices_are_refused(ablate, folder, run):
    assert "--devices" in ablate("knockout", run, "--data", folder / "test.csv", "--devices", 300, status=2).stderr


def test_four_devices_give_the_results_of_one(ablate, folder, run):
    command = ["knockout", run, "--data", folder / "test.csv", "--with", "mean", "--json", "--devices"]
    one, four = (json.loads(ablate(*command, devices).stdout) for devices in (1, 4))
    assert deltas(four) == pytest.approx(deltas(one), abs=1e-6)


def test_programs_do_not_grow_with_the_sites(ablate, run, tmp_path):
    def programs(selector):
        flags = ["--data", write_texts(tmp_path / "long.csv", 400), "--each", selector]
        log = ablate("knockout", run, *flags, env={"ABLATE_LOG": "debug"}).stderr
        return sum(line.startswith(("compiled ", "loaded ")) for line in log.splitlines())

    assert 0 < programs("layers.*.neurons.0") == programs(NEURONS) <= 6


@pytest.mark.cpu_only
def test_memory_does_not_grow_with_the_states_of_all_examples(bin_dir, run, tmp_path):
    def peak(count):
        flags = ["--data", write_texts(tmp_path / "long.csv", count), "--with", "resample", "--devices", "1"]
        with subprocess.Popen([bin_dir / "ablate", "knockout", run, *flags], stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            return 1024 * usage.ru_maxrss

    # The smaller run of each pair compiles nothing, and the compiler takes more than a sweep.
    few, many = (min(peak(count), peak(count)) for count in (400, 16400))
    # To keep each layer's input and heads would take this much.
    states = 16000 * 24 * 2 * 2 * 16 * 4
    assert many - few < states / 3


def test_a_part_that_is_no_longer_asked_for_is_set_aside(ablate, copy, tmp_path):
    ablate("run", write_study(tmp_path, model=MODEL, seeds=2, knockouts=ZERO), "--out", copy)
    heads = copy / "runs/baseline/seed-0/knockouts/heads"
    assert {path.name for path in heads.glob("*.*")} == {"zero.csv", "zero.json"}
    assert len(list(heads.glob("superseded/mean-*.json"))) == 1


def test_a_probe_refuses_labels_that_its_reference_lacks(ablate, folder, run, tmp_path):
    text = (folder / "test.csv").read_text()
    (tmp_path / "numbers.csv").write_text(text.replace("more", "1").replace("less", "0"))
    (tmp_path / "capitals.csv").write_text(text.replace("more", "More"))
    command = ["knockout", run, "--analysis", "probe", "--reference", folder / "train.csv", "--json", "--data"]
    assert "numbers.csv:2: no row of" in ablate(*command, tmp_path / "numbers.csv", status=2).stderr
    capitals, plain = (ablate(*command, file).stdout for file in (tmp_path / "capitals.csv", folder / "test.csv"))
    assert json.loads(capitals)["sites"] == json.loads(plain)["sites"]


def test_a_paired_text_is_cleaned_as_its_text_is(ablate, run, tmp_path):
    (tmp_path / "html.csv").write_text("text,label\n<b>aab</b>.,more\n<i>b</i>bca.,less\n")
    flags = ["--set", "data.clean=html", "--paired", "text", "--each", "layers.0", "--json"]
    record = json.loads(ablate("knockout", run, "--data", tmp_path / "html.csv", *flags).stdout)
    assert deltas(record) == [pytest.approx(0, abs=1e-6)]


def test_a_language_model_refuses_labels_and_warns_of_windows(ablate, tmp_path):
    study = write_study(tmp_path, task="causal_lm", data={"max_length": 16}, train={"epochs": 0.1})
    ablate("run", study, "--out", tmp_path / "out")
    command = ["knockout", tmp_path / "out/runs/baseline/seed-0", "--data", tmp_path / "test.csv", "--each", "layers.0"]
    assert "no head for --label" in ablate(*command, "--label", "label", status=2).stderr
    done = ablate(*command, "--out", tmp_path / "sweep")
    caveat = read_json(tmp_path / "sweep/knockout.json")["caveat"]
    assert f"its {SIZES['test']} rows make" in caveat and caveat in done.stderr
    assert "".join(caveat.split()) in "".join(done.stdout.split())
    assert [row["caveat"] for row in read_csv(tmp_path / "sweep/knockout.csv")] == [caveat]


def test_label_columns_in_another_order_are_never_scored_by_position(ablate, tmp_path):
    study = write_study(tmp_path, task="regress", data={"label": ["x", "y"], "test": None}, train={"epochs": 0.1})
    for split in ("train", "validation"):
        (tmp_path / f"{split}.csv").write_text(f"text,x,y,z\n{split},1,2,3\nab,4,5,6\n")
    ablate("run", study, "--out", tmp_path / "out")
    command = ["evaluate", tmp_path / "out/runs/baseline/seed-0", "--data", tmp_path / "train.csv"]
    assert "in the outputs' order" in ablate(*command, "--label", "y", "--label", "z", status=2).stderr


def test_a_probe_drops_the_marks_that_it_is_given_and_warns_of_others(ablate, tmp_path):
    ablate("run", write_study(tmp_path, train={"epochs": 0.1}), "--out", tmp_path / "out")
    for split in ("train", "test"):
        header, *rows = (tmp_path / f"{split}.csv").read_text().splitlines(keepends=True)
        marked = [row + "abc.,-1\n" * (i % 5 == 0) for i, row in enumerate(rows)]
        (tmp_path / f"marked-{split}.csv").write_text(header + "".join(marked))

    def probe(prefix, *flags, status=0):
        files = ["--data", f"{prefix}test.csv", "--reference", f"{prefix}train.csv"]
        command = ["knockout", "out/runs/baseline/seed-0", "--analysis", "probe", "--json", *files, *flags]
        return ablate(*command, cwd=tmp_path, status=status)

    clean = json.loads(probe("").stdout)
    dropped = json.loads(probe("marked-", "--set", "data.no_label=[-1]").stdout)
    assert (dropped["examples"], dropped["sites"]) == (SIZES["test"], clean["sites"])
    kept = probe("marked-")
    assert "marked-test.csv:3: '-1' is kept as a class" in kept.stderr and "data.no_label" in kept.stderr
    assert json.loads(kept.stdout)["examples"] == SIZES["test"] + 8
    assert "every label is one of" in probe("", "--set", "data.no_label=[more, less]", status=2).stderr
