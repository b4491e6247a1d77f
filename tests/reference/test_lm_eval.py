"""Multiple choice, last words and minimal pairs against lm-evaluation-harness, and losses by position."""

import csv
import json
import math
import random

import pytest
import torch
import transformers
from checkpoints import make, write_rows
from lm_eval.models.huggingface import HFLM
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from bench.lm_eval_tasks import (
    CHOICE_FLAGS,
    CHOICES,
    LAST_WORD,
    LAST_WORD_FLAGS,
    PAIR_FLAGS,
    PAIRS,
    SETS,
    differences,
    first_rows,
    score,
)

GPT2 = "openai-community/gpt2"
WORDS = ["the", "cat", "sat", "on", "mat", "naïve", "café", "猫", "a", "there", "other"]


def words(draw, fewest, most):
    return " ".join(draw.choices(WORDS, k=draw.randint(fewest, most)))


def questions(count, seed=0):
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        choices = list(dict.fromkeys(words(draw, 1, 3) for _ in range(draw.randint(3, 5))))
        rows.append({"query": words(draw, 1, 6), "choices": choices, "gold": draw.randrange(len(choices))})
    return rows


def save_decoder(folder, family, opens):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=290, special_tokens=["<s>", "<pad>", "</s>"], initial_alphabet=alphabet)
    backend.train_from_iterator([" ".join(WORDS * 2)], trainer)
    if opens:
        backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    make(folder, family, "causal_lm", vocab_size=290, max_position_embeddings=256)
    names = {"bos_token": "<s>" if opens else None, "eos_token": "</s>", "pad_token": "<pad>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **names).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def decoders_by_name(tmp_path_factory):
    """One has learned positions and no begin token; the other rotary ones, a window, and <s> before each text."""
    return {
        family: save_decoder(tmp_path_factory.mktemp(family), family, opens)
        for family, opens in [("gpt2", False), ("mistral", True)]
    }


def their_model(name, **options):
    return HFLM(str(name), device="cpu", dtype="float32", batch_size=16, **options)


@pytest.fixture
def agree(ablate, tmp_path):
    """Checks each item against the harness's, and gives ablate's totals."""

    def check(model, rows, flags, theirs, within=1e-3):
        data, items = write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "items.csv"
        totals = json.loads(ablate("evaluate", model, "--data", data, *flags, "--items", items, "--json").stdout)
        with items.open(newline="") as file:
            judged, gap = differences(list(csv.DictReader(file)), theirs)
        print(f"{judged} of {len(theirs)} are judged otherwise; log-likelihoods differ by at most {gap:.1e}")
        assert judged == 0
        assert gap < within
        assert totals["examples"] == len(theirs)
        for ours, name in [("accuracy", "acc"), ("accuracy_norm", "acc_norm")]:
            if ours in totals:
                assert totals[ours] == pytest.approx(sum(item[name] for item in theirs) / len(theirs))
        return totals

    return check


ODD_QUESTIONS = [
    {"query": "", "choices": ["the cat", "a mat"], "gold": 1},
    {"query": "the cat \n", "choices": ["sat", "sat on", "sat on the"], "gold": 2},
    {"query": "the cat\u00a0\u3000", "choices": ["café", "猫", "naïve"], "gold": 0},
    {"query": "<s>the cat", "choices": ["sat", "mat"], "gold": 0},
    {"query": "the mat " * 9 + "on", "choices": ["a", "the other cat", "there"], "gold": 1},
]


@pytest.mark.parametrize("family", ["gpt2", "mistral"])
def test_choices_with_white_space_and_empty_and_long_contexts(agree, decoders_by_name, family):
    model, rows = decoders_by_name[family], questions(30) + ODD_QUESTIONS
    theirs = score(their_model(model, max_length=16), CHOICES, rows)
    assert any(item["acc"] != item["acc_norm"] for item in theirs)
    agree(model, rows, [*CHOICE_FLAGS, "--max-length", 16], theirs)


def test_a_token_that_spans_the_context_and_its_choice(agree, decoders_by_name):
    model = decoders_by_name["gpt2"]
    rows = [{"query": "a cat sat on th", "choices": ["e mat cat a", "ere a cat on"], "gold": 0}]
    rows += [{"query": "", "choices": ["</s>the cat", "the cat on"], "gold": 0}]
    theirs = score(their_model(model), CHOICES | {"target_delimiter": ""}, rows)
    agree(model, rows, [*CHOICE_FLAGS, "--target-delimiter", ""], theirs)


# Python draws in one way from few rows and in another from many, and the limit between them rises above five draws.
@pytest.mark.parametrize(("count", "shots"), [(12, 2), (30, 3), (30, 6)])
def test_examples_are_drawn_from_the_other_rows(agree, decoders_by_name, count, shots):
    model, rows = decoders_by_name["mistral"], questions(count)
    rows[1:4] = [rows[0]] * 3
    agree(
        model,
        rows,
        [*CHOICE_FLAGS, "--num-fewshot", shots],
        score(their_model(model), CHOICES | {"num_fewshot": shots}, rows),
    )


@pytest.mark.parametrize("sampler", ["random", "first_n"])
def test_a_prompt_with_examples_from_another_file(agree, decoders_by_name, tmp_path, sampler):
    model, rows, solved = decoders_by_name["gpt2"], questions(10), questions(40, seed=1)
    config = {"doc_to_text": "Q: {{query}} {x}\nA:", "description": "On cats.\n", "fewshot_delimiter": "\n--\n"}
    config |= {"num_fewshot": 2, "fewshot_config": {"sampler": sampler.replace("random", "default")}}
    flags = ["--prompt", r"Q: {query} {{x}}\nA:", "--description", r"On cats.\n", "--fewshot-delimiter", r"\n--\n"]
    flags += ["--num-fewshot", 2, "--fewshot-data", write_rows(tmp_path / "solved.jsonl", solved)]
    flags += ["--fewshot-seed", 7] if sampler == "random" else ["--fewshot-sampler", sampler]
    agree(model, rows, CHOICE_FLAGS[2:] + flags, score(their_model(model), CHOICES | config, rows, solved, seed=7))


def test_last_words(agree, decoders_by_name):
    model, draw = decoders_by_name["mistral"], random.Random(0)
    rows = [{"context": words(draw, 1, 8), "continuation": words(draw, 1, 2)} for _ in range(12)]
    theirs = score(their_model(model), LAST_WORD | {"num_fewshot": 1, "target_delimiter": ""}, rows)
    totals = agree(model, rows, [*LAST_WORD_FLAGS, "--num-fewshot", 1], theirs)
    mean = sum(item["loglikelihoods"][0] for item in theirs) / len(theirs)
    assert totals["perplexity"] == pytest.approx(math.exp(-mean), rel=1e-3)

    rows = [{"text": words(draw, 2, 8)} for _ in range(12)]
    split = {"doc_to_text": "{{text.split(' ')[:-1]|join(' ')}}", "doc_to_target": "{{' '+text.split(' ')[-1]}}"}
    agree(model, rows, ["--last-word"], score(their_model(model), LAST_WORD | split, rows))


@pytest.mark.parametrize("family", ["gpt2", "mistral"])
def test_minimal_pairs(agree, decoders_by_name, family):
    model, draw = decoders_by_name[family], random.Random(0)
    starts = [words(draw, 1, 4) for _ in range(12)]
    rows = [{"sentence_good": f"{start} cat sat.", "sentence_bad": f"{start} mat sat."} for start in starts]
    agree(model, rows, PAIR_FLAGS, score(their_model(model), PAIRS, rows))


def test_loss_by_position(ablate, decoders_by_name, tmp_path):
    folder, window = decoders_by_name["mistral"], 101
    text = words(random.Random(0), 250, 250)
    (tmp_path / "text.txt").write_text(text)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    losses = [[] for _ in range(window)]
    for start in range(0, len(ids) - 1, window):
        part = torch.tensor(ids[start : start + window + 1])
        with torch.no_grad():
            each = torch.nn.functional.cross_entropy(model(part[None, :-1]).logits[0], part[1:], reduction="none")
        for position, loss in enumerate(each.tolist()):
            losses[position].append(loss)
    flags = ["--max-length", window, "--by-position", "--json"]
    bins = json.loads(ablate("evaluate", folder, "--data", tmp_path / "text.txt", *flags).stdout)["by_position"]
    assert [(each["first"], each["last"]) for each in bins] == [(i, min(i + 1, 100)) for i in range(0, window, 2)]
    for each in bins:
        expected = sum(losses[each["first"] : each["last"] + 1], [])
        assert (each["tokens"], each["loss"]) == (len(expected), pytest.approx(sum(expected) / len(expected), abs=1e-4))


@pytest.fixture(scope="module")
def their_gpt2():
    return their_model(GPT2)


@pytest.mark.parametrize("count", [2, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SETS)
def test_gpt2_gets_each_item_right_or_wrong_as_the_harness_does(agree, their_gpt2, data_dir, name, count):
    file, config, flags = SETS[name]
    rows = first_rows(data_dir / "choices" / file, count)
    agree(GPT2, rows, flags, score(their_gpt2, config, rows), within=1e-2)
