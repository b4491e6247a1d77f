"""`task: embed` against Transformers, the losses of Sentence Transformers as PyTorch computes them, and SciPy."""

import json

import numpy as np
import pytest
import scipy.stats
import torch
import transformers
from checkpoints import column, json_lines, make, random_rows, read_json, write_rows, write_study
from torch.nn import functional

STEPS, BATCH, LR = 5, 6, 3e-3
# The last batch is short, so that its padding could be taken for a negative.
PAIRS = [
    {"text": row["text"], "second": row["second"]} for row in random_rows("regress", STEPS * BATCH - 2, pairs=True)
]
# Many ties among the scores.
SCORED = [pair | {"label": i * 7 % 6} for i, pair in enumerate(PAIRS)]
TRAIN = {"epochs": 1, "batch_size": BATCH, "lr": LR, "weight_decay": 0, "schedule": "constant", "warmup": 0, "clip": 0}
TRAIN |= {"optimizer": "sgd", "momentum": 0, "precision": "f32"}


class Encoder:
    def __init__(self, folder, pooling="mean", max_length=None):
        self.model = transformers.AutoModel.from_pretrained(folder).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.pooling, self.max_length = pooling, max_length

    def embed(self, rows, key):
        vectors = []
        for row in rows:
            tokens = self.tokenizer(row[key], truncation=True, max_length=self.max_length, return_tensors="pt")
            states = self.model(**tokens).last_hidden_state[0]
            vectors.append({"mean": states.mean(0), "cls": states[0], "lasttoken": states[-1]}[self.pooling])
        return functional.normalize(torch.stack(vectors))

    def cosines(self, rows):
        return self.embed(rows, "text") @ self.embed(rows, "second").T

    def loss(self, rows, scale=20):
        if "label" in rows[0]:
            return functional.mse_loss(self.cosines(rows).diag(), torch.tensor([row["label"] / 5 for row in rows]))
        return functional.cross_entropy(scale * self.cosines(rows), torch.arange(len(rows)))

    def train(self, rows, **options):
        optimizer = torch.optim.SGD(self.model.parameters(), lr=LR)
        for start in range(0, len(rows), BATCH):
            loss = self.loss(rows[start : start + BATCH], **options)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return make(tmp_path_factory.mktemp("bert"), "bert", None)


def with_modules(folder, pooling, kinds=("Transformer", "Pooling"), **encoder):
    modules = [
        {"path": f"{i}_{kind}" * (i > 0), "type": f"sentence_transformers.{kind}"} for i, kind in enumerate(kinds)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (folder / "sentence_bert_config.json").write_text(json.dumps(encoder))
    return folder


def ask(ablate, command, model, rows, scratch, *flags, **options):
    file = write_rows(scratch / "rows.jsonl", rows)
    return ablate(command, model, "--data", file, "--text-pair", "second", *flags, **options)


def test_minilm_scores_on_sts_b_what_is_published(ablate, data_dir):
    flags = ["--task", "embed", "--text", 1, "--text-pair", 2, "--label", 3, "--json"]
    file = data_dir / "stsb/stsb-en-test.csv"
    scores = json.loads(ablate("evaluate", "sentence-transformers/all-MiniLM-L6-v2", "--data", file, *flags).stdout)
    assert scores["examples"] == 1379
    assert scores["spearman"] == pytest.approx(0.820, abs=5e-4)


@pytest.mark.parametrize(
    ("rows", "train", "flags"),
    [
        (SCORED, {"micro_batch_size": 4}, []),
        (PAIRS, {}, []),
        (PAIRS, {"parallel": "data", "embed.scale": 5}, ["--devices", 2]),
    ],
    ids=["cosine", "in-batch", "in-batch-on-two-devices"],
)
def test_training_follows_pytorch(ablate, bert, tmp_path, rows, train, flags):
    study = write_study(tmp_path, "embed", rows, {"from": str(bert)}, TRAIN | train)
    ablate("run", study, "--out", tmp_path / "out", *flags)
    run = tmp_path / "out/runs/baseline/seed-0"
    theirs = Encoder(bert)
    losses = list(theirs.train(rows, scale=train.get("embed.scale", 20)))
    assert column(run / "metrics.csv", "loss") == pytest.approx(losses, rel=1e-4)

    assert "as BertModel" in ablate("export", run, tmp_path / "export").stdout
    assert read_json(tmp_path / "export/1_Pooling/config.json")["pooling_mode_mean_tokens"]
    with torch.no_grad():
        np.testing.assert_allclose(Encoder(tmp_path / "export").cosines(rows), theirs.cosines(rows), atol=1e-5)


def test_scores_are_scipys_and_ranks_are_among_the_whole_file(ablate, bert, tmp_path):
    def evaluate(rows):
        return json.loads(ask(ablate, "evaluate", bert, rows, tmp_path, "--task", "embed", "--json").stdout)

    theirs = Encoder(bert)
    # A repeated pair ties in its cosine too.
    scored = [*SCORED, SCORED[0] | {"label": 3}]
    lines = json_lines(ask(ablate, "predict", bert, scored, tmp_path, "--task", "embed"))
    cosines, labels = [line["cosine"] for line in lines], [row["label"] for row in scored]
    np.testing.assert_allclose(cosines, theirs.cosines(scored).diag().detach(), atol=1e-5)
    expected = {"examples": len(scored), "loss": theirs.loss(scored).item()}
    expected |= {
        "pearson": scipy.stats.pearsonr(labels, cosines)[0],
        "spearman": scipy.stats.spearmanr(labels, cosines)[0],
    }
    assert evaluate(scored) == pytest.approx(expected, abs=1e-4)

    # A copy of the right text is no rival.
    pairs = [*PAIRS, PAIRS[0]]
    table = theirs.cosines(pairs).detach()
    rivals = torch.tensor([[a["second"] != b["second"] for b in pairs] for a in pairs])
    ranks = 1 + ((table >= table.diag()[:, None]) & rivals).sum(1).numpy()
    expected = {"loss": theirs.loss(pairs).item(), "accuracy": np.mean(ranks == 1), "mrr": np.mean(1 / ranks)}
    assert evaluate(pairs) == pytest.approx(expected | {"examples": len(pairs)}, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "pooling", "settings"),
    [("roberta", "cls", {"pooling_mode_cls_token": True}), ("llama", "lasttoken", {"pooling_mode": "lasttoken"})],
)
def test_a_folders_pooling_and_length_are_followed(ablate, tmp_path, family, pooling, settings):
    folder = with_modules(make(tmp_path / "model", family, None), settings, max_seq_length=7, do_lower_case=True)
    theirs = Encoder(folder, pooling, 7)
    result = ask(ablate, "predict", folder, PAIRS, tmp_path, "--task", "embed")
    assert "cut to 7 tokens" in result.stderr
    assert "does not follow do_lower_case" in result.stderr
    alone = json_lines(ablate("predict", folder, "--data", tmp_path / "rows.jsonl", "--task", "embed"))
    for lines, name, key in [(json_lines(result), "pair_embedding", "second"), (alone, "embedding", "text")]:
        np.testing.assert_allclose([line[name] for line in lines], theirs.embed(PAIRS, key).detach(), atol=1e-5)


def test_other_modules_are_refused(ablate, tmp_path):
    def refusal(*modules):
        model = with_modules(folder, *modules)
        return ask(ablate, "evaluate", model, SCORED, tmp_path, "--task", "embed", status=2).stderr

    folder = make(tmp_path / "model", "bert", None)
    assert 'pools by ["max"]' in refusal({"pooling_mode_max_tokens": True})
    assert "a module 'Dense'" in refusal({}, ["Transformer", "Pooling", "Dense"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("train.micro_batch_size=3", "in-batch negatives are those of a whole step"),
        ("train.batch_size=1", "has no in-batch negatives"),
        ("train.embed.loss=cosine", "the cosine loss needs scores"),
        ("data.label=scroe", "no file has the column 'scroe'"),
        ("compare.metric=spearman", "no metric 'spearman' on a split without labels"),
        ("model.head.layers=[8]", "task embed has no head"),
        ("knockouts.heads.with=zero", "use model.remove in a study"),
    ],
)
def test_what_cannot_work_is_refused(ablate, tmp_path, changes, message):
    study = write_study(tmp_path, "embed", PAIRS, {"layers": 1, "width": 16}, TRAIN)
    assert message in ablate("plan", study, "--set", changes, status=2).stderr


def test_evaluate_finds_the_trained_column_and_never_takes_it_for_a_mistyped_one(ablate, tmp_path):
    rows = [pair | {"score": number % 6} for number, pair in enumerate(PAIRS)]
    study = write_study(tmp_path, "embed", rows, {"layers": 1, "width": 16}, TRAIN)
    ablate("run", study, "--out", tmp_path / "out", "--set", "data.label=score")
    run = tmp_path / "out/runs/baseline/seed-0"
    assert "spearman" in ask(ablate, "evaluate", run, rows, tmp_path).stdout
    assert "scroe" in ask(ablate, "evaluate", run, rows, tmp_path, "--label", "scroe", status=2).stderr


def test_pairs_with_low_scores_are_not_taken_for_matches(ablate, tmp_path):
    study = write_study(tmp_path, "embed", SCORED, {"layers": 1, "width": 16}, TRAIN)
    refusal = ablate("plan", study, "--set", "train.embed.loss=in_batch_negatives", status=2).stderr
    assert "takes every pair as a match" in refusal


def test_a_starter_trains_on_pairs_and_is_judged_on_scores(ablate, tmp_path):
    write_rows(tmp_path / "pairs.jsonl", PAIRS)
    write_rows(tmp_path / "scored.jsonl", SCORED)
    ablate("init", "study.yaml", "--data", "pairs.jsonl", "--task", "embed", "--text-pair", "second", cwd=tmp_path)
    sets = ["data.test=scored.jsonl", "compare.metric=spearman", "model.layers=1", "model.width=16", "seeds=2"]
    ablate("run", "study.yaml", "--out", "out", *(word for key in sets for word in ("--set", key)), cwd=tmp_path)
    run = tmp_path / "out/runs/no-positions/seed-1"
    result = read_json(run / "result.json")
    assert list(result["validation"]) == ["loss", "accuracy", "mrr"]
    scores = [column(run / "predictions.csv", name) for name in ("label_score", "prediction_score")]
    assert result["test"]["spearman"] == pytest.approx(scipy.stats.spearmanr(*scores)[0])
    page = (tmp_path / "out/report.html").read_text()
    assert "among those of the step" in page
    assert "does worst on, against the baseline" in page
