"""Small random checkpoints written by Transformers, and what Transformers computes with them."""

import csv
import json
import random

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

transformers.logging.disable_progress_bar()

LETTERS = "abcdefghijkl"
TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
PAD = TOKENS.index("<pad>")
MASK = TOKENS.index("<mask>")
LABELS = ["blue", "green", "red"]

ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
BERT = ENCODER | {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
LLAMA = ENCODER | {"num_key_value_heads": 2, "rms_norm_eps": 1e-3}
# No dropout, so that training can be compared; a large epsilon, so that a wrong one shows.
FAMILIES = {
    "bert": BERT | {"layer_norm_eps": 1e-3},
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 48}
    | {"dropout": 0, "attention_dropout": 0, "seq_classif_dropout": 0},
    "roberta": BERT | {"type_vocab_size": 1},
    "xlm-roberta": BERT | {"type_vocab_size": 1},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "resid_pdrop": 0, "attn_pdrop": 0, "embd_pdrop": 0},
    "llama": LLAMA,
    "mistral": LLAMA | {"sliding_window": 4},
}
GEMMA = LLAMA | {"head_dim": 12, "query_pre_attn_scalar": 20, "sliding_window": 4}
# Of test_families.py.
RECENT_FAMILIES = {
    "gpt_neox": ENCODER | {"layer_norm_eps": 1e-3, "rotary_pct": 0.5, "rotary_emb_base": 50},
    "qwen2": LLAMA | {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1},
    "qwen3": LLAMA | {"head_dim": 12},
    "gemma2": GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
    "gemma3_text": GEMMA | {"sliding_window_pattern": 2, "rope_theta": 500.0, "rope_local_base_freq": 20.0},
    "olmo2": LLAMA,
    "smollm3": LLAMA | {"no_rope_layer_interval": 2},
    "modernbert": ENCODER | {"norm_eps": 1e-3, "local_attention": 4, "local_rope_theta": 20.0},
}
EXPERTS = LLAMA | {"intermediate_size": 12, "num_experts_per_tok": 2, "router_aux_loss_coef": 0.5}
# Of test_experts.py.
MIXTURES = {
    "mixtral": EXPERTS | {"num_local_experts": 4, "sliding_window": 4},
    "olmoe": EXPERTS | {"num_experts": 5, "num_experts_per_tok": 3, "clip_qkv": 1.5},
}
DECODERS = ["gpt2", "llama", "mistral", *MIXTURES, *(family for family in RECENT_FAMILIES if family != "modernbert")]
# Without it AutoTokenizer gives every qwen2 Qwen's own tokenizer.
GENERIC_MAP = {"AutoTokenizer": [None, "transformers.PreTrainedTokenizerFast"]}
SEQUENCE = transformers.AutoModelForSequenceClassification
AUTO = {
    "classify": SEQUENCE,
    "multilabel": SEQUENCE,
    "regress": SEQUENCE,
    "tag": transformers.AutoModelForTokenClassification,
    "masked_lm": transformers.AutoModelForMaskedLM,
    "causal_lm": transformers.AutoModelForCausalLM,
    None: transformers.AutoModel,
}
PROBLEMS = {"multilabel": "multi_label_classification", "regress": "regression"}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def language_task(family):
    return "causal_lm" if family in DECODERS else "masked_lm"


def save_tokenizer(folder, family):
    backend = Tokenizer(models.WordPiece({token: i for i, token in enumerate(TOKENS)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    second = 1 if family in ("bert", "distilbert") else 0
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A" if family in DECODERS else "<s> $A </s>",
        pair=f"<s> $A </s> $B:{second} </s>:{second}",
        special_tokens=[("<s>", 0), ("</s>", 2)],
    )
    inputs = ["input_ids", "attention_mask"] + (["token_type_ids"] if family == "bert" else [])
    names = {
        "bos_token": "<s>",
        "pad_token": "<pad>",
        "eos_token": "</s>",
        "unk_token": "<unk>",
        "mask_token": "<mask>",
    }
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=inputs, **names)
    tokenizer.save_pretrained(folder)
    if family == "qwen2":
        path = folder / "tokenizer_config.json"
        path.write_text(json.dumps(read_json(path) | {"auto_map": GENERIC_MAP}))


def make(folder, family, task="classify", labels=LABELS, dtype=torch.float32, shard_size="1GB", **changes):
    """Every tensor is random and large, norms and biases too, so that no mix-up goes unseen."""
    settings = (FAMILIES | RECENT_FAMILIES | MIXTURES)[family] | {
        "vocab_size": len(TOKENS) + 3,
        "max_position_embeddings": 40,
    }
    settings |= {"pad_token_id": PAD, "bos_token_id": 0, "eos_token_id": 2}
    if task and not task.endswith("_lm"):
        settings |= {"id2label": dict(enumerate(labels)), "problem_type": PROBLEMS.get(task), "classifier_dropout": 0}
    model = AUTO[task].from_config(transformers.AutoConfig.for_model(family, **settings | changes))
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in model.named_parameters():
            is_scale = tensor.ndim == 1 and name.endswith("weight")
            tensor.copy_(0.25 * torch.randn(tensor.shape, generator=generator) + is_scale)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    save_tokenizer(folder, family)
    return folder


def edit_config(folder, drop=(), **changes):
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps({key: value for key, value in config.items() if key not in drop}))


def edit_tensors(folder, edit):
    path = folder / "model.safetensors"
    tensors = edit({name: tensor.clone() for name, tensor in load_file(path).items()})
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, path, {"format": "pt"})


def random_rows(task, count=6, labels=LABELS, pairs=False, masks=False):
    rng = random.Random(0)

    def words():
        return ["".join(rng.choices(LETTERS, k=rng.randint(1, 2))) for _ in range(rng.randint(2, 7))]

    rows = []
    for i in range(count):
        text = words()
        for _ in range(1 + i % 2 if masks else 0):
            text.insert(rng.randrange(len(text)), "<mask>")
        label = {
            "multilabel": rng.sample(labels, rng.randint(1, min(2, len(labels)))),
            "regress": round(rng.gauss(0, 1), 3),
            "tag": rng.choices(labels, k=len(text)),
        }.get(task, labels[i % len(labels)])
        rows.append({"text": text if task == "tag" else " ".join(text), "label": label})
        if pairs:
            rows[-1]["second"] = " ".join(words())
    return rows


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def load(folder, task, **options):
    """Fails on a missing or an unexpected weight."""
    options = {"attn_implementation": "eager"} | options  # the default leaves out Gemma 2's cap on the scores
    model, report = AUTO[task].from_pretrained(folder, dtype=torch.float32, output_loading_info=True, **options)
    assert not any(report.values()), report
    return model.eval()


def encode(tokenizer, rows, **options):
    texts = [row["text"] for row in rows]
    seconds = [row["second"] for row in rows] if "second" in rows[0] else None
    split = isinstance(texts[0], list)
    return tokenizer(texts, seconds, is_split_into_words=split, padding=len(rows) > 1, return_tensors="pt", **options)


def word_starts(batch, row):
    words = batch.word_ids(row)
    return [words.index(word) for word in sorted(set(words) - {None})]


def their_logits(model, tokenizer, task, row):
    """In the form that `ablate predict` gives them."""
    batch = encode(tokenizer, [row])
    with torch.no_grad():
        logits = model(**batch).logits[0]
    if task == "tag":
        return logits[word_starts(batch, 0)].numpy()
    if task == "masked_lm":
        return logits[batch["input_ids"][0] == tokenizer.mask_token_id].numpy()
    return (logits[-1] if task == "causal_lm" else logits).numpy()


def compare_logits(ablate, ours, theirs, task, rows, scratch, *flags, tolerance=1e-4):
    """Predicts with `ours` in ablate and with the folder `theirs` in Transformers. Returns ablate's lines."""
    pair = ["--text-pair", "second"] if "second" in rows[0] else []
    lines = json_lines(ablate("predict", ours, "--data", write_rows(scratch / "rows.jsonl", rows), *pair, *flags))
    model, tokenizer = load(theirs, task), transformers.AutoTokenizer.from_pretrained(theirs)
    for line, row in zip(lines, rows, strict=True):
        expected = their_logits(model, tokenizer, task, row)
        np.testing.assert_allclose(np.float32(line["logits"]), expected, rtol=0, atol=tolerance, strict=True)
    return lines


def write_study(folder, task, rows, model, train=None, variants=None, **data):
    """One seed on the rows, in their order, with the first four as validation. Without `train` it only evaluates."""
    folder.mkdir(exist_ok=True)
    write_rows(folder / "train.jsonl", rows)
    write_rows(folder / "validation.jsonl", rows[:4])
    data = {"train": "train.jsonl", "validation": "validation.jsonl", "max_length": 36} | data
    if "second" in rows[0]:
        data["text_pair"] = "second"
    study = {"task": task, "data": data, "model": model, "seeds": 1}
    if train:
        study["train"] = train | {"shuffle": False}
    if variants:
        study["variants"] = variants
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder / "study.yaml"


def run_study(ablate, folder, *args, **options):
    """Returns the folder of runs."""
    ablate("run", write_study(folder, *args, **options), "--out", folder / "out")
    return folder / "out/runs"


def read_json(path):
    return json.loads(path.read_text())


def column(path, name):
    """The numbers in one column of a CSV file."""
    with open(path) as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]
