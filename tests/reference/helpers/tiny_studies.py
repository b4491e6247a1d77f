"""Tiny models that between them use every option, and the data and study files to train them on."""

import csv
import json
import random
from dataclasses import dataclass, field

# Large weights make every part matter, so that an error in any of them shows in the logits.
BASE_MODEL = {"layers": 1, "width": 16, "heads": 4, "dropout": 0, "init_std": 0.3}
MAX_LENGTH = 16


@dataclass
class Case:
    model: dict
    task: str = "classify"
    data: dict = field(default_factory=dict)


PAIRS = {"text_pair": "second"}
CASES = {
    "defaults": Case({"layers": 2}),
    "no-layers": Case({"layers": 0, "pooling": "last", "norm": "rms"}),
    "like-bert": Case(
        {
            "layers": 2,
            "norm_position": "post",
            "norm_epsilon": 0.01,
            "token_types": 2,
            "embedding_norm": True,
            "max_positions": 24,
            "position_offset": 2,
            "pooling": "first",
            "head.pooler": "tanh",
        },
        data=PAIRS,
    ),
    "sinusoidal": Case(
        {
            "position": "sinusoidal",
            "norm": "none",
            "ffn": "relu",
            "residual": False,
            "head.pooler": "relu",
            "head.layers": [12, 6],
            "head.bias": False,
        }
    ),
    "alibi-window": Case(
        {
            "position": "alibi",
            "heads": 6,
            "head_size": 4,
            "remove": ["layers.0.heads.1"],
            "mixing": "window",
            "window": 4,
            "ffn": "geglu",
            "norm": "rms",
            "norm_position": "post",
        }
    ),
    "decoder-one-logit": Case(
        {
            "type": "decoder",
            "pooling": "last",
            "kv_heads": 1,
            "head_size": 8,
            "position": "rotary",
            "rotary.theta": 100,
            "rotary.scale": 4,
            "rotary.original_length": 32,
            "rotary.low_frequency": 0.4,
            "rotary.high_frequency": 3.0,
            "bias": False,
            "head.bias": True,
            "head.one_logit": True,
        },
        data={"label": "binary"},
    ),
    "average-and-ffn": Case(
        {"layers": 2, "mixing": ["average", "ffn"], "position": "none", "ffn": "swiglu", "ffn_width": 24}
    ),
    "remove-blocks": Case(
        {
            "layers": 3,
            "token_types": 2,
            "remove": [
                "embeddings.position",
                "embeddings.type",
                "layers.0.attention",
                "layers.1",
                "layers.2.ffn",
                "final_norm",
            ],
        },
        data=PAIRS,
    ),
    "remove-after-norm": Case(
        {"layers": 2, "norm_position": "post", "residual": False, "remove": ["layers.0.ffn", "layers.1.attention"]}
    ),
    "remove-units": Case(
        {
            "layers": 2,
            "heads": 6,
            "kv_heads": 3,
            "head_size": 4,
            "position": "rotary",
            "rotary.scale": 2,
            # The first group goes, the second keeps one head and the third both.
            "remove": ["layers.0.heads.0-2", "layers.0.neurons.3-9", "layers.1.heads.*", "layers.1.neurons.*"],
        }
    ),
    "freeze-blocks": Case(
        {
            "layers": 3,
            "token_types": 2,
            "freeze": [
                "embeddings.token",
                "embeddings.type",
                "layers.0.attention",
                "layers.1",
                "layers.2.ffn",
                "final_norm",
            ],
        },
        data=PAIRS,
    ),
    "freeze-units": Case(
        {
            "kv_heads": 2,
            "ffn": "swiglu",
            "embedding_norm": True,
            "remove": ["layers.0.heads.0", "layers.0.neurons.0-1"],
            "freeze": ["embeddings", "layers.0.heads.3", "layers.0.neurons.4-11", "head"],
        }
    ),
    "like-gpt2": Case(
        {
            "layers": 2,
            "ffn": "gelu_tanh",
            "mixing": ["window", "attention"],
            "window": 3,
            "freeze": ["embeddings.position"],
        },
        task="causal_lm",
    ),
    "like-llama": Case(
        {"position": "rotary", "norm": "rms", "ffn": "swiglu", "bias": False, "kv_heads": 2, "tie_embeddings": False},
        task="causal_lm",
    ),
    "by-layer": Case(
        {
            "layers": 4,
            "heads": [4, 2],
            "kv_heads": [2, 2, 1, 2],
            "ffn_width": [24, 8],
            "ffn": ["swiglu", "relu"],
            "position": ["rotary", "rotary", "alibi", "none"],
            "rotary.theta": [100, 10],
            "mixing": "window",
            "window": [2, 5],
            "norm": ["layer", "rms"],
            "norm_position": ["post", "pre"],
            "bias": [False, True],
            "embedding_norm": True,
            "remove": ["layers.2.heads.3"],
            "freeze": ["layers.1.heads.1", "layers.0.neurons.10-20"],
        }
    ),
    "causal-average": Case({"layers": 2, "mixing": ["attention", "average"], "position": "alibi"}, task="causal_lm"),
}


def make_rows(count, seed=0):
    """Texts of unequal lengths, some too long, with a label for every task."""
    generator = random.Random(seed)

    def text(longest):
        return "".join(generator.choices("abcdefgh", k=generator.randint(1, longest)))

    rows = []
    for number in range(count):
        words = [text(2) for _ in range(generator.randint(1, 4))]
        row = {"text": text(MAX_LENGTH + 1), "second": text(4), "label": number % 3, "binary": generator.randint(0, 1)}
        row |= {"flag": int("a" in row["text"]), "amount": generator.gauss(0, 1), "size": len(row["text"]) / 8}
        rows.append(row | {"words": words, "tags": generator.choices(["O", "B-X", "I-X"], k=len(words))})
    return rows


def write_study(folder, rows, *, task="classify", data=(), model=(), validation=None, test=None, **sections):
    """Validates on the training rows, unless it is given others."""
    folder.mkdir(parents=True, exist_ok=True)
    source = {"tokenizer": "characters", "max_length": MAX_LENGTH, "long_rows": "truncate"}
    for split, content in {"train": rows, "validation": validation or rows, "test": test}.items():
        if content:
            source[split] = f"{split}.jsonl"
            (folder / source[split]).write_text("".join(json.dumps(row) + "\n" for row in content))
    study = {"name": "tiny", "task": task, "data": source | dict(data), "model": BASE_MODEL | dict(model), "seeds": 1}
    (folder / "study.yaml").write_text(json.dumps(study | sections))
    return folder / "study.yaml"


def run_study(ablate, study, *flags):
    """Returns the folder of each variant's run."""
    out = study.with_name("out")
    ablate("run", study, "--out", out, "--device", "cpu", *flags)
    return {run.parent.name: run for run in out.glob("runs/*/seed-0")}


def overrides(section, settings):
    return {f"{section}.{key}": value for key, value in settings.items()}


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return [float(row[name]) for row in rows]


def columns(rows, prefix):
    return [[float(cell) for name, cell in row.items() if name.startswith(prefix)] for row in rows]
