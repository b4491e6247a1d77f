"""Runs torch.export at one size, and notes which sizes the result holds for."""

import contextlib
import dataclasses
import io
import itertools
import math
import operator
import re
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .decompositions import WITH_FREE_SIZES, decompositions, our_name
from .files import Json, compact
from .formulas import FREE, NoFormula, Size, formula_of
from .places import Refusal, current_place, is_users, place_of, place_of_error, summary_of
from .subject import HOLDS_NO_STATE, Subject

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
DEPENDS_ON_DATA = (
    "this depends on a tensor's values, and a graph has the same ops and shapes for all data; in place of `if`, "
    "`while`, `.item()` or indexing by a mask, compute both cases and choose with torch.where"
)


@dataclasses.dataclass
class Condition:
    formula: Json
    place: str | None
    note: str = ""


@dataclasses.dataclass
class Exported:
    program: torch.export.ExportedProgram
    caller: torch.nn.Module
    symbols: dict[Any, str]
    conditions: list[Condition]
    reads_mode: bool


def stopped(x: Tensor) -> Any:
    return torch.ops.ablate_tracer.stop_gradient(x) if x.is_floating_point() else x


class Watcher(TorchFunctionMode):
    """Gives each op and each guard the user's line, and marks where gradients stop."""

    def __init__(self, guards: list[Any]) -> None:
        super().__init__()
        self.guards = guards
        self.graph = get_proxy_mode().tracer.graph
        self.in_no_grad = False
        self.places: dict[int, str | None] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        place = current_place()
        last_node = next(reversed(self.graph.nodes))
        first_guard = len(self.guards)
        result = self.result_of(func, args, kwargs or {})
        self.places |= dict.fromkeys(range(first_guard, len(self.guards)), place)
        # PyTorch's own traces have only the frames that are called `forward`. This entry survives decomposing.
        for node in itertools.takewhile(lambda each: each is not last_node, reversed(self.graph.nodes)):
            node.meta["stack_trace"] = f"<{place or ''}>"
        return result

    def result_of(self, func: Any, args: Any, kwargs: Any) -> Any:
        if getattr(func, "__self__", None) is Tensor.data and func.__name__ == "__get__":
            return stopped(args[0])
        result = WITH_FREE_SIZES.get(func, func)(*args, **kwargs)
        if func is torch._C._set_grad_enabled:
            self.in_no_grad = not args[0]
        # An autograd.Function's forward also runs without gradients, but is what we differentiate.
        if self.in_no_grad and not torch.is_grad_enabled():
            given = {id(each) for each in tree_leaves((args, kwargs))}
            if any(isinstance(each, Tensor) and id(each) not in given for each in tree_leaves(result)):
                return tree_map_only(Tensor, stopped, result)
        return result


def place_of_node(node: torch.fx.Node) -> str | None:
    match = re.fullmatch(r"<(.+)>", node.meta.get("stack_trace") or "")
    return match[1] if match else None


@contextlib.contextmanager
def noting_reads_of_mode(reads: list[bool]) -> Iterator[None]:
    """A module that never asks for `self.training` needs only one trace."""

    def read(module: torch.nn.Module) -> Any:
        reads.append(True)
        return vars(module)["training"]

    def write(module: torch.nn.Module, value: bool) -> None:
        vars(module)["training"] = value

    with mock.patch.object(torch.nn.Module, "training", property(read, write), create=True):
        yield


@contextlib.contextmanager
def math_on_sizes() -> Iterator[None]:
    """Python's own functions take a plain float, which would fix the size. A logarithm becomes a tensor."""
    plain = {name: getattr(math, name) for name in ("sqrt", "log", "log2")}

    def sqrt(x: Any) -> Any:
        return torch.sym_sqrt(torch.sym_float(x)) if isinstance(x, SYMBOLIC) else plain["sqrt"](x)

    def log2(x: Any) -> Any:
        return torch.scalar_tensor(x).log2() if isinstance(x, SYMBOLIC) else plain["log2"](x)

    def log(x: Any, *base: Any) -> Any:
        return log2(x) / log2(base[0] if base else math.e) if isinstance(x, SYMBOLIC) else plain["log"](x, *base)

    with mock.patch.multiple(math, sqrt=sqrt, log=log, log2=log2):
        yield


class Caller(torch.nn.Module):
    def __init__(self, subject: Subject, notes: dict[str, Any]) -> None:
        super().__init__()
        self.block = subject.module
        # In closures, where torch.export does not look for changes.
        self.subject = lambda: subject
        self.notes = lambda: notes

    def forward(self, inputs: list[Tensor]) -> Any:
        notes = self.notes()
        for spec, tensor in zip(self.subject().inputs, inputs, strict=True):
            for pattern, size in zip(spec["shape"], tensor.shape, strict=True):
                if isinstance(size, torch.SymInt):
                    notes["symbols"][size.node._expr] = FREE[pattern]
                    notes["shapes"] = size.node.shape_env
        notes["watcher"] = Watcher(notes["shapes"].guards if "shapes" in notes else [])
        with noting_reads_of_mode(notes["reads"]), math_on_sizes(), notes["watcher"]:
            return self.subject().call(inputs)


def is_tensor_op(node: torch.fx.Node) -> bool:
    has_tensors = any(isinstance(each, Tensor) for each in tree_leaves(node.meta.get("val")))
    return node.op == "call_function" and node.target is not operator.getitem and has_tensors


def keep_detaches(program: torch.export.ExportedProgram) -> None:
    for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten.detach.default):
        node.target = torch.ops.ablate_tracer.stop_gradient.default
    program.graph_module.recompile()


def needs_decomposing(program: torch.export.ExportedProgram) -> bool:
    def is_ours(node: torch.fx.Node) -> bool:
        return bool(our_name(node.target)) and not any(each.is_complex() for each in tree_leaves(node.meta["val"]))

    return not all(is_ours(node) for node in program.graph.nodes if is_tensor_op(node))


def conditions_of(notes: dict[str, Any]) -> list[Condition]:
    if "shapes" not in notes:
        return []
    found: dict[bytes, Condition] = {}
    for index, guard in enumerate([*notes["shapes"].guards, *notes["shapes"].deferred_runtime_asserts.get(None, [])]):
        frame = getattr(getattr(guard, "sloc", None), "framework_loc", None)
        file = getattr(frame, "filename", "")
        place = place_of(file, getattr(frame, "lineno", 1)) if is_users(file) else notes["watcher"].places.get(index)
        try:
            formula = formula_of(guard.expr, notes["symbols"])
        except NoFormula as error:
            # Strides are no part of our graphs.
            if "Indicator" in str(error):
                continue
            raise Refusal(
                f"ablate cannot follow this function of the sizes ({error}); compute it on a tensor", place
            ) from None
        if formula != 1 and formula not in (["==", "batch", "batch"], ["==", "length", "length"]):
            found.setdefault(compact(formula), Condition(formula, place))
    return [found[key] for key in sorted(found, key=lambda text: (len(text), text))]


def export(subject: Subject, size: Size, training: bool) -> Exported:
    inputs, _ = subject.example(size)
    free = [
        {axis: torch.export.Dim.AUTO for axis, each in enumerate(spec["shape"]) if each in FREE and x.shape[axis] > 1}
        for spec, x in zip(subject.inputs, inputs, strict=True)
    ]
    notes: dict[str, Any] = {"symbols": {}, "reads": []}
    caller = Caller(subject, notes)
    try:
        # PyTorch prints the graph so far when it fails.
        with subject.unchanged(training), contextlib.redirect_stderr(io.StringIO()):
            program = torch.export.export(caller, (inputs,), dynamic_shapes=(free,), strict=False)
            keep_detaches(program)
            if needs_decomposing(program):
                program = program.run_decompositions(dict(decompositions()))
    except GuardOnDataDependentSymNode as error:
        raise Refusal(DEPENDS_ON_DATA, place_of_error(error)) from None
    except Exception as error:
        if "numpy" in str(error):
            raise Refusal("a graph cannot hold NumPy's work; use PyTorch's ops", place_of_error(error)) from None
        raise Refusal(f"torch.export cannot trace this: {summary_of(error)}", place_of_error(error)) from None

    for name in program.graph_signature.buffers_to_mutate.values():
        raise Refusal(f"forward changes '{name.removeprefix('block.')}', but {HOLDS_NO_STATE}")
    conditions = conditions_of(notes)
    conditions += [Condition(["==", name, 1], None) for name in sorted(subject.free) if getattr(size, name) == 1]
    return Exported(program, caller, notes["symbols"], conditions, bool(notes["reads"]))
