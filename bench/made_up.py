"""Made-up words and texts, for work whose speed and agreement do not depend on what is said."""

import itertools
import json
import random
from pathlib import Path

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Language:
    """Its words are as frequent as Zipf's law says, so a model has something to learn in its first steps."""

    def __init__(self, vocabulary: int) -> None:
        spellings = ("".join(word) for count in (1, 2, 3) for word in itertools.product(SYLLABLES, repeat=count))
        self.words = list(itertools.islice(spellings, vocabulary - len(SPECIAL)))
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self.draw = random.Random(0)

    def text(self, words: int) -> str:
        return " ".join(self.draw.choices(self.words, cum_weights=self.weights, k=words))

    def write_tokenizer(self, folder: Path) -> None:
        """BERT's kind, with a token for each word."""
        ids = {token: number for number, token in enumerate(SPECIAL + self.words)}
        model = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
        tokenizer = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {
                "type": "BertProcessing",
                "cls": ["[CLS]", ids["[CLS]"]],
                "sep": ["[SEP]", ids["[SEP]"]],
            },
            "model": {"type": "WordPiece", "vocab": ids} | model,
        }
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
