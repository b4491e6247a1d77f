import subprocess

import pytest
import safetensors
import torch
from safetensors.torch import save_file

TYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64]


@pytest.mark.parametrize("metadata", [None, {"format": "pt", "note": 'a "quoted"\nline, é'}])
def test_we_read_their_file_and_they_read_ours(bin_dir, tmp_path, metadata):
    generator = torch.Generator().manual_seed(0)
    tensors = {
        f"层.{dtype}.{shape}": (torch.rand(shape, generator=generator) * 100).to(dtype)
        for dtype in TYPES
        for shape in [(), (3,), (0, 4), (2, 5, 3)]
    }
    save_file(tensors, tmp_path / "theirs.safetensors", metadata)
    subprocess.run([bin_dir / "safetensors_probe", tmp_path / "theirs.safetensors", tmp_path], check=True)
    with safetensors.safe_open(tmp_path / "copy.safetensors", "pt") as ours:
        assert ours.metadata() == metadata
        assert sorted(ours.keys()) == sorted(tensors)
        for name, tensor in tensors.items():
            torch.testing.assert_close(ours.get_tensor(name), tensor, rtol=0, atol=0)
