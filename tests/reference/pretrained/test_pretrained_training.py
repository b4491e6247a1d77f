"""Fine-tuning follows Transformers step by step."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from checkpoints import (
    AUTO,
    DECODERS,
    LABELS,
    RECENT_FAMILIES,
    column,
    edit_config,
    encode,
    make,
    random_rows,
    read_json,
    run_study,
    slow,
    word_starts,
)

STEPS = 10


def targets(task, batch, rows, labels):
    if task == "causal_lm":
        return batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    if task == "tag":
        tags = torch.full_like(batch["input_ids"], -100)
        for i, row in enumerate(rows):
            tags[i, word_starts(batch, i)] = torch.tensor([labels.index(tag) for tag in row["label"]])
        return tags
    if task == "multilabel":
        return torch.tensor([[float(name in row["label"]) for name in labels] for row in rows])
    return torch.tensor([row["label"] if task == "regress" else labels.index(row["label"]) for row in rows])


def their_losses(folder, task, rows, labels, lr):
    """Each step's, and then the trained model's on the validation rows."""
    model = AUTO[task].from_pretrained(folder, attn_implementation="eager").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def loss_on(some):
        batch = encode(tokenizer, some)
        return model(**batch, labels=targets(task, batch, some, labels)).loss

    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": 0.1 * decays}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, lr=lr)
    losses = []
    size = len(rows) // STEPS
    for start in range(0, len(rows), size):
        loss = loss_on(rows[start : start + size])
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        losses.append(loss.item())
    return [*losses, loss_on(rows[:4]).item()]


def our_losses(ablate, scratch, folder, task, rows, lr):
    """The same, the last from `ablate evaluate` on the run's folder."""
    train = {"steps": STEPS, "batch_size": len(rows) // STEPS, "lr": lr, "weight_decay": 0.1, "precision": "f32"}
    train |= {"schedule": "constant", "warmup": 0, "clip": 1}
    run = run_study(ablate, scratch, task, rows, {"from": str(folder)}, train) / "baseline/seed-0"
    pair = ["--text-pair", "second"] if "second" in rows[0] else []
    scores = json.loads(ablate("evaluate", run, "--data", scratch / "validation.jsonl", *pair, "--json").stdout)
    reported = read_json(run / "result.json")["validation"]
    assert {name: scores[name] for name in reported} == pytest.approx(reported, abs=1e-4)
    return [*column(run / "metrics.csv", "loss"), scores["loss"]]


@pytest.mark.parametrize(
    ("family", "task", "pairs"),
    [
        ("bert", "classify", True),
        ("distilbert", "multilabel", False),
        ("roberta", "regress", True),
        ("gpt2", "tag", False),
        ("llama", "causal_lm", False),
        ("modernbert", "classify", True),
        *(slow(family, "causal_lm", False) for family in RECENT_FAMILIES if family in DECODERS),
        slow("modernbert", "tag", False),
        slow("gemma2", "classify", False),
        slow("distilbert", "classify", False),
        slow("xlm-roberta", "classify", False),
        slow("gpt2", "causal_lm", False),
        slow("gpt2", "classify", False),
        slow("mistral", "classify", False),
        slow("bert", "tag", False),
    ],
)
def test_ten_steps_follow_their_losses(ablate, tmp_path, family, task, pairs):
    # A regression head is kept although the data calls its column otherwise.
    labels = ["LABEL_0"] if task == "regress" else LABELS
    folder = make(tmp_path / "model", family, task, labels)
    rows = random_rows(task, 4 * STEPS, pairs=pairs)
    ours = our_losses(ablate, tmp_path, folder, task, rows, 3e-3)
    np.testing.assert_allclose(ours, their_losses(folder, task, rows, labels, 3e-3), rtol=0, atol=2e-4)


def test_one_logit(ablate, tmp_path):
    folder = make(tmp_path / "model", "bert", "multilabel", ["yes"], num_hidden_layers=1)
    edit_config(folder, ablate={"format": 1, "other_label": "no"})  # as in an export, so that the head is kept
    rows = random_rows("classify", 4 * STEPS, ["no", "yes"])
    ours = our_losses(ablate, tmp_path, folder, "classify", rows, 3e-3)
    as_lists = [row | {"label": [row["label"]]} for row in rows]
    np.testing.assert_allclose(ours, their_losses(folder, "multilabel", as_lists, ["yes"], 3e-3), rtol=0, atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-uncased",
        "distilbert/distilbert-base-uncased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_ten_steps_on_a_published_model(ablate, tmp_path, data_dir, name):
    # Both sides need the same fresh classifier, so Transformers saves the starting point.
    folder, tokenizer = tmp_path / "model", transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.from_pretrained(name, pad_token_id=tokenizer.pad_token_id)
    config.update({key: 0.0 for key in config.to_dict() if key.endswith(("dropout", "dropout_prob", "pdrop"))})
    torch.manual_seed(0)
    AUTO["classify"].from_pretrained(name, config=config, dtype="float32").save_pretrained(folder)
    lines = [line.split("\t") for line in (data_dir / "sst2/dev.tsv").read_text().splitlines()[1:] if len(line) < 70]
    rows = [{"text": text, "label": label} for text, label in lines[: 2 * STEPS]]
    ours = our_losses(ablate, tmp_path, folder, "classify", rows, 2e-5)
    theirs = their_losses(folder, "classify", rows, ["0", "1"], 2e-5)
    print(f"{name}: the largest difference is {np.abs(np.subtract(ours, theirs)).max():.1e}")
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3)
    shutil.rmtree(tmp_path)  # gigabytes
