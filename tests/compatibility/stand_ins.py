"""Tiny data and models in the places that the example studies name, so that those plan without a download."""

import itertools
import json
import shutil
import struct

import yaml
from compatibility.kept import KEPT

EXAMPLES = sorted(path.name for path in (KEPT / "examples").glob("*.yaml"))
WORDS = ["".join(letters) for letters in itertools.product("bdkm", "aeio", "lnrs")]
TEXTS = [" ".join(WORDS[(row * 7 + place * place) % len(WORDS)] for place in range(5 + row % 9)) for row in range(120)]
IMAGES = "data/train-images-idx3-ubyte"
# These two name a system folder and a bucket.
SETTINGS = dict.fromkeys(
    ["fashion-mnist.yaml", "transfer-tfrecord.yaml"], [f"--set=data.train={IMAGES}", "--set=data.test=0.2"]
)

TEXT_MODEL = {"layers": 12, "width": 2, "heads": 1, "ffn_width": 2, "max_positions": 224}
RESNET = {"stem_width": 4, "depths": [1] * 4, "widths": [4] * 4}
IMAGE_DATA = {"train": IMAGES, "image": "image"}
STAND_INS = {
    "encoder": {"data": {"train": "data/emotion/train.jsonl", "tokenizer": "characters"}, "model": TEXT_MODEL},
    "decoder": {
        "task": "causal_lm",
        "data": {"synthetic": "indirect_object", "examples": 192},
        "model": TEXT_MODEL | {"layers": 1},
    },
    "resnet-18": {"data": IMAGE_DATA, "model": {"backbone": "resnet-18", "resnet": RESNET}},
    "resnet-50": {"data": IMAGE_DATA, "model": {"backbone": "resnet-50", "resnet": RESNET}},
    "vit": {"data": IMAGE_DATA, "model": {"layers": 1, "width": 2, "heads": 1}},
}
# A folder beside the study comes before the hub's model of that name.
HUB_NAMES = {
    "google-bert/bert-base-uncased": "encoder",
    "FacebookAI/xlm-roberta-base": "encoder",
    "openai-community/gpt2": "decoder",
    "microsoft/resnet-18": "resnet-18",
    "microsoft/resnet-50": "resnet-50",
    "google/vit-base-patch16-224": "vit",
}


def write_data(folder):
    def table(header, separator):
        return f"{header}\n" + "".join(f"{text}{separator}{row % 2}\n" for row, text in enumerate(TEXTS))

    lines = "".join(json.dumps({"text": text, "label": row % 3}) + "\n" for row, text in enumerate(TEXTS))
    files = {f"emotion/{split}.jsonl": lines for split in ("train", "validation", "test")}
    files |= {f"banking77/{split}.csv": table("text,category", ",") for split in ("train", "test")}
    files |= {f"sst2/{split}.tsv": table("sentence\tlabel", "\t") for split in ("train", "dev")}
    files |= dict.fromkeys(["wikitext2/train.txt", "shakespeare/input.txt"], "\n".join(TEXTS))
    files["jigsaw/train.csv"] = table("comment_text,toxic", ",")
    for name, text in files.items():
        (folder / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "data" / name).write_text(text)
    count = 200
    pixels = bytes(place % 251 for place in range(count * 28 * 28))
    (folder / IMAGES).write_bytes(struct.pack(">4I", 0x803, count, 28, 28) + pixels)
    labels = bytes(row % 10 for row in range(count))
    (folder / "data/train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels)


def write_models(folder, ablate):
    for name, study in STAND_INS.items():
        brief = {"train": {"steps": 1, "batch_size": 4}, "seeds": 1, "model.freeze": ["embeddings", "layers.*"]}
        (folder / "model.yaml").write_text(yaml.safe_dump(study | brief))
        ablate("run", "model.yaml", "--out", f"scratch/{name}", cwd=folder)
        shutil.copytree(folder / "scratch" / name / "runs/baseline/seed-0/model", folder / "models" / name)
    shutil.rmtree(folder / "scratch")
    (folder / "model.yaml").unlink()


def lay_out(folder):
    """Adds the examples to a folder that has the data and the models."""
    shutil.copytree(KEPT / "examples", folder, dirs_exist_ok=True)
    for hub_name, name in HUB_NAMES.items():
        shutil.copytree(folder / "models" / name, folder / hub_name)
    return folder


def plan_of(ablate, folder, example):
    arguments = ["plan", example, "--no-compile", "--json", *SETTINGS.get(example, [])]
    return outline(json.loads(ablate(*arguments, cwd=folder, env={"HF_HUB_OFFLINE": 1}).stdout))


def outline(plan):
    keys = ("name", "parameters", "trainable", "flops", "steps", "runs")
    return {
        "variants": [{key: variant[key] for key in keys} for variant in plan["variants"]],
        "knockouts": [{key: each[key] for key in ("name", "part", "sites", "examples")} for each in plan["knockouts"]],
        "earlier_stages": [outline(stage) for stage in plan["earlier_stages"]],
    }
