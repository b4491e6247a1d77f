"""Wrote the archives in 0.1, with a build of that release (commit 187d732). They are never written again: a test that
fails on one has found a fault in today's code.

    PYTHONPATH=.:tests unshare --map-root-user --net python tests/compatibility/write_folders.py BUILD [NAME...]

BUILD holds the targets `ablate` and `own_block`. The launch needs what ./dev test cloud needs.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

from cli.studies import running, wait_for_line, write_study
from compatibility import stand_ins
from compatibility.kept import KEPT, LAUNCH, STUDIES, run_arguments
from support.machine import Machine, wait_until

from fake_cloud.cloud import FakeCloud
from fake_cloud.network import raise_loopback

BUILD = Path(sys.argv[1]).resolve()
CACHE = Path(os.environ.get("ABLATE_CACHE") or Path.home() / ".cache/ablate")
# Records hold their inputs' paths, so these must say nothing of the writer's machine.
WORK = Path("/tmp/studies")
SMALL = {"model": {"width": 8}, "compare": {"metric": "loss"}, "track": {"histograms": False}}
LONG = {"data.max_length": 1024, "model.position": "rotary"}
WINDOW = {"model.mixing": "window", "model.window": 3}
DECODER = {"model.type": "decoder", "model.pooling": "last"}
ATTENTION = {"model.blocks.attention": "sigmoid_attention"}
WITH_BLOCK = {"width": 8, "blocks.ffn": "squared_relu"}


def call(program, *arguments, cwd, env=None):
    env = os.environ | {name: str(value) for name, value in (env or {}).items()}
    command = [BUILD / "bin" / program, *arguments]
    return subprocess.run(command, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True, check=True)


def ablate(*arguments, **options):
    return call("ablate", *arguments, **options)


def record(folder, name, text):
    (folder / "answers").mkdir(exist_ok=True)
    (folder / "answers" / f"{name}.json").write_text(text)


def report(folder, out="out"):
    return ablate("report", out, "--format=json", cwd=folder).stdout


def run(folder, settings=()):
    program = STUDIES[folder.name][0]
    call(program, *run_arguments(program, settings), cwd=folder)


def finished(folder):
    knockouts = {"heads": {"each": "layers.*.heads.*", "with": ["zero", "mean"]}, "rank": {"analysis": "importance"}}
    sections = SMALL | {"track": {"histogram_every": 100}, "tune": {"lr": [0.003, 0.01]}, "knockouts": knockouts}
    write_study(folder, **sections, seeds=2, variants={"window": WINDOW})
    run(folder)


def half_way(folder):
    # Only the last weights are scored, so the result depends on all that the checkpoint holds.
    train = {"epochs": 12, "lr": 0.002, "evaluate_every": 1000, "checkpoint.every": 35}
    study = write_study(folder, **SMALL, seeds=3, train=train)
    with running(BUILD / "bin", study, "--out", folder / "out", "--devices=1") as process:
        wait_for_line(process, "seed 0: test loss")
        wait_for_line(process, "step 72 ")
    assert [path.parent.name for path in folder.glob("out/runs/*/*/result.json")] == ["seed-0"]
    assert any(folder.glob("out/runs/baseline/seed-1/checkpoints/*/progress.json"))


def two_stage(folder):
    data = {"tokenizer": "sentencepiece", "vocabulary": 40, "label": None}
    variants = {"rotary": {"model.position": "rotary"}}
    write_study(folder, "first.yaml", **SMALL, name="first", task="masked_lm", data=data, variants=variants)
    model = {"from.study": "first.yaml", "layers": None, "width": None, "heads": None}
    write_study(folder, **SMALL | {"model": model}, data={"tokenizer": None}, variants={"rotary": {}})
    run(folder)


def export(folder):
    model = {"width": 8, "ffn": "gelu_tanh"}
    write_study(folder, "source.yaml", **SMALL | {"model": model}, task="causal_lm", data={"max_length": 32})
    ablate("run", "source.yaml", "--out=source", "--devices=1", cwd=folder)
    ablate("export", "source/runs/baseline/seed-0", "exported", cwd=folder)
    record(folder, "evaluate", ablate("evaluate", "exported", "--data=test.csv", "--json", cwd=folder).stdout)
    model = {"from": "exported", "layers": None, "width": None, "heads": None}
    write_study(folder, **SMALL | {"model": model}, task="causal_lm", data={"tokenizer": None, "max_length": 32})
    run(folder)


def blocks(folder):
    """The release hashed such a run by its whole model's graph, so the variants take in many options."""
    variants = {
        "attention": ATTENTION,
        "decoder": DECODER | {"model.kv_heads": 1, "model.norm": "rms", "model.bias": False},
        "window": WINDOW | {"model.position": "alibi", "model.pooling": "first", "model.norm_position": "post"},
        "long": LONG | {"model.layers": 2, "train.recompute": True},
        "long-attention": LONG | ATTENTION | DECODER | {"model.blocks.ffn": "", "model.ffn": "swiglu"},
        "bf16": {"train.precision": "bf16", "model.position": "sinusoidal"},
    }
    write_study(folder, **SMALL | {"model": WITH_BLOCK}, train={"epochs": 1}, variants=variants)
    run(folder)


def language_blocks(folder):
    model = WITH_BLOCK | {"position": "rotary", "dropout": 0}
    variants = {"window": WINDOW | {"data.max_length": 2048}, "attention": ATTENTION}
    sections = {"task": "causal_lm", "data": {"max_length": 1024}, "train": {"epochs": 1}, "variants": variants}
    write_study(folder, **SMALL | {"model": model}, **sections)
    run(folder)


def examples(folder):
    stand_ins.write_data(folder)
    stand_ins.write_models(folder, ablate)
    copy = stand_ins.lay_out(shutil.copytree(folder, WORK / "copy"))
    for example in stand_ins.EXAMPLES:
        record(folder, example, json.dumps(stand_ins.plan_of(ablate, copy, example)))


def launch(folder):
    """The client is killed and the TPU preempted, when one run is done and the next has a checkpoint."""
    raise_loopback()
    cloud = FakeCloud(WORK / "cloud", BUILD, CACHE)
    reached, ended = threading.Event(), threading.Event()

    def hold(request):
        if request.kind == "upload" and "seed-1/checkpoints" in request.name and has_checkpoint():
            reached.set()
            ended.wait()
            return "drop"
        return None

    def has_checkpoint():
        return any(name.endswith("progress.json") for name in cloud.storage.names("results/tiny/runs/baseline/seed-1"))

    with Machine(WORK / "laptop", BUILD / "bin", cloud.client_env() | {"ABLATE_LEASE_SECONDS": 3}) as laptop:
        laptop.write({".env": "PROJECT_ID=demo\nTPU_ZONE=us-central2-b\nBUCKET_NAME=test-bucket\n"})
        write_study(laptop.home, **SMALL, seeds=2, train={"checkpoint.every": 5})
        cloud.fault = hold
        process = laptop.start(*LAUNCH, "--max-cost", 20)
        wait_until(lambda: reached.is_set() or process.poll() is not None)
        assert reached.is_set(), process.stderr.read()
        process.kill()
        cloud.preempt(cloud.all_tpus[0].name)
        for name in cloud.storage.names():
            (folder / "bucket" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "bucket" / name).write_bytes(cloud.storage.get(name))
        shutil.copytree(laptop.home, folder / "home", ignore=shutil.ignore_patterns("cache", "*ssh*", "id_*", "known*"))
        cloud.fault = lambda request: None
        ended.set()
        laptop.run(*LAUNCH)
        record(folder, "onward", report(laptop.home, "results/tiny"))
    cloud.close()


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def keep(write):
    shutil.rmtree(WORK, ignore_errors=True)
    folder = WORK / write.__name__.replace("_", "-")
    folder.mkdir(parents=True)
    write(folder)
    if folder.name in STUDIES:
        record(folder, "report", report(folder))
        copy = shutil.copytree(folder, WORK / "copy" / folder.name)
        run(copy, STUDIES[folder.name][1])
        record(folder, "onward", report(copy))
    for path in filter(Path.is_file, folder.rglob("*")):
        assert not any(bytes(own) in path.read_bytes() for own in (BUILD, CACHE, KEPT.parent)), path
    with tarfile.open(KEPT / f"{folder.name}.tar.xz", "w:xz") as archive:
        archive.add(folder, folder.name, filter=anonymous)


for each in (finished, half_way, two_stage, export, blocks, language_blocks, examples, launch):
    if each.__name__.replace("_", "-") in sys.argv[2:] or not sys.argv[2:]:
        keep(each)
