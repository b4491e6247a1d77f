"""Small uses of PyTorch's ops, by family. Each takes x of [batch, length, 8], and keeps the first two axes."""

import math

import torch
from einops import rearrange, reduce, repeat
from torch import nn
from torch.nn import functional as F  # noqa: N812


def heads(x):
    return x.unflatten(-1, (2, -1)).transpose(1, 2)


def attend(x, *args, keys=None, **options):
    q = heads(x)
    k = q.roll(1, -1) if keys is None else keys
    return F.scaled_dot_product_attention(q, k, k.cos(), *args, **options).transpose(1, 2)


def along(function):
    """On [batch, features, length]."""
    return lambda x: function(x.transpose(1, 2)).transpose(1, 2)


def places(x):
    return torch.arange(x.shape[1])


def ranks(x):
    return x.argsort(-1)


def written(x, index, value):
    y = x.clone()
    y[index] = value
    return y


def in_place(x):
    y = x * 1
    y[..., :4] += x[..., 4:]
    y[:, 0].add_(1).mul_(2)
    y[..., 1::2] = x[..., ::2]
    y.view(-1, 2, 4).diagonal(1, 1, 2).zero_()
    return y.masked_fill_(x > 1, 0.5)


def without_gradient(x):
    with torch.no_grad():
        scale = x.abs().amax(-1, keepdim=True)
    return x * scale + x.data.sin() * x


def long_convolution(x):
    size = 2 * x.shape[1]
    kernel = torch.exp(-0.3 * places(x))[:, None]
    spectrum = torch.fft.rfft(x, size, dim=1) * torch.fft.rfft(kernel, size, dim=0)
    return torch.fft.irfft(spectrum, size, dim=1)[:, : x.shape[1]]


def complex_rotary(x):
    angles = places(x)[:, None] * torch.linspace(0.1, 1, 4)
    return torch.view_as_real(
        torch.view_as_complex(x.unflatten(-1, (4, 2))) * torch.polar(torch.ones_like(angles), angles)
    )


def by_token(loss):
    return lambda x: loss(x.flatten(0, 1), x.roll(1, -1).flatten(0, 1)).view(*x.shape[:2], -1)


def in_total(loss):
    return lambda x: loss(x.flatten(0, 1), x.roll(1, -1).flatten(0, 1)).expand(*x.shape[:2], 1)


def image(x):
    return x.flatten(0, 1).view(-1, 1, 2, 4).repeat(1, 1, 2, 1).cumsum(2)


def on_image(function):
    return lambda x: function(image(x)).reshape(*x.shape[:2], -1)


WEIGHTS = torch.linspace(0.5, 1.5, 8)
# The compiler works these out by itself, by other code than it runs.
SIGNED = torch.tensor([2, -3, 0, -1, 5, -4, 1, 3])
UNARY = "neg abs exp expm1 sin cos tanh sinh cosh atan asinh erf erfc sigmoid relu square exp2"
OF_SHARES = "log log2 log10 log1p sqrt rsqrt reciprocal asin acos atanh tan logit"
ACTIVATIONS = "gelu silu mish elu selu celu leaky_relu relu6 hardtanh hardswish hardsigmoid softplus softsign"
ACTIVATIONS += " logsigmoid tanhshrink softshrink hardshrink glu"

FAMILIES = {
    "functions": [
        *(getattr(torch, name) for name in UNARY.split()),
        *(lambda x, name=name: getattr(torch, name)(x.sigmoid()) for name in OF_SHARES.split()),
        *(getattr(F, name) for name in ACTIVATIONS.split()),
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: F.softplus(x, beta=3, threshold=2),
        lambda x: F.threshold(x, 0.2, -1),
        lambda x: torch.acosh(x * x + 1.5),
        nn.PReLU(),
    ],
    "arithmetic": [
        lambda x: (x.floor() + x.ceil() + x.round() + x.trunc() + x.sign()) * x + x.frac(),
        lambda x: x % 0.7 + x.fmod(0.6) + x.detach() // 0.3 + x.div(0.4, rounding_mode="trunc"),
        lambda x: (ranks(x) - 3) // 2 + (ranks(x) - 3) % -3 + (ranks(x) - 3).fmod(2) + ranks(x) ** 2 / 9,
        lambda x: x**2 + x**3 / 9 + x**4 / 30 + 2**x + x.sigmoid() ** 1.5 + x.sigmoid() ** x.tanh(),
        lambda x: torch.add(x, x.flip(-1), alpha=2) + torch.rsub(x, 1, alpha=3) + 1 / (x * x + 1),
        lambda x: torch.maximum(x, x.flip(-1)) + torch.min(x, x.roll(1, -1)) + torch.maximum(x, x * 1),
        lambda x: x.clamp(-0.5, 0.5) + x.clamp_min(0.1) + x.clamp(max=x.flip(-1)) + x.clip(min=-1),
        lambda x: torch.lerp(x, x.flip(-1), x.sigmoid()) + torch.addcmul(x, x, x, value=0.5),
        lambda x: torch.atan2(x, x.flip(-1)) + torch.hypot(x, x.flip(-1)) + torch.logaddexp(x, -x),
        lambda x: (
            torch.where((x > 0) & ~(x >= 1) | (x < -1) ^ (x <= -2), x, -1.0) + (x != x.flip(-1)) + (ranks(x) == 2)
        ),
        lambda x: x * torch.logical_and(x > 0, torch.logical_not(x > 1)) + x.isfinite() + x.isnan(),
        lambda x: torch.nan_to_num(x.masked_fill(x > 1, -math.inf), neginf=-3.0),
        lambda x: (x.double() * 2).float() + (x * 3).long() + x.to(torch.bool) * x.shape[1] ** -0.5,
        lambda x: x + (x.round() - x).detach() * x,
        without_gradient,
        lambda x: x * math.log(x.shape[1]) / math.sqrt(x.shape[1]) + torch.tensor(x.shape[1]).log(),
        lambda x: x + sum([SIGNED < 1, SIGNED >= -2, SIGNED.sign(), SIGNED.abs(), SIGNED.clamp(-2, 1), SIGNED // -2]),
        lambda x: x + sum([SIGNED % 3, SIGNED.maximum(-SIGNED), SIGNED.min(), SIGNED.argmax(), SIGNED.sort()[0]]),
    ],
    "layout": [
        lambda x: rearrange(x, "b n (h d) -> b n (d h)", h=2) + reduce(x, "b n d -> b n 1", "max"),
        lambda x: repeat(x, "b n d -> b n (d r)", r=2) + x.repeat(1, 1, 2) * x.repeat_interleave(2, -1),
        lambda x: torch.stack(x.chunk(2, -1), -1).flatten(2) + torch.cat(x.split([3, 5], -1)[::-1], -1),
        lambda x: torch.stack(x.unbind(-1)[1:4], 2) + x[..., 1:7:2] + x.narrow(-1, 2, 3) + x[..., -1, None],
        lambda x: x.roll(2, 1) + x.roll((1, -3), (1, 2)) + x.flip(1, 2) + x.roll(5),
        lambda x: x.permute(2, 0, 1).contiguous().movedim(0, -1).mT.swapaxes(1, 2) + x[:, :1] + x[:, -1:],
        lambda x: F.pad(x, (0, 0, 1, -1)) + F.pad(x, (2, -2), value=1.5),
        *(lambda x, mode=mode: F.pad(x, (2, 3), mode) for mode in ("reflect", "replicate", "circular")),
        lambda x: F.pad(x, (0, 0, 2, 0)).unfold(1, 3, 1),
        lambda x: x.unfold(-1, 3, 2),
        lambda x: (x @ x.mT).tril() @ x / 9 + (x @ x.mT).triu(2) @ x / 9,
        lambda x: (x @ x.mT).diagonal(dim1=1, dim2=2)[..., None] / 4,
        lambda x: (
            torch.diag_embed(x[..., :3]) + torch.eye(3) + x.new_full((3,), 2) + torch.zeros_like(x[..., :3, None])
        ),
        lambda x: x * torch.arange(2, 18, 2.0).sin() + places(x)[:, None] / x.shape[1] + torch.tensor([1.0, -2.0] * 4),
        lambda x: torch.cat([x[..., 8:], x.tile(2)], -1),
        in_place,
    ],
    "indexing": [
        lambda x: x[..., [3, -1, 0]] + x.index_select(2, torch.tensor([1, 1, 4])),
        lambda x: x[:, places(x) // 2] + x[torch.arange(x.shape[0])[:, None], places(x).flip(0)],
        lambda x: x.unflatten(-1, (2, 4))[torch.arange(len(x)), :, [1]].flatten(2),
        lambda x: x.gather(-1, ranks(x)) + torch.take_along_dim(x, ranks(x) // 2, -1),
        lambda x: x.scatter(-1, ranks(x)[..., :3], x[..., :3] * 2) + x.scatter(-1, ranks(x)[..., :2], 0.5),
        lambda x: x.scatter_add(-1, ranks(x) // 3, x.sin()),
        lambda x: x.index_add(-1, torch.tensor([1, 1, 5]), x[..., :3]) + x.index_fill(-1, torch.tensor([2]), 1.0),
        lambda x: written(x, (..., [1, 4]), x[..., :2] * 2) + written(x, x > 0.5, 0.25),
        lambda x: F.one_hot(x.argmax(-1), 8) * x,
        lambda x: F.embedding(ranks(x)[..., :2], x.mean((0, 1))[:, None] * WEIGHTS, padding_idx=1),
    ],
    "reductions": [
        lambda x: torch.stack([x.sum(-1), x.mean(-1), x.amax(-1), x.amin(-1), x.prod(-1), x.logsumexp(-1)], -1),
        lambda x: torch.stack([x.var(-1), x.std(-1, unbiased=False), *torch.var_mean(x, -1), x.median(-1)[0]], -1),
        lambda x: torch.stack([*x.max(-1), *x.min(-1), x.argmin(-1), (x > 1).any(-1), (x < 1).all(-1)], -1),
        lambda x: torch.stack([x.norm(p, dim=-1) for p in (1, 2, 3, math.inf)], -1),
        lambda x: x * x.max() + x.sum((0, 1)) / 9 + x.mean() + x.min(1, keepdim=True).values + (x > 0).sum(-1, True),
        lambda x: F.normalize(x, dim=-1) + F.cosine_similarity(x, x.flip(-1), dim=-1)[..., None],
        lambda x: x.softmax(-1) + x.log_softmax(-1) + x.softmax(1) + F.softmin(x, -1),
        lambda x: x.cumsum(1) + x.sigmoid().cumprod(1) + x.logcumsumexp(1) + x.cummax(1).values + x.cummin(-1)[1],
        lambda x: x.sort(-1, descending=True).values + x.sort(1).values,
        lambda x: torch.cat([*x.topk(3), x.topk(2, largest=False).values], -1),
        # Padding is all zeros, and must not make a gradient NaN.
        lambda x: (x * 0).norm(dim=-1, keepdim=True) + F.normalize(x * 0, dim=-1, eps=1) + (x * 0).abs(),
    ],
    "norms": [
        nn.LayerNorm(8),
        nn.LayerNorm(8, elementwise_affine=False),
        nn.RMSNorm(8),
        nn.Sequential(nn.Unflatten(2, (2, 4)), nn.LayerNorm((2, 4), bias=False)),
        (along, nn.GroupNorm(2, 8)),
        (on_image, nn.InstanceNorm2d(1, affine=True)),
        (on_image, nn.BatchNorm2d(1, track_running_stats=False)),
        nn.utils.parametrizations.weight_norm(nn.Linear(8, 4)),
    ],
    "products": [
        nn.Linear(8, 3),
        lambda x: F.linear(x, x.mean((0, 1)).outer(WEIGHTS), WEIGHTS) + (x @ WEIGHTS)[..., None],
        lambda x: torch.einsum("bid,bjd,bje->bie", x, x.sin(), x) / 9,
        lambda x: torch.baddbmm(x, x @ x.mT, x, beta=0.5, alpha=0.1),
        lambda x: torch.addmm(WEIGHTS, x.flatten(0, 1), WEIGHTS.outer(WEIGHTS).t() / 4).view_as(x),
        attend,
        lambda x: attend(x, is_causal=True, scale=0.3),
        lambda x: attend(x, keys=heads(x)[:, :1], enable_gqa=True),
        lambda x: attend(x, (x @ x.mT)[:, None] < 0),
        lambda x: attend(x, (x @ x.mT)[:, None].tanh().masked_fill(places(x) > places(x)[:, None], -math.inf)),
    ],
    "convolutions": [
        (along, nn.Conv1d(8, 4, 3, padding=1)),
        (along, nn.Conv1d(8, 8, 5, padding="same", groups=8, dilation=2)),
        (along, nn.Conv1d(8, 6, 3, padding=2, groups=2, dilation=2, bias=False)),
        (along, nn.Conv1d(8, 8, 35, padding=17, groups=8)),
        (on_image, nn.Conv2d(1, 2, (3, 2), stride=(1, 2), padding=1)),
        (on_image, nn.Conv2d(1, 1, 3, padding=1, padding_mode="reflect")),
        (on_image, nn.ConvTranspose2d(1, 2, 3, stride=2, padding=1, output_padding=1)),
        (along, nn.ConvTranspose1d(8, 4, 3, padding=1, groups=2)),
        (on_image, nn.MaxPool2d(3, 2, ceil_mode=True)),
        (on_image, nn.AvgPool2d(3, 2, padding=1, ceil_mode=True)),
        (on_image, nn.AdaptiveAvgPool2d((3, 1))),
        along(lambda x: F.avg_pool1d(x, 3, 1, 1, count_include_pad=False) + F.max_pool1d(x, 3, 1, 1)),
        lambda x: F.interpolate(x, size=12, mode="linear") + F.interpolate(x, size=12),
    ],
    "losses": [
        by_token(lambda x, y: F.cross_entropy(x, y.argmax(-1), reduction="none", ignore_index=2)),
        in_total(lambda x, y: F.cross_entropy(x, y.argmax(-1), WEIGHTS, label_smoothing=0.1)),
        in_total(lambda x, y: F.cross_entropy(x, y.softmax(-1))),
        in_total(lambda x, y: F.nll_loss(x, y.argmax(-1))),
        in_total(lambda x, y: F.kl_div(x.log_softmax(-1), y.softmax(-1), reduction="batchmean")),
        by_token(lambda x, y: F.kl_div(x, y, reduction="none", log_target=True)),
        by_token(lambda x, y: F.binary_cross_entropy_with_logits(x, y.sigmoid(), reduction="none", pos_weight=WEIGHTS)),
        in_total(lambda x, y: F.binary_cross_entropy(x.sigmoid(), (y > 0).float())),
        *map(in_total, (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss)),
        in_total(lambda x, y: F.cosine_embedding_loss(x, y, x[:, 0].sign())),
        in_total(lambda x, y: F.triplet_margin_loss(x, y, -x)),
    ],
    "randomness": [
        nn.Dropout(0.3),
        (along, nn.Dropout1d(0.5)),
        lambda x: x + torch.randn_like(x) + torch.rand(x.shape) + x.new_empty(x.shape[0], 1, 1).bernoulli_(0.6),
        lambda x: x * torch.bernoulli(x.sigmoid()) + torch.randint(3, x.shape) + torch.empty_like(x).uniform_(-1, 2),
        lambda x: F.gumbel_softmax(x, hard=True),
        lambda x: attend(x, dropout_p=0.4, is_causal=True),
    ],
    "complex": [
        long_convolution,
        complex_rotary,
        lambda x: torch.fft.fft2(x, norm="ortho").real + torch.fft.ifft(x * 1j + 2).imag,
        lambda x: torch.complex(x, x.flip(-1)).exp().conj().div(torch.complex(x, x * x + 1)).abs(),
    ],
}


class Family(nn.Module):
    """All of a family side by side, since each trace takes a second. `only` chooses some, to find the one at fault."""

    def __init__(self, family, only=None):
        super().__init__()
        uses = [use for index, use in enumerate(FAMILIES[family]) if only is None or index in only]
        self.layers = nn.ModuleList(
            part for use in uses for part in (use if isinstance(use, tuple) else [use]) if isinstance(part, nn.Module)
        )
        self.uses = [use[0](use[1]) if isinstance(use, tuple) else use for use in uses]

    def forward(self, x):
        return torch.cat([use(x).flatten(2).float() for use in self.uses], -1)
