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
    layers, width, variants, seeds = (4, 256, 6, 8) if bench.on_gpu else (2, 128, 4, 2)
    files = {split: bench.data / f"emotion/{split}.jsonl" for split in ("train", "validation", "test")}
    if bench.quick:
        layers, variants, seeds = 1, 6, 1
        files = {
            split: bench.write_lines(path.name, bench.read_lines(f"emotion/{path.name}")[:256])
            for split, path in files.items()
        }
    if bench.brief:
        variants //= 2
    train = {"epochs": 3, "batch_size": 64, "lr": 1e-3, "weight_decay": 0.01}
    path = bench.write_study(
        data=files | {"text": "text", "label": "label", "max_length": 64},
        model={"layers": layers, "width": width, "heads": 4},
        train=train | {"precision": bench.precision},
        seeds=seeds,
        variants=dict(list(VARIANTS.items())[: variants - 1]),
    )
    out = bench.scratch / "out"
    ours = bench.ablate("run", path, "--out", out, *bench.one_card, **bench.cold_caches())
    folders = [out / "runs" / name for name in ["baseline", *VARIANTS][:variants]]
    runs = [folder / f"seed-{seed}" for folder in folders for seed in range(seeds)]
    results = [read_result(run) for run in runs]
    work = f"{variants} variants × {seeds} seeds, whole process, cold caches"
    if bench.alone:
        return [lone_row("study", f"{ours.seconds:.1f} s", f"{work}; {share_of_peak(runs)}")]
    job: Json = {"models": [folder / "seed-0/model" for folder in folders], "seeds": seeds, "max_length": 64}
    job |= files | train

    def trial(peer: Peer) -> float:
        untimed, timed = (1, 1) if bench.quick or peer is BF16 else (10, 200 if bench.on_gpu else 20)
        times = peer.run(bench, "study", cold=True, action="steps", untimed=untimed, timed=timed, **job).json()
        return variants * (times["compile_seconds"] + seeds * results[0]["steps"] * times["seconds"])

    peer, trials = fastest(bench, trial, "the study by the baseline's compile and a few of its steps")
    if not bench.on_gpu and not bench.only_peer:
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
        "study",
        f"{ours.seconds:.1f} s",
        f"{theirs.seconds:.1f} s",
        theirs.seconds / ours.seconds,
        4 if bench.on_gpu else 4.5,
        agrees and gap <= bench.loss_tolerance,
        note,
    )
    return [row] if bench.on_gpu else [row, memory_row("study memory", ours.peak_bytes, 1.5)]
