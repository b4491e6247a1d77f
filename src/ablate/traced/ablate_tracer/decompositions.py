"""Which of PyTorch's ops a graph holds as they are, and how the others are made of those."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.nn import functional

from .draws import FROM_RAND

aten = torch.ops.aten

# Functionalization drops detach and no_grad, but keeps an op that it does not know.
LIBRARY = torch.library.Library("ablate_tracer", "DEF")
LIBRARY.define("stop_gradient(Tensor self) -> Tensor")
LIBRARY.impl("stop_gradient", lambda x: x.clone(), "CompositeExplicitAutograd")

# The names of our ops, which trace.cpp sends, and of those among them that take complex numbers.
OPS: set[str] = set()
COMPLEX_OPS: set[str] = set()

# Other names for our ops. One with a dot is a single overload.
SYNONYMS = {
    name: ours
    for ours, names in {
        "reshape": "view.default _unsafe_view squeeze unsqueeze flatten.using_ints unflatten view_as reshape_as",
        "convert": "clone contiguous alias detach to _to_copy type_as lift_fresh_copy convert_element_type "
        "resolve_conj resolve_neg",
        "expand": "expand_as broadcast_to",
        "split": "split_with_sizes chunk unbind unsafe_split unsafe_split_with_sizes",
        "full": "full_like new_full scalar_tensor fill.Scalar",
        "zeros": "zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided empty_permuted",
        "ones": "ones_like new_ones",
        "matmul": "mm bmm",
        "softmax": "_softmax",
        "log_softmax": "_log_softmax",
        "maximum": "max.other",
        "minimum": "min.other",
        "amax": "max.default",
        "amin": "min.default",
        "clamp": "clamp_min clamp_max",
        "bitwise_and": "__and__",
        "bitwise_or": "__or__",
        "bitwise_xor": "__xor__",
        "bitwise_not": "__invert__",
        "pad": "constant_pad_nd",
        "convolution": "conv1d.default conv2d.default conv3d.default",
        "adaptive_avg_pool": "adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d",
        "index": "_unsafe_index",
        "index_put": "_unsafe_index_put",
        "conj": "_conj _conj_physical",
    }.items()
    for name in names.split()
}


def our_name(op: Any) -> str | None:
    if not isinstance(op, torch._ops.OpOverload) or op._schema.is_mutable:
        return None
    if op.namespace not in ("aten", "ablate_tracer") and op is not torch.ops.prims.convert_element_type.default:
        return None
    family = op.overloadpacket.__name__
    for name in (f"{family}.{op._overloadname}", family):
        if SYNONYMS.get(name, name) in OPS:
            return SYNONYMS.get(name, name)
    return None


def affine_by_channel(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    shape = [-1] + [1] * (x.dim() - 2)
    x = x if weight is None else x * weight.view(shape)
    return x if bias is None else x + bias.view(shape)


def group_norm(x: Tensor, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any) -> Tensor:
    grouped = x.unflatten(1, (groups, -1))
    return affine_by_channel(functional.layer_norm(grouped, grouped.shape[2:], eps=eps).flatten(1, 2), weight, bias)


def channel_norm(over_batch: bool, x: Tensor, weight: Any, bias: Any, *rest: Any) -> Tensor:
    mean, variance, measures, _, eps = rest[:5]
    if measures:
        axes = [0] * over_batch + list(range(2, x.dim()))
        mean, variance = x.mean(axes, keepdim=True), x.var(axes, correction=0, keepdim=True)
    else:
        mean, variance = (each.view([-1] + [1] * (x.dim() - 2)) for each in (mean, variance))
    return affine_by_channel((x - mean) * torch.rsqrt(variance + eps), weight, bias)


def add_product(x: Tensor, left: Tensor, right: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    product = left @ right if alpha == 1 else (left @ right) * alpha
    return product if beta == 0 else torch.add(product, x, alpha=beta)


def kth_value(x: Tensor, k: Any, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    return tuple(each.narrow(dim, k - 1, 1) if keepdim else each.select(dim, k - 1) for each in x.sort(dim))


def with_mean(spread: Any, x: Tensor, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    return spread(x, dim, correction=correction, keepdim=keepdim), x.mean(dim, keepdim)


def elu(x: Tensor, alpha: Any = 1, scale: Any = 1, input_scale: Any = 1) -> Tensor:
    return torch.where(x > 0, x, torch.expm1(x.clamp_max(0) * input_scale) * alpha) * scale


def log_sigmoid(x: Tensor) -> Tensor:
    return -functional.softplus(-x)


# Where PyTorch has no decomposition, or one whose gradient is wrong at 0 or overflows.
OWN: dict[Any, Callable[..., Any]] = {
    aten.group_norm.default: group_norm,
    aten.batch_norm.default: functools.partial(channel_norm, True),
    aten.instance_norm.default: functools.partial(channel_norm, False),
    aten.addmm.default: add_product,
    aten.baddbmm.default: add_product,
    aten.kthvalue.default: kth_value,
    aten.median.dim: lambda x, dim, keepdim=False: kth_value(x, (x.shape[dim] + 1) // 2, dim, keepdim),
    aten.var_mean.correction: functools.partial(with_mean, torch.var),
    aten.std_mean.correction: functools.partial(with_mean, torch.std),
    aten.elu.default: elu,
    aten.celu.default: lambda x, alpha=1.0: elu(x, alpha, 1, 1 / alpha),
    aten.log_sigmoid.default: log_sigmoid,
    aten.log_sigmoid_forward.default: lambda x: (log_sigmoid(x), x.new_zeros(0)),
    aten.square.default: lambda x: x * x,
    aten.log2.default: lambda x: x.log() / math.log(2),
    aten.log10.default: lambda x: x.log() / math.log(10),
    aten.exp2.default: lambda x: torch.pow(2.0, x),
    aten.erfc.default: lambda x: 1 - x.erf(),
    aten.tan.default: lambda x: x.sin() / x.cos(),
    aten.sinh.default: lambda x: (x.expm1() - (-x).expm1()) / 2,
    aten.cosh.default: lambda x: (x.exp() + (-x).exp()) / 2,
    aten.atan.default: lambda x: torch.atan2(x, torch.ones_like(x)),
    aten.asin.default: lambda x: torch.atan2(x, (1 - x * x).sqrt()),
    aten.acos.default: lambda x: torch.atan2((1 - x * x).sqrt(), x),
    aten.atanh.default: lambda x: (x.log1p() - (-x).log1p()) / 2,
    aten.asinh.default: lambda x: torch.where(x < 0, -1, 1) * (torch.where(x < 0, -x, x) + (x * x + 1).sqrt()).log(),
    aten.acosh.default: lambda x: (x + (x * x - 1).sqrt()).log(),
    aten.hypot.default: lambda x, y: torch.linalg.vector_norm(torch.stack(torch.broadcast_tensors(x, y)), dim=0),
    aten.isnan.default: lambda x: x != x,
    aten.isinf.default: lambda x: x.abs() == math.inf,
    aten.signbit.default: lambda x: x < 0,
    aten.fill.Tensor: lambda x, value: value.to(x.dtype).expand(x.shape).clone(),
    aten.t.default: lambda x: x.transpose(0, -1),
    aten.polar.default: lambda size, angle: torch.complex(size * angle.cos(), size * angle.sin()),
}


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    if dim is None:
        return input.flatten()[indices.flatten()]
    source, places = input.movedim(dim, -1), indices.movedim(dim, -1)
    others = torch.broadcast_shapes(source.shape[:-1], places.shape[:-1])
    return source.expand(*others, -1).gather(-1, places.expand(*others, -1) % source.shape[-1]).movedim(-1, dim)


def max_pool1d(
    input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1, **rest: Any
) -> Any:
    def pair(first: int, setting: Any) -> tuple[int, int]:
        return first, setting if isinstance(setting, int) else setting[0]

    settings = pair(1, kernel_size), pair(1, stride or kernel_size), pair(0, padding), pair(1, dilation)
    return torch.max_pool2d(input.unsqueeze(-2), *settings, rest.get("ceil_mode", False)).squeeze(-2)


# PyTorch's own forms of these would fix the batch and the length.
WITH_FREE_SIZES: dict[Any, Callable[..., Any]] = {
    torch.take_along_dim: take_along_dim,
    Tensor.take_along_dim: take_along_dim,
    functional.max_pool1d: max_pool1d,
}


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    def is_plain(op: Any) -> bool:
        return isinstance(op, torch._ops.OpOverload) and op.namespace == "aten" and not op._schema.is_mutable

    table = {op: rule for op, rule in decomposition_table.items() if is_plain(op)}
    table |= torch.export.default_decompositions().materialize() | OWN | FROM_RAND
    # Functionalization must see through a view that is made of other views.
    return {op: rule for op, rule in table.items() if not our_name(op) or is_composite_view(op)}


def is_composite_view(op: Any) -> bool:
    return bool(op.is_view and op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd))
