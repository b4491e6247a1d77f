"""Blocks and a loss from PyTorch compile with the real CUDA plugin, for a card that is not there."""

import json
from pathlib import Path

from support.requirements import torch_python

HELPERS = Path(__file__).resolve().parents[1] / "reference/helpers"


def test_each_place_of_a_block_compiles(ablate, tmp_path):
    (tmp_path / "text.txt").write_text("one two three\n" * 100)
    blocks = {"attention": "Attention", "ffn": "SwiGlu", "norm": "Norm"}
    inserts = {"layers.*.attention.input": "Conv", "layers.*.attention.scores": "Scores"}
    study = {
        "task": "causal_lm",
        "data": {"train": "text.txt", "tokenizer": "characters", "max_length": 32},
        "model": {"layers": 1, "width": 32, "heads": 2},
        "train": {"steps": 10},
        "seeds": 2,
        "variants": {
            "replaced": {f"model.blocks.{key}": f"{HELPERS}/own_blocks.py:{name}" for key, name in blocks.items()},
            "inserted": {
                "model.insert": [
                    {"at": at, "block": f"{HELPERS}/own_blocks.py:{name}"} for at, name in inserts.items()
                ],
                "train.loss": f"{HELPERS}/own_losses.py:focal",
            },
        },
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    env = {"ABLATE_DUMP": tmp_path / "programs", "ABLATE_PYTHON": torch_python()}
    plan = json.loads(ablate("plan", "study.yaml", "--on", "h100", "--json", env=env, cwd=tmp_path).stdout)
    assert [(variant["fits"], variant["programs"] >= 3) for variant in plan["variants"]] == [(True, True)] * 3
    assert not any("ablate_kernel" in program.read_text() for program in tmp_path.glob("programs/gradients-*.mlir"))
