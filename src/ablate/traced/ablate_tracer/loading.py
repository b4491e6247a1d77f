"""Imports the user's file, and finds out what its class or function takes."""

import difflib
import importlib.util
import inspect
import random
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .files import Json
from .places import Places, Refusal, is_users, place_of


def seed_generators(seed: int) -> None:
    torch.manual_seed(seed)
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def local_modules() -> dict[str, str]:
    """The file of each module that is no installed package."""
    files = {name: vars(module).get("__file__") for name, module in sys.modules.items() if type(module) is ModuleType}
    return {name: file for name, file in files.items() if isinstance(file, str) and is_users(file)}


def free_len(value: Any) -> Any:
    """Python's own gives a plain int, which would fix the batch."""
    return value.shape[0] if isinstance(value, torch.Tensor) and value.dim() > 0 else len(value)


class Importer:
    """Holds one file at a time, since two folders may each have a helpers.py."""

    def __init__(self) -> None:
        self.path = list(sys.path)
        self.before = set(local_modules())
        self.file: Path | None = None
        self.module = ModuleType("none")

    def forget_folder(self) -> None:
        """With whole packages: one that stayed would hand out its modules unimported, and they would be no sources."""
        packages = {
            name.partition(".")[0]
            for name, source in local_modules().items()
            if name not in self.before and Places.folder and Path(source).is_relative_to(Places.folder)
        }
        for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[name]

    def load(self, file: Path) -> ModuleType:
        if file == self.file:
            return self.module
        self.forget_folder()
        self.file = None
        Places.folder = str(file.parent)
        if not file.is_file():
            raise Refusal(f"there is no file {file}", file.name)

        root, name = file.parent, file.stem
        while (root / "__init__.py").is_file() and root != root.parent:
            root, name = root.parent, f"{root.name}.{name}"
        sys.path[:] = [str(file.parent), str(root), *self.path]
        importlib.invalidate_caches()
        self.module = ModuleType(f"{name}_of_the_study" if name in sys.modules else name)
        self.module.__file__ = str(file)
        self.module.__package__ = name.rpartition(".")[0] if root != file.parent else ""
        sys.modules[self.module.__name__] = self.module
        # What a file draws as it is imported is a constant, and must be the same each time.
        seed_generators(0)
        # From the text, since a .pyc does not notice two edits in one second.
        exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(self.module))
        for local in local_modules().keys() - self.before:
            vars(sys.modules[local]).setdefault("len", free_len)
        self.file = file
        return self.module

    def sources(self, file: Path) -> list[str]:
        return sorted({str(file), *(source for name, source in local_modules().items() if name not in self.before)})


def is_module_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, torch.nn.Module)


def find(module: ModuleType, name: str) -> Any:
    file = Path(str(module.__file__)).name
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        close = difflib.get_close_matches(name, own, n=1, cutoff=0.8)
        hint = f"did you mean '{close[0]}'?" if close else f"it defines {', '.join(own) or 'none'}"
        raise Refusal(f"there is no class or function '{name}'; {hint}", file)
    value = getattr(module, name)
    if isinstance(value, torch.nn.Module):
        raise Refusal(f"'{name}' is a module that is already made; name its class, as each place needs its own", file)
    if not callable(value) or (isinstance(value, type) and not is_module_class(value)):
        raise Refusal(f"'{name}' must be a class derived from torch.nn.Module, or a function", definition_of(value))
    return value


def definition_of(value: Any) -> str | None:
    try:
        file = inspect.getsourcefile(inspect.unwrap(value))
        return place_of(file, inspect.getsourcelines(value)[1]) if file and is_users(file) else None
    except (OSError, TypeError):
        return None


def named_by(function: Callable[..., Any]) -> list[str]:
    """`**kwargs` names nothing."""
    kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [name for name, each in inspect.signature(function).parameters.items() if each.kind in kinds]


def check_call(function: Any, what: str, positional: list[str], keywords: list[str], advice: str) -> None:
    try:
        inspect.signature(function).bind(*positional, **dict.fromkeys(keywords))
    except TypeError as error:
        given = ", ".join([*positional, *keywords]) or "nothing"
        place = definition_of(inspect.getattr_static(function, "__init__") if isinstance(function, type) else function)
        raise Refusal(f"{what} is given {given}, but: {error}; {advice}", place) from None


def arguments_for(target: Any, request: Json) -> dict[str, Any]:
    """The offers that it names, and `args`, which win."""
    named = named_by(target)
    return {name: value for name, value in request["offered"].items() if name in named} | request["args"]


def inputs_for(forward: Callable[..., Any], request: Json, arguments: set[str]) -> list[Json]:
    """The optional ones that it names, and of the others the first, and as many more as it has room for."""
    in_order = [each["name"] for each in request["inputs"] if not each["if_named"]]
    by_name = {each["name"] for each in request["inputs"] if each["if_named"]}
    room = 0
    for name, each in inspect.signature(forward).parameters.items():
        if each.kind == each.VAR_POSITIONAL:
            room = len(in_order)
        elif each.kind <= each.POSITIONAL_OR_KEYWORD and name not in by_name | arguments:
            room += each.default is each.empty or name in in_order
    named = [name for name in named_by(forward) if name in {*in_order, *by_name}]
    asked = [name for name in named if name in in_order]
    # A loss such as f(hidden), f(labels, hidden) or f(labels, logits) gets what it names.
    if len(in_order) > 1 and named and len(asked) == room and asked != in_order[: max(room, 1)]:
        return [each | {"if_named": True} for each in request["inputs"] if each["name"] in named]
    taken = {*in_order[: max(room, 1)], *by_name.intersection(named_by(forward))}
    return [each for each in request["inputs"] if each["name"] in taken]
