"""ablate's default classifier in PyTorch, sized by a run's model folder, whose vocabulary it shares."""

import json
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch_common import DEVICE, Batch, Examples, autocast, read_rows

DROPOUT = 0.1


class Block(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, hidden = config["model.width"], config["model.ffn_width"]
        self.heads = config["model.heads"]
        self.gated = config["model.ffn"] == "swiglu"
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.ffn_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * hidden if self.gated else hidden)
        self.down = nn.Linear(hidden, width)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout_p=DROPOUT if self.training else 0.0)
        x = x + F.dropout(self.output(mixed.transpose(1, 2).flatten(2)), DROPOUT, self.training)
        hidden = self.up(self.ffn_norm(x))
        if self.gated:
            gate, up = hidden.chunk(2, -1)
            hidden = F.silu(gate) * up
        else:
            hidden = F.gelu(hidden)
        return x + F.dropout(self.down(hidden), DROPOUT, self.training)


class Classifier(nn.Module):
    def __init__(self, folder: str) -> None:
        super().__init__()
        config = config_of(folder)
        width = config["model.width"]
        self.token = nn.Embedding(config["vocabulary"], width)
        self.position = nn.Embedding(config["max_length"], width)
        self.layers = nn.ModuleList(Block(config) for _ in range(config["model.layers"]))
        self.final_norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, len(config["labels"]))
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
        self.to(DEVICE)

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        """Full rows need no mask, which lets attention take its fastest kernel."""
        x = F.dropout(self.token(ids) + self.position.weight[: ids.shape[1]], DROPOUT, self.training)
        for layer in self.layers:
            x = layer(x, None if mask is None else mask[:, None, None, :])
        x = self.final_norm(x)
        pooled = x.mean(1) if mask is None else (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.output(F.dropout(pooled, DROPOUT, self.training)).float()

    def load(self, folder: str) -> None:
        weights = {}
        stored = load_file(Path(folder) / "model.safetensors")
        for name, value in stored.items():
            for part in ("embeddings.", "attention.", "ffn.", "head."):
                name = name.replace(part, "")
            weights[name] = value
        for name in list(weights):
            if ".query." in name:
                parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
                weights[name.replace("query", "qkv")] = torch.cat(parts)
            elif ".gate." in name:
                up = name.replace("gate", "up")
                weights[up] = torch.cat([weights.pop(name), weights[up]])
        self.load_state_dict(weights)

    @torch.no_grad()
    def evaluate(self, batches: list[Batch]) -> dict[str, float]:
        self.eval()
        with autocast():
            logits = torch.cat([self(ids, mask) for ids, mask, _ in batches])
        labels = torch.cat([batch[2] for batch in batches])
        accuracy = (logits.argmax(1) == labels).float().mean()
        return {"loss": F.cross_entropy(logits, labels).item(), "accuracy": accuracy.item()}


def config_of(folder: str) -> dict[str, Any]:
    return json.loads((Path(folder) / "config.json").read_text())["architecture"]


def read_examples(folder: str, path: str) -> Examples:
    config = config_of(folder)
    tokenizer = Tokenizer.from_file(str(Path(folder) / "tokenizer.json"))
    tokenizer.enable_truncation(config["max_length"])
    rows = read_rows(path)
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast([row["text"] for row in rows])]
    return Examples.of(ids, [config["labels"].index(str(row["label"])) for row in rows])
