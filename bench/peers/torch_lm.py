"""A causal language model in PyTorch, eager or compiled: one product for the queries, keys and values, SDPA's causal
kernel, tied embeddings and no dropout."""

import lm_loop
import numpy as np
import torch
import torch.nn.functional as F
from job import Json
from lm_weights import Weights
from torch import Tensor, nn
from torch_common import DEVICE, Learner, autocast, loss_of, upload
from torch_model import from_ablate


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).type_as(x)


class Block(nn.Module):
    def __init__(self, config: Json) -> None:
        super().__init__()
        width, hidden = config["model.width"], config["model.ffn_width"]
        self.heads = config["model.heads"]
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.ffn_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, hidden)
        self.gelu = nn.GELU({"gelu": "none", "gelu_tanh": "tanh"}[config["model.ffn"]])
        self.down = nn.Linear(hidden, width)

    def forward(self, x: Tensor, turns: Tensor | None) -> Tensor:
        parts = self.qkv(self.attention_norm(x)).chunk(3, -1)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        if turns is not None:
            q, k = rotate(q, turns[0], turns[1]), rotate(k, turns[0], turns[1])
        x = x + self.output(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(self.gelu(self.up(self.ffn_norm(x))))


class Decoder(nn.Module):
    def __init__(self, config: Json) -> None:
        super().__init__()
        width, words, length = config["model.width"], config["vocabulary"], config["max_length"]
        # Tensor cores want round sizes. A bias keeps the added words out of the softmax.
        self.added_words = -words % 64
        self.token = nn.Embedding(words + self.added_words, width)
        bias = F.pad(torch.zeros(words), (0, self.added_words), value=-1e4)
        self.register_buffer("bias", bias if self.added_words else None, persistent=False)
        self.position = nn.Embedding(length, width) if config["model.position"] == "learned" else None
        half = width // config["model.heads"] // 2
        angles = torch.outer(torch.arange(length), 1e4 ** (-torch.arange(half) / half))
        turns = torch.stack([angles.cos(), angles.sin()]) if config["model.position"] == "rotary" else None
        self.register_buffer("turns", turns, persistent=False)
        self.layers = nn.ModuleList(Block(config) for _ in range(config["model.layers"]))
        self.final_norm = nn.LayerNorm(width)

    def forward(self, ids: Tensor, _mask: None) -> Tensor:
        x = self.token(ids)
        if self.position is not None:
            x = x + self.position.weight
        for layer in self.layers:
            x = layer(x, self.turns)
        return F.linear(self.final_norm(x).flatten(0, 1), self.token.weight, self.bias)


class Model:
    def __init__(self, config: Json) -> None:
        with DEVICE:
            self.decoder = Decoder(config)

    def start(self, weights: Weights, steps: int) -> None:
        """In place, so that the next seed keeps what was compiled."""
        state = from_ablate({name: torch.from_numpy(value) for name, value in weights.items()})
        state["token.weight"] = F.pad(state["token.weight"], (0, 0, 0, self.decoder.added_words))
        self.decoder.load_state_dict(state)
        self.learner = Learner(self.decoder, self.decoder, steps)

    def step(self, ids: np.ndarray, labels: np.ndarray) -> Tensor:
        return self.learner.learn((upload(ids), None, upload(labels)))

    @torch.inference_mode()
    def loss(self, ids: np.ndarray, labels: np.ndarray) -> Tensor:
        with autocast():
            return loss_of(self.decoder, upload(ids), None, upload(labels))


if __name__ == "__main__":
    lm_loop.main(Model)
