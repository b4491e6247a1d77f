"""The files and keys beside tokenizer.json, against the ids of Transformers' AutoTokenizer."""

import json

import pytest
import transformers
from checkpoints import GENERIC_MAP, json_lines, write_rows
from tokenizers import pre_tokenizers

TEXTS = ["The cat", " the  CAT é", "猫cat <x> the<x>", "[SEP] </s>at <mask> <|endoftext|>the", "cat the at " * 6]
TEXTS += ["cafe\u0301'S 1234\n\n"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "The", "cat", "c", "##at", "at", "é", "e", "猫", "<", ">"]
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def numbered(tokens):
    return {token: i for i, token in enumerate(tokens)}


def bpe(alphabet, space):
    merges = [("t", "h"), ("th", "e"), (space, "the"), ("a", "t"), ("c", "at"), (space, "cat")]
    return {"vocab": numbered([*SPECIALS, *alphabet, *map("".join, merges)]), "merges": merges}


BYTE_LEVEL = bpe([*sorted(pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"], "Ġ")
PIECES = [*SPECIALS, "▁", "▁the", "▁cat", "the", "cat", "at", *"CATheé<x>"]
TOKENIZERS = {
    "bert": lambda: transformers.BertTokenizer(numbered(WORDS), do_lower_case=False),
    "gpt2": lambda: transformers.GPT2Tokenizer(**BYTE_LEVEL),
    "roberta": lambda: transformers.RobertaTokenizer(**BYTE_LEVEL),
    "xlm-roberta": lambda: transformers.XLMRobertaTokenizer([(piece, -1.0) for piece in PIECES]),
    "llama": lambda: transformers.LlamaTokenizer(
        **bpe([*(f"<0x{byte:02X}>" for byte in range(256)), *"▁theca"], "▁"), add_bos_token=True
    ),
    "gpt_neox": lambda: transformers.GPTNeoXTokenizer(**BYTE_LEVEL),
    "qwen2": lambda: transformers.Qwen2Tokenizer(**BYTE_LEVEL),
    "gemma2": lambda: transformers.GemmaTokenizer(
        **bpe([*(f"<0x{byte:02X}>" for byte in range(256)), *"▁theca", "<bos>", "<eos>"], "▁"), add_bos_token=True
    ),
}
DROP = object()


def save(folder, family, **files):
    """Each argument names a JSON file, and gives the keys to change in it."""
    TOKENIZERS[family]().save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": family}))
    for name, changes in files.items():
        path = folder / f"{name}.json"
        content = (json.loads(path.read_text()) if path.exists() else {}) | changes
        path.write_text(json.dumps({key: value for key, value in content.items() if value is not DROP}))
    return folder


def their_ids(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return [tokenizer(TEXTS, second, truncation=True)["input_ids"] for second in (None, TEXTS[::-1])]


@pytest.fixture
def tokenize(ablate, tmp_path):
    """Gives the ids of the texts and of pairs, and the log."""
    rows = [{"text": text, "second": second} for text, second in zip(TEXTS, TEXTS[::-1], strict=True)]
    data = write_rows(tmp_path / "rows.jsonl", rows)

    def run(folder, status=0):
        results = [
            ablate("tokenize", folder, "--data", data, *flags, status=status)
            for flags in ([], ["--text-pair", "second"])
        ]
        return [[line["ids"] for line in json_lines(result)] for result in results], results[0].stderr

    return run


def settings(**keys):
    return {"tokenizer_config": keys}


def added(number, content, **flags):
    return {"added_tokens_decoder": {str(number): {"content": content} | flags}}


CHANGES = [
    ("bert", settings(do_lower_case=True)),
    ("bert", settings(do_lower_case=DROP)),
    ("bert", settings(do_lower_case=True, strip_accents=False)),
    ("bert", settings(strip_accents=True)),
    ("bert", settings(tokenize_chinese_chars=False)),
    ("bert", settings(do_lower_case=True, tokenizer_class=DROP)),
    ("bert", settings(do_lower_case=True, tokenizer_class="DistilBertTokenizerFast")),
    ("bert", settings(cls_token="[MASK]", sep_token="[PAD]")),
    ("bert", settings(model_max_length=9)),
    ("bert", settings(model_max_length=9, truncation_side="left")),
    ("bert", settings(split_special_tokens=True)),
    ("bert", settings(additional_special_tokens=["<x>"])),
    ("bert", settings(extra_special_tokens=["<x>"])),
    ("bert", settings(extra_special_tokens={"entity_token": "<x>"})),
    ("bert", settings(image_token="<x>")),
    ("bert", settings(**added(len(WORDS), "<x>", single_word=True))),
    ("bert", {"added_tokens": {"<x>": len(WORDS)}}),
    ("bert", {"special_tokens_map": {"mask_token": {"content": "<x>"}}}),
    ("bert", {"special_tokens_map": {"additional_special_tokens": ["<x>"]}}),
    ("gpt2", settings(add_prefix_space=True)),
    ("gpt2", settings(pad_token="<x>")),
    ("gpt2", settings(**added(len(BYTE_LEVEL["vocab"]), "<x>", lstrip=True, rstrip=True))),
    ("roberta", settings(add_prefix_space=True)),
    ("roberta", settings(cls_token="</s>")),
    (
        "roberta",
        settings(tokenizer_class=DROP, add_prefix_space=True) | {"config": {"tokenizer_class": "GPT2Tokenizer"}},
    ),
    ("xlm-roberta", settings(add_prefix_space=False)),
    ("xlm-roberta", settings(bos_token="<pad>")),
    ("llama", settings(legacy=True)),
    ("llama", settings(add_prefix_space=False)),
    ("gpt_neox", settings(add_prefix_space=True, tokenizer_class=DROP)),
    ("qwen2", settings(add_prefix_space=True, tokenizer_class="PreTrainedTokenizerFast")),
    ("qwen2", settings(add_prefix_space=True, tokenizer_class=DROP) | {"config": {"model_type": "qwen3"}}),
    ("gemma2", settings(mask_token="<x>")),
]


@pytest.mark.parametrize(("family", "files"), CHANGES, ids=lambda value: value if isinstance(value, str) else "")
def test_a_key_that_changes_their_ids_changes_ours(tokenize, tmp_path, family, files):
    folder = save(tmp_path / "changed", family, **files)
    ids, log = tokenize(folder)
    assert ids == their_ids(folder) != their_ids(save(tmp_path / "plain", family))
    assert str(folder) not in log


@pytest.mark.parametrize(
    ("family", "files"),
    [
        *((family, {}) for family in TOKENIZERS),
        ("bert", settings(do_lower_case=True, tokenizer_class="PreTrainedTokenizerFast")),
        ("bert", {"tokenizer": {"post_processor": None}}),
        ("bert", settings(added_tokens_decoder={}) | {"added_tokens": {"<x>": len(WORDS)}}),
        ("gpt2", settings(add_bos_token=True)),
        ("llama", settings(add_bos_token=False, add_eos_token=True)),
        ("llama", settings(legacy=True) | {"config": {"model_type": "mistral"}}),
        ("gpt2", settings(add_prefix_space=True) | {"config": {"model_type": "olmo2"}}),
        ("gpt2", settings(add_prefix_space=True) | {"config": {"model_type": "modernbert"}}),
        (
            "gpt_neox",
            {"tokenizer": {"post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]}}},
        ),
        ("gemma2", {"tokenizer": {"pre_tokenizer": None}, "config": {"model_type": "gemma3_text"}}),
        ("qwen2", settings(add_prefix_space=True, tokenizer_class="PreTrainedTokenizerFast", auto_map=GENERIC_MAP)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_they_pass_over_is_passed_over(tokenize, tmp_path, family, files):
    folder = save(tmp_path / "changed", family, **files)
    assert tokenize(folder)[0] == their_ids(folder) == their_ids(save(tmp_path / "plain", family))


def with_vocab_files(folder, line_end="\n"):
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    (folder / "tokenizer.json").unlink()
    if model["type"] == "WordPiece":
        name, lines = "vocab.txt", WORDS
    else:
        (folder / "vocab.json").write_text(json.dumps(model["vocab"]))
        name, lines = "merges.txt", ["#version: 0.2", *map(" ".join, model["merges"])]
    (folder / name).write_bytes("".join(line + line_end for line in lines).encode())
    return folder


@pytest.mark.parametrize(
    ("family", "files", "line_end"),
    [
        ("gpt2", {}, "\n"),
        ("gpt2", settings(tokenizer_class=DROP), "\r\n"),
        ("gpt2", settings(add_bos_token=True, add_eos_token=True, add_prefix_space=True), "\n"),
        ("gpt2", {"added_tokens": {"<x>": len(BYTE_LEVEL["vocab"])}}, "\n"),
        ("gpt_neox", settings(add_bos_token=True), "\n"),
        ("qwen2", {}, "\n"),
        ("roberta", {}, "\n"),
        ("roberta", {"special_tokens_map": {"mask_token": {"content": "<mask>", "lstrip": True}}}, "\n"),
        ("bert", settings(do_lower_case=True), " \r\n"),
    ],
    ids=lambda value: value.strip() if isinstance(value, str) else "",
)
def test_the_files_from_before_tokenizer_json(tokenize, tmp_path, family, files, line_end):
    folder = with_vocab_files(save(tmp_path / "model", family, **files), line_end)
    assert tokenize(folder)[0] == their_ids(folder)


def test_faults_in_merges_txt_are_named(tokenize, tmp_path):
    folder = with_vocab_files(save(tmp_path / "model", "gpt2"))
    for text, message in [
        ("t h\nt h e\n", "merges.txt:2: expected two"),
        ("h t\n", "merges.txt:1: 'ht' is not in"),
        ("#version: 0.2\rt h\r", "merges.txt:1: a line ends in CR"),
        ("", "merges.txt: the file is empty"),
    ]:
        (folder / "merges.txt").write_text(text)
        assert message in tokenize(folder, status=2)[1]
    (folder / "merges.txt").unlink()
    assert "vocab.json: there is no merges.txt" in tokenize(folder, status=2)[1]


@pytest.mark.parametrize(
    ("family", "files", "name"),
    [
        ("gpt2", {"tokenizer": {"normalizer": {"type": "Lowercase"}}}, "normalizer"),
        ("bert", {"tokenizer": {"pre_tokenizer": {"type": "WhitespaceSplit"}}}, "pre_tokenizer"),
        ("gpt2", settings(tokenizer_class="Qwen2Tokenizer"), "Qwen2Tokenizer"),
        ("gpt2", settings(tokenizer_class="CodeGenTokenizer"), "CodeGenTokenizer"),
        ("bert", settings(auto_map={"AutoTokenizer": ["own.Tokenizer", None]}), "auto_map"),
        ("llama", settings(fix_mistral_regex=True), "fix_mistral_regex"),
        ("llama", {"config": {"model_type": "mistral"}, "tekken": {}}, "tekken.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_followed_is_named_and_the_advice_works(tokenize, tmp_path, family, files, name):
    ids, log = tokenize(save(tmp_path / "model", family, **files))
    assert any("warning" in line and name in line for line in log.splitlines())
    generic = files | settings(tokenizer_class="PreTrainedTokenizerFast")
    assert ids == their_ids(save(tmp_path / "generic", family, **generic))
