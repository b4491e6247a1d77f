"""A study's `evaluate:` section, and compare.also."""

import csv
import io
import json
import random
import shutil
import statistics

import pytest
from studies import finished_at, read_csv, read_json, results, write_study

WORDS = ["one", "two", "three", "four", "five"]
ENTRIES = {
    "own": {},
    "long": {"data": "other.txt", "max_length": 48},
    "quiz": {"data": "quiz.jsonl", "text": "question", "choices": "options", "label": "answer"},
    "next": {"data": "quiz.jsonl", "text": "question", "continuation": "next", "num_fewshot": 1},
    "pairs": {"data": "pairs.csv", "good": "good", "bad": "bad"},
}
METRICS = [
    *(f"{name}.{each}" for name in ("own", "long") for each in ("loss", "accuracy", "perplexity", "bits_per_byte")),
    *("quiz.accuracy", "quiz.accuracy_norm", "next.accuracy", "next.perplexity", "pairs.accuracy"),
]


def counting(start, count):
    return " ".join(WORDS[(start + i) % len(WORDS)] for i in range(count))


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_language_study(folder, **sections):
    draw = random.Random(0)
    for name, lines in [("text", 120), ("other", 12)]:
        (folder / f"{name}.txt").write_text("".join(counting(draw.randrange(5), 6) + "\n" for _ in range(lines)))
    rows = [{"question": counting(i, 1 + i // 5), "next": counting(i + 1 + i // 5, 1)} for i in range(10)]
    write_rows(folder / "quiz.jsonl", [row | {"options": WORDS, "answer": WORDS.index(row["next"])} for row in rows])
    pairs = [f"{counting(i, 3)},{counting(i, 2)} {WORDS[i]}\n" for i in range(5)]
    (folder / "pairs.csv").write_text("good,bad\n" + "".join(pairs))
    usual = {
        "task": "causal_lm",
        "data": {"train": "text.txt", "validation": 0.1, "test": 0.1, "max_length": 24},
        "model": {"position": "rotary"},
        "train": {"epochs": None, "steps": 30},
        "variants": {"short": {"train.steps": 5}},
        "seeds": 2,
        "evaluate": ENTRIES,
    }
    return write_study(folder, **usual | sections)


def further(out):
    return {
        each["metric"]: {row["name"]: row for row in each["variants"]}
        for each in read_json(out / "results.json")["also"]
    }


def scored_at(out):
    return {str(path.relative_to(out)): path.stat().st_mtime_ns for path in out.glob("runs/*/*/evaluate/*/result.json")}


@pytest.fixture(scope="module")
def folder(ablate, tmp_path_factory):
    """Trained first, and given its entries afterwards."""
    folder = tmp_path_factory.mktemp("evaluate")
    study = write_language_study(folder)
    ablate("run", study, "--out", folder / "out", "--set", "evaluate=null")
    (folder / "trained.json").write_text(json.dumps(finished_at(folder / "out")))
    (folder / "plan.json").write_text(ablate("plan", study, "--out", folder / "out", "--json", "--no-compile").stdout)
    (folder / "printed").write_text(ablate("run", study, "--out", folder / "out").stdout)
    return folder


@pytest.fixture
def rerun(ablate, folder, tmp_path):
    """Runs the study again, in a copy of its folder that is `tmp_path / "out"`."""
    shutil.copytree(folder / "out", tmp_path / "out")

    def run(*sets, status=0):
        flags = [word for each in sets for word in ("--set", each)]
        return ablate("run", folder / "study.yaml", "--out", tmp_path / "out", *flags, status=status)

    return run


def test_adding_entries_retrains_nothing(folder):
    assert finished_at(folder / "out") == read_json(folder / "trained.json")
    assert len(scored_at(folder / "out")) == 4 * len(ENTRIES)
    plan = read_json(folder / "plan.json")
    assert [variant["runs_left"] for variant in plan["variants"]] == [0, 0]
    assert {entry["name"]: entry["runs_left"] for entry in plan["evaluations"]} == dict.fromkeys(ENTRIES, 4)


def test_the_runs_own_split_scores_as_in_training(folder):
    for variant in results(folder / "out").values():
        for metric in ("loss", "accuracy", "bits_per_byte"):
            assert variant["metrics"][f"own.{metric}"] == pytest.approx(variant["metrics"][metric], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("long", "--data other.txt --max-length 48"),
        ("quiz", "--data quiz.jsonl --text question --choices options --label answer"),
        ("next", "--data quiz.jsonl --text question --continuation next --num-fewshot 1"),
        ("pairs", "--data pairs.csv --good good --bad bad"),
    ],
)
def test_a_study_gives_what_the_command_gives(ablate, folder, tmp_path, name, flags):
    run = folder / "out/runs/short/seed-1"
    printed = ablate("evaluate", run, *flags.split(), "--items", tmp_path / "items.csv", "--json", cwd=folder).stdout
    expected = {metric: value for metric, value in json.loads(printed).items() if metric not in ("examples", "tokens")}
    found = results(folder / "out")["short"]["metrics"]
    assert {metric: found[f"{name}.{metric}"][1] for metric in expected} == pytest.approx(expected, rel=1e-5)
    assert read_csv(run / f"evaluate/{name}/items.csv") == read_csv(tmp_path / "items.csv")


def test_each_metric_is_tested_as_if_it_were_the_main_one(folder, rerun, tmp_path):
    before = further(folder / "out")
    assert list(before) == METRICS
    for rows in before.values():
        deltas = [
            ours - theirs for ours, theirs in zip(rows["short"]["values"], rows["baseline"]["values"], strict=True)
        ]
        assert rows["short"]["delta"] == pytest.approx(statistics.mean(deltas))
    printed = rerun("compare.metric=long.loss", "compare.also=[quiz.accuracy_norm, perplexity]").stdout
    out = tmp_path / "out"
    assert (finished_at(out), scored_at(out)) == (finished_at(folder / "out"), scored_at(folder / "out"))
    assert before["long.loss"]["short"].items() <= results(out)["short"].items()
    assert before["long.loss"]["short"]["p"] is not None
    assert further(out)["loss"]["short"].items() <= results(folder / "out")["short"].items()
    assert list(further(out))[:3] == ["loss", "quiz.accuracy_norm", "perplexity"]
    assert "tiny: long.loss, mean" in printed
    assert "quiz.accuracy_norm; higher is better" in printed
    assert "quiz.accuracy; higher" not in printed
    assert (out / "figures/validation.svg").exists()


def test_every_form_of_the_report_has_every_metric(ablate, folder):
    out = folder / "out"
    for form in ("md", "html", "tex"):
        text = ablate("report", out, "--format", form).stdout.replace("\\_", "_")
        assert [metric for metric in METRICS if metric not in text] == []
    rows = list(csv.DictReader(io.StringIO(ablate("report", out, "--format", "csv").stdout)))
    assert [row["variant"] for row in rows] == ["baseline", "short"]
    for metric, tested in further(out).items():
        assert float(rows[1][f"{metric}.delta"]) == pytest.approx(tested["short"]["delta"])
        assert rows[1][f"{metric}.verdict"] == tested["short"]["verdict"]
    assert "pairs.accuracy; higher is better" in (folder / "printed").read_text()
    methods = read_json(out / "results.json")["methods"]
    assert "long is scored on other.txt, in separate inputs of up to 48 tokens" in methods
    assert "next is last-word prediction on 10 items of quiz.jsonl, 1-shot" in methods
    assert "Evaluation quiz: 4 of 4 runs finished" in ablate("status", out).stdout


def test_the_loss_by_position_adds_up_and_is_drawn(folder):
    entry = next(each for each in read_json(folder / "out/results.json")["evaluations"] if each["name"] == "long")
    bins = entry["variants"][0]["seeds"][0]["details"]["by_position"]
    assert [each["first"] for each in bins] == list(range(48))
    mean = sum(each["loss"] * each["tokens"] for each in bins) / sum(each["tokens"] for each in bins)
    assert mean == pytest.approx(further(folder / "out")["long.loss"]["baseline"]["values"][0])
    assert len(read_csv(folder / "out/figures/evaluate-long-positions.csv")) == 2 * 48


def test_a_share_of_the_training_text_is_scored_at_another_length(rerun, tmp_path):
    rerun("evaluate.wide.max_length=40", "seeds=1", "variants=null")
    entries = tmp_path / "out/runs/baseline/seed-0/evaluate"
    own, wide = (read_json(entries / name / "result.json")["details"] for name in ("own", "wide"))
    assert (wide["tokens"], len(wide["by_position"]), len(own["by_position"])) == (own["tokens"], 40, 24)


def test_only_a_changed_entry_is_scored_again_and_undoing_that_is_free(folder, rerun, tmp_path):
    out = tmp_path / "out"
    before = scored_at(out)
    rerun("evaluate.quiz.limit=3")
    assert {path.split("/")[4] for path, time in scored_at(out).items() if time != before[path]} == {"quiz"}
    assert len(read_csv(out / "runs/baseline/seed-0/evaluate/quiz/items.csv")) == 3
    for model in out.glob("runs/*/*/model"):
        shutil.rmtree(model)
    rerun()
    assert further(out) == further(folder / "out")
    assert len(read_csv(out / "runs/baseline/seed-0/evaluate/quiz/items.csv")) == 10


def test_a_run_without_its_weights_withholds_the_verdict(ablate, rerun, tmp_path):
    out = tmp_path / "out"
    shutil.rmtree(out / "runs/short/seed-0/model")
    assert "some evaluations did not finish" in rerun("evaluate.long.max_length=40", status=1).stderr
    row = further(out)["long.loss"]["short"]
    assert (row["states"], row["verdict"]) == (["crashed", "finished"], "inconclusive")
    assert "a verdict needs every seed" in row["reason"]
    assert results(out)["short"]["states"] == ["finished", "finished"]
    assert "short seed 0 crashed" in ablate("status", out).stdout
    assert "to train that run again" in ablate("status", out).stdout


def test_a_study_that_trains_nothing_scores_each_runs_own_weights(ablate, folder, tmp_path):
    stage = {"model.from.study": str(folder / "study.yaml"), "model.from.out": str(tmp_path / "first")}
    shutil.copytree(folder / "out", tmp_path / "first")
    study = {
        "task": "causal_lm",
        "data": {"test": str(folder / "other.txt"), "max_length": 24},
        "model": {"from": str(folder / "out/runs/short/seed-0"), "pretrained": False},
        "variants": {"staged": stage | {"model.pretrained": True}},
        "seeds": 2,
        "evaluate": {"own": {}},
    }
    (tmp_path / "examine.yaml").write_text(json.dumps(study))
    ablate("run", tmp_path / "examine.yaml", "--out", tmp_path / "out")
    for variant in results(tmp_path / "out").values():
        losses = variant["metrics"]["loss"]
        assert losses[0] != pytest.approx(losses[1], rel=1e-4)
        assert variant["metrics"]["own.loss"] == pytest.approx(losses, rel=1e-5)


def test_losses_for_each_token_do_not_compare_across_tokenizers(ablate, tmp_path):
    variants = {"pieces": {"data.tokenizer": "sentencepiece", "data.vocabulary": 24}}
    entries = {name: ENTRIES[name] for name in ("long", "quiz")}
    study = write_language_study(tmp_path, variants=variants, evaluate=entries, seeds=1, compare={"also": "loss"})
    ablate("run", study, "--out", tmp_path / "out")
    rows = {metric: each["pieces"] for metric, each in further(tmp_path / "out").items()}
    refused = {metric for metric, row in rows.items() if row["verdict"] == "incomparable"}
    assert refused == {"loss", "long.loss", "long.accuracy", "long.perplexity"}
    assert all((row["delta"] is None) == (metric in refused) for metric, row in rows.items())
    assert "long.bits_per_byte" in rows["long.loss"]["reason"]
    ablate("run", study, "--out", tmp_path / "out", "--set", "compare.metric=long.loss")
    assert results(tmp_path / "out")["pieces"]["verdict"] == "incomparable"


def test_a_classifier_is_scored_on_another_labelled_file(ablate, tmp_path):
    entries = {"shifted": {"data": "shifted.jsonl", "text": "sentence", "label": "class"}}
    study = write_study(tmp_path, evaluate=entries, compare={"metric": "shifted.f1_macro"})
    rows = read_csv(tmp_path / "validation.csv")
    write_rows(tmp_path / "shifted.jsonl", [{"sentence": row["text"], "class": row["label"]} for row in rows])
    ablate("run", study, "--out", tmp_path / "out")
    run = tmp_path / "out/runs/baseline/seed-0"
    expected = read_json(run / "result.json")["validation"]
    assert read_json(run / "evaluate/shifted/result.json")["scores"] == pytest.approx(expected, rel=1e-5)
    assert results(tmp_path / "out")["baseline"]["mean"] == pytest.approx(expected["f1_macro"])
    assert len(read_csv(run / "evaluate/shifted/items.csv")) == len(rows)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("variants.short.model.position=learned", "evaluate.long.max_length is 48, but short has learned only 24"),
        ("evaluate.long.data=absent.txt", "evaluate.long.data: "),
        ("evaluate.quiz.choices=option", "has no column 'option'; did you mean 'options'?"),
        ("evaluate.quiz.choices=[next, next]", "evaluate.quiz.choices lists 'next' twice"),
        ("evaluate.quiz.label=question", "quiz.jsonl:6: the label 'one two' names none of the 5 choices"),
        ("evaluate.quiz.max_length=3", "quiz.jsonl:1: 'one' has 4 tokens, and the model reads at most 3"),
        ("evaluate.new={data: quiz.jsonl, choises: options}", "unknown key 'choises'; did you mean 'choices'?"),
        ("evaluate.long.num_fewshot=2", "evaluate.long.num_fewshot has no effect here; it goes with choices or"),
        ("evaluate.long.label=answer", "evaluate.long.label has no effect"),
        ("evaluate.quiz.fewshot_seed=1", "has no effect without evaluate.quiz.num_fewshot"),
        ("evaluate.quiz.good=next", "ask for different kinds of score"),
        ("evaluate.next.num_fewshot=10", "is 10, but there are only 9 other rows"),
        ("evaluate.a/b.data=other.txt", "use up to 64 letters"),
        ("compare.metric=quizz.accuracy", "has no entry 'quizz'; did you mean 'quiz'?"),
        ("compare.metric=quiz", "quiz.accuracy"),
        ("compare.also=[pairs.loss]", "there is no metric 'pairs.loss'; choose from pairs.accuracy"),
        ("compare.also=[f1_macro]", "compare.also: causal_lm has no metric 'f1_macro'"),
    ],
)
def test_a_mistake_is_refused_before_anything_trains(ablate, tmp_path, setting, message):
    study = write_language_study(tmp_path)
    assert message in ablate("run", study, "--out", tmp_path / "out", "--set", setting, status=2).stderr
    assert not (tmp_path / "out/runs").exists()


def test_labels_may_be_indices_letters_or_texts_but_not_a_mixture(ablate, folder, tmp_path):
    def labels_of(*labels, status=0):
        rows = [f"one,two,three,four,{label}\n" for label in labels]
        (tmp_path / "quiz.csv").write_text("text,a,b,c,label\n" + "".join(rows))
        flags = ["--choices", "a", "--choices", "b", "--choices", "c", "--items", tmp_path / "items.csv"]
        result = ablate(
            "evaluate", folder / "out/runs/short/seed-0", "--data", tmp_path / "quiz.csv", *flags, status=status
        )
        return result.stderr if status else [row["label"] for row in read_csv(tmp_path / "items.csv")]

    assert labels_of(2, 0) == labels_of("C", "a") == labels_of("four", "two") == labels_of(2.0, 0.0) == ["2", "0"]
    assert "quiz.csv:3: the label '1' names none" in labels_of("C", 1, status=2)
    assert "quiz.csv:3: the label '3' names none" in labels_of(1, 3, status=2)


def test_a_blank_answer_is_never_scored_in_silence(ablate, folder, tmp_path):
    def evaluate(text, flags, status=0):
        (tmp_path / "rows.csv").write_text(text)
        flags = ["--data", "rows.csv", "--items", "items.csv", *flags.split()]
        return ablate("evaluate", folder / "out/runs/short/seed-0", *flags, status=status, cwd=tmp_path).stderr

    header, columns = "text,a,b,c,label\n", "--choices a --choices b --choices c"
    assert "warning" not in evaluate(header + 'one,two,four,"",A\none,two,four,,B\none,two,four,five,C\n', columns)
    assert [row["loglikelihood_2"] == "" for row in read_csv(tmp_path / "items.csv")] == [True, True, False]
    assert "rows.csv:2: the choice 'b' is blank" in evaluate(header + 'one,two," ",four,A\n', columns, 2)
    assert "rows.csv:2: the label 'C' names none of the 2" in evaluate(header + 'one,two,four,"",C\n', columns, 2)
    assert "rows.csv:2: the column 'bad' is blank" in evaluate('good,bad\none,""\n', "--good good --bad bad", 2)
    lists = ["['two', '']", "['two', 'four ']", "['two', 'four']"]
    warnings = evaluate("text,all,label\n" + "".join(f'one,"{each}",0\n' for each in lists), "--choices all")
    assert "1 of 3 items have an empty choice" in warnings
    assert "1 of 3 items have an extra space" in warnings


def test_items_replace_no_other_file(ablate, folder):
    flags = ["--data", "pairs.csv", "--good", "good", "--bad", "bad", "--items", "pairs.csv"]
    assert "name another file" in ablate("evaluate", "out/runs/short/seed-0", *flags, status=2, cwd=folder).stderr
