"""gpu_parts.py PART DEVICE: one part of the GPU check. It prints what it measured, and fails if that is wrong.

The part `expect` writes the CPU's results into the bundle, since a GPU machine may have no plugin for its CPU.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BenchError, Finished, Json, as_text, column, measure

BUNDLE = Path(__file__).resolve().parent.parent
DATA, EXPECTED = BUNDLE / "data", BUNDLE / "expected"
ROWS = {"train": DATA / "rows.jsonl", "validation": DATA / "few-rows.jsonl", "tokenizer": "characters"}
ROWS |= {"max_length": 128, "long_rows": "truncate"}
# Wide weights make the attention sharp, so that a wrong mask shows.
TINY = {"layers": 2, "width": 32, "heads": 2, "init_std": 0.1}
TOLERANCES = {"f32": 1e-3, "bf16": 3e-2}
Curves = dict[str, list[float]]


@dataclass(frozen=True)
class Machine:
    device: str
    scratch: Path

    def command(self, *args: object) -> list[object]:
        return [BUNDLE / "bin/ablate", *args, "--device", self.device]

    def ablate(self, *args: object, **env: object) -> Finished:
        finished = measure(self.command(*args), env)
        print(finished.log, file=sys.stderr, flush=True)
        return finished

    def study(self, name: str, **study: object) -> list[object]:
        """The arguments that run it into the folder of that name."""
        path = self.scratch / f"{name}.yaml"
        path.write_text(json.dumps({"task": "causal_lm", "seeds": 1, "data": ROWS} | study, default=str))
        return ["run", path, "--out", self.scratch / name, "--devices", 1]

    def runs(self, name: str) -> dict[str, Path]:
        return {f"{run.parent.name} {run.name}": run for run in sorted(self.scratch.glob(f"{name}/runs/*/seed-*"))}

    def curves(self, name: str) -> Curves:
        """Of each run: the loss and the gradient's norm at each step, then the validation loss."""
        return {
            label: [
                *column(run, "loss"),
                *column(run, "gradient_norm"),
                read(run / "result.json")["validation"]["loss"],
            ]
            for label, run in self.runs(name).items()
        }


def read(path: Path) -> Json:
    return json.loads(path.read_text())


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise BenchError(otherwise)


def compare(found: Curves, wanted: Curves, against: str, precision: str) -> None:
    """A run whose name begins with bf16 is in that precision."""
    require(found.keys() == wanted.keys(), f"the runs are {list(found)}, not {list(wanted)}")
    wrong = []
    for label in wanted:
        tolerance = TOLERANCES["bf16" if label.startswith("bf16") else precision]
        gaps = [abs(ours / theirs - 1) for ours, theirs in zip(found[label], wanted[label], strict=True)]
        print(f"{label}: losses and gradient norms are within {max(gaps):.1e} of {against}; {tolerance:g} is allowed")
        if not all(gap <= tolerance for gap in gaps):
            wrong.append(label)
            print(f"{label}: {found[label]}\nagainst {wanted[label]}", file=sys.stderr)
    require(not wrong, f"too far from {against}: {', '.join(wrong)}")


def doctor(machine: Machine) -> None:
    print(machine.ablate("doctor").output, end="")


def demo(machine: Machine) -> None:
    seeds = ["--set", "seeds=1"] if machine.device == "cpu" else []
    machine.ablate("run", BUNDLE / "examples/demo.yaml", "--out", machine.scratch, *seeds)
    means = {row["name"]: row["mean"] for row in read(machine.scratch / "results.json")["variants"]}
    print("accuracy:", ", ".join(f"{name} {mean}" for name, mean in means.items()))
    require(
        means.pop("baseline") > 0.95 and max(means.values()) < 0.6, "the baseline, and it alone, must learn the task"
    )


def train_several_models(machine: Machine) -> Curves:
    """With dropout, which draws the same masks on every device. On a GPU the two seeds share a program."""
    long = {"data.train": DATA / "long.txt", "data.validation": 0.1, "data.max_length": 2048, "train.batch_size": 1}
    llama = {"model.position": "rotary", "model.norm": "rms", "model.ffn": "swiglu", "model.kv_heads": 1}
    variants = {
        "long": long | llama | {"model.mixing": ["attention", "window"], "model.window": 100, "model.dropout": 0},
        "bf16": {"train.precision": "bf16", "model.layers": 1},
    }
    train = {"steps": 4, "batch_size": 8, "precision": "f32"}
    machine.ablate(*machine.study("losses", model=TINY, train=train, seeds=2, variants=variants))
    return machine.curves("losses")


def losses(machine: Machine) -> None:
    compare(train_several_models(machine), read(EXPECTED / "losses.json"), "the CPU's", "f32")


def cudnn(machine: Machine) -> None:
    """Packed rows of an encoder and of a decoder. A rehearsal has the CPU's kernels in cuDNN's place."""
    on_gpu = machine.device == "gpu"
    # A smaller step would be left to the plain form.
    model = {"layers": 2, "width": 512, "heads": 8, "init_std": 0.04} if on_gpu else TINY | {"layers": 1}
    train = {"steps": 4, "batch_size": 128 if on_gpu else 4, "lr": 1e-5, "precision": "bf16"}
    study = {"task": "classify", "model": model | {"dropout": 0}, "variants": {"decoder": {"model.type": "decoder"}}}
    machine.ablate(*machine.study("fused", train=train, **study))
    machine.ablate(*machine.study("plain", train=train | {"fused_attention": False}, **study), ABLATE_PLAIN="all")
    for name, wanted in {"fused": on_gpu, "plain": False}.items():
        for label, run in machine.runs(name).items():
            used = read(run / "result.json")["hardware"]["cudnn_attention"]
            require(used == wanted, f"the {name} run {label} {'used' if used else 'did not use'} cuDNN's attention")
    compare(machine.curves("fused"), machine.curves("plain"), "plain attention's", "bf16")


def resume(machine: Machine) -> None:
    train = {"steps": 400, "batch_size": 2, "log_every": 20, "evaluate_every": 400, "precision": "f32"}
    study = {"model": TINY | {"layers": 1}, "train": train | {"checkpoint": {"every": 20}}}
    machine.ablate(*machine.study("whole", **study))
    arguments = machine.study("killed", **study)
    words, environment = as_text(machine.command(*arguments), {"ABLATE_LOG": "debug"})
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        reached = any(" step 50 at " in line for line in run.stderr or [])
        run.kill()
    require(reached, "the run to be killed ended before step 50")
    lines = [line for line in machine.ablate(*arguments).log.splitlines() if "goes on from step" in line]
    require(bool(lines), "the killed run did not go on from a checkpoint")
    print(lines[0])
    compare(machine.curves("killed"), machine.curves("whole"), "an undisturbed run's", "f32")


def sweep(machine: Machine) -> dict[str, float]:
    command = ["knockout", EXPECTED / "model", "--data", ROWS["validation"], "--text", "text", "--json"]
    result = machine.ablate(*command, "--each", "layers.*.heads.*,layers.*.ffn", "--with", "mean").json()
    return {"intact": result["baseline"]} | {site["site"]: site["value"] for site in result["sites"]}


def knockout(machine: Machine) -> None:
    found, wanted = sweep(machine), read(EXPECTED / "knockout.json")
    gaps = [abs(found[site] - loss) for site, loss in wanted.items()]
    effect = max(abs(loss - wanted["intact"]) for loss in wanted.values())
    print(
        f"{len(wanted) - 1} sites: losses are within {max(gaps):.1e} of the CPU's; the largest effect is {effect:.1e}"
    )
    require(all(gap < effect / 100 for gap in gaps), f"too far from the CPU's: {found}, against {wanted}")


def expect(machine: Machine) -> None:
    EXPECTED.mkdir()
    (EXPECTED / "losses.json").write_text(json.dumps(train_several_models(machine)))
    shutil.copytree(machine.scratch / "losses/runs/baseline/seed-0/model", EXPECTED / "model")
    (EXPECTED / "knockout.json").write_text(json.dumps(sweep(machine)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (doctor, demo, losses, cudnn, resume, knockout, expect)}
    with tempfile.TemporaryDirectory(prefix="ablate-check-") as scratch:
        try:
            parts[sys.argv[1]](Machine(sys.argv[2], Path(scratch)))
        except BenchError as error:
            sys.exit(str(error))
