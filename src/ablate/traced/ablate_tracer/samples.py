"""Records what the module itself gives, for check.cpp to compare the graph with."""

import torch

from .cases import Case, Cases
from .files import Arrays, Json, seal
from .formulas import Size
from .subject import Subject


def size_to_check(cases: Cases, case: Case) -> Size:
    """Another than was traced, if the case serves another."""
    batch, length = case.traced_at
    lengths = sorted(range(2, 2 * length + 3), key=lambda each: (each == length, abs(each - length - 2)))
    sizes = (Size(rows, each) for each in [*lengths, 1] for rows in (2 if batch != 2 else 3, batch))
    return next((size for size in sizes if cases.serving(size) is case), case.traced_at)


def sample(cases: Cases, size: Size, arrays: Arrays, with_gradients: bool) -> Json:
    subject = cases.subject
    run = cases.run(size)
    names = [each["name"] for each in subject.inputs]
    record = {
        "training": cases.training,
        "inputs": dict(zip(names, map(arrays.add, run.inputs), strict=True)),
        "segment_ids": arrays.add(run.segment_ids.flatten()),
        "draws": {str(count): arrays.add((drawn * 2**24).int()) for count, drawn in run.draws.items()},
        "output": arrays.add(run.output),
    }
    if not with_gradients:
        return record
    weights = torch.randn(run.output.shape, generator=torch.Generator().manual_seed(4)).to(run.output.dtype)
    inputs = {f"input {name}": x for name, x in zip(names, run.inputs, strict=True) if x.requires_grad}
    leaves = inputs | {f"parameter {name}": x for name, x in subject.parameters.trained().items()}
    if run.output.requires_grad:
        gradients = torch.autograd.grad(run.output, list(leaves.values()), weights, materialize_grads=True)
    else:
        gradients = tuple(map(torch.zeros_like, leaves.values()))
    return record | {
        "weights": arrays.add(weights),
        "gradients": dict(zip(leaves, map(arrays.add, gradients), strict=True)),
    }


def record_samples(subject: Subject, modes: list[Cases]) -> bytes:
    arrays = Arrays()
    samples = []
    for cases in modes:
        samples += [sample(cases, size_to_check(cases, case), arrays, True) for case in cases.all]
    if modes[-1].serving(Size(1, 1)):
        samples.append(sample(modes[-1], Size(1, 1), arrays, False))
    parameters = {name: arrays.add(tensor.float()) for name, tensor in subject.parameters.tensors.items()}
    return seal("samples", {"parameters": parameters, "samples": samples}, arrays)
