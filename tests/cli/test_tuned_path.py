"""Kernels, attention in blocks and row lengths change a run only by rounding, and threads not at all."""

import json
import os
import random
import re
import struct
import subprocess

import pytest
from studies import column, contents, read_json, write_study

RUN = "runs/baseline/seed-0"


def language_study(folder, length, **sections):
    draw = random.Random(0)
    (folder / "text.txt").write_text(" ".join(f"w{int(draw.paretovariate(0.3)) % 300}" for _ in range(12 * length)))
    data = {"train": "text.txt", "validation": None, "test": None, "max_length": length}
    return write_study(folder, task="causal_lm", data=data, **sections)


def losses(out):
    return [value for name in ("loss", "gradient_norm", "validation_loss") for value in column(out / RUN, name)]


def programs(folder, name):
    return [path.read_text() for path in folder.glob(f"{name}-*.mlir")]


def test_every_form_of_a_long_row_trains_alike(ablate, tmp_path):
    model = {"layers": 2, "mixing": ["window", "attention"], "window": 50, "dropout": 0.1, "init_std": 0.2}
    train = {"epochs": None, "steps": 4, "batch_size": 2, "epsilon": 1e-4}
    study = language_study(tmp_path, 600, model=model, train=train)
    forms = {"plain": ("all", 1), "kernels": ("", 1), "blocks": ("", 2)}
    for form, (plain, devices) in forms.items():
        flags = ["--out", tmp_path / form, "--devices", devices, "--set", "train.parallel=data"]
        ablate("run", study, *flags, env={"ABLATE_PLAIN": plain, "ABLATE_DUMP": tmp_path / f"{form}-programs"})
        assert losses(tmp_path / form) == pytest.approx(losses(tmp_path / "plain"), rel=2e-4)
        [gradients] = programs(tmp_path / f"{form}-programs", "gradients")
        assert ("600x600" in gradients) == (form == "plain")
        assert ("custom_call" in gradients) == (form == "kernels")
        assert read_json(tmp_path / form / RUN / "result.json")["hardware"]["plain"] == plain


def test_the_work_that_is_left_is_that_of_the_training_rows(ablate, tmp_path):
    study = language_study(tmp_path, 600, train={"epochs": None, "steps": 4})
    (tmp_path / "short.txt").write_text("w1 w2 w3")
    work = []
    for test in ("short.txt", "text.txt"):
        plan = ablate("plan", study, "--no-compile", "--json", "--set", f"data.test={tmp_path / test}")
        work.append(json.loads(plan.stdout)["variants"][0]["training_flops"])
    assert work[0] == work[1] > 0


def wide_language_model(folder):
    """Large enough for every kernel to cut its work into several tasks."""
    train = {"epochs": None, "steps": 2, "batch_size": 6}
    return language_study(folder, 200, model={"width": 136, "dropout": 0.1}, train=train)


def resnet(folder):
    count, side = 24, 28
    images = struct.pack(">HBB3I", 0, 8, 3, count, side, side) + random.Random(0).randbytes(count * side**2)
    (folder / "a-images-idx3-ubyte").write_bytes(images)
    (folder / "a-labels-idx1-ubyte").write_bytes(struct.pack(">HBBI", 0, 8, 1, count) + b"\0\1" * (count // 2))
    data = {"train": "a-images-idx3-ubyte", "validation": 0.3, "test": None, "tokenizer": None, "image": "image"}
    model = {"backbone": "resnet-18", "resnet": {"depths": [1], "widths": [32], "stem": "small", "stem_width": 32}}
    model |= {"layers": None, "width": None, "heads": None}
    return write_study(folder, data=data, model=model, train={"epochs": None, "steps": 2, "batch_size": 16})


@pytest.mark.parametrize("write", [wide_language_model, resnet])
def test_a_step_has_the_same_bits_for_any_number_of_threads(bin_dir, tmp_path, write):
    study = write(tmp_path)
    # XLA sizes its pool by NPROC, and cuts its own loops by the cores that it may use.
    ways = {"one": (1, ["taskset", "-c", str(min(os.sched_getaffinity(0)))]), "two": (2, []), "seven": (7, [])}
    for name, (threads, prefix) in ways.items():
        command = [*prefix, bin_dir / "ablate", "run", study, "--out", tmp_path / name, "--devices", "1"]
        subprocess.run(command, env=os.environ | {"NPROC": str(threads)}, check=True, capture_output=True)
    numbers = [
        {name: data for name, data in contents(tmp_path / way).items() if name.endswith((".safetensors", ".csv"))}
        for way in ways
    ]
    assert any(name.endswith(".safetensors") for name in numbers[0])
    assert numbers[0] == numbers[1] == numbers[2]


@pytest.mark.parametrize("together", [1, 2])
def test_one_long_example_widens_only_its_own_steps(ablate, tmp_path, together):
    study = write_study(tmp_path, data={"max_length": 2048}, train={"epsilon": 1e-4}, seeds=together)
    with (tmp_path / "train.csv").open("a") as file:
        file.write("ab c" * 250 + ",more\n")
    flags = ["--devices", 1, "--set", f"train.together={together}"]
    ablate("run", study, "--out", tmp_path / "packed", *flags, env={"ABLATE_DUMP": tmp_path / "programs"})
    texts = programs(tmp_path / "programs", "gradients")
    tokens = sorted(max(map(int, re.findall(r"%arg\d+: tensor<(?:2x)?(\d+)xi32>", text))) for text in texts)
    assert tokens[0] < 400
    assert tokens[-1] >= 1000
    # With one example to a pass, nothing shares a row.
    ablate("run", study, "--out", tmp_path / "apart", "--devices", 1, "--set", "train.micro_batch_size=1")
    assert losses(tmp_path / "packed") == pytest.approx(losses(tmp_path / "apart"), rel=2e-4)


def test_a_mistyped_switch_is_refused(ablate, tmp_path):
    result = ablate("run", write_study(tmp_path), "--out", tmp_path / "out", env={"ABLATE_PLAIN": "lose"}, status=2)
    assert "ABLATE_PLAIN: unknown part 'lose'; did you mean 'loss'?" in result.stderr
    assert not list(tmp_path.glob("out/runs/*/*/result.json"))
