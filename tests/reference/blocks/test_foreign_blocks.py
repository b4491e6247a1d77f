"""Modules from Transformers and x-transformers follow their own PyTorch losses through `ablate run`."""

import foreign_blocks
import pytest
from block_twins import assert_trains_as_in_pytorch

IN_CI = ("LlamaSdpa", "Lfm2Convolution")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in IN_CI else pytest.mark.slow) for name in foreign_blocks.BLOCKS]
)
def test_ten_steps(with_torch, tmp_path, name):
    kind, place = getattr(foreign_blocks, name), foreign_blocks.BLOCKS[name]
    assert_trains_as_in_pytorch(with_torch, tmp_path, "causal_lm", kind, place)
