"""A step of a model without attention at several lengths, which should take the same time for each token."""

from statistics import median

from harness import Bench, Row, uninterrupted

LENGTHS = (1024, 2048, 4096, 8192)
MODEL = {"layers": 2, "width": 256, "heads": 4, "ffn_width": 512, "position": "none", "dropout": 0}
TINY = {"layers": 1, "width": 32, "heads": 2, "ffn_width": 32}
# Of the time for a token. Longer rows fit the processor's caches less well.
MOST_GROWTH = 1.25


def step_seconds(bench: Bench, mixing: str, length: int) -> float:
    """Of one example, on generated data whose few answers leave the time to the layers."""
    untimed, timed = (1, 2) if bench.quick else (5, 30) if bench.on_gpu else (2, 6)
    study = bench.write_study(
        task="causal_lm",
        data={"synthetic": "selective_copy", "vocabulary": 16, "examples": 24, "max_length": length},
        model=MODEL | {"mixing": mixing} | (TINY if bench.quick else {}),
        train=uninterrupted(untimed + timed) | {"batch_size": 1, "precision": bench.precision},
    )
    return bench.time_steps(study, untimed)[0]


def growth(bench: Bench, mixing: str) -> Row:
    """The lengths take turns, since a shared machine's speed drifts."""
    lengths = (64, 128) if bench.quick else LENGTHS
    rounds = [[step_seconds(bench, mixing, length) for length in lengths] for _ in range(bench.rounds)]
    seconds = [median(turns) for turns in zip(*rounds, strict=True)]
    each_token = [step / length for step, length in zip(seconds, lengths, strict=True)]
    ratio = each_token[-1] / min(each_token)
    steps = ", ".join(f"{step:.3g} s at {length:,}" for step, length in zip(seconds, lengths, strict=True))
    note = (
        f"the time for a token at {lengths[-1]:,}, over the least at any length; a step of one example in "
        f"{bench.precision} takes {steps} tokens"
    )
    return Row(
        f"length: {mixing}", f"{seconds[-1]:.3g} s", "", ratio, f"≤ {MOST_GROWTH}×", ratio <= MOST_GROWTH, None, note
    )


def linear(bench: Bench) -> list[Row]:
    return [growth(bench, mixing) for mixing in ("delta_net", "convolution")]
