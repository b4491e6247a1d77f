"""The peers that may train a model, and a brief trial that finds the fastest."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

from harness import Bench, BenchError, Finished, Json


@dataclass(frozen=True)
class Peer:
    name: str
    framework: str
    options: Json

    def run(self, bench: Bench, work: str, *, cold: bool = False, **job: object) -> Finished:
        return bench.peer(f"{self.framework}_{work}.py", cold=cold, **(job | self.options))


EAGER = Peer("eager PyTorch", "torch", {})
COMPILED = Peer("torch.compile", "torch", {"compiled": True})
# Its generator is XLA's own, which is faster than JAX's default.
JAX = Peer("JAX", "jax", {"generator": "rbg"})
JAX_CUDNN = Peer("JAX with cuDNN", "jax", JAX.options | {"cudnn": True})
BF16 = Peer("eager PyTorch in bf16", "torch", {"precision": "bf16"})
PEERS = {"eager": EAGER, "compiled": COMPILED, "jax": JAX, "jax-cudnn": JAX_CUDNN}


def fastest(bench: Bench, trial: Callable[[Peer], float], what: str) -> tuple[Peer, str]:
    """The winner, and a note of each one's seconds in the trial, which are infinite if it failed."""
    if bench.only_peer:
        return PEERS[bench.only_peer], "the peer was named, so there was no trial"
    peers = [peer for peer in PEERS.values() if bench.on_gpu or peer is not JAX_CUDNN]
    seconds = {}
    for peer in peers:
        try:
            seconds[peer.name] = trial(peer)
        except BenchError as error:
            print(f"bench: {peer.name} failed: {error}", file=sys.stderr)
            seconds[peer.name] = math.inf
        print(f"bench: trial of {peer.name}: {seconds[peer.name]:.3g} s", file=sys.stderr, flush=True)
    listing = ", ".join(f"{name} {value:.3g} s" for name, value in seconds.items())
    return min(peers, key=lambda peer: seconds[peer.name]), f"{what}: {listing}"
