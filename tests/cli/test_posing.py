"""A GPU's and a TPU's forms of a step, run by the CPU plugin in their place. Their own kernels are not tested here."""

import random

import pytest
from studies import ROOT, column, read_json, results, write_study
from support.posing import posing

pytestmark = pytest.mark.cpu_only

DEMO = ROOT / "examples/demo.yaml"
RUN = "runs/baseline/seed-0"
PLATFORMS = ["gpu", "tpu"]
LONG_TEXT = {"train": "text.txt", "validation": 0.2, "test": None, "max_length": 1024}
F32_ROUNDING = 2e-4
BF16_ROUNDING = 2**-7  # the gap between neighbouring numbers


def hardware_of(run):
    return read_json(run / "result.json")["hardware"]


def holding(text, dump):
    """The names of the dumped programs that hold this text."""
    assert any(dump.glob("gradients*.mlir"))
    return sorted({path.name.split("-")[0] for path in dump.glob("*.mlir") if text in path.read_text()})


def assert_same_run(ours, theirs, rounding):
    for name in ("loss", "gradient_norm", "validation_loss"):
        assert column(ours / RUN, name) == pytest.approx(column(theirs / RUN, name), rel=rounding), name


@pytest.fixture(scope="module")
def demo_on_cpu(ablate, tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    ablate("run", DEMO, "--out", out)
    return out


@pytest.mark.parametrize(("platform", "together"), [("gpu", 3), ("tpu", 1)])
def test_the_demo_gives_the_cpus_results(ablate, bin_dir, demo_on_cpu, tmp_path, platform, together):
    table = ablate("run", DEMO, "--out", tmp_path, env=posing(bin_dir, platform, ABLATE_DUMP=tmp_path / "dump")).stdout
    runs = [path.relative_to(demo_on_cpu) for path in demo_on_cpu.glob("runs/*/*")]
    assert len(runs) == 9
    for run in runs:
        hardware = hardware_of(tmp_path / run)
        assert (hardware["device"], hardware["together"]) == (f"posing {platform}", together)
        # Training magnifies rounding, so only the first steps can be held to it.
        ours, theirs = (column(out / run, "loss")[:25] for out in (tmp_path, demo_on_cpu))
        assert ours == pytest.approx(theirs, rel=BF16_ROUNDING)
    for name, theirs in results(demo_on_cpu).items():
        ours = results(tmp_path)[name]
        assert ours.get("verdict") == theirs.get("verdict")
        assert ours["mean"] == pytest.approx(theirs["mean"], abs=0.02)
    assert table.count("\nlayers.1 ") == 3, "a heat map of the heads for each seed"
    assert "gradients" in holding("bf16", tmp_path / "dump")
    assert holding("custom_call", tmp_path / "dump") == []


@pytest.fixture(scope="module")
def language_model(ablate, tmp_path_factory):
    """A study on rows of 1,024 tokens, with its run on the CPU beside it."""
    folder = tmp_path_factory.mktemp("language")
    draw = random.Random(0)
    (folder / "text.txt").write_text(" ".join(draw.choices(["to", "be", "or", "not", "that", "is"], k=4000)))
    study = write_study(
        folder,
        task="causal_lm",
        data=LONG_TEXT,
        model={"init_std": 0.2},
        # Adam would blow the rounding of a gradient that is really 0 up to a whole step.
        train={"epochs": None, "steps": 5, "batch_size": 2, "epsilon": 1e-4},
    )
    ablate("run", study, "--out", folder / "cpu")
    return study


@pytest.mark.parametrize(
    ("platform", "precision", "parallel"),
    [
        ("gpu", "bf16", "runs"),
        ("gpu", "f32", "data"),
        ("tpu", "f32", "runs"),
        ("tpu", "bf16", "sharded"),
    ],
)
def test_a_language_model_on_long_rows(ablate, bin_dir, language_model, tmp_path, platform, precision, parallel):
    devices = 1 if parallel == "runs" else 2
    env = posing(bin_dir, platform, POSING_DEVICES=devices, ABLATE_DUMP=tmp_path / "dump")
    flags = ["--set", f"train.precision={precision}", "--set", f"train.parallel={parallel}"]
    ablate("run", language_model, "--out", tmp_path, *flags, env=env)
    assert hardware_of(tmp_path / RUN)["devices"] == devices
    assert_same_run(tmp_path, language_model.parent / "cpu", F32_ROUNDING if precision == "f32" else BF16_ROUNDING)
    assert holding("1024x1024x", tmp_path / "dump") == [], "a row's whole attention"
    assert holding("custom_call", tmp_path / "dump") == []


def test_a_step_whose_logits_are_taken_in_chunks(ablate, bin_dir, tmp_path):
    """It takes over 2^27 logits, so one step must do."""
    rows, vocabulary = 8, 17_000
    characters = [chr(0x4E00 + number) for number in range(20_000)]
    (tmp_path / "text.txt").write_text("".join(characters), encoding="utf-8")
    data = LONG_TEXT | {"validation": 0.03, "vocabulary": vocabulary}
    train = {"epochs": None, "steps": 1, "warmup": 0, "batch_size": rows, "epsilon": 1e-4}
    study = write_study(tmp_path, task="causal_lm", data=data, model={"init_std": 0.2}, train=train)
    ablate("run", study, "--out", tmp_path / "cpu")
    for platform in PLATFORMS:
        dump = tmp_path / platform / "dump"
        ablate("run", study, "--out", tmp_path / platform, env=posing(bin_dir, platform, ABLATE_DUMP=dump))
        assert_same_run(tmp_path / platform, tmp_path / "cpu", BF16_ROUNDING)
        assert "gradients" in holding(f"<{rows * 1024 // 2}x{vocabulary}x", dump), "half of the logits"
        assert holding(f"<{rows * 1024}x{vocabulary}x", dump) == []
        assert holding("custom_call", dump) == []


def test_a_gpu_that_cannot_compile_cudnns_calls_takes_the_plain_form(ablate, bin_dir, tmp_path):
    # A small step is not given to cuDNN. This one counts as large, though there are few examples to fill it.
    study = write_study(tmp_path, model={"width": 128}, train={"batch_size": 8192, "precision": "bf16"})
    env = posing(bin_dir, "gpu", ABLATE_DUMP=tmp_path / "dump")
    log = ablate("run", study, "--out", tmp_path / "fallen", env=env).stderr
    [warning] = [line for line in log.splitlines() if "cuDNN" in line]
    assert "cuDNN's attention is off" in warning and "__cudnn$fmha" in warning
    assert holding("custom_call", tmp_path / "dump") == ["fused_attention_check"]
    assert not hardware_of(tmp_path / "fallen" / RUN)["cudnn_attention"]

    log = ablate("run", study, "--out", tmp_path / "plain", "--set", "train.fused_attention=false", env=env).stderr
    assert "cuDNN" not in log
    assert column(tmp_path / "fallen" / RUN, "loss") == column(tmp_path / "plain" / RUN, "loss")


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_nan_leaves_as_many_steps_queued_with_histograms_as_without(ablate, bin_dir, tmp_path, platform):
    """Of several hosts only one makes histograms, and all must queue the same steps."""
    study = write_study(tmp_path, train={"lr": 1e30, "optimizer": "sgd", "clip": 0, "warmup": 0})
    endings = []
    for name, setting in {"with": "track.histogram_every=1", "without": "track.histograms=false"}.items():
        ablate("run", study, "--out", tmp_path / name, "--set", setting, env=posing(bin_dir, platform))
        log = (tmp_path / name / RUN / "run.log").read_text()
        endings += [line.partition(" INFO ")[2] for line in log.splitlines() if "queued" in line]
    assert endings == ["step 2: stopped, with 3 steps queued"] * 2
