"""A plain PyTorch training script. It imports nothing of ablate's, and runs alone too:

echo '{"lr": 0.003, "epochs": 3, "width": 32, "positions": true, "gate": false}' > params.json
python3 train.py --seed 0 --config params.json --out out
"""

import argparse
import csv
import json
from pathlib import Path

import torch
from order_task import LENGTH, VOCABULARY, make_split
from torch import nn

BATCH_SIZE = 32


class Model(nn.Module):
    def __init__(self, width: int, positions: bool, gate: bool) -> None:
        super().__init__()
        # Every variant draws every weight, so that those which they share start alike for a seed.
        self.tokens = nn.Embedding(VOCABULARY, width)
        self.positions = nn.Parameter(torch.randn(LENGTH, width), requires_grad=positions)
        self.attention = nn.MultiheadAttention(width, 4, batch_first=True)
        self.gate = nn.Linear(width, width).requires_grad_(gate)
        self.ffn = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.head = nn.Linear(width, 2)
        self.uses_positions, self.uses_gate = positions, gate

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.tokens(tokens) + (self.positions if self.uses_positions else 0)
        mixed = self.attention(x, x, x, need_weights=False)[0]
        x = x + (mixed * self.gate(x).sigmoid() if self.uses_gate else mixed)
        logits: torch.Tensor = self.head((x + self.ffn(x)).mean(1))
        return logits


@torch.no_grad()
def accuracy(model: Model, split: str, device: str) -> float:
    tokens, labels = make_split(split)
    return float((model(tokens.to(device)).argmax(1).cpu() == labels).float().mean())


def train_epoch(model: Model, optimizer: torch.optim.Optimizer, order_seed: int, device: str) -> list[float]:
    tokens, labels = make_split("train")
    losses = []
    for batch in torch.randperm(len(tokens), generator=torch.Generator().manual_seed(order_seed)).split(BATCH_SIZE):
        loss = nn.functional.cross_entropy(model(tokens[batch].to(device)), labels[batch].to(device))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    params = json.loads(args.config.read_text())
    args.out.mkdir(exist_ok=True)

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(args.seed)
    model = Model(params["width"], params["positions"], params["gate"]).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=params["lr"])

    # An interrupted run gets the same folder again.
    checkpoint = args.out / "checkpoint.pt"
    rows = []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        rows = saved["rows"]

    for epoch in range(len(rows), params["epochs"]):
        losses = train_epoch(model, optimizer, 1000 * args.seed + epoch, device)
        step, steps = (epoch + 1) * len(losses), params["epochs"] * len(losses)
        rows.append([step, sum(losses) / len(losses), accuracy(model, "validation", device)])
        torch.save(
            {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "rows": rows}, f"{checkpoint}.new"
        )
        Path(f"{checkpoint}.new").replace(checkpoint)
        # These two are optional: they give the learning curves, and the progress in `ablate status`.
        with (args.out / "metrics.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["step", "loss", "validation_accuracy"], *rows])
        (args.out / "progress.json").write_text(json.dumps({"step": step, "steps": steps}))

    scores = {
        "accuracy": accuracy(model, "test", device),
        "validation_accuracy": accuracy(model, "validation", device),
        "parameters": sum(weight.numel() for weight in model.parameters() if weight.requires_grad),
    }
    (args.out / "scores.json").write_text(json.dumps(scores))


if __name__ == "__main__":
    main()
