"""Writes an exported program as the nodes of a graph file."""

import collections
import operator
from typing import Any

import torch
from torch import Tensor
from torch.export.graph_signature import InputKind
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from .decompositions import COMPLEX_OPS, our_name
from .draws import Draws
from .exporting import DEPENDS_ON_DATA, SYMBOLIC, Exported, is_tensor_op, place_of_node
from .files import Arrays, Json, number, stored_type
from .formulas import NoFormula, Size, formula_of, value_of
from .places import Refusal
from .starts import arguments_of
from .subject import Run, Subject

# A node's results have their types and shapes, which says all that these do.
UNUSED_ARGUMENTS = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "generator", "size"}
UNUSED_ARGUMENTS |= {"keepdim", "cudnn_enable", "half_to_float", "sparse", "sparse_grad", "sorted", "stable"}
ONLY_ARGUMENTS = {"reshape": 1, "convert": 1, "expand": 1, "zeros": 0, "ones": 0, "rand": 0}
ARGUMENT_NAMES = {"input": "self", "a": "self", "mat2": "other", "fill_value": "value", "s": "value"}


def draw_shape(op: str | None, node: Node) -> list[Any] | None:
    """Of the random numbers that an op takes, if it takes any."""
    if op not in ("rand", "dropout", "scaled_dot_product_attention"):
        return None
    given = arguments_of(node.target, node.args, node.kwargs)
    shape = list(node.meta["val"].shape)
    if op == "scaled_dot_product_attention":
        return [*shape[:-1], given["key"].meta["val"].shape[-2]] if given["dropout_p"] > 0 else None
    return shape if op == "rand" or (given["train"] and 0 < given["p"] < 1) else None


def changes_nothing(op: str, node: Node, arguments: Json) -> bool:
    if op == "dropout":
        return not arguments["train"] or arguments["p"] == 0
    return op == "convert" and len({stored_type(x.meta["val"].dtype) for x in (node, node.all_input_nodes[0])}) == 1


def nodes_in(argument: Json) -> list[int]:
    if isinstance(argument, list):
        return [node for each in argument for node in nodes_in(each)]
    return [argument["node"]] if isinstance(argument, dict) and "node" in argument else []


def factors_of(formula: Json) -> list[Json]:
    """An axis of batch × length × heads as three, in the order that nearly all code has them."""
    if not isinstance(formula, list) or formula[0] != "*":
        return [formula]
    return sorted(formula[1:], key=lambda each: ("batch", "length", each).index(each))


class Program:
    def __init__(self, subject: Subject, exported: Exported) -> None:
        self.subject = subject
        self.exported = exported
        self.graph = exported.program.graph
        self.nodes: list[Json] = []
        self.places: list[str | None] = []
        self.references: dict[Node, Json] = {}
        self.held: dict[Node, Tensor] = {}
        self.given: dict[Node, int] = {}
        self.find_inputs()
        self.sites = self.name_sites()

        result = tree_leaves(self.graph.output_node().args)[-1]
        self.needed = self.nodes_behind(result)
        for node in self.needed:
            self.lower(node)
        self.result = result
        self.output = self.reference(result)

    def find_inputs(self) -> None:
        program = self.exported.program
        placeholders = [node for node in self.graph.nodes if node.op == "placeholder"]
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
            if spec.kind == InputKind.USER_INPUT:
                self.given[node] = len(self.given)
            elif spec.kind == InputKind.CONSTANT_TENSOR:
                self.held[node] = program.constants[str(spec.target)]
            else:
                self.held[node] = operator.attrgetter(str(spec.target))(self.exported.caller)

    def name_sites(self) -> dict[Node, str]:
        """By submodule, so that a dropout keeps its draws when another is added."""
        counts: collections.Counter[str] = collections.Counter()
        sites = {}
        for node in filter(is_tensor_op, self.graph.nodes):
            if draw_shape(our_name(node.target), node) is not None:
                paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values() if path.startswith("block")]
                path = paths[-1].removeprefix("block").lstrip(".") if paths else ""
                sites[node] = f"{path}.{counts[path]}".lstrip(".")
                counts[path] += 1
        return sites

    def nodes_behind(self, result: Node) -> list[Node]:
        needed = {result}
        for node in reversed(self.graph.nodes):
            if node in needed and not isinstance(node.meta.get("val"), (*SYMBOLIC, int, float)):
                needed.update(node.all_input_nodes)
        return [node for node in self.graph.nodes if node in needed and is_tensor_op(node)]

    def formula(self, size: Any) -> Json:
        if not isinstance(size, SYMBOLIC):
            return number(size)
        try:
            return formula_of(size.node.expr, self.exported.symbols)
        except NoFormula as error:
            if str(error) != "Symbol":
                raise
            first = next((node for node in self.graph.nodes if free_unbacked_symbols(node.meta.get("val", ()))), None)
            raise Refusal(DEPENDS_ON_DATA, first and place_of_node(first)) from None

    def add(self, op: str, arguments: Json, results: list[Tensor], place: str | None) -> Json:
        types = [{"dtype": stored_type(x.dtype), "shape": [self.formula(size) for size in x.shape]} for x in results]
        self.nodes.append({"op": op, "args": arguments, "results": types})
        self.places.append(place)
        return {"node": len(self.nodes) - 1}

    def reference(self, node: Node, place: str | None = None) -> Json:
        """Inputs, parameters and constants become nodes where they are first read, whatever order they were made in."""
        if node.target is operator.getitem:
            return self.references[node.all_input_nodes[0]] | {"result": node.args[1]}
        if node in self.given and node not in self.references:
            name = self.subject.inputs[self.given[node]]["name"]
            self.references[node] = self.add("input", {"name": name}, [node.meta["val"]], place)
        if node not in self.references:
            self.references[node] = self.add_held(self.held[node], place)
        return self.references[node]

    def add_held(self, tensor: Tensor, place: str | None) -> Json:
        if name := self.subject.parameters.name_of(tensor, place):
            return self.add("parameter", {"name": name}, [tensor], place)
        if tensor.is_complex():
            return self.add(
                "view_as_complex", {"self": self.add_held(torch.view_as_real(tensor), place)}, [tensor], place
            )
        return self.add("constant", {"values": tensor}, [tensor], place)

    def argument(self, value: Any, place: str | None) -> Json:
        if isinstance(value, Node):
            held = value.meta.get("val")
            return self.reference(value, place) if isinstance(held, Tensor) else self.argument(held, place)
        if isinstance(value, list | tuple):
            return [self.argument(each, place) for each in value]
        if isinstance(value, complex):
            parts = {"real": value.real, "imag": value.imag}
            return self.add("complex", parts, [torch.empty((), dtype=torch.complex64)], place)
        if isinstance(value, (*SYMBOLIC, float)):
            formula = self.formula(value)
            return formula if isinstance(formula, int | float) else {"formula": formula}
        return value

    def lower(self, node: Node) -> None:
        place = place_of_node(node)
        try:
            results = tree_leaves(node.meta["val"])
            for size in (size for each in results for size in each.shape):
                self.formula(size)
            op = self.op_of(node)
            given = list(arguments_of(node.target, node.args, node.kwargs).items())
            given = given[: ONLY_ARGUMENTS.get(op, len(given))]
            unused = {"self"} if op == "full" else {"size"} if op == "unfold" else set()
            arguments = {
                ARGUMENT_NAMES.get(name, name): self.argument(value, place)
                for name, value in given
                if name not in UNUSED_ARGUMENTS ^ unused and value is not None
            }
            if node in self.sites:
                shape = [factor for size in draw_shape(op, node) or [] for factor in factors_of(self.formula(size))]
                arguments["draw"] = {"site": self.sites[node], "shape": shape}
            is_idle = changes_nothing(op, node, arguments)
            self.references[node] = arguments["self"] if is_idle else self.add(op, arguments, results, place)
        except NoFormula as error:
            raise Refusal(
                f"ablate cannot follow this function of the sizes ({error}); compute it on a tensor", place
            ) from None

    def op_of(self, node: Node) -> str:
        op = our_name(node.target)
        tensors = tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)])
        is_complex = any(isinstance(each, Tensor) and each.is_complex() for each in tensors)
        if op and (op in COMPLEX_OPS or not is_complex):
            return op
        name = getattr(node.target, "__name__", str(node.target)).split(".")[0]
        raise Refusal(
            f"ablate has no op for {name}{' on complex numbers' if op else ''}; write it with the ops that "
            "docs/pytorch-ops.md lists, or train with your own script (`command`)",
            place_of_node(node),
        )

    def describe(self, arrays: Arrays) -> Json:
        def stored(node: Json) -> Json:
            return node | {"args": {"values": arrays.add(node["args"]["values"])}} if node["op"] == "constant" else node

        return {"nodes": [stored(node) for node in self.nodes], "output": self.output}

    def output_shape(self) -> list[Json]:
        return [self.formula(size) for size in self.result.meta["val"].shape]

    def reads_table_by_place(self) -> bool:
        """Whether some index follows from the positions or the length, and not from the data."""
        from_data: set[int] = set()
        for number_of_node, node in enumerate(self.nodes):
            indices = nodes_in([node["args"].get("indices"), node["args"].get("index")])
            if any(each not in from_data and self.nodes[each]["op"] != "constant" for each in indices):
                return True
            is_data = node["op"] == "input" and node["results"][0]["dtype"] == "f32"
            if is_data or from_data.intersection(nodes_in(list(node["args"].values()))):
                from_data.add(number_of_node)
        return False

    def agrees(self, run: Run, size: Size) -> bool:
        """With the module, at a size that PyTorch did not promise: it takes each free size to be at least 2."""
        values: dict[Node, Any] = self.held | {node: run.inputs[index] for node, index in self.given.items()}
        try:
            with torch.no_grad(), Draws():
                for node in self.graph.nodes:
                    if (
                        node.op == "call_function"
                        and "assert" not in str(node.target)
                        and "constrain" not in str(node.target)
                    ):
                        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
                        values[node] = node.target(*args, **kwargs)
        except Exception:
            return False
        for node in self.needed:
            for traced, actual in zip(tree_leaves(node.meta["val"]), tree_leaves(values[node]), strict=False):
                if [value_of(self.formula(each), size) for each in traced.shape] != list(actual.shape):
                    return False
        output, expected = values[self.result], run.output.detach()
        tolerance = 1e-4 * float(expected.nan_to_num(0, 0, 0).abs().max())
        return output.shape == expected.shape and torch.allclose(output, expected, 0, tolerance, equal_nan=True)
