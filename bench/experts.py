"""A step with eight experts, two of them active, beside that of a dense FFN as wide as two."""

import json
from statistics import mean

from harness import Bench, Json, Row, column
from language_models import SMALL, TINY, prepare

TARGET = 1.5
FFNS: dict[str, Json] = {"gelu": {"ffn": "gelu"}, "swiglu": {"ffn": "swiglu", "bias": False}}


def steps(bench: Bench) -> list[Row]:
    untimed, timed = (1, 2) if bench.quick else (5, 30) if bench.on_gpu else (2, 8)
    work = prepare(bench, SMALL, 8, 256, untimed + timed)
    study = json.loads(work.study.read_text())
    neurons = (TINY if bench.quick else SMALL)["model.ffn_width"]
    sparse = {"ffn_width": neurons // 2, "experts": {"count": 8, "active": 2}}

    def time_steps(changes: Json) -> tuple[float, float]:
        """Seconds a step, and how busy the busiest expert was."""
        seconds, run = bench.time_steps(bench.write_study(**study | {"model": study["model"] | changes}), untimed)
        return seconds, max(column(run, "max_expert_load")) if "experts" in changes else 1

    rows = []
    for name, ffn in FFNS.items():
        # The sides take turns, since a shared machine's speed drifts.
        turns = [(*time_steps(ffn | sparse), time_steps(ffn)[0]) for _ in range(bench.rounds)]
        ours, load, dense = (mean(values) for values in zip(*turns, strict=True))
        ratios = ", ".join(f"{turn[0] / turn[2]:.2f}×" for turn in turns)
        note = (
            f"a step of {work.shape}, mean of {timed} in each round ({ratios}); an expert has {neurons // 2} neurons, "
            f"and the peer is ablate with a dense FFN of {neurons}; an expert had up to {load:.1f}× an even load"
        )
        target, met = ("", None) if bench.on_gpu else (f"≤ {TARGET}×", ours <= TARGET * dense)
        rows.append(Row(f"experts-{name}", f"{ours:.3g} s", f"{dense:.3g} s", ours / dense, target, met, None, note))
    return rows
