"""Studies with `command`: what the script is given, what is made of its scores, and what is kept."""

import json
import sys

import pytest
from own_script import WORDS, take_calls, write_script_study
from studies import read_json, results


@pytest.fixture
def run(ablate, tmp_path):
    return lambda *args, **options: ablate("run", tmp_path / "study.yaml", "--out", tmp_path / "out", *args, **options)


def test_each_variant_and_seed_runs_in_the_study_files_folder_and_is_compared(ablate, tmp_path):
    write_script_study(tmp_path / "a b", seeds=3)
    table = ablate("run", "a b/study.yaml", cwd=tmp_path).stdout
    calls = take_calls(tmp_path / "a b")
    assert [(call["params"]["gate"], call["seed"]) for call in calls] == [
        (g, s) for g in (False, True) for s in range(3)
    ]
    assert {call["cwd"] for call in calls} == {str(tmp_path / "a b")}
    assert calls[4]["argv"][5] == calls[4]["env"]["ABLATE_OUT"] == str(tmp_path / "results/own/runs/gated/seed-1/out")
    gated = results(tmp_path / "results/own")["gated"]
    assert gated["values"] == pytest.approx([0.6, 0.611, 0.622])
    assert (gated["delta"], gated["verdict"]) == (pytest.approx(0.101), "better")
    assert "gated" in table and "better" in table
    assert ablate("status", tmp_path / "results/own").stdout.count("finished") >= 6
    for form in ["md", "html", "tex", "csv"]:
        assert "gated" in ablate("report", tmp_path / "results/own", "--format", form).stdout


def test_less_may_be_better_for_each_metric(run, tmp_path):
    compare = {"metric": "accuracy", "higher_is_better": False}
    write_script_study(tmp_path, "scores['cost'] = scores['val_loss'] = scores['accuracy']", seeds=3, compare=compare)
    run()
    assert results(tmp_path / "out")["gated"]["verdict"] == "worse"
    run("--set", "compare={metric: val_loss, higher_is_better: auto, also: [cost], lower_is_better: [cost]}")
    assert results(tmp_path / "out")["gated"]["verdict"] == "worse"
    assert [metric["higher_is_better"] for metric in read_json(tmp_path / "out/study.json")["also"]] == [False]
    assert len(take_calls(tmp_path)) == 6


def test_arguments_arrive_unchanged_but_for_our_own_names(run, tmp_path):
    kept = ["", "a b", "$HOME", "*", "; touch x", "`id`", "'\"", "{}", "{other}", '{"a": 1}', "007", "1e-3", "é\n", "~"]
    filled = {
        "s{seed}-{seed}": "s0-0",
        "--lr={params.lr}": "--lr=0.001",
        "{params.name}": "{seed} x",
        "{{seed}}": "{0}",
    }
    params = {"lr": 0.001, "name": "{seed} x"}
    write_script_study(
        tmp_path, command=[sys.executable, *WORDS, *kept, *filled], params=params, variants=None, seeds=1
    )
    run()
    assert take_calls(tmp_path)[0]["argv"][6:] == [*kept, *filled.values()]


def test_params_keep_their_types(run, tmp_path):
    extra = """
params:
  lr: 1e-3
  whole: 10_000
  real: 2.0
  gate: false
  code: "007"
  bare: 007
  quoted: "1e-3"
  word: no
  nothing: null
  empty: {}
  sizes: [1, 2.5, a, [true], {b: -1}]
  optimizer: {name: adam, betas: [.9, 0.99]}
variants: {sgd: {params.optimizer.name: sgd, params.sizes: []}}
"""
    write_script_study(tmp_path, extra=extra, params=None, variants=None, seeds=1)
    assert 'no is passed on as the text "no"; write false' in run("--set", "params.real=3.0").stderr
    usual = {"lr": 0.001, "whole": 10000, "real": 3.0, "gate": False, "code": "007", "bare": "007", "quoted": "1e-3"}
    usual |= {"word": "no", "nothing": None, "empty": {}, "sizes": [1, 2.5, "a", [True], {"b": -1}]}
    usual["optimizer"] = {"name": "adam", "betas": [0.9, 0.99]}
    changed = usual | {"sizes": [], "optimizer": {"name": "sgd", "betas": [0.9, 0.99]}}
    assert [json.dumps(call["params"]) for call in take_calls(tmp_path)] == [json.dumps(usual), json.dumps(changed)]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"variants": {"a": {"params.gaet": True}}}, "did you mean 'params.gate'?"),
        ({"variants": {"a": {"params.gate": False}}}, "it has the baseline's command and params"),
        ({"variants": {"a": {"gate": True}}}, "as params.gate"),
        ({"model": {"layers": 2}}, "has no key 'model.layers'"),
        ({"knockouts": {"a": {"each": "layers.*"}}}, "`knockouts` is for ablate's own models"),
        ({"command": "python3 train.py"}, "list its words"),
        ({"command": []}, "command is empty"),
        ({"command": ["no-such-program"]}, "there is no program 'no-such-program' in PATH"),
        ({"command": ["./train.py"]}, "chmod +x"),
        ({"command": ["true", "{params.gaet}"]}, "did you mean 'params.gate'?"),
        ({"command": None}, "`params` is for a study with `command`"),
        ({"compare": None}, "name the score in scores.json"),
        ({"compare": {"metric": "skill"}}, "say whether more skill is better"),
        ({"files": ["data/*.csv"]}, "there is no file for 'data/*.csv'"),
        ({"requirements": "needs.txt"}, "requirements: there is no file"),
        ({"tune": {"params.gate": [True, False]}}, "`tune` chooses every variant's params.gate"),
    ],
)
def test_a_wrong_study_is_refused_with_its_line_before_anything_runs(run, tmp_path, sections, message):
    write_script_study(tmp_path, **sections)
    error = run(status=2).stderr
    assert message in error and "study.yaml:" in error
    assert not take_calls(tmp_path)


def test_what_may_never_reach_the_script_is_warned_of(ablate, tmp_path):
    study = write_script_study(tmp_path, command=["python3", "train.py"], variants={"a": {"params.depth": 2}})
    warnings = " ".join(json.loads(ablate("plan", study, "--json").stdout)["warnings"])
    for text in ["has no {seed}", "neither {config} nor {params.depth}", "the baseline has no params.depth"]:
        assert text in warnings


def test_only_what_has_changed_runs_again(run, ablate, tmp_path):
    (tmp_path / "package").mkdir()
    files = {"helper.py": "from package import (\n  deep as d,\n)\n", "package/deep.py": "", "data/rows.csv": "a\n"}
    for name, text in (files | {"plot.py": "", "notes.md": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "data/linked").symlink_to("../elsewhere")
    files["elsewhere/__init__.py"] = ""

    def runs_after(**sections):
        write_script_study(tmp_path, "import os.path, helper", files=["data"], **sections)
        plan = json.loads(ablate("plan", tmp_path / "study.yaml", "--out", tmp_path / "out", "--json").stdout)
        assert not take_calls(tmp_path)
        run()
        return len(take_calls(tmp_path)), sum(variant["runs_left"] for variant in plan["variants"])

    assert runs_after() == (4, 4)
    assert runs_after(params={"gate": False, "lr": 1e-3}) == (0, 0)
    assert runs_after(seeds=3) == (2, 2)
    assert runs_after(variants={"gated": {"params.gate": 1}}) == (2, 2)
    assert runs_after(variants={"renamed": {"params.gate": True}})[0] == 0
    for name in ["plot.py", "notes.md"]:
        (tmp_path / name).write_text("# more\n")
    assert runs_after()[0] == 0
    for name, text in files.items():
        (tmp_path / name).write_text(text + "# more\n")
        assert runs_after() == (4, 4), name


@pytest.mark.parametrize(
    ("body", "file", "runs"),
    [
        ("sys.path.insert(0, str(Path(__file__).parent / 'lib')); from helper import X", "own/lib/helper.py", 2),
        ("sys.path.append(str(Path(__file__).resolve().parents[1])); from common import X", "common.py", 2),
        ("import importlib; X = importlib.import_module(f'nets.{params[\"net\"]}').X", "own/nets/wide.py", 1),
        ("exec(open('configurator.py').read())", "own/configurator.py", 2),
    ],
)
def test_code_that_is_found_as_the_script_runs_counts_too(ablate, tmp_path, body, file, runs):
    sections = {"params": {"net": "slim"}, "variants": {"wide": {"params.net": "wide"}}, "seeds": 1}
    study = write_script_study(tmp_path / "own", body + "\nscores['accuracy'] = X", **sections)
    for value in [0.5, 0.75]:
        take_calls(study.parent)
        for name, text in {"own/nets/slim.py": "X = 0", file: f"X = {value}"}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        ablate("run", study, "--out", tmp_path / "out")
        assert results(tmp_path / "out")["wide"]["values"] == [value]
    assert len(take_calls(study.parent)) == runs


def test_a_change_to_a_file_that_is_only_named_is_warned_of(run, tmp_path):
    write_script_study(tmp_path, "open('own.yaml')", params={"gate": False, "data": "rows.csv", "log": "calls.jsonl"})
    for name in ["rows.csv", "calls.jsonl", "own.yaml"]:
        (tmp_path / name).write_text("")
    run()
    assert "has changed" not in run().stderr
    for name in ["rows.csv", "own.yaml"]:
        (tmp_path / name).write_text("more")
        assert f"{name} has changed since some runs read it; list it under `files`" in run().stderr
    assert len(take_calls(tmp_path)) == 4


def test_a_script_that_is_edited_meanwhile_stops_the_study(run, tmp_path):
    write_script_study(tmp_path, "open('train.py', 'a').write('# more')")
    assert "train.py has changed since the study began" in run(status=2).stderr
    assert len(take_calls(tmp_path)) == 1


TUNED = """
best = 0.01 if params["gate"] else 0.1
scores["accuracy"] += params["lr"]
"""


@pytest.mark.parametrize(
    ("tune", "validation"),
    [
        ({"params.lr": [0.001, 0.01, 0.1, 1]}, "scores['validation'] = {'accuracy': -abs(params['lr'] - best)}"),
        ({"lr": [0.001, 0.01, 0.1, 1]}, "scores['validation_accuracy'] = -abs(params['lr'] - best)"),
    ],
)
def test_tuning_chooses_for_each_variant_on_validation_and_on_other_seeds(run, tmp_path, tune, validation):
    write_script_study(tmp_path, TUNED + validation, tune=tune)
    assert "flatters" not in run().stderr
    calls = take_calls(tmp_path)
    assert all(call["seed"] >= 10**6 and call["env"]["ABLATE_TUNING"] == "1" for call in calls[:8])
    assert [(call["params"]["lr"], "ABLATE_TUNING" in call["env"]) for call in calls[8:]] == [
        *[(0.1, False)] * 2,
        *[(0.01, False)] * 2,
    ]
    assert results(tmp_path / "out")["gated"]["tuned_keys"] == {"params.lr": "0.01"}
    run()
    assert not take_calls(tmp_path)


def test_tuning_on_a_scripts_only_score_is_a_caveat_and_on_its_test_score_an_error(run, tmp_path):
    write_script_study(tmp_path, TUNED, tune={"params.lr": [0.01, 0.1]})
    run()
    assert "chose by the accuracy that is reported" in " ".join(read_json(tmp_path / "out/results.json")["warnings"])
    assert take_calls(tmp_path)[-1]["params"]["lr"] == 0.1
    write_script_study(tmp_path, "scores = {'test': scores}", tune={"params.lr": [0.01, 0.1]})
    assert "has no validation_accuracy" in run(status=2).stderr
    assert len(take_calls(tmp_path)) == 1


def test_a_grids_cell_that_is_the_baseline_shares_its_runs(run, tmp_path):
    write_script_study(tmp_path, variants=None, grid={"params.gate": [False, True], "params.lr": [0.001, 0.01]})
    run()
    assert len(take_calls(tmp_path)) == 8
    table = results(tmp_path / "out")
    assert table["gate=false,lr=0.001"]["values"] == table["baseline"]["values"]


def test_shards_share_the_runs(run, tmp_path):
    write_script_study(tmp_path, seeds=3)
    shares = []
    for shard in ["1/2", "0/2"]:
        run("--shard", shard)
        shares.append({(call["params"]["gate"], call["seed"]) for call in take_calls(tmp_path)})
    assert [len(share) for share in shares] == [3, 3] and not shares[0] & shares[1]
    assert results(tmp_path / "out")["gated"]["verdict"] == "better"


def test_settings_ladders_and_folds_reach_the_script(run, tmp_path):
    across = {"size": {"S": {"params.lr": 1}, "M": {"params.lr": 2}}}
    command = [sys.executable, "-S", *WORDS, "{fold}/{folds}"]
    ladder = {"gated": {"params.gate": True}}
    write_script_study(tmp_path, command=command, variants=None, ladder=ladder, across=across, folds=2, seeds=1)
    run()
    given = sorted((call["params"]["lr"], call["params"]["gate"], call["argv"][6]) for call in take_calls(tmp_path))
    assert given == [(lr, gate, f"{fold}/2") for lr in (1, 2) for gate in (False, True) for fold in (0, 1)]
    settings = read_json(tmp_path / "out/results.json")["settings"]
    assert [setting["variants"][1]["delta"] for setting in settings] == pytest.approx([0.1005] * 2)


def test_curves_and_sizes_that_the_script_writes_are_reported(run, tmp_path):
    body = """
    rows = ["Step, train_loss, val_accuracy", "1,2,", "2, 1.5, 0.25", "3,1,0.5"]
    (out / "speed.csv").write_text("step;seconds")
    (out / "metrics.csv").write_text("\\n".join(rows), encoding="utf-8-sig", newline="\\r\\n")
    scores |= {"parameters": 1200 + 34 * params["gate"], "flops": 5e9}
    """
    write_script_study(tmp_path, body)
    assert "speed.csv:1: there is no column 'step'" in run().stderr
    curves = (tmp_path / "out/runs/gated/seed-0/metrics.csv").read_bytes()
    assert curves == b"step,loss,validation_accuracy\n1,2,\n2,1.5,0.25\n3,1,0.5\n"
    assert "0.25" in (tmp_path / "out/figures/validation.csv").read_text()
    gated = results(tmp_path / "out")["gated"]
    assert (gated["parameters"], gated["training_flops"]) == (1234, 5e9)


# Each waits until another has begun, and holds its device meanwhile.
SIDE_BY_SIDE = """
held = Path("held-" + os.environ.get("{0}", ""))
held.mkdir()
for _ in range(3000):
    if len(Path("calls.jsonl").read_text().splitlines()) >= 2:
        break
    time.sleep(0.01)
else:
    sys.exit("it ran alone")
held.rmdir()
"""


@pytest.mark.parametrize(
    ("flags", "variable"), [([], "CUDA_VISIBLE_DEVICES"), (["--device", "tpu"], "TPU_VISIBLE_CHIPS")]
)
def test_runs_take_a_device_each(run, tmp_path, flags, variable):
    write_script_study(tmp_path, SIDE_BY_SIDE.format(variable), seeds=3)
    assert "this machine has only 2" in run(*flags, "--devices", 3, env={variable: "2,3"}, status=2).stderr
    run(*flags, env={variable: "2,3"})
    given = [call["env"] for call in take_calls(tmp_path)]
    assert len(given) == 6 and {env[variable] for env in given} == {"2", "3"}
    if flags:
        assert {(env["TPU_CHIPS_PER_PROCESS_BOUNDS"], env["TPU_PROCESS_PORT"]) for env in given} == {
            ("1,1,1", "8478"),
            ("1,1,1", "8479"),
        }


def test_runs_on_the_cpu_share_its_cores_and_see_no_gpu(run, tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    write_script_study(tmp_path)
    run("--device", "cpu", "--devices", 256, env={"CUDA_VISIBLE_DEVICES": "0"})
    given = {(call["env"]["OMP_NUM_THREADS"], call["env"]["CUDA_VISIBLE_DEVICES"]) for call in take_calls(tmp_path)}
    assert given == {("1", "")}
