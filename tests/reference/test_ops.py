"""The ops that sort, gather, accumulate and scan, and their gradients, against PyTorch's."""

import subprocess

import pytest
import torch
from torch.testing import assert_close


@pytest.fixture(scope="module", params=[1, 4], ids=["one-device", "four-devices"])
def ours(bin_dir, request):
    """See tests/runtime/ops_probe.cpp for what each name is."""
    tensors = {}
    for line in subprocess.check_output([bin_dir / "ops_probe", str(request.param)], text=True).splitlines():
        name, shape, values = (part.split() for part in line.split("|"))
        tensors[name[0]] = torch.tensor(list(map(float, values))).reshape(list(map(int, shape)))
    return tensors


def test_ties_zeros_and_nan_sort_as_in_pytorch(ours):
    awkward, indices = ours["awkward"], ours["indices"].long()
    assert len(awkward[awkward.isnan()].signbit().unique()) == len(awkward[awkward == 0].signbit().unique()) == 2
    expected = {
        "argsort": awkward.argsort(dim=-1, stable=True),
        "argsort_descending": awkward.argsort(dim=1, descending=True, stable=True),
        "argsort_bf16": awkward.bfloat16().argsort(dim=-1, stable=True),
        "argsort_f16": awkward.half().argsort(dim=-1, stable=True),
        "argsort_integers": indices.argsort(dim=-1, descending=True, stable=True),
        "sort_awkward": awkward.sort().values,
        # torch.topk leaves the order of ties open.
        "top_k_indices": awkward.flatten(0, 1).argsort(dim=-1, descending=True, stable=True)[:, :9],
    }
    for name, theirs in expected.items():
        assert_close(ours[name], theirs.float(), rtol=0, atol=0, equal_nan=True, msg=name)


def test_running_sums_are_exact_or_rounded_once(ours):
    assert torch.equal(ours["cumsum_integers"], ours["indices"].long().cumsum(-1).float())
    assert torch.equal(ours["cumsum_bf16"], (ours["indices"].bfloat16() + 4).cumsum(-1).float())


def dynamic(x, indices, weight):
    start = int(indices.max())
    return x.slice_scatter((x * x).narrow(2, start, 10), 2, start + 3, start + 13)


def rnn(x, indices, weight):
    width = len(weight)
    weights = {"weight_ih_l0": torch.eye(width), "weight_hh_l0": weight * 0.1}
    return torch.func.functional_call(torch.nn.RNN(width, width, bias=False), weights, x.transpose(0, 1))[0]


FUNCTIONS = {
    "sort": lambda x, *_: x.sort(1).values,
    "top_k": lambda x, *_: x.topk(3).values,
    "gather": lambda x, indices, _: x.gather(1, indices[..., :8]),
    "scatter_add": lambda x, indices, _: torch.zeros(4, 6, 70).scatter_add(1, indices, x),
    "cumsum": lambda x, *_: x.cumsum(-1),
    "flip": lambda x, *_: x.flip(1, 2),
    "dynamic": dynamic,
    "scan": rnn,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(ours, name):
    x, weight = (ours[key].clone().requires_grad_() for key in ("x", "weight"))
    y = FUNCTIONS[name](x, ours["indices"].long(), weight)
    (y.flatten() * torch.arange(y.numel()).sin()).sum().backward()
    assert_close(ours[name], y)
    assert_close(ours[f"{name}.x"], x.grad)
    if name == "scan":
        assert_close(ours["scan.weight"], weight.grad)
