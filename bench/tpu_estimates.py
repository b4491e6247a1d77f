"""BERT-base's training step, compiled for a TPU v5e. These are the compiler's estimates: nothing runs."""

import json

from contest import JAX
from harness import Bench, Row, measure, speed_row
from pretrained import LENGTH, FineTuning, comments, jigsaw, long_comments

BATCH_SIZE = 32
# An epoch of the whole Jigsaw set. A run's length decides how many batch heights are worth a compile.
STEPS = 223_549 // BATCH_SIZE
# libtpu would call out for Google's metadata server.
NO_NETWORK = ["unshare", "--map-root-user", "--net"]
OFF_A_TPU = {
    "TPU_SKIP_MDS_QUERY": 1,
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": 0,
    "TPU_LOG_DIR": "disabled",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": 1,
    "JAX_PLATFORMS": "cpu",
}


def estimate(name: str, work: FineTuning, target: float) -> Row:
    bench = work.bench
    plan = [bench.binary, "plan", work.study(steps=STEPS, precision="bf16"), "--on", "v5litepod-1", "--json"]
    [ours] = json.loads(measure([*NO_NETWORK, *plan, "--out", bench.scratch / "plan"], {}).output)["variants"]
    job = work.job(action="tpu_cycles", device="tpu", precision="bf16") | JAX.options
    libtpu = {"TPU_LIBRARY_PATH": bench.plugins / "tpu/libtpu/libtpu.so"}
    theirs = measure([*NO_NETWORK, *bench.peer_command("jax_bert.py", **job)], OFF_A_TPU | libtpu).json()["cycles"]
    cycles = ours["estimated_step_cycles"]
    note = (
        f"the compiler's estimated cycles for an example, not a measured time; bf16, batch {BATCH_SIZE}, with the "
        f"update; ours is the mean over {ours['programs'] - 2} batch height(s), and the peer is JAX"
    )
    each = f"{cycles / BATCH_SIZE / 1e6:.3f} M", f"{theirs / BATCH_SIZE / 1e6:.3f} M"
    return speed_row(f"tpu estimate, {name}", *each, theirs / cycles, target, None, note)


def estimates(bench: Bench) -> list[Row]:
    measure([bench.binary, "backend", "install", "tpu"], {})
    rows = jigsaw(bench)
    real = estimate("finetune", FineTuning(bench, comments(bench, rows, rows[:8]), BATCH_SIZE), 2)
    rows = long_comments(bench, LENGTH, 4 * BATCH_SIZE)
    return [real, estimate("full-rows", FineTuning(bench, comments(bench, rows, rows[:8]), BATCH_SIZE), 1)]
