"""Modules that the studies of tests/reference/blocks name."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class SwiGlu(nn.Module):
    def __init__(self, width, ffn_width, bias=True):
        super().__init__()
        self.gate = nn.Linear(width, ffn_width, bias=bias)
        self.up = nn.Linear(width, ffn_width, bias=bias)
        self.down = nn.Linear(ffn_width, width, bias=bias)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Rounded(SwiGlu):
    """As Llama sizes it."""

    def __init__(self, width, ffn_width):
        super().__init__(width, 8 * math.ceil(2 * ffn_width / 3 / 8))


class Norm(nn.LayerNorm):
    def __init__(self, width):
        super().__init__(width)


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x, mask):
        maps = (self.query, self.key, self.value)
        parts = (each(x).unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in maps)
        return self.output(F.scaled_dot_product_attention(*parts, mask[:, None]).transpose(1, 2).flatten(2))


class Gate(nn.Module):
    def __init__(self, features, dropout=0.0, frozen=True):
        super().__init__()
        self.gate = nn.Linear(features, features)
        self.drop = nn.Dropout(dropout)
        self.scale = nn.Parameter(torch.tensor(1.5))
        self.shift = nn.Parameter(torch.full((1, 1, features), 0.25))
        self.fixed = nn.Parameter(torch.rand(features, features), requires_grad=not frozen)

    def forward(self, x):
        return self.drop(x * torch.sigmoid(self.gate(x)) * self.scale) + self.shift + 0.01 * x @ self.fixed


class Conv(nn.Module):
    """It has no mask, and neither its bias nor its count of places lets it pass over padding on the left."""

    def __init__(self, features, kernel=3):
        super().__init__()
        self.kernel = kernel
        self.conv = nn.Conv1d(features, features, kernel, groups=features)

    def forward(self, x):
        filtered = self.conv(F.pad((x + 0.5).transpose(1, 2), (self.kernel - 1, 0))).transpose(1, 2)
        return x + filtered + x.cumsum(1) / torch.arange(1, x.shape[1] + 1)[:, None]


class Scores(nn.Module):
    def __init__(self, heads):
        super().__init__()
        self.talk = nn.Parameter(torch.eye(heads) + 0.3 * torch.randn(heads, heads))

    def forward(self, x, positions):
        return torch.einsum("bhqk,gh->bgqk", x, self.talk) + 0.2 * positions[:, None, None, :]


class HeadNorm(nn.Module):
    """Its gain and its bias have two axes."""

    def __init__(self, heads, head_size):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(heads, head_size))
        self.bias = nn.Parameter(torch.full((heads, head_size), 0.1).tril())

    def forward(self, x):
        heads = x.unflatten(-1, self.weight.shape)
        return (heads / heads.norm(dim=-1, keepdim=True) * self.weight + self.bias).flatten(-2)


class Depth(nn.Module):
    def __init__(self, layer, kind):
        super().__init__()
        assert kind == "7"
        self.scale = nn.Parameter(torch.full((1,), 1 / (layer + 1)))

    def forward(self, x):
        return x * self.scale


class Narrow(nn.Module):
    def forward(self, x):
        return x[..., 1:]
