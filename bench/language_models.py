"""A causal language model's step on full rows, from random weights and without dropout: its speed and its memory."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

from contest import Peer, fastest
from harness import Bench, Json, Row, column, lone_row, memory_row, share_of_peak, speed_row, uninterrupted
from made_up import Language

TINY = {"vocabulary": 300, "model.layers": 1, "model.width": 32, "model.heads": 2, "model.ffn_width": 128}
SMALL = {"vocabulary": 8000, "model.layers": 4, "model.width": 256, "model.heads": 4, "model.ffn_width": 1024}
GPT2 = {"vocabulary": 50257, "model.layers": 12, "model.width": 768, "model.heads": 12, "model.ffn_width": 3072}
SETTINGS = {"lr": 1e-4, "weight_decay": 0.01}


@dataclass(frozen=True)
class Training:
    """One job, in the words of each side."""

    study: Path
    job: Json
    shape: str


def prepare(bench: Bench, size: Json, batch_size: int, length: int, steps: int, ffn: str = "gelu") -> Training:
    """Writes the model from which both sides start, and their text."""
    if bench.quick:
        size, batch_size, length = TINY, min(batch_size, 2), length // 16
    language, model = Language(size["vocabulary"]), bench.scratch / "model"
    model.mkdir()
    language.write_tokenizer(model)
    design = {"task": "causal_lm", "max_length": length, "model.position": "learned", "model.ffn": ffn}
    bench.peer("lm_weights.py", folder=model, architecture=size | design | {"model.dropout": 0})
    data = {"train": bench.scratch / "train.txt", "validation": bench.scratch / "validation.txt"}
    data["train"].write_text(language.text(steps * batch_size * length + 1))
    data["validation"].write_text(language.text(min(length, 256)))
    train = SETTINGS | {"batch_size": batch_size}
    study = bench.write_study(
        task="causal_lm",
        data=data | {"max_length": length},
        model={"from": model},
        train=train | uninterrupted(steps) | {"precision": bench.precision},
    )
    job = train | {"action": "steps", "models": [model], "corpus": data["train"], "max_length": length}
    shape = (
        f"{size['model.layers']} layers of width {size['model.width']}, {size['vocabulary']:,} words, "
        f"{batch_size} × {length:,} tokens, {bench.precision}"
    )
    return Training(study, job, shape)


def race(
    bench: Bench, name: str, target: float | None, size: Json, batch_size: int, length: int, ffn: str = "gelu"
) -> Row:
    """The sides take turns, since a shared machine's speed drifts. They must have the same loss at every step."""
    untimed, timed = (1, 2) if bench.quick else (5, 30) if bench.on_gpu else (2, 8)
    work = prepare(bench, size, batch_size, length, untimed + timed, ffn)
    if bench.alone:
        seconds, run = bench.time_steps(work.study, untimed)
        return lone_row(name, f"{seconds:.3g} s", f"a step of {work.shape}, mean of {timed}; {share_of_peak([run])}")

    def trial(peer: Peer) -> float:
        return peer.run(bench, "lm", untimed=untimed, timed=timed // 2, **work.job).json()["seconds"]

    peer, trials = fastest(bench, trial, "a step")
    our_seconds, peer_seconds = [], []
    for _ in range(bench.rounds):
        seconds, run = bench.time_steps(work.study, untimed)
        theirs = peer.run(bench, "lm", untimed=untimed, timed=timed, **work.job).json()
        our_seconds.append(seconds)
        peer_seconds.append(theirs["seconds"])

    losses = column(run, "loss")
    gaps = [abs(our - their) for our, their in zip(losses, theirs["losses"], strict=True)]
    turns = ", ".join(f"{their / our:.2f}×" for our, their in zip(our_seconds, peer_seconds, strict=True))
    note = (
        f"a step of {work.shape}, mean of {timed} in each round ({turns}), without compiling; the peer is {peer.name}; "
        f"the loss goes from {losses[0]:.3f} to {losses[-1]:.3f}, and at no step do the sides differ by more than "
        f"{max(gaps):.1e}; {trials}; {share_of_peak([run])}"
    )
    ours, others = mean(our_seconds), mean(peer_seconds)
    agrees = all(gap <= bench.loss_tolerance for gap in gaps)
    return speed_row(name, f"{ours:.3g} s", f"{others:.3g} s", others / ours, target, agrees, note)


def short_rows(bench: Bench) -> list[Row]:
    return [race(bench, "lm-256", None if bench.on_gpu else 1.25, SMALL, 8, 256)]


def long_row(bench: Bench) -> list[Row]:
    return [race(bench, "lm-2048", None if bench.on_gpu else 1.35, SMALL, 1, 2048)]


def gpt2(bench: Bench) -> list[Row]:
    return [race(bench, "gpt2", 1.1, GPT2, 16, 1024, ffn="gelu_tanh")]


def bf16(bench: Bench) -> list[Row]:
    if not re.search(r"\b(avx512|amx)_bf16\b", Path("/proc/cpuinfo").read_text()):
        return [Row("lm-bf16", "not run", "", None, "≥ 1×", None, None, "this processor has no bf16 instructions")]
    return [race(replace(bench, precision="bf16"), "lm-bf16", 1, SMALL, 8, 256)]


def memory(bench: Bench) -> list[Row]:
    steps = 2
    work = prepare(bench, SMALL, 1, 16384, steps)
    flags, caches = [work.study, "--out", bench.scratch / "out", "--devices", 1], bench.cold_caches()
    ours = bench.ablate("run", *flags, **caches)
    [plan] = bench.ablate("plan", *flags, "--json", **caches).json()["variants"]
    note = f"{steps} steps of {work.shape}, compiling and saving included, in {ours.seconds:.0f} s"
    bound, planned = 1.5 * plan["memory"] + 400e6, f"{plan['memory'] / 1e9:.2f} GB"
    return [
        memory_row("lm-memory", ours.peak_bytes, 3, note),
        memory_row("lm-memory by plan", ours.peak_bytes, round(bound / 1e9, 2), f"1.5 × plan's {planned}, plus 0.4 GB"),
    ]
