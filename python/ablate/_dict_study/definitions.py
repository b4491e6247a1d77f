"""Finds the text of a class or function that a cell or a script defined. `inspect` cannot find a cell's class."""

import ast
import linecache
import sys
import textwrap
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ablate._progress import shell

Node = ast.ClassDef | ast.FunctionDef


@dataclass
class Definition:
    node: Node
    file: str
    line: int
    text: str


def import_name(value: Any) -> tuple[str, str] | None:
    """The module and the name by which another Python would get the same object."""
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or module in ("__main__", "__mp_main__"):
        return None
    holder = sys.modules.get(module)
    # One that was made in memory has no origin, but a part of an extension need not have one either.
    can_import = getattr(sys.modules.get(module.partition(".")[0]), "__spec__", None) is not None
    return (module, name) if can_import and getattr(holder, name, None) is value else None


def _cell_files() -> list[str]:
    """The newest first. IPython puts each cell in the cache of lines, with no time of change."""
    return [file for file, entry in reversed(list(linecache.cache.items())) if len(entry) == 4 and entry[1] is None]


def place_in(file: str, line: int) -> str:
    """In the words of IPython's tracebacks."""
    cell = shell() and shell().compile.format_code_name(file)
    return f"{' '.join(cell)}, line {line}" if cell else f"{file}:{line}"


def methods_of(value: type) -> list[FunctionType]:
    members = (getattr(member, "__func__", member) for member in vars(value).values())
    return [member for member in members if isinstance(member, FunctionType)]


def _definitions_in(file: str, name: str) -> list[Definition]:
    lines = linecache.getlines(file)
    try:
        tree = ast.parse("".join(lines))
    except SyntaxError:
        return []
    found = []
    for node in ast.walk(tree):
        if isinstance(node, Node) and node.name == name:
            first = min(part.lineno for part in [node, *node.decorator_list])
            text = textwrap.dedent("".join(lines[first - 1 : node.end_lineno])).rstrip()
            found.append(Definition(node, file, first, text))
    return sorted(found, key=lambda definition: -definition.line)


def find_definition(value: object) -> Definition | None:
    if not isinstance(value, type | FunctionType):
        return None
    for function in methods_of(value) if isinstance(value, type) else [value]:
        code = function.__code__
        for definition in _definitions_in(code.co_filename, value.__name__):
            if definition.line <= code.co_firstlineno <= (definition.node.end_lineno or 0):
                return definition
    if not isinstance(value, type):
        return None
    # Nothing in a class without methods says where it is, so it is taken to be the last of its name.
    files = [*_cell_files(), getattr(sys.modules["__main__"], "__file__", None) or ""]
    return next((definition for file in files for definition in _definitions_in(file, value.__name__)), None)
