"""What `evaluate:` runs compiles with the real CUDA plugin, for a card that is not there."""

import json


def test_shared_contexts_and_long_windows_compile_under_each_kind_of_mixer(ablate, tmp_path):
    (tmp_path / "text.txt").write_text("one two three\n" * 200)
    (tmp_path / "choices.jsonl").write_text(json.dumps({"text": "one " * 150, "options": ["two", "three"], "label": 0}))
    model = {"layers": 3, "width": 32, "kv_heads": 2, "position": "rotary"}
    study = {
        "task": "causal_lm",
        "data": {"train": "text.txt", "tokenizer": "characters", "max_length": 32},
        "model": model | {"mixing": ["attention", "convolution", "delta_net"]},
        "train": {"steps": 10},
        "evaluate": {
            "long": {"data": "text.txt", "max_length": 1024},
            "quiz": {"data": "choices.jsonl", "choices": "options", "max_length": 1024},
        },
        "seeds": 1,
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    printed = ablate(
        "plan", "study.yaml", "--on", "h100", "--json", env={"ABLATE_DUMP": tmp_path / "dump"}, cwd=tmp_path
    )
    planned = json.loads(printed.stdout)["evaluations"]
    assert [(entry["name"], entry["programs"], entry["fits"]) for entry in planned] == [
        ("long", 1, True),
        ("quiz", 1, True),
    ]
    [program] = tmp_path.glob("dump/likelihoods-*.mlir")
    assert "ablate_kernel" not in program.read_text()
