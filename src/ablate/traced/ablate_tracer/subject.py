"""The user's module or function, made and ready to call."""

import contextlib
import dataclasses
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from .draws import Draws
from .files import Arrays, Json, bytes_of
from .formulas import FREE, Size, shape_text
from .loading import arguments_for, check_call, definition_of, inputs_for, is_module_class, seed_generators
from .parameters import Parameters, tensors_of
from .places import Refusal, current_place
from .starts import Starts, storage_of

HOLDS_NO_STATE = (
    "a graph holds nothing from one call to the next, as results would then depend on how examples are batched; "
    "compute it in the constructor or afresh in each call, and use LayerNorm or GroupNorm in place of BatchNorm"
)


class Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        super().__init__()
        self.call = lambda *inputs, **named: function(*inputs, **named, **arguments)

    def forward(self, *inputs: Tensor, **named: Tensor) -> Any:
        return self.call(*inputs, **named)


class NoWrites(TorchDispatchMode):
    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.names = {storage_of(tensor): name for name, tensor in tensors_of(module).items()}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        written = args[0] if func._schema.is_mutable and args else None
        if func is torch.ops.aten.native_batch_norm.default and args[5]:
            written = args[3]
        if isinstance(written, Tensor) and storage_of(written) in self.names:
            raise Refusal(f"this changes '{self.names[storage_of(written)]}', but {HOLDS_NO_STATE}", current_place())
        return func(*args, **(kwargs or {}))


@dataclasses.dataclass
class Run:
    inputs: list[Tensor]
    output: Tensor
    draws: dict[int, Tensor]
    segment_ids: Tensor


def numbers_of(module: torch.nn.Module) -> dict[str, float]:
    return {
        f"{path}.{name}".lstrip("."): value
        for path, part in module.named_modules()
        for name, value in vars(part).items()
        if isinstance(value, int | float) and value == value
    }


def other_generators() -> Any:
    return random.getstate(), sys.modules["numpy"].random.get_state()[2] if "numpy" in sys.modules else None


def make_input(spec: Json, size: Size, segment_ids: Tensor, generator: torch.Generator) -> Tensor:
    shape = size.shape(spec["shape"])
    if spec["holds"] == "numbers":
        return torch.randn(shape, generator=generator)
    if spec["holds"] == "labels":
        return torch.randint(spec["classes"], shape, generator=generator)
    if spec["holds"] == "positions":
        positions = torch.randint(size.length, shape, generator=generator)
        positions[..., -1] = size.length - 1
        return positions
    if [FREE.get(each) for each in spec["shape"]] == ["batch", "length", "length"]:
        return (segment_ids[:, :, None] == segment_ids[:, None, :]).tril()
    mask = torch.rand(shape, generator=generator) < 0.7
    mask.view(-1)[0] = True
    return mask | torch.eye(size.length, dtype=torch.bool) if spec["shape"][-2:] == [-2, -2] else mask


class Subject:
    def __init__(self, target: Any, request: Json) -> None:
        self.request = request
        self.name: str = request["name"]
        arguments = arguments_for(target, request)
        offers = ", ".join(request["offered"])
        advice = f"it may name {offers}, and `args` gives the rest" if offers else "`args` gives its settings"
        if is_module_class(target):
            check_call(target, f"{self.name}'s constructor", [], list(arguments), advice)
        self.module, self.parameters = self.construct(target, arguments)
        self.parameters.disturb()

        self.forward = self.module.forward if is_module_class(target) else target
        self.inputs = inputs_for(self.forward, request, set() if is_module_class(target) else set(arguments))
        in_order = [each["name"] for each in self.inputs if not each["if_named"]]
        by_name = [each["name"] for each in self.inputs if each["if_named"]]
        optional = ", ".join(each["name"] for each in request["inputs"] if each["if_named"])
        if is_module_class(target):
            advice = f"it may also name {optional}" if optional else "give the others defaults"
            check_call(self.forward, f"{self.name}.forward", in_order, by_name, advice)
        else:
            check_call(target, self.name, in_order, [*by_name, *arguments], advice)
        self.free = {FREE[size] for each in self.inputs for size in each["shape"] if size in FREE}
        self.positive = False

    @staticmethod
    def construct(target: Any, arguments: dict[str, Any]) -> tuple[torch.nn.Module, Parameters]:
        """Twice, with different seeds, to see that all its randomness was written down."""
        records = []
        for seed in (0x5EED1, 0x5EED2):
            seed_generators(seed)
            starts = Starts()
            with starts.watching():
                module = target(**arguments) if is_module_class(target) else Function(target, arguments)
            parameters = Parameters(module, starts)
            arrays = Arrays()
            constants = [bytes_of(each) for each in parameters.constants]
            records.append((parameters.describe(arrays), arrays.data, constants, numbers_of(module)))
        if records[0] != records[1]:
            raise Refusal(
                "the constructor takes random numbers from outside PyTorch's tensors (random, NumPy or .item()), which "
                "ablate cannot draw anew for each seed; use torch.rand, torch.randn or torch.nn.init",
                definition_of(target.__init__),
            )
        return module, parameters

    def call(self, inputs: list[Tensor]) -> Any:
        """On copies, which it may change."""
        given = [(spec, tensor.clone()) for spec, tensor in zip(self.inputs, inputs, strict=True)]
        return self.module(
            *(tensor for spec, tensor in given if not spec["if_named"]),
            **{spec["name"]: tensor for spec, tensor in given if spec["if_named"]},
        )

    @contextlib.contextmanager
    def unchanged(self, training: bool) -> Iterator[None]:
        """Afterwards it has forgotten what it cached."""
        self.module.train(training)
        saved = [(each, dict(each)) for part in self.module.modules() for each in (vars(part), part._buffers)]
        try:
            yield
        finally:
            for attributes, before in saved:
                attributes.clear()
                attributes.update(before)

    def example(self, size: Size) -> tuple[list[Tensor], Tensor]:
        """The inputs, and the segments of a mask: each row but the first holds two examples."""
        generator = torch.Generator().manual_seed(3)
        rows = torch.arange(size.batch)[:, None]
        segment_ids = 2 * rows + ((torch.arange(size.length) > size.length // 2) & (rows > 0))
        inputs = [make_input(each, size, segment_ids, generator) for each in self.inputs]
        return [each.sigmoid() if self.positive and each.is_floating_point() else each for each in inputs], segment_ids

    def run(self, size: Size, training: bool) -> Run:
        inputs, segment_ids = self.example(size)
        for each in inputs:
            each.requires_grad_(each.is_floating_point())
        with self.unchanged(training), Draws() as draws, NoWrites(self.module):
            output = self.call(inputs)
        self.check_output(output, size)
        return Run(inputs, output, draws.drawn, segment_ids)

    def check_output(self, output: Any, size: Size) -> None:
        place = definition_of(self.forward)
        if not isinstance(output, Tensor) or not output.is_floating_point():
            kind = f"a tensor of {output.dtype}" if isinstance(output, Tensor) else type(output).__name__
            hint = ", such as the first of these" if isinstance(output, tuple | list) else ""
            raise Refusal(f"{self.name} returns {kind}; it must return one tensor of floats{hint}", place)
        allowed = self.request["outputs"]
        if allowed and list(output.shape) not in [size.shape(each) for each in allowed]:
            raise Refusal(
                f"{self.name} returns {list(output.shape)} {self.describe_inputs(size)}; it must return "
                f"{' or '.join(map(shape_text, allowed))}",
                place,
            )

    def describe_inputs(self, size: Size) -> str:
        return "for " + ", ".join(f"{each['name']} of {size.shape(each['shape'])}" for each in self.inputs)

    def check_repeatable(self, size: Size, training: bool) -> None:
        """A trace would take a counter, a memory of the last batch or a draw of Python's for a constant."""
        inputs, _ = self.example(size)
        others = [each / 2 if each.is_floating_point() else each for each in inputs]
        place = definition_of(self.forward)
        before = other_generators()
        seen, outputs = [], []
        with self.unchanged(training), torch.no_grad():
            for given in (inputs, others, inputs, inputs):
                # What a module keeps only to be looked at, such as its weights after dropout, is then the same.
                torch.manual_seed(0)
                outputs.append(self.call(given).clone())
                tensors = {
                    name: bytes_of(each)
                    for name, each in tensors_of(self.module).items()
                    if name not in self.parameters.trained()
                }
                seen.append({**numbers_of(self.module), **tensors})
        if other_generators() != before:
            raise Refusal(
                "forward draws from Python's or NumPy's generator, which a graph cannot; use torch.rand", place
            )
        for name, value in seen[3].items():
            if seen[2].get(name) != value:
                raise Refusal(f"each call changes '{name}', but {HOLDS_NO_STATE}", place)
        if not torch.allclose(outputs[0], outputs[2], rtol=1e-4, atol=1e-5, equal_nan=True):
            raise Refusal(f"its result depends on earlier calls, but {HOLDS_NO_STATE}", place)
