"""Modules for test_tracer.py. A line that a refusal must name ends in a comment with the words of the refusal."""

import math
import random

import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

print("what a file prints must not disturb the tracer")


class Starts(nn.Module):
    def __init__(self, width, layer, gain=2.0):
        super().__init__()
        self.plain = nn.Linear(width, 40)
        self.filter = nn.Conv1d(width, width, 3, groups=width)
        self.table = nn.Embedding(5, width)
        self.norm = nn.LayerNorm(width)
        self.tied = nn.Linear(width, 40, bias=False)
        self.tied.weight = self.plain.weight
        self.zeroed = nn.Linear(width, width)
        nn.init.zeros_(self.zeroed.weight)
        self.scalar = nn.Parameter(torch.tensor(0.1 * layer))
        self.frozen = nn.Parameter(torch.arange(3.0), requires_grad=False)
        self.unset = nn.Parameter(torch.empty(3, 3))
        self.register_buffer("features", torch.randn(40, 50))
        self.register_buffer("order", torch.randperm(width))
        self.register_buffer("steps", torch.arange(width))

        def made(rule, *args, **options):
            return nn.Parameter(rule(torch.empty(40, 50), *args, **options))

        self.scaled = nn.Parameter(torch.randn(40, 50) * 0.02 + 1)
        self.normal = made(nn.init.normal_, std=0.3)
        self.uniform = made(nn.init.uniform_, -1, 3)
        self.xavier = made(nn.init.xavier_uniform_, gain)
        self.kaiming = made(nn.init.kaiming_normal_)
        self.truncated = made(nn.init.trunc_normal_, std=0.5, a=-0.5, b=1)
        self.orthogonal = made(nn.init.orthogonal_, gain)
        step = torch.exp(torch.rand(2000) * math.log(100) + math.log(0.001)).clamp(min=0.002)
        self.mamba = nn.Parameter(step + torch.log(-torch.expm1(-step)))
        self.halved = nn.Linear(50, 40, bias=False)
        self.halved.weight.data[20:].mul_(0.1)
        self.joined = nn.Parameter(torch.cat([torch.ones(1, 50), torch.randn(50, 39).t()]).tril(30))
        self.unit = nn.Parameter(F.normalize(torch.randn(40, 50), dim=-1))
        self.copy = nn.Parameter(self.normal.detach().clone())
        self.own_seed = nn.Parameter(torch.randn(4, generator=torch.Generator().manual_seed(7)))

    def forward(self, x):
        return (
            x[..., self.order] * self.scalar + self.steps + self.tied(x)[..., :1] * self.features[0, 0] + self.frozen[1]
        )


class Windowed(nn.Module):
    """Another branch for long rows, and another for one token."""

    def forward(self, x):
        if x.shape[1] == 1:
            return -x
        return x.roll(1, 1) if x.shape[1] > 20 else x.cumsum(1)


class Tabled(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("bias", torch.ones(100, 100).tril())

    def forward(self, x):
        return torch.bmm(self.bias[: x.shape[1], : x.shape[1]].expand(x.shape[0], -1, -1), x)


class Placed(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.table = nn.Embedding(64, width)

    def forward(self, x, positions):
        return x + self.table(positions)


class Chunked(nn.Module):
    def forward(self, x):
        assert x.shape[1] % 4 == 0  # needs (length % 4) == 0
        return x.unflatten(1, (-1, 4)).cumsum(2).flatten(1, 2)


class Modes(nn.Module):
    def forward(self, x, positions):
        kept = x.new_empty(x.shape[0], 1, 1).bernoulli_(0.8)
        return x * kept if self.training else x + positions[..., None]


class OwnAttention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.projections = nn.Linear(width, 3 * width)

    def forward(self, x, mask):
        q, k, v = self.projections(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(q, k, v, mask[:, None], scale=2.0).transpose(1, 2).flatten(2)


class Encoder(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(width, heads, 16, batch_first=True)
        self.heads = heads

    def forward(self, x, mask):
        return self.layer(x, ~mask.repeat_interleave(self.heads, 0))


class TalkingHeads(nn.Module):
    def __init__(self, heads):
        super().__init__()
        self.mix = nn.Conv2d(heads, heads, 1)

    def forward(self, scores):
        return self.mix(scores)


def focal(logits, labels, gamma=2.0):
    losses = F.cross_entropy(logits, labels, reduction="none")
    return (1 - torch.exp(-losses)) ** gamma * losses


def penalty(logits):
    return logits.logsumexp(-1).square().mean()


def helper(x):
    return torch.lgamma(x.abs() + 1)  # ablate has no op for lgamma


class MissingOp(nn.Module):
    def forward(self, x):
        return helper(x) + 1


class Branches(nn.Module):
    def forward(self, x):
        if x.mean() > 0:  # depends on a tensor's values
            return x
        return -x


class Selects(nn.Module):
    def forward(self, x):
        positive = x[x > 0]  # depends on a tensor's values
        return x * positive.mean()


class Loops(nn.Module):
    def forward(self, x):
        steps = [x[:, place] * place for place in range(x.shape[1])]  # fixes the length
        return torch.stack(steps, 1)


class Recurrent(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(self, x):
        return self.gru(x)[0]  # fixes the length


class Measures(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.BatchNorm1d(width)

    def forward(self, x):
        return self.norm(x.mT).mT  # this changes 'norm.num_batches_tracked'


class Counts(nn.Module):
    step = 0

    def forward(self, x):  # each call changes 'step'
        self.step += 1
        return x * min(1, self.step / 1000)


class Remembers(nn.Module):
    memory = None

    def forward(self, x):  # depends on earlier calls
        y = x if self.memory is None else x + self.memory
        self.memory = x.detach()
        return y


class KeepsForPlots(nn.Module):
    def forward(self, x):
        self.weights = F.dropout(x.softmax(-1), 0.5, self.training)
        return x * self.weights


class Tosses(nn.Module):
    def forward(self, x):  # draws from Python's or NumPy's generator
        return x if random.random() < 0.9 else 0 * x


class Mistaken(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up = nn.Linear(width + 1, width)

    def forward(self, x):
        return self.up(x)  # mat1 and mat2 shapes cannot be multiplied


class Needy(nn.Module):
    def __init__(self, dim):  # missing a required argument: 'dim'
        super().__init__()


class Narrow(nn.Module):
    def forward(self, x):  # it must return [batch, length, 8]
        return x[..., :4]


class Pair(nn.Module):
    def forward(self, x):  # returns tuple
        return x, None


class Unlisted(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = [nn.Linear(width, width)]

    def forward(self, x):
        return self.layers[0](x)  # nn.ModuleList


class OddStart(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = nn.Parameter(torch.empty(width).cauchy_())  # the start of 'gain' uses cauchy

    def forward(self, x):
        return x * self.gain


class PythonStart(nn.Module):
    def __init__(self):  # takes random numbers from outside
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(random.random()))


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.round()

    @staticmethod
    def backward(context, gradient):
        return gradient


class OwnBackward(nn.Module):  # the gradient of its input x differs
    def forward(self, x):
        return StraightThrough.apply(x) + x
