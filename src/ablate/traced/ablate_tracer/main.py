"""Answers each request with a line of JSON, followed by a graph file and its samples."""

import json
import logging
import sys
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import torch

from .cases import Cases
from .decompositions import COMPLEX_OPS, OPS
from .files import Arrays, Json, compact, seal
from .formulas import FREE, shape_text, text_of
from .loading import Importer, definition_of, find, named_by
from .places import Refusal, refusal_for
from .samples import record_samples
from .subject import Subject

INPUT_TYPES = {"numbers": "f32", "mask": "bool", "positions": "i32", "labels": "i32"}


def output_pattern(cases: Cases) -> list[int]:
    numbers = {name: number for number, name in FREE.items()}
    shape = cases.all[0].program.output_shape()
    for pattern in cases.subject.request["outputs"]:
        if cases.all[0].traced_at.shape(pattern) == list(cases.run(cases.all[0].traced_at).output.shape):
            return list(pattern)
    if any(isinstance(size, list) for size in shape):
        raise Refusal(f"it returns {shape_text(shape)}; each axis must be the batch, the length or of a fixed size")
    return [numbers[size] if size in numbers else int(size) for size in shape]


def graph_file(subject: Subject, modes: list[Cases], title: str, place: str) -> bytes:
    """All that does not change the result goes under "source", which is no part of the digest."""
    arrays = Arrays()
    inputs = [{"name": x["name"], "dtype": INPUT_TYPES[x["holds"]], "shape": x["shape"]} for x in subject.inputs]
    graph = {
        "inputs": inputs,
        "output": output_pattern(modes[0]),
        **subject.parameters.describe(arrays),
        "programs": [],
    }
    source: Json = {"title": title, "place": place, "programs": []}
    for mode, cases in (("training", modes[0]), ("evaluation", modes[-1])):
        graph[mode], source[mode] = [], []
        for case in cases.all:
            program = case.program.describe(arrays)
            if program not in graph["programs"]:
                graph["programs"].append(program)
                source["programs"].append([each or place for each in case.program.places])
            when = [each.formula for each in case.conditions]
            graph[mode].append({"when": when, "program": graph["programs"].index(program)})
            source[mode].append(
                [{"place": x.place or place, "text": text_of(x.formula), "note": x.note} for x in case.conditions]
            )
    return seal("graph", {"graph": graph, "source": source}, arrays)


def outline_of(cases: Cases) -> Any:
    arrays = Arrays()
    return [
        (case.program.describe(arrays), [each.formula for each in case.conditions]) for case in cases.all
    ], arrays.data


def trace(target: Any, request: Json, place: str) -> tuple[bytes, bytes]:
    subject = Subject(target, request)
    modes = [Cases(subject, training=True)]
    if modes[0].reads_mode:
        modes.append(Cases(subject, training=False))
        modes = modes[:1] if outline_of(modes[0]) == outline_of(modes[1]) else modes
    graph = graph_file(subject, modes, f"{Path(request['file']).name}:{request['name']}", place)
    return graph, record_samples(subject, modes)


def answer(request: Json, importer: Importer) -> tuple[Json, bytes, bytes]:
    file = Path(request["file"])
    place = file.name
    header: Json = {"named": [], "torch": torch.__version__}
    graph = samples = b""
    try:
        target = find(importer.load(file), request["name"])
        place = definition_of(target) or place
        header["named"] = [name for name in request["offered"] if name in named_by(target)]
        graph, samples = trace(target, request, place)
    except (Exception, SystemExit) as error:
        refusal = refusal_for(error)
        header["refusal"] = f"{refusal.place or place}: {refusal.cause}"
        logging.getLogger("ablate").debug("refused", exc_info=error)
    return header | {"sources": importer.sources(file), "sizes": [len(graph), len(samples)]}, graph, samples


def answer_all(job: Json, requests: BinaryIO, answers: BinaryIO) -> None:
    OPS.update(job["ops"])
    COMPLEX_OPS.update(job["complex_ops"])
    if job["debug"]:
        logging.basicConfig()
        logging.getLogger("ablate").setLevel(logging.DEBUG)
    else:
        warnings.simplefilter("ignore")
        logging.disable(logging.CRITICAL)
    # It orders a product by the sizes, which fixes them.
    torch.backends.opt_einsum.enabled = False
    # No __pycache__ appears in the user's folder.
    sys.dont_write_bytecode = True
    importer = Importer()
    answers.write(b"ready\n")
    answers.flush()
    for line in requests:
        header, graph, samples = answer(json.loads(line), importer)
        answers.writelines([compact(header), b"\n", graph, samples])
        answers.flush()
