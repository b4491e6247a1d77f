"""Runs lm-evaluation-harness on rows in memory. The tests use it too."""

import gzip
import json
import math
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CHOICES = {
    "output_type": "multiple_choice",
    "doc_to_text": "query",
    "doc_to_choice": "choices",
    "doc_to_target": "gold",
}
# The next two are the harness's own settings for LAMBADA and BLiMP.
LAST_WORD = {"output_type": "loglikelihood", "doc_to_text": "context", "doc_to_target": "{{' ' + continuation}}"}
PAIRS = {
    "output_type": "multiple_choice",
    "doc_to_text": "",
    "doc_to_choice": "{{[sentence_good, sentence_bad]}}",
    "doc_to_target": 0,
}
CHOICE_FLAGS = ["--text", "query", "--choices", "choices", "--label", "gold"]
LAST_WORD_FLAGS = ["--text", "context", "--continuation", "continuation"]
PAIR_FLAGS = ["--good", "sentence_good", "--bad", "sentence_bad"]
# Each file of the test data's choices/, with the harness's task and ablate's flags for it.
SETS: dict[str, tuple[str, Json, list[str]]] = {
    "arc": ("arc_easy.jsonl", CHOICES, CHOICE_FLAGS),
    "hellaswag": ("hellaswag_sample.jsonl", CHOICES, CHOICE_FLAGS),
    "lambada": ("lambada_openai.jsonl.gz", LAST_WORD, LAST_WORD_FLAGS),
    "blimp": ("blimp_anaphor_number_agreement.jsonl", PAIRS, PAIR_FLAGS),
}


def first_rows(path: Path, count: int) -> list[Json]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()[:count]]


def score(lm: Any, config: Json, rows: list[Json], solved: list[Json] | None = None, seed: int = 1234) -> list[Json]:
    """For each row, its metrics and its answers' log-likelihoods. Examples come from `solved`, or the other rows."""
    import datasets
    from lm_eval.api.task import ConfigurableTask
    from lm_eval.evaluator import evaluate

    splits = {"test": datasets.Dataset.from_list(rows), "train": datasets.Dataset.from_list(solved or rows)}
    metrics = ["acc", "acc_norm"] if config["output_type"] == "multiple_choice" else ["acc"]
    usual = {
        "task": "task",
        "custom_dataset": lambda **_: datasets.DatasetDict(splits),
        "test_split": "test",
        "fewshot_split": "train" if solved else "test",
        "num_fewshot": 0,
        "metric_list": [{"metric": name, "aggregation": "mean", "higher_is_better": True} for name in metrics],
    }
    task = ConfigurableTask(config=usual | config)
    task.set_fewshot_seed(seed)
    samples = evaluate(lm, {"task": task}, bootstrap_iters=0)["samples"]["task"]
    return [
        {name: int(sample[name]) for name in metrics}
        | {"loglikelihoods": [each[0] for each in sample["filtered_resps"]]}
        for sample in samples
    ]


def differences(items: list[dict[str, str]], theirs: list[Json]) -> tuple[int, float]:
    """How many of ablate's items are judged otherwise, and the largest gap between two log-likelihoods."""
    judged, gap = 0, 0.0
    for item, their in zip(items, theirs, strict=True):
        pairs = [("correct", "acc"), ("correct_norm", "acc_norm")]
        judged += any(int(item[ours]) != their[name] for ours, name in pairs if ours in item)
        found = [float(value) for name, value in item.items() if name.startswith("loglikelihood") and value]
        gaps = [abs(a - b) for a, b in zip(found, their["loglikelihoods"], strict=True)]
        gap = max(gap, *gaps) if all(map(math.isfinite, gaps)) else math.inf
    return judged, gap
