"""With --precision bf16, a model that is only scored holds its matrices in bf16."""

import json
import os
import subprocess
import sys

import pytest
import torch
from checkpoints import compare_logits, edit_tensors, json_lines, make, random_rows, write_rows

BF16 = ["--precision", "bf16"]
PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_matrices_are_rounded_as_pytorch_rounds_them(ablate, tmp_path):
    rows = random_rows("causal_lm")
    exact, rounded = (make(tmp_path / name, "gpt_neox", "causal_lm") for name in ("exact", "rounded"))
    edit_tensors(rounded, lambda tensors: {name: x.bfloat16() if x.ndim > 1 else x for name, x in tensors.items()})
    lines = compare_logits(ablate, exact, exact, "causal_lm", rows, tmp_path, *BF16, tolerance=0.1)
    assert json_lines(ablate("predict", rounded, "--data", tmp_path / "rows.jsonl", *BF16)) == lines


def test_a_knockout_starts_from_the_loss_that_evaluate_gives(ablate, tmp_path):
    folder = make(tmp_path / "model", "gemma3_text", "causal_lm", dtype=torch.bfloat16)
    flags = ["--data", write_rows(tmp_path / "rows.jsonl", random_rows("causal_lm")), "--json", *BF16]
    loss = json.loads(ablate("evaluate", folder, *flags).stdout)["loss"]
    result = json.loads(ablate("knockout", folder, *flags, "--sites", "layers.1.ffn", "--metric", "loss").stdout)
    assert result["baseline"] == pytest.approx(loss, abs=5e-3)


@pytest.mark.slow
@pytest.mark.cpu_only
@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
@pytest.mark.parametrize("command", ["evaluate", "predict", "knockout", "generate"])
def test_the_weights_take_half_the_memory(bin_dir, tmp_path, command, instructions):
    """The peak of a large model, less that of a tiny one, which is the program's own."""
    sizes = {"hidden_size": 768, "intermediate_size": 2048, "num_hidden_layers": 12, "vocab_size": 8000}
    large = make(tmp_path / "large", "qwen2", "causal_lm", dtype=torch.bfloat16, **sizes)
    tiny = make(tmp_path / "tiny", "qwen2", "causal_lm", num_hidden_layers=12)
    data = ["--data", write_rows(tmp_path / "rows.jsonl", random_rows("causal_lm", 2))]
    flags = {"generate": ["--prompt", "a b", "--max-tokens", "2"], "knockout": [*data, "--sites", "layers.1.ffn"]}

    def peak(folder, precision):
        arguments = [bin_dir / "ablate", command, folder, *flags.get(command, data), "--precision", precision]
        # A child's peak starts from its parent's, so a small process has to be the parent.
        measured = subprocess.run(
            [sys.executable, "-S", "-c", PEAK_OF_CHILD, *arguments, "--devices", "1"],
            env=os.environ | {"ONEDNN_MAX_CPU_ISA": instructions},
            capture_output=True,
            check=True,
        )
        return int(measured.stdout) * 1024

    file = (large / "model.safetensors").stat().st_size
    full, half = (peak(large, precision) - peak(tiny, precision) for precision in ("f32", "bf16"))
    print(f"{command}, {instructions}: {half / file:.2f} and {full / file:.2f} times the file of {file / 1e6:.0f} MB")
    assert half < 0.65 * full
    assert half < 1.4 * file
