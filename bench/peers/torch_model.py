"""ablate's default classifier in PyTorch, with the options that the benchmark's variants set."""

from pathlib import Path

import torch
import torch.nn.functional as F
from job import DROPOUT, Json
from own_blocks import ShortConv
from safetensors.torch import load_file
from torch import Tensor, nn


def norm(config: Json) -> nn.Module:
    return (nn.RMSNorm if config["model.norm"] == "rms" else nn.LayerNorm)(config["model.width"], eps=1e-5)


def from_ablate(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """From ablate's names, with the products of one input joined."""
    weights = {}
    for name, value in stored.items():
        for part in ("embeddings.", "attention.", "ffn.", "head.", "input."):
            name = name.replace(part, "")
        weights[name] = value
    for name in list(weights):
        if ".query." in name:
            parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
            weights[name.replace("query", "qkv")] = torch.cat(parts)
        elif ".gate." in name:
            up = name.replace("gate", "up")
            weights[up] = torch.cat([weights.pop(name), weights[up]])
    return weights


class Block(nn.Module):
    def __init__(self, config: Json) -> None:
        super().__init__()
        width, hidden = config["model.width"], config["model.ffn_width"]
        self.heads = 0 if "layers.*.attention" in config["model.remove"] else config["model.heads"]
        # The benchmarks' PyTorch FFN is a SwiGLU, which is faster here with its two products joined.
        self.ffn = "swiglu" if config.get("model.blocks.ffn") else config["model.ffn"]
        if self.heads:
            self.attention_norm = norm(config)
            self.inserted = ShortConv(width) if config.get("model.insert") else nn.Identity()
            self.qkv = nn.Linear(width, 3 * width)
            self.output = nn.Linear(width, width)
        self.ffn_norm = norm(config)
        self.up = nn.Linear(width, 2 * hidden if self.ffn == "swiglu" else hidden)
        self.down = nn.Linear(hidden, width)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        if self.heads:
            entering = self.inserted(self.attention_norm(x))
            q, k, v = self.qkv(entering).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout_p=DROPOUT if self.training else 0.0)
            x = x + F.dropout(self.output(mixed.transpose(1, 2).flatten(2)), DROPOUT, self.training)
        hidden = self.up(self.ffn_norm(x))
        if self.ffn == "swiglu":
            gate, up = hidden.chunk(2, -1)
            hidden = F.silu(gate) * up
        else:
            hidden = F.relu(hidden) if self.ffn == "relu" else F.gelu(hidden)
        return x + F.dropout(self.down(hidden), DROPOUT, self.training)


class Classifier(nn.Module):
    def __init__(self, config: Json) -> None:
        super().__init__()
        width = config["model.width"]
        self.token = nn.Embedding(config["vocabulary"], width)
        self.position = nn.Embedding(config["max_length"], width) if config["model.position"] == "learned" else None
        self.layers = nn.ModuleList(Block(config) for _ in range(config["model.layers"]))
        self.final_norm = norm(config)
        self.output = nn.Linear(width, len(config["labels"]))
        self.reset()

    def reset(self) -> None:
        """In place, so that the next seed keeps what was compiled."""
        for module in self.modules():
            if isinstance(module, nn.LayerNorm | nn.RMSNorm | nn.Conv1d):
                module.reset_parameters()
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear | nn.Conv1d):
                nn.init.zeros_(module.bias)

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        x = self.token(ids)
        if self.position is not None:
            x = x + self.position.weight[: ids.shape[1]]
        x = F.dropout(x, DROPOUT, self.training)
        for layer in self.layers:
            x = layer(x, None if mask is None else mask[:, None, None, :])
        x = self.final_norm(x)
        pooled = x.mean(1) if mask is None else (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.output(F.dropout(pooled, DROPOUT, self.training))

    def load(self, folder: str) -> None:
        """Weights that ablate trained."""
        self.load_state_dict(from_ablate(load_file(Path(folder) / "model.safetensors")))
