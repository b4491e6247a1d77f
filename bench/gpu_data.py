"""The data in the bundle of ./dev gpu-check: made-up stand-ins for the benchmarks' sets, of the same sizes."""

import csv
import json
import sys
from collections.abc import Iterable
from pathlib import Path

from harness import Json
from made_up import SPECIAL, Language

BERT_WORDS = 30522
TINY_BERT = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 128}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_lines(path: Path, rows: Iterable[Json]) -> None:
    write(path, "".join(json.dumps(row) + "\n" for row in rows))


def write_table(path: Path, header: list[str], rows: Iterable[tuple[str, int]], separator: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows([header, *rows])


def sentence(language: Language, mean_words: int) -> str:
    return language.text(min(60, 1 + round(language.draw.gammavariate(3, (mean_words - 1) / 3))))


def tweet(language: Language) -> Json:
    """Its last word tells its class. A fifth of the labels are drawn anew, so that every model ends near one loss."""
    told, other = language.draw.choices(range(6), k=2)
    label = told if language.draw.random() < 0.8 else other
    return {"text": f"{sentence(language, 19)} {language.words[-1 - told]}", "label": label}


def write_all(folder: Path) -> None:
    language = Language(8000)
    for split, count in {"train": 16000, "validation": 2000, "test": 2000}.items():
        write_lines(folder / f"emotion/{split}.jsonl", (tweet(language) for _ in range(count)))
    comments = ((language.text(224), int(row % 20 == 19)) for row in range(400))
    write_table(folder / "jigsaw/train_sample.csv", ["comment_text", "toxic"], comments, ",")
    # With even labels, a knockout in a random model would move the loss by less than bf16's rounding.
    reviews = ((sentence(language, 23), int(row % 10 > 0)) for row in range(872))
    write_table(folder / "sst2/dev.tsv", ["sentence", "label"], reviews, "\t")
    for name, sizes in {"bert": {}, "tiny-bert": TINY_BERT}.items():
        write(folder / name / "config.json", json.dumps({"model_type": "bert", "vocab_size": BERT_WORDS} | sizes))
        write(folder / name / "vocab.txt", "\n".join(SPECIAL + Language(BERT_WORDS).words) + "\n")
    write_lines(folder / "rows.jsonl", (tweet(language) for _ in range(400)))
    write_lines(folder / "few-rows.jsonl", (tweet(language) for _ in range(16)))
    write(folder / "long.txt", language.text(5000))


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
