"""Published models against Transformers, and against a model card."""

import json

import numpy as np
import pytest
import tokenizers
import transformers
from checkpoints import AUTO, compare_logits, json_lines, slow, their_logits, write_rows
from huggingface_hub import hf_hub_download

SST_2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    "The capital of France is",
    "It's 3 o'clock: naïve cafés, 東京 and ｶﾞ.",
    "A longer text, which shares a row with no other " * 3,
]


def test_the_sentiment_model_scores_what_its_card_says(ablate, data_dir):
    result = ablate("evaluate", SST_2, "--data", data_dir / "sst2/dev.tsv", "--text", "sentence", "--json")
    scores = json.loads(result.stdout)
    assert scores["examples"] == 872
    assert scores["accuracy"] == pytest.approx(794 / 872, abs=1e-9)


def test_a_published_model_exports_with_its_tokenizer(ablate, tmp_path):
    ablate("export", SST_2, tmp_path / "export")
    rows = [{"text": "A wonderful film."}, {"text": "Dull, and far too long."}]
    lines = compare_logits(ablate, SST_2, tmp_path / "export", "classify", rows, tmp_path)
    assert [line["label"] for line in lines] == ["POSITIVE", "NEGATIVE"]


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("openai-community/gpt2", "causal_lm"),
        slow("answerdotai/ModernBERT-base", "masked_lm"),
        slow("HuggingFaceTB/SmolLM2-135M-Instruct", "causal_lm"),
        slow("google-bert/bert-base-uncased", "masked_lm"),
        slow("distilbert/distilbert-base-uncased", "masked_lm"),
        slow("FacebookAI/roberta-base", "masked_lm"),
        slow("FacebookAI/xlm-roberta-base", "masked_lm"),
        slow("dslim/bert-base-NER", "tag"),
    ],
)
def test_logits(ablate, tmp_path, name, task):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if "SmolLM2" in name:
        # Its class in Transformers departs from its tokenizer.json, and both sides must get the same ids.
        backend = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
    rows = [{"text": f"{text} {tokenizer.mask_token}." if task == "masked_lm" else text} for text in TEXTS]
    if "ModernBERT" in name:
        rows.append({"text": f"{TEXTS[2] * 6} {tokenizer.mask_token}."})  # beyond its window
    if task == "tag":
        rows = [{"text": text.split()} for text in TEXTS]
    lines = json_lines(ablate("predict", name, "--data", write_rows(tmp_path / "rows.jsonl", rows)))
    model = AUTO[task].from_pretrained(name, dtype="float32").eval()
    differences = [
        line["logits"] - their_logits(model, tokenizer, task, row) for line, row in zip(lines, rows, strict=True)
    ]
    largest = max(np.abs(difference).max() for difference in differences)
    print(f"{name}: the largest difference is {largest:.1e}")
    assert largest < 1e-3


def test_pythia_is_as_near_to_float64_as_transformers_is(ablate, tmp_path):
    """Its logits are above 1,000, and in float32 Transformers' own two attentions differ by more than 1e-3."""
    name, rows = "EleutherAI/pythia-70m", [{"text": text} for text in TEXTS]
    lines = json_lines(ablate("predict", name, "--data", write_rows(tmp_path / "rows.jsonl", rows)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = AUTO["causal_lm"].from_pretrained(name, dtype="float32").eval()

    def logits(attention):
        model.set_attn_implementation(attention)
        return np.array([their_logits(model, tokenizer, "causal_lm", row) for row in rows])

    found = [np.array([line["logits"] for line in lines]), logits("eager"), logits("sdpa")]
    model.double()
    exact = logits("sdpa")
    ours, *theirs = (np.abs(each - exact).max() for each in found)
    print(f"{name}: {ours:.1e} from float64, and Transformers {theirs[0]:.1e} and {theirs[1]:.1e}")
    assert ours < 3 * max(theirs)  # each is one draw of the rounding errors, which differ by processor
