"""Studies on images, as a user runs them: sources, hashes, interruptions, devices and mistakes."""

import gzip
import json
import random
import struct
from pathlib import Path

import pytest
import yaml
from studies import ROOT, column, contents, finished_at, read_json, results, running, wait_for_line
from support.requirements import give_up

SIDE, COUNT = 8, 30
VIT = {"layers": 1, "width": 16, "heads": 2, "image": {"patch": 4}}
RESNET = {"backbone": "resnet-18", "resnet": {"depths": [1], "widths": [4], "stem": "small", "stem_width": 4}}
AUGMENT = {"crop": 0.6, "shift": 1, "flip": True}


def examples():
    """Dark noise and then bright noise, sorted by class as a folder is."""
    draw = random.Random(0)
    for number in range(COUNT):
        label = 2 * number // COUNT
        yield label, bytes(draw.randrange(120) + 120 * label for _ in range(SIDE**2))


def pgm(pixels):
    return b"P5 %d %d 255\n" % (SIDE, SIDE) + pixels


def idx(shape, values):
    return struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + values


@pytest.fixture
def folder(tmp_path):
    """The same examples as a folder, a table of paths and IDX files."""
    labels, images = zip(*examples(), strict=True)
    names = [f"pictures/{label}/{number:02}.pgm" for number, label in enumerate(labels)]
    for name, pixels in zip(names, images, strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(pgm(pixels))
    (tmp_path / "pictures/0/.DS_Store").write_text("clutter")
    (tmp_path / "paths.csv").write_text("image,label\n" + "".join(map("{},{}\n".format, names, labels)))
    (tmp_path / "a-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx([COUNT, SIDE, SIDE], b"".join(images))))
    (tmp_path / "a-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx([COUNT], bytes(labels))))
    return tmp_path


def write_study(folder, model=VIT, data=(), train=(), **sections):
    study = {"name": "tiny", "task": "classify", "model": model, "seeds": 1}
    study["data"] = {"train": "pictures", "validation": 0.3, "image": "image"} | dict(data)
    study["train"] = {"epochs": 8, "batch_size": 8, "lr": 0.01, "augment": AUGMENT} | dict(train)
    (folder / "study.yaml").write_text(yaml.safe_dump(study | sections))
    return folder / "study.yaml"


def test_every_source_is_the_same_run_until_a_pixel_changes(ablate, folder):
    study, out = write_study(folder), folder / "out"
    ablate("run", study, "--out", out)
    assert results(out)["baseline"]["mean"] == 1
    first = finished_at(out)
    for source in ("paths.csv", "a-images-idx3-ubyte.gz", "pictures/*/*.pgm"):
        ablate("run", study, "--out", out, "--set", f"data.train={source}")
        assert finished_at(out) == first

    run = out / "runs/baseline/seed-0"
    assert json.loads(ablate("evaluate", run, "--data", folder / "pictures", "--json").stdout)["examples"] == COUNT
    changed = folder / "pictures/1/20.pgm"
    answer = json.loads(ablate("predict", run, "--data", changed).stdout)
    assert (answer["image"], answer["label"]) == (str(changed), "1")
    changed.write_bytes(changed.read_bytes()[:-1] + b"\x01")
    ablate("run", study, "--out", out)
    assert finished_at(out) != first


def test_a_resnet_resumes_to_the_same_bytes_and_other_devices_change_only_rounding(ablate, bin_dir, folder):
    study = write_study(folder, RESNET, train={"epochs": 100, "checkpoint": {"every": 4}})
    ablate("run", study, "--out", folder / "whole")
    with running(bin_dir, study, "--out", folder / "out") as process:
        wait_for_line(process, "step 10 ")
    assert "goes on from step" in ablate("run", study, "--out", folder / "out").stderr
    assert contents(folder / "out") == contents(folder / "whole")

    ablate("run", study, "--out", folder / "spread", "--devices", 3, "--set", "train.parallel=data")
    one, three = (folder / name / "runs/baseline/seed-0" for name in ("whole", "spread"))
    for name, count in {"loss": 12, "validation_loss": 4}.items():
        assert column(three, name)[:count] == pytest.approx(column(one, name)[:count], abs=1e-4)


def test_variants_and_knockouts_apply_to_a_vit(ablate, folder):
    variants = {
        "no-positions": {"model.position": "none"},
        "still": {"train.augment.flip": False},
        "one-patch": {"model.image.patch": 8, "model.image.class_token": False},
    }
    knockouts = {"heads": {"each": "layers.*.heads.*", "with": ["resample"]}, "probe": {"analysis": "probe"}}
    study = write_study(folder, train={"epochs": 1}, variants=variants, knockouts=knockouts)
    ablate("run", study, "--out", folder / "out")
    counts = {name: variant["parameters"] for name, variant in results(folder / "out").items()}
    assert counts["baseline"] - counts["no-positions"] == (1 + 4) * 16
    assert counts["one-patch"] - counts["baseline"] == (64 - 16) * 16 - (1 + 4) * 16
    losses = {tuple(column(run, "loss")) for run in (folder / "out").glob("runs/*/seed-0")}
    assert len(losses) == 4
    assert "layers.0.heads.1" in json.dumps(read_json(folder / "out/results.json")["knockouts"])


@pytest.mark.parametrize(("backbone", "parameters"), [("resnet-18", 11_689_512), ("resnet-50", 25_557_032)])
def test_the_resnets_have_their_published_sizes(ablate, folder, backbone, parameters):
    labels = [str(number) for number in range(1000)]
    study = write_study(folder, {"backbone": backbone, "image": {"size": 224, "channels": 3}}, {"labels": labels})
    plan = json.loads(ablate("plan", study, "--no-compile", "--json").stdout)["variants"][0]
    assert plan["parameters"] == parameters
    assert plan["flops"] == pytest.approx({"resnet-18": 2 * 1.81e9, "resnet-50": 2 * 4.09e9}[backbone], rel=0.005)


def test_bad_images_are_named_before_anything_trains(ablate, folder):
    def refusal(source):
        stderr = ablate("run", write_study(folder, data={"train": source}), "--out", folder / "out", status=2).stderr
        assert not (folder / "out").exists()
        return stderr

    (folder / "texts.yaml").write_text("task: classify\ndata: {train: pictures}")
    assert "holds images; set data.image" in ablate("plan", folder / "texts.yaml", status=2).stderr
    (folder / "pictures/0/03.pgm").write_bytes(pgm(b"short"))
    assert "pictures/0/03.pgm: the PGM or PPM is damaged" in refusal("pictures")
    (folder / "pictures/1/20.pgm").unlink()
    both = refusal("paths.csv")
    assert "paths.csv:5: pictures/0/03.pgm: the PGM" in both
    assert "paths.csv:22: pictures/1/20.pgm: there is no such file" in both
    (folder / "pictures/stray.png").touch()
    assert "stray.png: it is in no class's folder" in refusal("pictures")

    assert "holds labels; name the file of images" in refusal("a-labels-idx1-ubyte.gz")
    (folder / "b-images-idx3-ubyte").write_bytes(idx([5, 2, 2], bytes(14)))
    assert "b-labels-idx1-ubyte" in refusal("b-images-idx3-ubyte")
    (folder / "b-labels-idx1-ubyte").write_bytes(idx([4], bytes(4)))
    assert "has 4 labels for the 5 images" in refusal("b-images-idx3-ubyte")
    (folder / "b-labels-idx1-ubyte").write_bytes(idx([5], bytes(5)))
    assert "b-images-idx3-ubyte: the file ends within item 4 of 5" in refusal("b-images-idx3-ubyte")

    for split in ("train", "test"):
        (folder / "both" / split / "cat").mkdir(parents=True)
        (folder / "both" / split / "cat/1.jpg").touch()
    assert "holds several splits" in refusal("both")


@pytest.mark.parametrize(
    ("model", "sections", "message"),
    [
        (VIT | {"image": {"patch": 3}}, {}, "model.image.patch (3) does not divide model.image.size (8)"),
        (VIT | {"image": {"mean": [0.1, 0.2, 0.3]}}, {}, "model.image.mean has 3 values"),
        (VIT, {"data": {"max_length": 5}}, "data.max_length is for texts"),
        (VIT, {"data": {"image": "photo"}}, "has no column 'photo'"),
        (VIT, {"data": {"image": ""}}, "is for images, and data.image is not set"),
        (VIT, {"task": "masked_lm"}, "task masked_lm is for texts"),
        (RESNET | {"layers": 3}, {}, "model.layers has no effect on a ResNet"),
        (RESNET | {"freeze": "layers.0.ffn"}, {}, "a ResNet has only"),
        (RESNET, {"train": {"micro_batch_size": 2}}, "batch norm measures a whole step"),
        (RESNET, {"knockouts": {"stages": {"each": "layers.*"}}}, "knockouts are for Transformers"),
    ],
)
def test_mistakes(ablate, folder, model, sections, message):
    study = write_study(folder, model, **sections)
    stderr = ablate("run", study, "--out", folder / "out", status=2).stderr
    assert message in stderr
    assert "study.yaml" in stderr or "pictures" in stderr


def test_models_lists_texts_and_images(ablate):
    families = {row["model_type"]: row for row in json.loads(ablate("models", "--json").stdout)}
    assert (families["vit"]["reads"], families["gpt2"]["reads"]) == ("images", "text")
    assert families["resnet"]["tasks"] == ["classify", "multilabel", "regress"]
    assert all(row["example"] in ablate("models").stdout for row in families.values())


@pytest.mark.slow
def test_a_small_vit_learns_fashion_mnist(ablate, tmp_path):
    study = yaml.safe_load((ROOT / "examples/fashion-mnist.yaml").read_text())
    if not Path(study["data"]["train"]).exists():
        give_up("install Debian's dataset-fashion-mnist")
    baseline = {key: value for key, value in study.items() if key not in ("variants", "knockouts")} | {"seeds": 1}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(baseline))
    ablate("run", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert len(column(tmp_path / "out/runs/baseline/seed-0", "loss", "predictions.csv")) == 10_000
    accuracy = results(tmp_path / "out")["baseline"]["mean"]
    print(f"test accuracy {accuracy}")
    assert accuracy >= 0.85
