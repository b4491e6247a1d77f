"""A whole study of small models trained from scratch on emotion."""

import json
import math
from pathlib import Path
from statistics import mean

from contest import BF16, EAGER, Peer, fastest
from harness import Bench, Json, Row, lone_row, memory_row, share_of_peak, speed_row

VARIANTS: Json = {
    "no-positions": {"model.position": "none"},
    "no-attention": {"model.remove": ["layers.*.attention"]},
    "swiglu": {"model.ffn": "swiglu", "match": "parameters"},
    "relu": {"model.ffn": "relu"},
    "rms-norm": {"model.norm": "rms"},
}


def read_result(run: Path) -> Json:
    return json.loads((run / "result.json").read_text())


def study(bench: Bench) -> list[Row]:
    count, seeds = (6, 1) if bench.quick else (6, 8) if bench.on_gpu else (4, 2)
    variants = dict(list(VARIANTS.items())[: (count // 2 if bench.brief else count) - 1])
    return race_study(bench, "study", variants, seeds, 4 if bench.on_gpu else 4.5)


def race_study(
    bench: Bench, name: str, changes: Json, seeds: int, target: float, named_peer: Peer | None = None
) -> list[Row]:
    """The baseline and a variant for each of `changes`, against the fastest peer unless one is named."""
    layers, width = (4, 256) if bench.on_gpu else (2, 128)
    variants = len(changes) + 1
    files = {split: bench.data / f"emotion/{split}.jsonl" for split in ("train", "validation", "test")}
    if bench.quick:
        layers = 1
        files = {
            split: bench.write_lines(path.name, bench.read_lines(f"emotion/{path.name}")[:256])
            for split, path in files.items()
        }
    train = {"epochs": 3, "batch_size": 64, "lr": 1e-3, "weight_decay": 0.01}
    path = bench.write_study(
        data=files | {"text": "text", "label": "label", "max_length": 64},
        model={"layers": layers, "width": width, "heads": 4},
        train=train | {"precision": bench.precision},
        seeds=seeds,
        variants=changes,
    )
    out = bench.scratch / "out"
    ours = bench.ablate("run", path, "--out", out, *bench.one_card, **bench.cold_caches())
    folders = [out / "runs" / variant for variant in ["baseline", *changes]]
    runs = [folder / f"seed-{seed}" for folder in folders for seed in range(seeds)]
    results = [read_result(run) for run in runs]
    work = f"{variants} variants × {seeds} seeds, whole process, cold caches"
    if bench.alone:
        return [lone_row(name, f"{ours.seconds:.1f} s", f"{work}; {share_of_peak(runs)}")]
    job: Json = {"models": [folder / "seed-0/model" for folder in folders], "seeds": seeds, "max_length": 64}
    job |= files | train

    def trial(peer: Peer) -> float:
        untimed, timed = (1, 1) if bench.quick or peer is BF16 else (10, 200 if bench.on_gpu else 20)
        times = peer.run(bench, "study", cold=True, action="steps", untimed=untimed, timed=timed, **job).json()
        return variants * (times["compile_seconds"] + seeds * results[0]["steps"] * times["seconds"])

    what = "the study by the baseline's compile and a few of its steps"
    peer, trials = (named_peer, "there was no trial") if named_peer else fastest(bench, trial, what)
    if not bench.on_gpu and not bench.only_peer and not named_peer:
        trials += f"; {BF16.name} {trial(BF16):.3g} s"
    theirs = peer.run(bench, "study", cold=True, action="study", **job)

    losses = [mean(run["loss"] for run in side) for side in ([each["test"] for each in results], theirs.json()["runs"])]
    agrees = math.isclose(*losses, rel_tol=0.3 if bench.quick else 0.05)
    rescored = EAGER.run(bench, "study", action="score_our_weights", **job).json()["losses"]
    gap = max(abs(run["validation"]["loss"] - loss) for run, loss in zip(results[::seeds], rescored, strict=True))
    note = (
        f"{work}; the peer is {peer.name}, and is given the vocabulary; mean test loss {losses[0]:.3f}, peer "
        f"{losses[1]:.3f}; with our weights PyTorch's validation losses differ by at most {gap:.1e}; {trials}; "
        f"{share_of_peak(runs)}"
    )
    row = speed_row(
        name,
        f"{ours.seconds:.1f} s",
        f"{theirs.seconds:.1f} s",
        theirs.seconds / ours.seconds,
        target,
        agrees and gap <= bench.loss_tolerance,
        note,
    )
    return [row] if bench.on_gpu else [row, memory_row("study memory", ours.peak_bytes, 1.5)]
