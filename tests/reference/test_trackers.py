"""The real TensorBoard, wandb and XProf read what a run, `ablate profile` and the library record."""

import csv
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.requirements import give_up, needs_libtpu
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

sys.path.append(str(Path(__file__).parents[1] / "cli"))
from studies import read_json, running, wait_for_line, write_study

RUN = "runs/baseline/seed-0"
# With no momentum, decay or clipping, a step moves the weights by the rate times the gradient.
PLAIN = {"optimizer": "sgd", "momentum": 0, "weight_decay": 0, "clip": 0, "warmup": 0, "schedule": "constant"}


def columns_by_tag(run):
    with (run / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    tags = {name: name.replace("_", "/", 1) if name.startswith("validation") else f"train/{name}" for name in rows[0]}
    del tags["step"]
    return {tag: [(int(row["step"]), float(row[name])) for row in rows if row[name]] for name, tag in tags.items()}


def events_of(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0, "histograms": 0}).Reload()


def assert_events_hold_the_metrics(events, run):
    for tag, points in columns_by_tag(run).items():
        assert [(event.step, event.value) for event in events.Scalars(tag)] == [
            (step, float(np.float32(value))) for step, value in points
        ], tag


def hyperparameters_of(events):
    [content] = events.PluginTagToContent("hparams").values()
    session = metadata.parse_session_start_info_plugin_data(content)
    return session.group_name, {key: getattr(value, value.WhichOneof("kind")) for key, value in session.hparams.items()}


@pytest.fixture(scope="module")
def offline():
    """Runs a command with no network but loopback, since these clients report to their makers."""
    unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        give_up("these clients are only tested in a network namespace")

    def run(*command, status=0, env=None, cwd=None):
        env = os.environ | {name: str(value) for name, value in (env or {}).items()}
        env |= {f"GCE_METADATA_{name}": "127.0.0.1:9" for name in ["HOST", "ROOT", "IP"]}
        result = subprocess.run(
            [*unshare, *map(str, command)], env=env, cwd=cwd, capture_output=True, text=True, check=False
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


def test_tensorboard_reads_scalars_hyperparameters_and_histograms(ablate, tmp_path):
    train = PLAIN | {"evaluate_every": 20, "checkpoint": {"every": 19, "keep": 2}}
    ablate("run", write_study(tmp_path, train=train, track={"histogram_every": 8}), "--out", tmp_path)
    run = tmp_path / RUN
    events = events_of(run)
    assert_events_hold_the_metrics(events, run)
    assert events.Scalars("test/loss")[0].value == pytest.approx(read_json(run / "result.json")["test"]["loss"])
    assert 0 < events.Scalars("speed/share_of_peak")[-1].value < 1

    group, values = hyperparameters_of(events)
    group = group.split()[0]
    assert (group, values["train.lr"], values["train.optimizer"], values["model.bias"]) == (
        "baseline",
        0.01,
        "sgd",
        True,
    )
    assert set(values) == {"variant", *read_json(run / "config.json")["config"]}

    before, after = (load_file(run / f"checkpoints/step-{step}/weights-part-0.safetensors") for step in (19, 20))
    squares = 0
    for name, weight in after.items():
        assert [event.step for event in events.Histograms(f"weights/{name}")] == [8, 16, 20]
        ours = events.Histograms(f"weights/{name}")[-1].histogram_value
        assert (ours.min, ours.max, ours.num) == (weight.min(), weight.max(), weight.size)
        if ours.min < ours.max:
            counts, edges = np.histogram(weight.astype(float), 30)
            assert (ours.bucket, ours.bucket_limit) == (list(counts), pytest.approx(edges[1:]))
        ours = events.Histograms(f"gradients/{name}")[-1].histogram_value
        gradient = (before[name] - weight) / 0.01
        assert (ours.min, ours.max) == pytest.approx((gradient.min(), gradient.max()), abs=2e-5)
        squares += ours.sum_squares
    assert squares**0.5 == pytest.approx(events.Scalars("train/gradient_norm")[-1].value, rel=1e-5)


@pytest.mark.parametrize("loses_the_end", [False, True])
def test_each_step_is_there_once_after_a_resume(ablate, bin_dir, tmp_path, loses_the_end):
    study = write_study(tmp_path, train={"epochs": 200, "checkpoint": {"every": 50}}, track={"histogram_every": 40})
    with running(bin_dir, study, "--out", tmp_path) as process:
        wait_for_line(process, "step 90 ")
    watching = events_of(tmp_path / RUN)
    [file] = (tmp_path / RUN).glob("events.*")
    if loses_the_end:
        os.truncate(file, 6000)
    assert "goes on from step" in ablate("run", study, "--out", tmp_path).stderr
    events = events_of(tmp_path / RUN)
    assert_events_hold_the_metrics(events, tmp_path / RUN)
    if not loses_the_end:
        assert_events_hold_the_metrics(watching.Reload(), tmp_path / RUN)
        assert [event.step for event in events.Histograms("weights/head.output.bias")] == list(range(40, 2001, 40))


def test_a_run_that_stops_early_has_its_last_histograms(ablate, tmp_path):
    ablate("run", write_study(tmp_path, train={"epochs": 100, "lr": 0, "patience": 1}), "--out", tmp_path)
    assert events_of(tmp_path / RUN).Histograms("gradients/head.output.bias")[-1].step == 20


def test_tensorboards_server_shows_the_study(ablate, offline, tmp_path):
    ablate("run", write_study(tmp_path, train={"lr": 0.03}), "--out", tmp_path / "out")
    ablate("run", write_study(tmp_path, seeds=2, variants={"<b>&": {"train.lr": 0.02}}), "--out", tmp_path / "out")
    shown = json.loads(offline(sys.executable, Path(__file__).with_name("ask_tensorboard.py"), tmp_path / "out").stdout)
    assert [(step, value) for _, step, value in shown["loss"]] == [
        (step, pytest.approx(value)) for step, value in columns_by_tag(tmp_path / "out" / RUN)["train/loss"]
    ]
    assert [step for _, step, _ in shown["histograms"]][-1] == 20
    groups = {(group["name"].split()[0], group["hparams"]["train.lr"]): group for group in shown["groups"]}
    sizes = {("baseline", 0.03): 1, ("baseline", 0.01): 2, ("<b>&", 0.02): 2}
    assert {key: len(group["sessions"]) for key, group in groups.items()} == sizes
    [mean] = [
        each["value"] for each in groups["baseline", 0.01]["metricValues"] if each["name"]["tag"] == "test/accuracy"
    ]
    assert mean == pytest.approx(read_json(tmp_path / "out/results.json")["variants"][0]["mean"])


def wandb_records(file):
    """The client keeps its records in LevelDB's log format, after a header of its own."""
    from wandb.proto.wandb_internal_pb2 import Record

    block, head, log, records = 32768, 7, file.read_bytes(), []
    place = head
    while place < len(log):
        if block - place % block < head:
            place += block - place % block
            continue
        _, size, kind = struct.unpack_from("<IHB", log, place)
        if kind in (1, 2):  # whole, or the first part
            records.append(b"")
        records[-1] += log[place + head : place + head + size]
        place += head + size
    return [Record.FromString(record) for record in records]


def test_wandb_holds_the_metrics(bin_dir, offline, tmp_path):
    study = write_study(tmp_path, variants={"wild": {"train.lr": 1e30}}, track={"wandb": "team/project"})
    env = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "PATH": f"{Path(sys.executable).parent}:/usr/bin"}
    env |= {f"WANDB_{name}_DIR": tmp_path / name for name in ("CACHE", "CONFIG", "DATA")}
    result = offline(bin_dir / "ablate", "run", study, "--out", "out", "--devices", 2, env=env, cwd=tmp_path)
    assert "Weights & Biases" not in result.stderr
    for variant, exit_code in (("baseline", 0), ("wild", 1)):
        run = tmp_path / "out/runs" / variant / "seed-0"
        [file] = tmp_path.glob(f"wandb/offline-run-*/run-{read_json(run / 'wandb.json')['id']}.wandb")
        records = wandb_records(file)
        about = next(record.run for record in records if record.HasField("run"))
        assert (about.entity, about.project, about.run_group) == ("team", "project", variant)
        assert {item.key: item.value_json for item in about.config.update}["model.width"] == "16.0"
        history = [
            {"/".join(item.nested_key or [item.key]): json.loads(item.value_json) for item in record.history.item}
            for record in records
            if record.HasField("history")
        ]
        for tag, points in columns_by_tag(run).items():
            np.testing.assert_equal([(row["_step"], float(row[tag])) for row in history if tag in row], points)
        assert [record.exit.exit_code for record in records if record.HasField("exit")] == [exit_code]
        assert exit_code or sum(history[-1]["weights/head.output.weight/values"]) == 32


def xprof_events(offline, folder):
    script = (
        "import sys; from xprof.convert.raw_to_tool_data import xspace_to_tool_data as convert;"
        "print(convert(sys.argv[1:], 'trace_viewer', {})[0])"
    )
    [file] = folder.glob("plugins/profile/*/*.xplane.pb")
    trace = json.loads(offline(sys.executable, "-c", script, file).stdout)
    return [event for event in trace["traceEvents"] if event.get("ph") == "X"]


def test_xprof_opens_a_profile_and_the_ops_carry_their_sites(ablate, offline, tmp_path):
    env = {"XLA_FLAGS": f"--xla_dump_to={tmp_path}/dump", "ABLATE_COMPILE_CACHE": tmp_path / "cold"}
    profile = json.loads(ablate("profile", write_study(tmp_path), "--out", tmp_path, "--json", env=env).stdout)
    events = xprof_events(offline, tmp_path / "profile/baseline")
    for name, seconds in {
        "update": profile["seconds"]["update"],
        "layers.0.ffn": profile["parts"][2]["seconds"],
    }.items():
        assert np.mean([event["dur"] for event in events if event["name"] == name]) == pytest.approx(
            1e6 * seconds, 1e-3
        )
    # A plugin's trace names each op by this metadata.
    compiled = next(tmp_path.glob("dump/*gradients*after_optimizations.txt")).read_text()
    for site in ("layers.0.attention.query", "layers.0.ffn.down/gradient"):
        assert f'op_name="{site}"' in compiled


def test_the_cpu_plugin_has_no_profiler(bin_dir, offline, tmp_path):
    offline(bin_dir / "trace_probe", "cpu", tmp_path / "ablate.xplane.pb", status=3)


@needs_libtpu
def test_libtpus_profiler_gives_a_trace_that_xprof_opens(bin_dir, offline, tmp_path):
    file = tmp_path / "plugins/profile/now/ablate.xplane.pb"
    env = {"TPU_SKIP_MDS_QUERY": 1, "ALLOW_MULTIPLE_LIBTPU_LOAD": 1, "TPU_LOG_DIR": "disabled"}
    env |= {"TPU_ACCELERATOR_TYPE": "v5litepod-1", "TPU_WORKER_HOSTNAMES": "localhost", "TPU_WORKER_ID": 0}
    offline(bin_dir / "trace_probe", "tpu", file, env=env)
    assert b"/host:CPU" in file.read_bytes()
    xprof_events(offline, tmp_path)


def test_a_loop_of_ones_own(bin_dir, offline, tmp_path):
    for _ in range(2):
        table = subprocess.check_output([bin_dir / "own_loop", tmp_path / "loop"], text=True)
    events = events_of(tmp_path / "loop")
    assert [event.step for event in events.Scalars("train/loss")] == list(range(1, 501))
    weights = events.Histograms("weights")[-1].histogram_value
    assert (weights.num, weights.sum) == (32, pytest.approx(32, abs=2))
    assert hyperparameters_of(events)[1] == {"lr": pytest.approx(0.01), "optimizer": "sgd"}
    assert (tmp_path / "loop/run.log").read_text().count(" INFO took 500 steps\n") == 2
    assert [line.split()[:2] for line in table.splitlines()[-2:]] == [["input", "500"], ["step", "500"]]
    subprocess.check_output([bin_dir / "own_loop", tmp_path / "once"])
    assert [event["name"] for event in xprof_events(offline, tmp_path / "once")] == ["input", "step"] * 500


def test_a_loop_in_python_reaches_tensorboard_and_wandb(offline, tmp_path):
    script = (
        "import ablate, numpy\n"
        "with ablate.Tracker('out', config={'lr': 0.5, 'gate': True}, wandb='team/project') as tracker:\n"
        "    for step in 1, 2, 3: tracker.log({'loss': 1 / step, 'validation/accuracy': step / 4}, step)\n"
        "    tracker.histogram('weights/w', numpy.arange(32.0).reshape(4, 8))\n"
    )
    env = {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "PYTHONPATH": Path(__file__).parents[2] / "python",
    }
    env |= {f"WANDB_{name}_DIR": tmp_path / name for name in ("CACHE", "CONFIG", "DATA")}
    assert offline(sys.executable, "-c", script, env=env, cwd=tmp_path).stderr == ""
    run = tmp_path / "out" / RUN
    events = events_of(run)
    assert_events_hold_the_metrics(events, run)
    assert hyperparameters_of(events) == ("out", {"lr": 0.5, "gate": True})
    [histogram] = events.Histograms("weights/w")
    assert (histogram.step, histogram.histogram_value.num, histogram.histogram_value.max) == (3, 32, 31)
    records = wandb_records(next(tmp_path.glob("wandb/offline-run-*/run-*.wandb")))
    items = [item for record in records for item in record.history.item]
    assert [float(item.value_json) for item in items if "train/loss" in [item.key, *item.nested_key]] == [
        1,
        1 / 2,
        1 / 3,
    ]
    assert [record.exit.exit_code for record in records if record.HasField("exit")] == [0]
