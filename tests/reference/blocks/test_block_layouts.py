"""Packing, devices and grouping change a run with PyTorch blocks only by rounding, with their dropout on."""

import json
import random
import struct

import pytest
from cli.studies import column, read_json, results, write_study
from safetensors.torch import load_file

pytestmark = pytest.mark.slow

RUN = "runs/baseline/seed-0"
# Runs that have frozen weights are never grouped.
GATE = {"block": "ideas.py:Gate", "args": {"dropout": 0.3, "frozen": False}}
INSERTS = [GATE | {"at": "layers.*.attention.values"}, {"at": "layers.*.middle", "block": "ideas.py:Conv"}]
INSERTS += [GATE | {"at": "layers.1.middle"}, {"at": "layers.0.attention.scores", "block": "ideas.py:Scores"}]
MODEL = {"layers": 2, "dropout": 0.2, "init_std": 0.2, "insert": INSERTS, "blocks.ffn": "ideas.py:SwiGlu"}
WAYS = {
    "padded": ["--set", "train.packing=false"],
    "data": ["--set", "train.parallel=data", "--devices", 2],
    "sharded": ["--set", "train.parallel=sharded", "--devices", 2],
    "accumulated": ["--set", "train.micro_batch_size=3"],
    "recomputed": ["--set", "train.recompute=true"],
    "together": ["--set", "seeds=2", "--set", "train.together=2", "--devices", 1],
    "bf16": ["--set", "train.precision=bf16"],
}


@pytest.fixture(scope="module")
def plain(with_torch, add_ideas, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    add_ideas(folder)
    model = MODEL | {"pooling": "last"}
    study = write_study(folder, model=model, train={"batch_size": 32, "epochs": 2, "epsilon": 1e-4, "lr": 0.003})
    with_torch("run", study, "--out", folder / "plain", "--devices", 1)
    return study


@pytest.mark.parametrize("way", WAYS)
def test_it_equals_the_plain_run(with_torch, plain, way, tmp_path):
    with_torch("run", plain, "--out", tmp_path, *WAYS[way])
    for name in ("loss", "gradient_norm", "validation_loss"):
        expected = column(plain.parent / "plain" / RUN, name)
        assert column(tmp_path / RUN, name) == pytest.approx(expected, rel=0.05 if way == "bf16" else 2e-4)
    assert read_json(tmp_path / RUN / "result.json")["hardware"]["together"] == (2 if way == "together" else 1)


@pytest.mark.parametrize("optimizer", ["adamw", "muon", "adafactor"])
def test_only_matrices_and_filters_decay_and_a_frozen_parameter_stays(with_torch, plain, optimizer, tmp_path):
    train = {"steps": 1, "warmup": 0, "lr": 0.01, "weight_decay": 0, "optimizer": optimizer}
    variants = {"decayed": {"train.weight_decay": 10}, "start": {"train.lr": 0}}
    norm = {"at": "layers.0.attention.heads", "block": "ideas.py:HeadNorm"}
    model = MODEL | {"insert": [{"at": "layers.0", "block": "ideas.py:Gate"}, INSERTS[1], INSERTS[3], norm]}
    study = write_study(plain.parent, "decay.yaml", model=model, train=train | {"epochs": None}, variants=variants)
    with_torch("run", study, "--out", tmp_path)
    base, decayed, start = (
        load_file(tmp_path / f"runs/{name}/seed-0/model/model.safetensors") for name in ("baseline", *variants)
    )

    def changed(other):
        return {name.partition("inserted")[2].partition(".")[2] for name in base if not base[name].equal(other[name])}

    assert changed(decayed) == {"", "gate.weight", "conv.weight", "talk"}
    assert changed(start) - changed(decayed) == {"gate.bias", "conv.bias", "scale", "shift", "weight", "bias"}


@pytest.mark.parametrize(
    ("model", "hooks"),
    [
        ({"layers": 1, "width": 8, "heads": 2, "image.patch": 4}, ["embeddings", "layers.0.ffn"]),
        ({"backbone": "resnet-18", "resnet": {"depths": [1], "widths": [8], "stem_width": 8}}, ["layers.*"]),
    ],
    ids=["vit", "resnet"],
)
def test_a_model_of_images_takes_inserts(with_torch, without_python, add_ideas, tmp_path, model, hooks):
    add_ideas(tmp_path)
    (tmp_path / "a-images-idx3-ubyte").write_bytes(
        struct.pack(">4I", 2051, 24, 8, 8) + random.Random(0).randbytes(1536)
    )
    (tmp_path / "a-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 24) + bytes([0, 1] * 12))
    inserts = [{"at": at, "block": "ideas.py:Conv"} for at in hooks] + [GATE | {"at": "pooled"}]
    study = {"task": "classify", "data": {"train": "a-images-idx3-ubyte", "image": "image", "validation": 0.25}}
    study |= {"model": model, "train": {"steps": 2, "batch_size": 6}, "seeds": 1}
    (tmp_path / "s.yaml").write_text(json.dumps(study | {"variants": {"with": {"model.insert": inserts}}}))
    with_torch("run", tmp_path / "s.yaml", "--out", tmp_path / "out")
    table, run = results(tmp_path / "out"), tmp_path / "out/runs/with/seed-0"
    assert table["with"]["parameters"] - table["baseline"]["parameters"] == 32 * len(hooks) + 17 * 8 + 9
    assert column(run, "loss") != column(tmp_path / "out" / RUN, "loss")
    assert len(without_python("predict", run, "--data", tmp_path / "a-images-idx3-ubyte").stdout.splitlines()) == 24
