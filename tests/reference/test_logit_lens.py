"""`--analysis lens` on small models, against Transformers' hidden states."""

import csv
import io
import json

import numpy as np
import pytest
import torch
import transformers
from checkpoints import AUTO, LABELS, LETTERS, MASK, TOKENS, edit_tensors, language_task, make, random_rows, write_rows
from scipy import stats
from torch.nn.functional import cross_entropy

SITES = ["embeddings", "layers.0", "layers.1"]
PROMPTS = [row | {"answer": LETTERS[i], "wrong": LETTERS[i + 1]} for i, row in enumerate(random_rows("classify", 8))]
HEADS = {
    "gpt2": lambda model, state: model.lm_head(model.transformer.ln_f(state)),
    "llama": lambda model, state: model.lm_head(model.model.norm(state)),
    "bert": lambda model, state: model.cls(state),
}


def lens_of(folder, task, head):
    """Gives a text's ids, and the logits of each stage."""
    model = AUTO[task].from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def look(text):
        ids = tokenizer(text, return_tensors="pt").input_ids
        output = model(ids, output_hidden_states=True)
        # The last hidden state has passed the final norm already.
        return ids[0], torch.cat([*(head(model, state) for state in output.hidden_states[:-1]), output.logits])

    return look


@pytest.fixture
def lens(ablate, tmp_path):
    def run(rows, *flags, status=0):
        data = write_rows(tmp_path / "data.jsonl", rows)
        return ablate("knockout", tmp_path / "model", "--analysis", "lens", "--data", data, *flags, status=status)

    return run


def column(rows, key):
    return [row[key] for row in rows]


def check_answers(found, logits, answers):
    """`logits` is [stages, answers, vocabulary]. Returns each answer's rank and probability."""
    at = torch.arange(len(answers)), answers
    ranks = torch.stack([1 + (stage > stage[at][:, None]).sum(1) for stage in logits])
    probabilities = torch.stack([stage.softmax(1)[at] for stage in logits])
    assert column(found["sites"], "site") == SITES
    assert column(found["sites"], "value") == pytest.approx(-probabilities.log().mean(1).numpy(), abs=1e-4)
    assert column(found["sites"], "probability") == pytest.approx(probabilities.mean(1).numpy(), abs=1e-5)
    assert column(found["sites"], "median_rank") == list(np.median(ranks, axis=1))
    return ranks, probabilities


@pytest.mark.parametrize("family", HEADS)
def test_prompts_get_each_layers_loss_rank_and_likeliest_tokens(lens, tmp_path, family):
    look = lens_of(make(tmp_path / "model", family, language_task(family)), language_task(family), HEADS[family])
    rows = [row | {"text": row["text"] + " <mask> a" * (family == "bert")} for row in PROMPTS]
    seen = [look(row["text"]) for row in rows]
    places = [ids.tolist().index(MASK) if family == "bert" else len(ids) - 1 for ids, _ in seen]
    logits = torch.stack([stages[:, place] for (_, stages), place in zip(seen, places, strict=True)], 1)
    answers = torch.tensor([TOKENS.index(row["answer"]) for row in rows])

    printed = lens(rows, "--answer", "answer", "--example", 3, "--top-tokens", 4, "--out", tmp_path / "out").stdout
    found = json.loads((tmp_path / "out/knockout.json").read_text())
    ranks, probabilities = check_answers(found, logits, answers)
    test = stats.ttest_rel(-probabilities[1].log(), -probabilities[2].log())
    assert found["sites"][1]["ci"] == pytest.approx(test.confidence_interval(), abs=1e-4)
    earlier = found["sites"][:2]
    assert column(earlier, "p_bh") == pytest.approx(stats.false_discovery_control(column(earlier, "p")))
    assert found["sites"][2]["delta"] == 0 and found["baseline"] == found["sites"][2]["value"]

    assert (found["example"], found["position"], found["answer"]) == (3, places[2], rows[2]["answer"])
    assert column(found["predictions"], "rank") == ranks[:, 2].tolist()
    assert column(found["predictions"], "probability") == pytest.approx(probabilities[:, 2].numpy(), abs=1e-5)
    table = list(csv.DictReader(io.StringIO((tmp_path / "out/knockout.csv").read_text())))
    for stage, prediction, line in zip(logits, found["predictions"], table, strict=True):
        top = stage[2].softmax(0).topk(4)
        assert column(prediction["top"], "id") == top.indices.tolist()
        assert column(prediction["top"], "probability") == pytest.approx(top.values.numpy(), abs=1e-5)
        # The model's vocabulary is padded beyond the tokenizer's.
        tokens = [(TOKENS + [""] * 3)[i] for i in top.indices]
        assert column(prediction["top"], "token") == tokens == [line[f"top_{i}"] for i in range(1, 5)]
        assert float(line["example_rank"]) == prediction["rank"]
        assert f"'{tokens[0]}' {prediction['top'][0]['probability']:.3f}, '{tokens[1]}'" in printed


def test_every_next_token_is_an_answer_and_other_metrics_apply(lens, tmp_path):
    look = lens_of(make(tmp_path / "model", "gpt2", "causal_lm"), "causal_lm", HEADS["gpt2"])
    seen = [look(row["text"]) for row in PROMPTS]
    logits = torch.cat([stages[:, :-1] for _, stages in seen], 1)
    found = json.loads(lens(PROMPTS, "--json", "--devices", 2).stdout)
    check_answers(found, logits, torch.cat([ids[1:] for ids, _ in seen]))
    assert (found["position"], found["answer"]) == (len(seen[0][0]) - 2, TOKENS[seen[0][0][-1]])

    logs = logits.log_softmax(2)
    found = json.loads(lens(PROMPTS, "--json", "--metric", "kl").stdout)
    assert column(found["sites"], "value") == pytest.approx(
        (logs[2].exp() * (logs[2] - logs)).sum(2).mean(1).numpy(), abs=1e-4
    )

    last = torch.stack([stages[:, -1] for _, stages in seen], 1)
    right, wrong = (last[:, range(8), [TOKENS.index(row[key]) for row in PROMPTS]] for key in ("answer", "wrong"))
    found = json.loads(lens(PROMPTS, "--json", "--answer", "answer", "--wrong-answer", "wrong").stdout)
    assert column(found["sites"], "value") == pytest.approx((right - wrong).mean(1).numpy(), abs=1e-4)


def test_a_classifier_is_read_through_its_pooler(lens, tmp_path):
    folder = make(tmp_path / "model", "bert")
    look = lens_of(folder, "classify", lambda model, state: model.classifier(model.bert.pooler(state)))
    logits = torch.stack([look(row["text"])[1] for row in PROMPTS], 1)
    labels = torch.tensor([LABELS.index(row["label"]) for row in PROMPTS])
    found = json.loads(lens(PROMPTS, "--json").stdout)
    assert column(found["sites"], "value") == pytest.approx([cross_entropy(x, labels).item() for x in logits], abs=1e-5)
    assert "predictions" not in found and "median_rank" not in found["sites"][0]
    assert "--top-tokens is for language models" in lens(PROMPTS, "--top-tokens", 3, status=2).stderr
    assert "does not take --each" in lens(PROMPTS, "--each", "layers.0", status=2).stderr


def test_a_layer_that_gives_no_numbers_has_no_rank(lens, tmp_path):
    broken = "transformer.h.1.mlp.c_proj.weight"
    edit_tensors(make(tmp_path / "model", "gpt2", "causal_lm"), lambda all: all | {broken: all[broken].sign() * 3e38})
    found = json.loads(lens(PROMPTS, "--answer", "answer", "--json").stdout)
    assert [rank is None for rank in column(found["sites"], "median_rank")] == [False, False, True]
    assert found["predictions"][2] == {"site": "layers.1", "rank": None, "probability": None, "top": []}


def test_a_study_averages_its_seeds_and_reports_in_every_form(ablate, tmp_path):
    study = {
        "task": "causal_lm",
        "data": {"synthetic": "indirect_object", "examples": 96, "tokenizer": "sentencepiece", "max_length": 48},
        "model": {"layers": 2, "width": 16, "heads": 2},
        "train": {"steps": 4, "batch_size": 8},
        "seeds": 2,
        "knockouts": {"layers": {"analysis": "lens", "top_tokens": 2}},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    out = tmp_path / "out"
    printed = ablate("run", tmp_path / "study.yaml", "--out", out).stdout
    results = json.loads((out / "results.json").read_text())
    (entry,) = results["knockouts"]
    seeds = column(entry["seeds"], "result")
    for key in ("value", "delta", "probability", "median_rank"):
        expected = np.mean([column(seed["sites"], key) for seed in seeds], axis=0)
        assert column(entry["average"]["sites"], key) == pytest.approx(expected)
    assert "predictions" not in entry["average"] and len(seeds[1]["predictions"][0]["top"]) == 2
    assert "2 seeds' mean loss" in printed and "median_rank" in printed
    assert (out / "report.md").read_text().count("likeliest tokens") == 2
    assert "top_2_probability" in (out / "runs/baseline/seed-1/knockouts/layers/lens.csv").read_text()
    assert "rank by layer, over the seeds" in (out / "report.html").read_text()

    ablate("run", tmp_path / "study.yaml", "--out", out, "--set", "seeds=1")
    assert "Likeliest tokens by layer" in (out / "report.html").read_text()
