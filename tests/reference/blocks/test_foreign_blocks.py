"""Modules from Transformers and x-transformers follow their own PyTorch losses through `ablate run`."""

import foreign_blocks
import pytest
from block_twins import assert_trained_as_in_pytorch, train_with_blocks

IN_CI = ("LlamaSdpa", "Lfm2Convolution")


@pytest.fixture(scope="module")
def trained(request, with_torch, tmp_path_factory):
    """One study has all the chosen modules, since it then imports their libraries once."""
    names = [item.callspec.params["name"] for item in request.session.items if item.path == request.path]
    places = {getattr(foreign_blocks, name): foreign_blocks.BLOCKS[name] for name in names}
    return train_with_blocks(with_torch, tmp_path_factory.mktemp("foreign"), "causal_lm", places)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in IN_CI else pytest.mark.slow) for name in foreign_blocks.BLOCKS]
)
def test_ten_steps(trained, name):
    assert_trained_as_in_pytorch(trained, getattr(foreign_blocks, name))
