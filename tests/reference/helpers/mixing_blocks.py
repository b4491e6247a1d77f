"""Blocks that mix tokens, as users write them: some rightly, and some not."""

import torch
import torch.nn.functional as F
from torch import nn


class Peek(nn.Module):
    """Reads the next token, through a gate that starts shut."""

    def __init__(self):
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, x):
        return x + self.gate * F.pad(x, (0, 0, 0, 1))[:, 1:]


class PeekInOneLayer(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.shift = -1 if layer == 1 else 0

    def forward(self, x):
        return x + x.roll(self.shift, 1)


class PeekInTraining(nn.Module):
    def forward(self, x):
        return x + x.roll(-1, 1) if self.training else 2 * x


class Unmasked(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)

    def forward(self, x):
        return self.attention(x, x, x, need_weights=False)[0]


class CentredOnTheBatch(nn.Module):
    def forward(self, x):
        return x - x.mean(0)


class PlusMean(nn.Module):
    def forward(self, x):
        return x + x.mean(1, keepdim=True)


class Flipped(nn.Module):
    def forward(self, x):
        return x + x.flip(1)


class BothSides(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv = nn.Conv1d(width, width, 3, padding=1)

    def forward(self, x):
        return x + self.conv(x.transpose(1, 2)).transpose(1, 2)


class AfterABias(BothSides):
    def __init__(self, width):
        super().__init__(width)
        self.up = nn.Linear(width, width)

    def forward(self, x):
        return super().forward(self.up(x))


class Masked(AfterABias):
    """The fixes of docs/leaks.md."""

    def forward(self, x, mask):
        is_token = mask.diagonal(dim1=1, dim2=2)[..., None]
        return BothSides.forward(self, self.up(x) * is_token) + mask.float() @ x / mask.sum(-1, keepdim=True)


class MaskedMean(nn.Module):
    def forward(self, x, mask):
        return x + mask.float() @ x / mask.sum(-1, keepdim=True)


class FromTheStart(MaskedMean):
    """It has the mask, but counts places from the start of the row."""

    def forward(self, x, mask):
        return super().forward(x, mask) + torch.arange(x.shape[1])[:, None] / 8


class AfterARoot(BothSides):
    """A root has no slope at the zeros of padding."""

    def __init__(self, width):
        super().__init__(width)
        self.up = nn.Linear(width, width, bias=False)

    def forward(self, x):
        hidden = self.up(x)
        return super().forward(hidden / (hidden.pow(2).mean(-1, keepdim=True).sqrt() + 1e-6))


class AfterAUnitNorm(nn.Module):
    """Zeros would give 0 / 0."""

    def __init__(self, width):
        super().__init__()
        self.up, self.down = nn.Linear(width, width, bias=False), nn.Linear(width, width)

    def forward(self, x):
        hidden = self.up(x)
        return x + self.down(hidden / hidden.norm(dim=-1, keepdim=True)).cumsum(1)


class FrozenMask(nn.Module):
    """A random value in place of this parameter would read the future."""

    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.ones(64, 64).tril() / 8, requires_grad=False)

    def forward(self, x):
        return x + self.weights[: x.shape[1], : x.shape[1]] @ x
