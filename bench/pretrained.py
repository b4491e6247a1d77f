"""Benchmarks of published models: fine-tuning, its start and its memory."""

import csv
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from contest import BF16, Peer, fastest
from harness import Bench, Json, Row, lone_row, memory_row, seconds_until, share_of_peak, speed_row, uninterrupted

XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
LENGTH = 224


def jigsaw(bench: Bench) -> list[Json]:
    with (bench.data / "jigsaw/train_sample.csv").open(newline="") as file:
        return [{"text": row["comment_text"], "label": int(row["toxic"])} for row in csv.DictReader(file)]


def long_comments(bench: Bench, length: int, count: int) -> list[Json]:
    """Each fills a row of that length."""
    rows = [row for row in jigsaw(bench) if len(row["text"].split()) >= length]
    return [rows[i % len(rows)] for i in range(count)]


def comments(bench: Bench, train: list[Json], validation: list[Json], length: int = LENGTH) -> Json:
    return {
        "train": bench.write_lines("train.jsonl", train),
        "validation": bench.write_lines("validation.jsonl", validation),
        "max_length": length,
    }


def bert_classifier(bench: Bench, layers: int) -> Path:
    """BERT-base's first layers with a new head, so that both sides start from the same weights."""
    # A folder may change, so only what comes from the hub is kept.
    parent = bench.scratch if Path(bench.bert).is_dir() else bench.kept
    folder = parent / f"{bench.bert.replace('/', '--')[-100:]}-{layers}"
    if not folder.exists():
        partial = folder.with_name(folder.name + ".partial")
        bench.peer("torch_bert.py", action="add_head", model=bench.bert, layers=layers, folder=partial)
        partial.rename(folder)
    return folder


@dataclass(frozen=True)
class FineTuning:
    """One job, in the words of each side."""

    bench: Bench
    data: Json
    batch_size: int

    @property
    def settings(self) -> Json:
        return {"batch_size": self.batch_size, "lr": 2e-5, "weight_decay": 0.01}

    @property
    def model(self) -> Path:
        return bert_classifier(self.bench, 1 if self.bench.quick else 12)

    def study(self, **train: object) -> Path:
        train = self.settings | {"precision": self.bench.precision} | train
        return self.bench.write_study(data=self.data, model={"from": self.model}, train=train)

    def job(self, **extra: object) -> Json:
        return {"action": "steps", "model": self.model, "evaluates": False} | self.data | self.settings | extra


def race(name: str, work: FineTuning, untimed: int, timed: int, rounds: int, target: float) -> Row:
    """The sides take turns, since a shared machine's speed drifts."""
    bench = work.bench
    study = work.study(**uninterrupted(untimed + timed))
    if not bench.on_gpu:
        bench.ablate("plan", study, "--out", bench.scratch / "plan", "--devices", 1)  # compiles
    if bench.alone:
        seconds, run = bench.time_steps(study, untimed)
        note = f"a step of {work.batch_size} examples, mean of {timed}; {share_of_peak([run])}"
        return lone_row(name, f"{seconds:.3g} s", note)
    # On a CPU, the whole model would make the trial longer than the race.
    layers = 1 if bench.quick else 12 if bench.on_gpu else 2

    def trial(peer: Peer) -> float:
        steps = {"untimed": 1, "timed": 1} if peer is BF16 else {"untimed": untimed, "timed": max(1, timed // 2)}
        job = work.job(model=bert_classifier(bench, layers), **steps)
        return peer.run(bench, "bert", **job).json()["seconds"]

    peer, trials = fastest(bench, trial, f"a step of {layers} layers")
    # A processor without bf16 would take many minutes over a larger batch.
    if not bench.on_gpu and not bench.only_peer and work.batch_size <= 4:
        trials += f"; {BF16.name} {trial(BF16):.3g} s"
    our_seconds, peer_seconds = [], []
    for _ in range(rounds):
        seconds, run = bench.time_steps(study, untimed)
        theirs = peer.run(bench, "bert", **work.job(untimed=untimed, timed=timed, evaluates=True)).json()
        our_seconds.append(seconds)
        peer_seconds.append(theirs["seconds"])

    scoring = ["--data", work.data["validation"], "--text", "text", "--label", "label", "--json"]
    scoring += ["--max-length", work.data["max_length"], "--precision", bench.precision]
    gap = abs(bench.ablate("evaluate", work.model, *scoring).json()["loss"] - theirs["before"])
    after = json.loads((run / "result.json").read_text())["validation"]["loss"]
    # The two sides draw different dropout masks, so they end near each other, against how far both have come.
    agrees = gap <= bench.loss_tolerance and abs(after - theirs["after"]) <= 0.01 + abs(after - theirs["before"]) / 4
    note = (
        f"a step of {work.batch_size} examples, mean of {timed} in each of {rounds} round(s), without compiling; the "
        f"peer is {peer.name}; validation loss {theirs['before']:.3f} at the start (the sides differ by {gap:.1e}), "
        f"then {after:.3f}, peer {theirs['after']:.3f}; {trials}; {share_of_peak([run])}"
    )
    ours, others = mean(our_seconds), mean(peer_seconds)
    return speed_row(name, f"{ours:.3g} s", f"{others:.3g} s", others / ours, target, agrees, note)


def finetune(bench: Bench) -> list[Row]:
    # On a GPU the first epoch is untimed, so that both sides have met every shape.
    batches, untimed, timed = (3, 1, 2) if bench.quick else (72, 72, 144) if bench.on_gpu else (5, 1, 4)
    batch_size, rows = 4 if bench.quick else 32, jigsaw(bench)
    work = FineTuning(bench, comments(bench, rows[: batches * batch_size], rows[-8:]), batch_size)
    return [race("finetune", work, untimed, timed, 1, 2)]


def full_rows(bench: Bench) -> list[Row]:
    batch_size, length = (32, LENGTH) if bench.on_gpu else (4, 128)
    untimed, timed = (1, 2) if bench.quick else (10, 100) if bench.on_gpu else (2, 6)
    rows = long_comments(bench, length, (untimed + timed) * batch_size + 8)
    work = FineTuning(bench, comments(bench, rows[8:], rows[:8], length), batch_size)
    return [race("full-rows", work, untimed, timed, bench.rounds, 1.1 if bench.on_gpu else 1.35)]


def startup(bench: Bench) -> list[Row]:
    """Until the first step of fine-tuning starts: the model is loaded, the data is tokenized, a program is at hand."""
    batch_size, length = (32, LENGTH) if bench.on_gpu else (4, 128)
    rows = jigsaw(bench)
    work = FineTuning(bench, comments(bench, rows[8:], rows[:8], length), batch_size)
    study, peer = work.study(epochs=1), bench.peer_command("torch_bert.py", **work.job(untimed=1, timed=1))
    bench.ablate("plan", study, "--out", bench.scratch / "plan")  # compiles
    ours, theirs = [], []
    # The first round warms the caches.
    for _ in range(2 if bench.quick else 6):
        run = [bench.binary, "run", study, "--out", tempfile.mkdtemp(dir=bench.scratch), "--device", bench.device]
        ours.append(seconds_until(["step 1 starts", "step 1 at"], run, {"ABLATE_LOG": "debug"}))
        theirs.append(seconds_until(["step 1 starts", "step 2 starts"], peer, {}))
    (start, end), (peer_start, peer_end) = (map(median, zip(*side[1:], strict=True)) for side in (ours, theirs))
    note = (
        f"BERT-base from a folder and {len(rows):,} comments, median of {len(ours) - 1}, warm caches; that step, of "
        f"{batch_size} examples, ends after {end:.2f} s, and the peer's after {peer_end:.2f} s"
    )
    return [speed_row("startup", f"{start:.2f} s", f"{peer_start:.2f} s", peer_start / start, 5, None, note)]


def memory(bench: Bench) -> list[Row]:
    batch_size, layers = (2, 1) if bench.quick else (16, 12)
    rows = long_comments(bench, LENGTH, 3 * batch_size + 2)
    path = bench.write_study(
        data=comments(bench, rows[: 3 * batch_size], rows[-2:]) | {"labels": ["0", "1"]},
        model={"from": XLM_ROBERTA, "layers": layers, "head": {"one_logit": True}},
        train=uninterrupted(3) | {"batch_size": batch_size},
    )
    ours = bench.ablate("run", path, "--out", bench.scratch / "out", **bench.cold_caches())
    note = f"XLM-R base, 3 steps on {batch_size} full rows of {LENGTH} tokens, compiling and saving included"
    return [memory_row("memory", ours.peak_bytes, 12, note)]
