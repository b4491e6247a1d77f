"""Bits per byte, against the log-likelihood that Transformers gives a text and the length of that text."""

import json
import math

import pytest
import torch
import transformers
from checkpoints import make, write_rows
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXTS = [
    "the cat sat on the mat",
    "naïve café, the café",
    "猫が座った on the mat",
    "the 🐈 sat",
    "a",
    "the mat " * 9 + ".",
]
WINDOW = 12


def save_model(folder, opens):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=270, special_tokens=["<s>"], initial_alphabet=alphabet)
    backend.train_from_iterator(TEXTS, trainer)
    if opens:
        backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    make(folder, "gpt2", "causal_lm", vocab_size=270)
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>").save_pretrained(folder)
    return backend, transformers.AutoModelForCausalLM.from_pretrained(folder).eval()


def bits_and_bytes(model, backend, ids):
    """Each token but the first is predicted once, from those before it in its window."""
    nats = 0
    for start in range(0, len(ids) - 1, WINDOW):
        window = torch.tensor(ids[start : start + WINDOW + 1])
        with torch.no_grad():
            logits = model(window[None, :-1]).logits[0]
        nats += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum").item()
    # A byte-level token has a letter for each byte.
    return nats / math.log(2), sum(len(backend.id_to_token(each)) for each in ids[1:])


@pytest.mark.parametrize(
    ("layout", "opens"), [("windows", True), ("windows", False), ("truncate", True), ("plain", False)]
)
def test_it_is_the_texts_bits_over_its_bytes(ablate, tmp_path, layout, opens):
    backend, model = save_model(tmp_path / "model", opens)
    texts, flags = TEXTS, ["--set", f"data.long_rows={layout}"]
    if layout == "truncate":
        texts = [text for text in TEXTS if text.isascii()]
    data = write_rows(tmp_path / "rows.jsonl", [{"text": text} for text in texts])
    if layout == "plain":
        texts, flags, data = ["\n".join(TEXTS) + "\n"], [], tmp_path / "text.txt"
        data.write_text(texts[0])
    rows = [backend.encode(text).ids[: WINDOW if layout == "truncate" else None] for text in texts]
    bits, size = map(sum, zip(*(bits_and_bytes(model, backend, ids) for ids in rows), strict=True))
    if opens and layout == "windows":
        assert size == sum(len(text.encode()) for text in texts)
    printed = ablate("evaluate", tmp_path / "model", "--data", data, "--max-length", WINDOW, "--json", *flags).stdout
    assert json.loads(printed)["bits_per_byte"] == pytest.approx(bits / size, rel=1e-5)
