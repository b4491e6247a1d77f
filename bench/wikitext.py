"""A whole study of language models: examples/wikitext2.yaml."""

import json
import math
from pathlib import Path
from statistics import mean

from contest import EAGER, Peer, fastest
from from_scratch import read_result
from harness import Bench, Row, lone_row, share_of_peak, speed_row

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/wikitext2.yaml"
QUICK = ["seeds=1", "model.layers=1", "model.width=32", "train.steps=4", "data.max_length=64", "data.vocabulary=300"]
QUICK += ["data.validation=0.001", "data.test=0.001"]


def study(bench: Bench) -> list[Row]:
    corpus, out = bench.data / "wikitext2/test.txt", bench.scratch / "out"
    settings = [f"data.train={json.dumps(str(corpus))}", f"train.precision={bench.precision}"]
    flags = [word for setting in settings + (QUICK if bench.quick else []) for word in ("--set", setting)]
    ours = bench.ablate("run", EXAMPLE, "--out", out, *flags, *bench.one_card, **bench.cold_caches())
    variants = [sorted(folder.glob("seed-*")) for folder in sorted(out.glob("runs/*"))]
    runs, seeds = [run for variant in variants for run in variant], len(variants[0])
    results, config = list(map(read_result, runs)), json.loads((runs[0] / "config.json").read_text())["config"]
    work = (
        f"{len(variants)} variants × {seeds} seeds, each {config['train.steps']} steps of "
        f"{config['train.batch_size']} × {config['data.max_length']:,} tokens, whole process, cold caches"
    )
    if bench.alone:
        return [lone_row("wikitext", f"{ours.seconds:.1f} s", f"{work}; {share_of_peak(runs)}")]

    job = {key: config[f"train.{key}"] for key in ("steps", "batch_size", "lr", "weight_decay")}
    job |= {key: float(config[f"data.{key}"]) for key in ("validation", "test")}
    job |= {"max_length": config["data.max_length"], "corpus": corpus, "seeds": seeds}
    job["models"] = [variant[0] / "model" for variant in variants]

    def trial(peer: Peer) -> float:
        untimed, timed = (1, 1) if bench.quick else (3, 100 if bench.on_gpu else 12)
        times = peer.run(bench, "lm", cold=True, action="steps", untimed=untimed, timed=timed, **job).json()
        # A second variant shares most of its kernels with the first, so counting a compile for each would be unfair.
        return times["compile_seconds"] + len(runs) * job["steps"] * times["seconds"]

    peer, trials = fastest(bench, trial, "the study by one compile and a few of the baseline's steps")
    theirs = peer.run(bench, "lm", cold=True, action="study", **job)

    losses = mean(each["test"]["loss"] for each in results), mean(run["test"] for run in theirs.json()["runs"])
    rescored = EAGER.run(bench, "lm", action="score_our_weights", **job).json()["losses"]
    gap = max(abs(run["validation"]["loss"] - loss) for run, loss in zip(results[::seeds], rescored, strict=True))
    # The two sides draw other weights and other windows.
    agrees = math.isclose(*losses, rel_tol=0.02) and gap <= bench.loss_tolerance
    note = (
        f"{work}; the peer is {peer.name}, and is given the vocabulary; mean test loss {losses[0]:.3f}, peer "
        f"{losses[1]:.3f}; with our weights PyTorch's validation losses differ by at most {gap:.1e}; {trials}; "
        f"{share_of_peak(runs)}"
    )
    times = f"{ours.seconds:.1f} s", f"{theirs.seconds:.1f} s", theirs.seconds / ours.seconds
    return [speed_row("wikitext", *times, 1, agrees, note)]
