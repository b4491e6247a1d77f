"""Blocks as a user writes them. ablate traces them, and the PyTorch peer runs the convolution as it is."""

import torch.nn.functional as F
from torch import Tensor, nn


class SwiGlu(nn.Module):
    def __init__(self, width: int, ffn_width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, ffn_width)
        self.up = nn.Linear(width, ffn_width)
        self.down = nn.Linear(ffn_width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(F.silu(self.gate(x)) * self.up(x))


class ShortConv(nn.Module):
    """It mixes tokens without a mask, so it gets rows of its own."""

    def __init__(self, width: int, kernel: int = 4) -> None:
        super().__init__()
        self.conv = nn.Conv1d(width, width, kernel, padding=kernel - 1, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x.transpose(1, 2))[..., : x.shape[1]].transpose(1, 2)
