"""A module's parameters, with the steps that start them, as the graph file lists them."""

import collections

import torch
from torch import Tensor

from .files import Arrays, Json
from .places import Refusal
from .starts import Starts, Step, apply, fixed


def tensors_of(module: torch.nn.Module) -> dict[str, Tensor]:
    """Parameters, buffers and plain attributes, each under the first of its names."""
    found = {id(tensor): (name, tensor) for name, tensor in module.named_parameters()}
    for path, part in module.named_modules():
        for name, value in (part._buffers | vars(part)).items():
            if isinstance(value, Tensor):
                found.setdefault(id(value), (f"{path}.{name}".lstrip("."), value))
    return dict(sorted(found.values(), key=lambda each: each[0]))


def steps_behind(last: Step) -> list[Step]:
    """Inputs before their users."""
    order: dict[Step, None] = {}
    pending = [(last, False)]
    while pending:
        step, is_ready = pending.pop()
        if is_ready:
            order[step] = None
        elif step not in order:
            pending += [(step, True), *((each, False) for each in reversed(step.inputs))]
    return list(order)


def is_draw(step: Step) -> bool:
    return step.op in ("normal", "uniform")


def rule_for(name: str, tensor: Tensor, starts: Starts) -> Step:
    if tensor.is_complex() or tensor.is_sparse:
        raise Refusal(f"'{name}' is complex or sparse; keep a plain tensor of real numbers, and convert it in forward")
    if not tensor.isnan().any():
        return starts.read(tensor.detach())
    if starts.is_random(tensor) or not tensor.isnan().all():
        raise Refusal(f"part of '{name}' starts as NaN, or is left as torch.empty made it; give all of it a value")
    # Modules from Transformers leave their model to fill these.
    step = apply("mul", Step("normal", tensor.numel()), 0.02) if tensor.dim() > 1 else fixed(0.0)
    step.default = "matrix" if tensor.dim() > 1 else "bias"
    tensor.data = torch.zeros_like(tensor)
    return step


class Parameters:
    def __init__(self, module: torch.nn.Module, starts: Starts) -> None:
        self.starts = starts
        registered = {id(each) for each in module.parameters()}
        everything = tensors_of(module)
        if any(map(torch.nn.parameter.is_lazy, everything.values())):
            raise Refusal("it has a lazy layer; give each layer its sizes, such as from `width` or `features`")
        self.tensors = {
            name: tensor
            for name, tensor in everything.items()
            if (id(tensor) in registered or starts.is_random(tensor)) and tensor.numel() > 0
        }
        self.constants = [tensor for name, tensor in everything.items() if name not in self.tensors]
        self.buffers = {name for name, tensor in self.tensors.items() if id(tensor) not in registered}
        self.rules = {name: rule_for(name, tensor, starts) for name, tensor in self.tensors.items()}

    def trained(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.tensors.items() if each.requires_grad and name not in self.buffers}

    def name_of(self, tensor: Tensor, place: str | None) -> str | None:
        """None for a constant."""
        for name, each in self.tensors.items():
            if each is tensor or (each.is_set_to(tensor) and each.dtype == tensor.dtype):
                return name
        if tensor.numel() > 0 and (tensor.requires_grad or self.starts.is_random(tensor)):
            raise Refusal(
                "this reads a tensor that is learned or random, but is no parameter or buffer of the module; keep it "
                "in an attribute of its own, an nn.ModuleList or an nn.ParameterList",
                place,
            )
        return None

    def describe(self, arrays: Arrays) -> Json:
        behind = {name: steps_behind(rule) for name, rule in self.rules.items()}
        users = collections.Counter(step for steps in behind.values() for step in steps)
        numbers: dict[Step, int] = {}
        steps: list[Json] = []
        parameters = []
        for name, tensor in self.tensors.items():
            draws = [step for step in behind[name] if is_draw(step)]
            for step in behind[name]:
                if step not in numbers:
                    numbers[step] = len(steps)
                    steps.append(self.describe_step(step, name, numbers, arrays))
                    # A draw that several tensors share is named after the first.
                    steps[-1] |= {"of": name, "draw": draws.index(step)} if is_draw(step) else {}
            is_default = all(users[step] == 1 for step in draws) and name not in self.buffers
            parameters.append(
                {
                    "name": name,
                    "shape": list(tensor.shape),
                    "start": (is_default and self.rules[name].default) or "own",
                    "frozen": name not in self.trained(),
                    "buffer": name in self.buffers,
                    "step": numbers[self.rules[name]],
                }
            )
        return {"parameters": parameters, "steps": steps}

    @staticmethod
    def describe_step(step: Step, name: str, numbers: dict[Step, int], arrays: Arrays) -> Json:
        if step.op == "unknown":
            raise Refusal(
                f"the start of '{name}' uses {step.settings['name']}, which ablate cannot draw anew for each seed; use "
                "the rules of torch.nn.init, or give the draw a torch.Generator of its own to start all seeds alike",
                step.settings["place"],
            )
        if step.op == "array":
            values = step.settings["values"]
            is_uniform = len(values) > 0 and bool((values == values[0]).all())
            return {"op": "array", "count": step.count, "values": arrays.add(values[:1] if is_uniform else values)}
        settings = {key: arrays.add(each) if isinstance(each, Tensor) else each for key, each in step.settings.items()}
        return {"op": step.op, "count": step.count, "inputs": [numbers[each] for each in step.inputs], **settings}

    def disturb(self) -> None:
        """A parameter at 0 or 1 would hide errors from the check. Signs stay, in case a logarithm is taken."""
        generator = torch.Generator().manual_seed(2)
        for name, tensor in self.tensors.items():
            if name not in self.buffers and tensor.is_floating_point():
                noise = torch.rand(tensor.shape, generator=generator) * 2 - 1
                spread = (tensor.numel() / len(tensor)) ** -0.5 if tensor.dim() > 1 else 0.5
                tensor.data = (
                    torch.where(tensor == 0, noise * spread, tensor * (1 + noise / 4)).detach().to(tensor.dtype)
                )
