"""Watches a constructor, and writes down how each tensor follows from its random draws. start.cpp draws them anew."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .places import current_place, stack

UNARY = {"neg", "abs", "exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "reciprocal", "sign", "floor", "trunc"}
UNARY |= {"sin", "cos", "tanh", "sigmoid", "erfinv"}
BINARY = {"add", "sub", "mul", "div", "pow", "maximum", "minimum", "lt", "le", "gt", "ge"}
# These only move the elements of their first argument, or put zeros among them.
MOVES = {"cat", "stack", "repeat", "flip", "roll", "tril", "triu", "index", "index_select", "diag_embed"}
MOVES |= {"diagonal_copy", "block_diag"}
EMPTY = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
READ_NO_VALUES = {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full", "zero", "fill", "eye"}


@dataclasses.dataclass(eq=False)
class Step:
    """A flat array. Where an op has several inputs, one of a single number stands for as many as are needed."""

    op: str
    count: int
    inputs: tuple["Step", ...] = ()
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    default: str | None = None  # the kind of tensor whose default this is


def fixed(value: Any) -> Step:
    values = torch.as_tensor(value, dtype=None if isinstance(value, Tensor) else torch.float64).detach()
    return Step("array", values.numel(), settings={"values": values.flatten().clone()})


def apply(op: str, *inputs: Step | float) -> Step:
    steps = tuple(each if isinstance(each, Step) else fixed(each) for each in inputs)
    return Step(op, max(each.count for each in steps), steps)


def storage_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def is_whole(tensor: Tensor) -> bool:
    return tensor.nbytes == tensor.untyped_storage().nbytes()


def layout_of(tensor: Tensor) -> dict[str, Any]:
    return {"sizes": list(tensor.shape), "strides": list(tensor.stride()), "offset": tensor.storage_offset()}


def arguments_of(func: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """By the schema's names, with its defaults."""
    named = {each.name: each.default_value for each in func._schema.arguments}
    return named | dict(zip(named, args, strict=False)) | kwargs


def default_kind(tensor: Tensor) -> str | None:
    """Of a tensor that one of PyTorch's own layers is starting just now."""
    for frame, _ in stack():
        in_layer = frame.f_globals.get("__name__", "").startswith("torch.nn.modules.")
        if in_layer and frame.f_code.co_name.endswith("reset_parameters"):
            is_filter = isinstance(frame.f_locals.get("self"), torch.nn.modules.conv._ConvNd)
            return "bias" if tensor.dim() < 2 else "filter" if is_filter else "matrix"
    return None


def truncated_normal(tensor: Tensor, mean: float, std: float, a: float, b: float, generator: Any = None) -> Tensor:
    """PyTorch's own draws again until all numbers fit, which no fixed list of steps can do."""
    low, high = (math.erf((bound - mean) / std / math.sqrt(2)) for bound in (a, b))
    with torch.no_grad():
        return tensor.uniform_(low, high, generator=generator).erfinv_().mul_(std * 2**0.5).add_(mean).clamp_(a, b)


class Starts(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.seed = torch.initial_seed()
        # For each storage with random numbers in it. The tensor keeps its address from being used again.
        self.random: dict[int, tuple[Step, Tensor]] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with mock.patch.object(torch.nn.init, "_no_grad_trunc_normal_", truncated_normal), self:
            yield

    def is_random(self, value: Any) -> bool:
        return isinstance(value, Tensor) and not value.is_sparse and storage_of(value) in self.random

    def read(self, value: Any, shape: Any = None) -> Step:
        if shape is not None and isinstance(value, Tensor) and value.numel() > 1:
            value = value.expand(shape)
        if not self.is_random(value):
            return fixed(value)
        whole = self.random[storage_of(value)][0]
        return (
            whole
            if is_whole(value) and value.is_contiguous()
            else Step("view", value.numel(), (whole,), layout_of(value))
        )

    def storage_step(self, tensor: Tensor) -> Step:
        """All that lies around a tensor which is about to be written."""
        count = tensor.untyped_storage().nbytes() // tensor.element_size()
        return fixed(0.0) if is_whole(tensor) else self.read(tensor.as_strided([count], [1], 0))

    def write(self, tensor: Tensor, step: Step, around: Step) -> None:
        if not (is_whole(tensor) and tensor.is_contiguous()) or step.count == 1 < tensor.numel():
            count = tensor.untyped_storage().nbytes() // tensor.element_size()
            step = Step("put", count, (around, step), layout_of(tensor))
        elif step.op not in ("array", "unknown"):
            step.default = step.default or default_kind(tensor)
        self.random[storage_of(tensor)] = (step, tensor)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__.rstrip("_")
        if func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view":
            return func(*args, **kwargs)
        given = arguments_of(func, args, kwargs)
        target = kwargs.get("out", args[0] if args else None) if func._schema.is_mutable else None
        step = self.step_for(name, func, given, target)
        if isinstance(target, Tensor) and (step or self.is_random(target)):
            around = self.storage_step(target)
            result = func(*args, **kwargs)
            if step or not is_whole(target):
                self.write(target, step or fixed(target), around)
            else:
                del self.random[storage_of(target)]
            return result
        result = func(*args, **kwargs)
        if name in EMPTY and result.is_floating_point():
            result.fill_(math.nan)
        elif name == "linalg_qr" and step:
            return self.factor(step, given["A"], *result)
        for each in tree_leaves(result) if step else []:
            if isinstance(each, Tensor) and step:
                self.write(each, step, fixed(0.0))
        return result

    def factor(self, orthonormal: Step, matrix: Tensor, q: Tensor, r: Tensor) -> tuple[Tensor, Tensor]:
        """The signs are those that give R a positive diagonal."""
        rows, columns = q.shape
        turned = Step(
            "view", q.numel(), (orthonormal,), {"sizes": [columns, rows], "strides": [1, columns], "offset": 0}
        )
        product = Step("matmul", r.numel(), (turned, self.read(matrix)), {"depth": rows})
        signs = r.diagonal().sign()
        q, r = (q * signs).contiguous(), (r * signs[:, None]).contiguous()
        self.write(q, orthonormal, fixed(0.0))
        self.write(r, product, fixed(0.0))
        return q, r

    def step_for(self, name: str, func: Any, given: dict[str, Any], target: Any) -> Step | None:
        """None for a result that is the same for every seed."""
        reads = {key: value for key, value in given.items() if key != "out" and (key != "self" or name != "copy")}
        if torch.Tag.nondeterministic_seeded in func.tags:
            has_own_seed = given.get("generator") is not None or torch.initial_seed() != self.seed
            if has_own_seed and default_kind(torch.empty(0)) is None:
                return None
            step = self.draw(name, given)
        elif name in EMPTY | READ_NO_VALUES or not any(map(self.is_random, tree_leaves(reads))):
            return None
        else:
            step = self.derive(name, func, given)
        return step or Step("unknown", 0, settings={"name": name, "place": current_place()})

    def draw(self, name: str, given: dict[str, Any]) -> Step | None:
        like = given.get("self", given.get("mean"))
        shape = like.shape if isinstance(like, Tensor) else given.get("size", [given.get("n", 0)])
        count = math.prod(shape)
        if name in ("normal", "normal_functional", "randn", "randn_like"):
            mean, std = (self.read(given.get(key, value), shape) for key, value in (("mean", 0.0), ("std", 1.0)))
            return apply("add", apply("mul", Step("normal", count), std), mean)
        uniform = Step("uniform", count)
        if name in ("uniform", "rand", "rand_like", "randint"):
            low, high = given.get("from", given.get("low", 0)), given.get("to", given.get("high", 1))
            scaled = apply("add", apply("mul", uniform, high - low), low)
            return apply("floor", scaled) if name == "randint" else scaled
        if name == "bernoulli":
            return apply("lt", uniform, self.read(given.get("p", like), shape))
        return Step("argsort", count, (uniform,)) if name == "randperm" else None

    def derive(self, name: str, func: Any, given: dict[str, Any]) -> Step | None:
        values = [value for key, value in given.items() if key != "out"]
        if name in MOVES:
            return None if any(map(self.is_random, tree_leaves(values[1:]))) else self.move(func, given)
        if name in ("sum", "mean", "linalg_vector_norm", "norm"):
            return self.reduce(name, given)
        if name == "mm":
            left, right = values
            return Step("matmul", len(left) * right.shape[1], tuple(map(self.read, values)), {"depth": len(right)})
        if name == "linalg_qr":
            matrix = given["A"]
            is_tall = matrix.dim() == 2 and len(matrix) >= matrix.shape[1] and given["mode"] == "reduced"
            return Step("orthonormal", matrix.numel(), (self.read(matrix),), {"rows": len(matrix)}) if is_tall else None
        if name in ("clone", "_to_copy", "copy"):
            source = given.get("src", values[0])
            step = self.read(source, values[0].shape)
            dtype = given.get("dtype") or values[0].dtype
            return step if dtype.is_floating_point or dtype == source.dtype else self.to_whole(step, dtype)
        return self.elementwise(name, given) if torch.Tag.pointwise in func.tags or name == "masked_fill" else None

    @staticmethod
    def to_whole(step: Step, dtype: torch.dtype) -> Step:
        return apply("gt", apply("abs", step), 0) if dtype == torch.bool else apply("trunc", step)

    def elementwise(self, name: str, given: dict[str, Any]) -> Step | None:
        shape = torch.broadcast_shapes(*(value.shape for value in given.values() if isinstance(value, Tensor)))
        read = functools.partial(self.read, shape=shape)
        first, *rest = given.values()
        if name in UNARY:
            return apply(name, read(first))
        if name == "rsub":
            return apply("sub", read(rest[0]), apply("mul", read(first), given["alpha"]))
        if name in BINARY and given.get("rounding_mode") is None:
            alpha = given.get("alpha", 1)
            return apply(name, read(first), read(rest[0]) if alpha == 1 else apply("mul", read(rest[0]), alpha))
        if name in ("clamp", "clamp_min", "clamp_max"):
            step = read(first)
            for key, op in (("min", "maximum"), ("max", "minimum")):
                step = step if given.get(key) is None else apply(op, step, read(given[key]))
            return step
        if name == "masked_fill":
            return apply("where", read(given["mask"]), read(given["value"]), read(first))
        return apply("where", read(first), read(rest[0]), read(rest[1])) if name == "where" else None

    def move(self, func: Any, given: dict[str, Any]) -> Step:
        """The op itself says where each element goes, when it is given their numbers."""
        parts = [fixed(0.0)]

        def numbered(tensor: Tensor) -> Tensor:
            first = sum(part.count for part in parts)
            parts.append(self.read(tensor))
            return torch.arange(first, first + tensor.numel()).view(tensor.shape)

        key = next(iter(given))
        places = func(**given | {key: tree_map_only(Tensor, numbered, given[key])})
        joined = Step("join", sum(part.count for part in parts), tuple(parts))
        return Step("take", places.numel(), (joined,), {"places": places})

    def reduce(self, name: str, given: dict[str, Any]) -> Step | None:
        x = given["self"]
        axes = [axis % max(x.dim(), 1) for axis in given.get("dim") or range(x.dim())]
        terms = self.read(x.permute([axis for axis in range(x.dim()) if axis not in axes] + axes))
        depth = math.prod(x.shape[axis] for axis in axes)
        if "norm" in name and given.get("ord", given.get("p")) not in (2, None):
            return None
        total = Step("sum", x.numel() // depth, (apply("mul", terms, terms) if "norm" in name else terms,))
        return total if name == "sum" else apply("div", total, depth) if name == "mean" else apply("sqrt", total)
