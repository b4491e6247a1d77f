"""A study with PyTorch blocks, on workers that cannot trace them."""

import pytest
from cli.studies import write_study
from launches import QUICK, RUN, at_home, digests
from support.requirements import torch_python

BLOCK = """
from torch import nn

from sizes import KERNEL


class Conv(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv = nn.Conv1d(width, width, KERNEL, groups=width)

    def forward(self, x):
        return x + self.conv(nn.functional.pad(x.mT, (KERNEL - 1, 0))).mT


def small(logits):
    return logits.square().mean()
"""


@pytest.mark.parametrize("flags", [[], pytest.param(["--detach"], id="detached")])
def test_the_workers_get_the_graphs_and_give_the_local_result(cloud, laptop, other, flags):
    python = torch_python()
    insert = [{"at": "layers.*.attention.input", "block": "ideas/conv.py:Conv"}]
    for machine in (laptop, other):
        machine.write({"ideas/conv.py": BLOCK, "ideas/sizes.py": "KERNEL = 3\n"})
        write_study(
            machine.home, variants={"conv": {"model.insert": insert, "train.extra_loss": "ideas/conv.py:small"}}
        )
    laptop.run(*RUN, "--out", "here", ABLATE_PYTHON=python)

    # From here on no machine has PyTorch, and only the laptop's cache has the graph.
    assert "model.insert" in other.run(*QUICK, "--on", "v4-8", status=2).stderr
    assert not cloud.all_tpus
    laptop.run(*QUICK, "--on", "v4-8", *flags)
    if flags:
        laptop.run(*QUICK, "--on", "v4-8")
    assert at_home(laptop) == digests(laptop.home / "here")


def test_no_tpu_is_rented_for_a_block_that_leaks(cloud, laptop):
    python = torch_python()
    laptop.write({"ideas.py": "def flipped(x):\n    return x.flip(1)\n"})
    write_study(laptop.home, variants={"mine": {"model.insert": [{"at": "embeddings", "block": "ideas.py:flipped"}]}})
    assert "depends on padding" in laptop.run(*QUICK, "--on", "v4-8", status=2, ABLATE_PYTHON=python).stderr
    assert not cloud.all_tpus
