"""Token ids against Hugging Face's `tokenizers` library, for published tokenizers and for each step on its own."""

import csv
import functools
import json
import os
import random
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"
XLM_R = "FacebookAI/xlm-roberta-base"
GPT2 = "openai-community/gpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCAB_ONLY = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PYTHIA = "EleutherAI/pythia-70m"
MODERN_BERT = "answerdotai/ModernBERT-base"
MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
PUBLISHED = [
    BERT,
    "google-bert/bert-base-cased",
    MULTILINGUAL,
    "distilbert/distilbert-base-uncased",
    ROBERTA,
    XLM_R,
    GPT2,
    SMOLLM,
    PYTHIA,
    MODERN_BERT,
]
# Not everyone can download these, so they are built here with the same steps. SmolLM3 has Llama 3's.
BUILT = {
    "llama-2": lambda: llama_2(metaspace=False),
    "llama-2-metaspace": lambda: llama_2(metaspace=True),
    "llama-3": lambda: llama_3(),
    "qwen": lambda: qwen(),
    "olmo-2": lambda: olmo_2(),
    "gemma": lambda: gemma(),
}
FAMILIES = [*PUBLISHED, *BUILT]

LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BLOCKS = [
    (0, 0x7F), (0x80, 0x24F), (0x300, 0x36F), (0x370, 0x6FF), (0x900, 0xEFF), (0x1100, 0x11FF), (0x1AB0, 0x1FFF),
    (0x2000, 0x33FF), (0x4E00, 0x9FFF), (0xAC00, 0xD7FF), (0xFB00, 0xFFFF), (0xFF61, 0xFF9F), (0x1F1E6, 0x1F1FF),
    (0x1F300, 0x1FAFF), (0x10000, 0x1FFFF), (0x20000, 0x2FFFF), (0xE000, 0x10FFFF),
]  # fmt: skip
FRAGMENTS = [
    *" \t\n\r\0\x85\xa0\u180e\u2028\u3000\u200d\ufe0f\ufffd\u0301▁İΣſ", "  ", "\r\n", " the", "ing", "The", "'s", "'LL",
    "1234", "...", "ｶﾞ", "ﾊﾟ", "[MASK]", "[SEP]", "<mask>", "<s>", "</s>", "<unk>", "<|endoftext|>", "<|im_start|>",
    "<think>", "|||IP_ADDRESS|||", " " * 30, "\n\n",
]  # fmt: skip


def random_texts(count, seed=0):
    rng = random.Random(seed)

    def part():
        if rng.random() < 0.4:
            return rng.choice(FRAGMENTS)
        if rng.random() < 0.2:  # ties between the orders of the same tokens
            return rng.choice("aelmo0.!-=*wz") * rng.randint(2, 20)
        block = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 4)))

    return ["".join(part() for _ in range(rng.randint(0, 12))) for _ in range(count)] + ["x" * 101, "é" * 100, ""]


@functools.cache
def every_character(thinned=True):
    """Each character after a letter and before a mark. `thinned` samples the large blocks and higher planes."""
    points = [c for c in range(sys.maxunicode + 1) if not 0xD800 <= c <= 0xDFFF]
    if thinned:
        points = [
            c for c in points if c % 97 == 0 or not unicodedata.name(chr(c), "").startswith(("CJK U", "HANGUL SY"))
        ]
        points = [c for c in points if c < 0x20000 or c % 997 == 0 or 0xE0000 <= c < 0xE0200]
    return [" ".join(f"a{chr(c)}\u0323" for c in points[i : i + 200]) for i in range(0, len(points), 200)]


@pytest.fixture(scope="module")
def real_texts(data_dir):
    texts = [json.loads(line)["text"] for path in sorted(data_dir.glob("emotion/*.jsonl")) for line in path.open()]
    for pattern, column in [("jigsaw/*.csv", "comment_text"), ("banking77/*.csv", "text"), ("sst2/*.tsv", "sentence")]:
        for path in sorted(data_dir.glob(pattern)):
            options = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
            with path.open(newline="") as file:
                texts += [row[column] for row in csv.DictReader(file, **options)]
    for path in [*sorted(data_dir.glob("wikitext2/*.txt")), data_dir / "shakespeare/input.txt"]:
        texts += path.read_text().splitlines(keepends=True)
    assert len(texts) > 100_000
    return texts


@pytest.fixture(scope="module")
def probe(bin_dir):
    def run(*args, lines=()):
        requests = "".join(json.dumps(line) + "\n" for line in lines)
        result = subprocess.run([bin_dir / "tokenizer_probe", *args], input=requests.encode(), capture_output=True)
        assert (result.returncode, result.stderr) == (0, b"")
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


@functools.cache
def download(name):
    files = ["tokenizer.json", "vocab.txt", "tokenizer_config.json", "special_tokens_map.json"]
    return Path(snapshot_download(name, allow_patterns=files))


@functools.cache
def reference(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def save(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def llama_2(metaspace):
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre.Metaspace()
    corpus = [*Path(random.__file__).read_text().splitlines(), *random_texts(200, seed=1)]
    specials = ["<unk>", "<s>", "</s>"]
    reserved = specials + [f"<0x{byte:02X}>" for byte in range(256)]
    learner.train_from_iterator(
        corpus, trainers.BpeTrainer(vocab_size=2000, limit_alphabet=150, special_tokens=reserved, show_progress=False)
    )
    learned = json.loads(learner.to_str())["model"]
    vocab = learned["vocab"] | {"▁▁": len(learned["vocab"])}
    merges = [*map(tuple, learned["merges"]), ("▁", "▁")]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    if metaspace:
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    else:
        tokenizer.normalizer = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    tokenizer.add_special_tokens(specials)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return tokenizer


def llama_3():
    gpt2 = json.loads((download(GPT2) / "tokenizer.json").read_text())["model"]
    # With half of the merges, many words are in the vocabulary but out of the merges' reach.
    merges = [tuple(merge.split(" ")) for merge in gpt2["merges"][:25_000]]
    tokenizer = Tokenizer(models.BPE(gpt2["vocab"], merges, ignore_merges=True))
    tokenizer.pre_tokenizer = pre.Sequence(
        [pre.Split(Regex(LLAMA_3_WORDS), "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    begin = "<|begin_of_text|>"
    tokenizer.add_special_tokens([begin, "<|end_of_text|>"])
    template = processors.TemplateProcessing(
        f"{begin} $A", f"{begin} $A {begin}:1 $B:1", [(begin, tokenizer.token_to_id(begin))]
    )
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def byte_level(split):
    tokenizer = Tokenizer.from_file(str(download(GPT2) / "tokenizer.json"))
    tokenizer.pre_tokenizer = pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])
    tokenizer.add_special_tokens(["<|im_start|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer


def qwen():
    tokenizer = byte_level(pre.Split(Regex(LLAMA_3_WORDS.replace("{1,3}", "")), "isolated"))
    tokenizer.normalizer = norm.NFC()
    return tokenizer


def olmo_2():
    return byte_level(pre.Split(Regex(LLAMA_3_WORDS), "removed", invert=True))


def gemma():
    """A token with a space inside it keeps a text from being cut into words."""
    model = json.loads(llama_2(metaspace=False).to_str())["model"]
    vocab = model["vocab"] | {"e▁": len(model["vocab"])}
    merges = [("e", "▁"), *map(tuple, model["merges"])]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = norm.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.add_tokens([AddedToken(run * count, normalized=False) for run in "\n\t" for count in (1, 2, 3)])
    tokenizer.add_tokens([AddedToken("▁▁", normalized=False)])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    name = request.param
    if name in PUBLISHED:
        return download(name)
    return save(BUILT[name](), tmp_path_factory.mktemp(name))


def assert_same_ids(probe, folder, texts, tokenizer=None):
    expected = (tokenizer or reference(folder)).encode_batch_fast(texts)
    actual = probe("encode", folder, lines=[{"text": text} for text in texts])
    wrong = [
        (text, ours, theirs.ids)
        for text, ours, theirs in zip(texts, actual, expected, strict=True)
        if ours != theirs.ids
    ]
    if wrong:
        text, ours, theirs = min(wrong, key=lambda case: len(case[0]))
        at = len(os.path.commonprefix([ours, theirs]))
        pytest.fail(
            f"{len(wrong)} texts differ. {text[:200]!a} from token {at}: {ours[at:][:20]}, not {theirs[at:][:20]}"
        )


def test_a_sample_of_texts(probe, family, real_texts):
    assert_same_ids(probe, family, random.Random(0).sample(real_texts, 1000) + random_texts(1500))


@pytest.mark.slow
def test_every_text(probe, family, real_texts, data_dir):
    whole = (data_dir / "shakespeare/input.txt").read_text()
    assert_same_ids(probe, family, [*real_texts, whole, *random_texts(20_000, seed=2), *every_character()])


def test_pairs_truncation_and_decoding(probe, family):
    rng = random.Random(0)
    words = ["The", "naïve", "tokenizers", "of", "Zürich", "東京", "were", "unbelievably", "quick", "1999", "(really)"]
    words += ["  ", "\n\n"]
    tokenizer = reference(family)
    requests, expected = [], []
    for _ in range(200):
        texts = [" ".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(rng.randint(1, 2))]
        limit, add_special = rng.randint(6, 20), rng.random() < 0.7
        requests.append(
            dict(zip(["text", "pair"], texts, strict=False), max_length=limit, add_special=add_special, details=True)
        )
        whole = tokenizer.encode(*texts, add_special_tokens=add_special)
        tokenizer.enable_truncation(limit)
        cut = tokenizer.encode(*texts, add_special_tokens=add_special)
        tokenizer.no_truncation()
        text = tokenizer.decode(cut.ids, skip_special_tokens=False)
        expected.append(
            {"ids": cut.ids, "types": cut.type_ids, "words": [], "truncated": len(cut) < len(whole), "text": text}
        )
    for request, ours, theirs in zip(requests, probe("encode", family, lines=requests), expected, strict=True):
        if "\ufffd" in theirs["text"]:  # a cut inside a character; the library spoils its whole run of byte tokens
            theirs["text"] = ours["text"]
        assert ours == theirs, request


@pytest.mark.parametrize("name", [BERT, ROBERTA, XLM_R, GPT2])
def test_words(probe, name):
    tokenizer = reference(download(name))
    if name in (ROBERTA, GPT2):
        tokenizer = Tokenizer.from_str(tokenizer.to_str())
        tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=True)
    rows = [random_texts(5, seed) + ["EU", "rejects", "U.S."] for seed in range(100)]
    actual = probe("encode", download(name), lines=[{"words": words, "details": True} for words in rows])
    for words, ours in zip(rows, actual, strict=True):
        theirs = tokenizer.encode(words, is_pretokenized=True)
        assert (ours["ids"], ours["words"]) == (theirs.ids, [-1 if word is None else word for word in theirs.word_ids])


@pytest.mark.parametrize("name", [BERT, VOCAB_ONLY, ROBERTA, XLM_R, GPT2, SMOLLM, PYTHIA, MODERN_BERT])
def test_special_ids(probe, name):
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(name)
    assert probe("describe", download(name)) == [special_ids(theirs)]


def special_ids(auto):
    return {
        "size": len(auto),
        "unknown": auto.unk_token_id,
        "pad": auto.pad_token_id,
        "mask": auto.mask_token_id,
        "begin": auto.cls_token_id if auto.cls_token else auto.bos_token_id,
        "end": auto.sep_token_id if auto.sep_token else auto.eos_token_id,
    }


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (VOCAB_ONLY, {}),
        (MULTILINGUAL, {"strip_accents": True, "tokenize_chinese_chars": False}),
        (
            BERT,
            {
                "added_tokens_decoder": {"30522": {"content": "The", "single_word": True, "normalized": True}},
                "additional_special_tokens": ["<s>"],
            },
        ),
    ],
)
def test_vocab_txt(probe, tmp_path, name, settings):
    from transformers import AutoTokenizer

    shutil.copy(download(name) / "vocab.txt", tmp_path)
    config = json.loads((download(name) / "tokenizer_config.json").read_text())
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps(config | settings | {"tokenizer_class": "BertTokenizer"})
    )
    assert_same_ids(probe, tmp_path, random_texts(1500), AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer)


def transparent(normalizer=None, pre_tokenizer=None):
    """Gives a token for each byte, and marks those that continue a word, so that the ids hide nothing."""
    vocab = {f"<0x{byte:02X}>": byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocab, [], byte_fallback=True, end_of_word_suffix="\x01"))
    if normalizer:
        tokenizer.normalizer = normalizer
    if pre_tokenizer:
        tokenizer.pre_tokenizer = pre_tokenizer
    return tokenizer


def xlm_r_normalizer():
    return reference(download(XLM_R)).normalizer


# These depend on Unicode's tables.
TABLE_STEPS = {
    "bert": lambda: transparent(norm.BertNormalizer(), pre.BertPreTokenizer()),
    "nfc": lambda: transparent(norm.NFC(), pre.Whitespace()),
    "nfkc": lambda: transparent(norm.NFKC(), pre.Digits(individual_digits=False)),
    "nfd": lambda: transparent(norm.Sequence([norm.NFD(), norm.Lowercase()])),
    "nfkd": lambda: transparent(norm.Sequence([norm.NFKD(), norm.StripAccents()])),
    "precompiled": lambda: transparent(xlm_r_normalizer()),
    "byte-level": lambda: transparent(None, pre.ByteLevel()),
    "regex": lambda: transparent(None, pre.Split(Regex(r"\d|\p{Han}|\p{Lu}|\w+|[\p{P}\s]"), "isolated")),
}
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
OTHER_STEPS = {
    "strip": lambda: transparent(norm.Strip(), pre.WhitespaceSplit()),
    "strip-left": lambda: transparent(norm.Strip(right=False), pre.Digits(individual_digits=True)),
    "replace": lambda: transparent(norm.Sequence([norm.Replace(Regex(" {2,}|^a|\\.*"), "_"), norm.Prepend("é")])),
    "first": lambda: transparent(None, pre.Sequence([pre.Punctuation(), pre.Metaspace("_", "first")])),
    "never": lambda: transparent(None, pre.Metaspace(prepend_scheme="never")),
    "after-bytes": lambda: transparent(
        None, pre.Sequence([pre.Punctuation("contiguous"), pre.ByteLevel(), pre.Digits()])
    ),
    **{
        f"{behavior}-{invert}": lambda behavior=behavior, invert=invert: transparent(
            None, pre.Split(Regex(r"[.\s]|a*"), behavior, invert)
        )
        for behavior in BEHAVIORS
        for invert in (False, True)
    },
}


@pytest.mark.parametrize("name", TABLE_STEPS | OTHER_STEPS)
def test_each_step(probe, tmp_path, name):
    assert_same_ids(probe, save((TABLE_STEPS | OTHER_STEPS)[name](), tmp_path), random_texts(500))


@pytest.mark.parametrize("name", TABLE_STEPS)
@pytest.mark.parametrize("thinned", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_unicode_tables(probe, tmp_path, name, thinned):
    assert_same_ids(probe, save(TABLE_STEPS[name](), tmp_path), every_character(thinned))


@pytest.mark.parametrize("seed", range(8))
def test_added_tokens(probe, tmp_path, seed):
    rng = random.Random(seed)
    tokenizer = transparent(norm.Lowercase(), pre.Metaspace())
    for content in ["The", "ing", "aa", "aaa", "[MASK]", "<s>", "1234", "ｶﾞ", "'s"]:
        flags = {flag: rng.random() < 0.5 for flag in ["single_word", "lstrip", "rstrip", "normalized", "special"]}
        tokenizer.add_tokens([AddedToken(content, **flags)])
    assert_same_ids(probe, save(tokenizer, tmp_path), random_texts(500, seed))


SMALL_VOCAB = [
    "<unk>",
    "a",
    "e",
    "aa",
    "##a",
    "##e",
    "##aa",
    "e</w>",
    "##e</w>",
    *(f"<0x{byte:02X}>" for byte in range(0xC8)),
]
SMALL_IDS = {token: id for id, token in enumerate(SMALL_VOCAB)}
SMALL_MODELS = {
    "drops-unknown": lambda: models.BPE(SMALL_IDS, [("a", "a")]),
    "unknown": lambda: models.BPE(SMALL_IDS, [("a", "a")], unk_token="<unk>"),
    "some-bytes": lambda: models.BPE(SMALL_IDS, [("a", "a")], unk_token="<unk>", fuse_unk=True, byte_fallback=True),
    "affixes": lambda: models.BPE(
        SMALL_IDS,
        [("##a", "##a"), ("a", "##a")],
        unk_token="<unk>",
        continuing_subword_prefix="##",
        end_of_word_suffix="</w>",
    ),
    "unigram-bytes": lambda: models.Unigram([(token, -1.5) for token in SMALL_VOCAB], 0, True),
}


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_model_options(probe, tmp_path, name):
    tokenizer = Tokenizer(SMALL_MODELS[name]())
    tokenizer.pre_tokenizer = pre.WhitespaceSplit()
    assert_same_ids(probe, save(tokenizer, tmp_path), random_texts(500))


@pytest.mark.parametrize(("kind", "task"), [("sentencepiece", "classify"), ("characters", "causal_lm")])
def test_transformers_reads_a_trained_tokenizer(probe, tmp_path, real_texts, kind, task):
    from transformers import AutoTokenizer

    texts = random.Random(0).sample(real_texts, 1000) + random_texts(100)
    probe("train", tmp_path, kind, "2000", task, lines=texts)
    auto = AutoTokenizer.from_pretrained(tmp_path)
    assert probe("describe", tmp_path) == [special_ids(auto)]
    texts += random_texts(500, seed=1)
    assert_same_ids(probe, tmp_path, texts)
    assert probe("encode", tmp_path, lines=[{"text": text} for text in texts]) == auto(texts).input_ids
    assert probe("encode", tmp_path, lines=[{"text": "a b", "pair": "c"}]) == [auto("a b", "c").input_ids]


def test_training_on_emotion_is_repeatable_and_compact(probe, tmp_path, data_dir):
    texts = [json.loads(line)["text"] for line in (data_dir / "emotion/train.jsonl").open()]
    # Separate processes, since hash tables are salted for each one.
    digests = {
        probe("train", tmp_path, "sentencepiece", "8000", "classify", lines=order)[0]["digest"]
        for order in (texts, texts[::-1])
    }
    assert len(digests) == 1
    tokenizer = reference(tmp_path)
    assert tokenizer.get_vocab_size() == 8000
    assert sum(map(len, tokenizer.encode_batch_fast(texts))) / len(texts) < 22.5


def test_shakespeare_has_65_characters(probe, tmp_path, data_dir):
    text = (data_dir / "shakespeare/input.txt").read_text()
    probe("train", tmp_path, "characters", "8000", "causal_lm", lines=[text])
    assert probe("describe", tmp_path)[0]["size"] == 65 + 4
    assert len(probe("encode", tmp_path, lines=[{"text": text}])[0]) == 1 + len(text)
