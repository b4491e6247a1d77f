"""Transformers' LFM2 and Qwen3-Next mixers, called with weights that are held under ablate's names."""

from functools import partial

import torch
from torch import nn
from torch.func import functional_call
from transformers import Lfm2Config, Qwen3NextConfig
from transformers.models.lfm2.modeling_lfm2 import Lfm2ShortConv
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextGatedDeltaNet


def filters(channels, kernel_size, bias=False):
    """Holds a weight of [channels, kernel_size], which decays as any matrix does."""
    return nn.Linear(kernel_size, channels, bias)


class Convolution(nn.Module):
    def __init__(self, config):
        super().__init__()
        width, bias, kernel_size = config["width"], config["bias"], config.get("convolution.kernel_size", 3)
        for name in ("input_gate", "output_gate", "value", "output"):
            self.add_module(name, nn.Linear(width, width, bias))
        self.convolution = filters(width, kernel_size, bias)
        theirs = Lfm2ShortConv(Lfm2Config(hidden_size=width, conv_L_cache=kernel_size, conv_bias=bias), 0)
        self.call = partial(functional_call, theirs, strict=True)

    def forward(self, x):
        weights = {}
        for kind, value in self.convolution.named_parameters():
            parts = [getattr(part, kind) for part in (self.input_gate, self.output_gate, self.value)]
            weights[f"in_proj.{kind}"] = torch.cat(parts)
            weights[f"conv.{kind}"] = value[:, None] if kind == "weight" else value
            weights[f"out_proj.{kind}"] = getattr(self.output, kind)
        return self.call(weights, x[None])[0]


class DeltaNet(nn.Module):
    """`heads` are those that are left. Qwen3-Next has no biases, so they are the weights of an input that is 1."""

    def __init__(self, config, heads):
        super().__init__()
        width, size, bias = config["width"], config["head_size"], config["bias"]
        key_size, kernel_size = config.get("delta_net.key_size", size), config.get("delta_net.kernel_size", 4)
        self.own_heads = heads
        groups = [head * config["kv_heads"] // config["heads"] for head in heads]
        self.group_places = [sorted(set(groups)).index(group) for group in groups]
        self.group_count = len(set(groups))
        # Their groups are equally large. Where ours are not, each of their heads gets a copy of its queries and keys.
        even = len({groups.count(group) for group in groups}) == 1
        self.their_groups = list(range(self.group_count)) if even else self.group_places

        keys, values = self.group_count * key_size, len(heads) * size
        for name, outputs in {"query": keys, "key": keys, "value": values}.items():
            self.add_module(name, nn.Linear(width, outputs, bias))
            self.add_module(f"{name}_convolution", filters(outputs, kernel_size))
        self.gate = nn.Linear(width, values, bias)
        self.beta, self.decay = nn.Linear(width, len(heads), bias), nn.Linear(width, len(heads), bias)
        self.A_log, self.dt_bias = nn.Parameter(torch.zeros(len(heads))), nn.Parameter(torch.zeros(len(heads)))
        self.norm = nn.RMSNorm(size)
        self.output = nn.Linear(values, width, bias)
        theirs = Qwen3NextConfig(
            hidden_size=width + bias,
            linear_num_value_heads=len(heads),
            linear_num_key_heads=len(self.their_groups),
            linear_key_head_dim=key_size,
            linear_value_head_dim=size,
            linear_conv_kernel_dim=kernel_size,
            rms_norm_eps=config["norm_epsilon"],
        )
        self.call = partial(functional_call, Qwen3NextGatedDeltaNet(theirs, 0), strict=True)

    def by_group(self, name):
        """[their groups, rows, columns]"""
        part = getattr(self, name)
        matrix = part.weight if part.bias is None else torch.cat([part.weight, part.bias[:, None]], 1)
        if name.startswith(("query", "key")):
            return matrix.unflatten(0, (self.group_count, -1))[self.their_groups]
        return matrix.unflatten(0, (len(self.their_groups), -1))

    def forward(self, x):
        def interleaved(*names):
            return torch.cat([self.by_group(name) for name in names], 1).flatten(0, 1)

        convolutions = [self.by_group(f"{name}_convolution").flatten(0, 1) for name in ("query", "key", "value")]
        weights = {
            "in_proj_qkvz.weight": interleaved("query", "key", "value", "gate"),
            "in_proj_ba.weight": interleaved("beta", "decay"),
            "conv1d.weight": torch.cat(convolutions)[:, None],
            "A_log": self.A_log,
            "dt_bias": self.dt_bias,
            "norm.weight": self.norm.weight,
            "out_proj.weight": self.output.weight,
        }
        if self.output.bias is None:
            return self.call(weights, x[None])[0]
        return self.call(weights, torch.cat([x, torch.ones_like(x[:, :1])], 1)[None])[0] + self.output.bias

    def freeze(self, head, masks):
        """Marks what belongs to the head in `masks`, which has the names of this module's parameters."""
        place = self.own_heads.index(head)
        for name, mask in masks.items():
            if name.startswith(("query", "key")):
                mask.unflatten(0, (self.group_count, -1))[self.group_places[place]] = True
            elif name == "output.weight":
                mask.unflatten(1, (len(self.own_heads), -1))[:, place] = True
            elif not name.startswith(("norm", "output")):
                mask.unflatten(0, (len(self.own_heads), -1))[place] = True
