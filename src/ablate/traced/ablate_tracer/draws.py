"""Every random op of a forward pass, in terms of torch.rand, which is the only one that a graph has."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


def uniform(x: Tensor, low: Any = 0.0, high: Any = 1.0, **_: Any) -> Tensor:
    return (torch.rand(x.shape) * (high - low) + low).to(x.dtype)


def randn(shape: Any, **_: Any) -> Tensor:
    return torch.sqrt(-2 * torch.log1p(-torch.rand(shape))) * torch.cos(2 * math.pi * torch.rand(shape))


def normal(x: Tensor, mean: Any = 0.0, std: Any = 1.0, **_: Any) -> Tensor:
    return (randn(x.shape) * std + mean).to(x.dtype)


def bernoulli(x: Tensor, p: Any = 0.5, **_: Any) -> Tensor:
    return (torch.rand(x.shape) >= 1 - p).to(x.dtype)


def exponential(x: Tensor, rate: float = 1.0, **_: Any) -> Tensor:
    """Never 0, since gumbel_softmax takes its logarithm."""
    return (-torch.log1p(-torch.rand(x.shape).clamp_min(2**-25)) / rate).to(x.dtype)


def randint(low: int, high: int, shape: Any, dtype: Any = None, **_: Any) -> Tensor:
    return (torch.rand(shape) * (high - low) + low).floor().clamp_max(high - 1).to(dtype or torch.int64)


def native_dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = torch.rand(x.shape) >= p
    return x * kept * (1 / (1 - p) if p < 1 else 0), kept


FROM_RAND: dict[Any, Callable[..., Any]] = {
    aten.rand_like.default: lambda x, **_: uniform(x),
    aten.uniform.default: uniform,
    aten.randn.default: randn,
    aten.randn_like.default: lambda x, **_: normal(x),
    aten.normal_functional.default: normal,
    aten.normal.Tensor_float: lambda mean, std=1.0, **_: normal(mean, mean.detach(), std),
    aten.normal.float_float: lambda mean, std, shape, **_: randn(shape) * std + mean,
    aten.bernoulli.default: lambda x, **_: bernoulli(x, x),
    aten.bernoulli.p: bernoulli,
    aten.bernoulli.Tensor: bernoulli,
    aten.exponential.default: exponential,
    aten.randint.default: lambda high, shape, **rest: randint(0, high, shape, **rest),
    aten.randint.low: randint,
    aten.native_dropout.default: native_dropout,
}
IN_PLACE: dict[Any, Callable[..., Any]] = {
    aten.uniform_.default: uniform,
    aten.normal_.default: normal,
    aten.bernoulli_.float: bernoulli,
    aten.bernoulli_.Tensor: bernoulli,
    aten.exponential_.default: exponential,
}


class Draws(TorchDispatchMode):
    """Makes a module draw as its graph does, and keeps the draws, so that the two can be compared.

    Draws of one size are equal, as the graph lacks those that are not used, and so cannot be matched by their order.
    """

    def __init__(self) -> None:
        super().__init__()
        self.drawn: dict[int, Tensor] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is aten.rand.default:
            count = math.prod(args[0])
            self.drawn[count] = torch.rand(count, generator=torch.Generator().manual_seed(count))
            return self.drawn[count].view(args[0]).to(kwargs.get("dtype") or torch.float32, copy=True)
        if func in FROM_RAND or func in IN_PLACE:
            with self:
                drawn = (FROM_RAND | IN_PLACE)[func](*args, **kwargs)
            return args[0].copy_(drawn) if func in IN_PLACE else drawn
        return func(*args, **kwargs)
