"""Times ablate beside PyTorch and JAX. The exit status is 1 if a benchmark fails or the two sides' results disagree."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import from_scratch
import knockouts
import pretrained
import reading
import reporting
import tpu_estimates
from contest import PEERS
from harness import Bench, BenchError, Row

ROOT = Path(__file__).resolve().parent.parent
BENCHMARKS = {
    "study": from_scratch.study,
    "finetune": pretrained.finetune,
    "full-rows": pretrained.full_rows,
    "startup": pretrained.startup,
    "tpu": tpu_estimates.estimates,
    "knockout": knockouts.knockout,
    "memory": pretrained.memory,
    "reading": reading.reading,
    "tracking": reporting.tracking,
    "report": reporting.report,
}
USUAL = {
    "cpu": ["study", "finetune", "full-rows", "knockout", "startup", "tpu", "memory", "reading", "tracking", "report"],
    "gpu": ["study", "finetune", "full-rows", "knockout", "startup", "tracking"],
}


def table(rows: list[Row], quick: bool) -> str:
    answers = {True: "yes", False: "NO", None: ""}
    lines = [["benchmark", "ablate", "peer", "ratio", "target", "met", "agree"]]
    for row in rows:
        ratio = "" if row.ratio is None else f"{row.ratio:.2f}×"
        met = answers[None if quick else row.met]
        lines.append([row.name, row.ours, row.peer, ratio, row.target, met, answers[row.agrees]])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    text += ["", *(f"{row.name}: {row.note}." for row in rows if row.note)]
    if quick:
        text.append("--quick only tries the code: its figures say nothing about the targets.")
    return "\n".join(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; by default the device's")
    parser.add_argument("--device", choices=list(USUAL), default="cpu")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the code")
    parser.add_argument("--peer", choices=list(PEERS), help="race this one, without the trial that finds the fastest")
    parser.add_argument(
        "--bert",
        default="google-bert/bert-base-uncased",
        metavar="MODEL",
        help="BERT-base, by name or folder; a folder with only a config and a tokenizer gives random weights",
    )
    args = parser.parse_args()
    for name in args.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark '{name}'; choose from {', '.join(BENCHMARKS)}")
    if "memory" in args.names and args.device != "cpu":
        parser.error("memory measures the host's memory; run it with --device cpu")
    data = Path(os.environ.get("ABLATE_TEST_DATA") or ROOT.parent / "shared/data").resolve()
    if not data.is_dir():
        parser.error(f"no data in {data}; set ABLATE_TEST_DATA")
    binary = Path(os.environ.get("ABLATE_BUILD_DIR") or ROOT / "build").resolve() / "bin/ablate"

    rows: list[Row] = []
    failed = False
    kept = tempfile.TemporaryDirectory(prefix="ablate-bench-")
    for name in args.names or USUAL[args.device]:
        print(f"bench: {name} on {args.device}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory(prefix="ablate-bench-") as scratch:
            bench = Bench(binary, data, Path(scratch), Path(kept.name), args.device, args.quick, args.bert, args.peer)
            try:
                new = BENCHMARKS[name](bench)
            except (BenchError, OSError) as error:
                print(f"bench: {name} failed: {error}", file=sys.stderr)
                failed = True
                continue
        for row in new:
            print(f"bench: {row.name}: {row.ours}" + (row.peer and f", peer {row.peer}"), file=sys.stderr, flush=True)
        rows += new
    kept.cleanup()
    print(table(rows, args.quick))
    return int(failed or any(row.agrees is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
