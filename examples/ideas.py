"""Three ideas for own-block.yaml. Each is an ordinary module from [batch, length, features] to the same shape."""

import torch
from torch import Tensor, nn


class MyFfn(nn.Module):
    """SwiGLU, with a norm on its neurons."""

    def __init__(self, width: int, ffn_width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, ffn_width, bias=False)
        self.up = nn.Linear(width, ffn_width, bias=False)
        self.norm = nn.RMSNorm(ffn_width)
        self.down = nn.Linear(ffn_width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        neurons = nn.functional.silu(self.gate(x)) * self.up(x)
        output: Tensor = self.down(self.norm(neurons))
        return output


class ShortConv(nn.Module):
    """Adds to each token a filter over it and the few before it."""

    def __init__(self, features: int, kernel: int = 4) -> None:
        super().__init__()
        self.kernel = kernel
        self.conv = nn.Conv1d(features, features, kernel, groups=features, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        # Padding on the left alone keeps later tokens out of sight.
        filtered: Tensor = self.conv(nn.functional.pad(x.transpose(1, 2), (self.kernel - 1, 0)))
        return x + filtered.transpose(1, 2)


class HeadGate(nn.Module):
    """Lets each token turn each head's output up or down. At the start it changes nothing."""

    def __init__(self, heads: int, head_size: int) -> None:
        super().__init__()
        self.heads = heads
        self.gate = nn.Linear(heads * head_size, heads)
        nn.init.zeros_(self.gate.weight)

    def forward(self, x: Tensor) -> Tensor:
        gates = 2 * torch.sigmoid(self.gate(x))
        return (x.unflatten(-1, (self.heads, -1)) * gates.unsqueeze(-1)).flatten(-2)
