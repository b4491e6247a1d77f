"""The passes that generate text compile with the real CUDA plugin, for a card that is not there."""

import json


def test_a_prompts_pass_and_a_step_compile_with_each_kind_of_state(ablate, tmp_path):
    (tmp_path / "text.txt").write_text("one two three\n" * 100)
    model = {"layers": 3, "width": 32, "kv_heads": 2, "position": "rotary"}
    study = {
        "task": "causal_lm",
        "data": {"train": "text.txt", "tokenizer": "characters", "max_length": 32},
        "model": model | {"mixing": ["attention", "convolution", "delta_net"]},
        "train": {"steps": 10},
        "evaluate": {"story": {"prompts": ["one", "two " * 80]}},
        "seeds": 1,
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    ablate("plan", "study.yaml", "--on", "h100", env={"ABLATE_DUMP": tmp_path / "programs"}, cwd=tmp_path)
    for name in ("generate_prompt", "generate_step"):
        [program] = tmp_path.glob(f"programs/{name}-*.mlir")
        assert "tf.aliasing_output" in program.read_text()
        assert "ablate_kernel" not in program.read_text()
