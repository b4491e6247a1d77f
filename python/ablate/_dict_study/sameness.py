"""Whether a definition that was run again gave what the notebook has.

It need not have: a default may have come from a variable that has changed since, or a later cell may have set a method.
"""

import dis
from types import CodeType, FunctionType
from typing import Any

# Python's own records in a class, which no model depends on.
BOOKKEEPING = (
    "__annot",
    "__dataclass_",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__slotnames__",
    "__weakref__",
)


def _operations(code: CodeType) -> list[tuple[str, object]]:
    """Without what depends on whether the same cell has the imports: how a method is loaded, and so the offsets."""
    operations: list[tuple[str, object]] = []
    for step in dis.get_instructions(code):
        if step.opname in ("PUSH_NULL", "NOP", "EXTENDED_ARG"):
            continue
        argument = _operations(step.argval) if isinstance(step.argval, CodeType) else repr(step.argval)
        operations.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), step.opcode in dis.hasjrel or argument))
    return operations


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        code = [value.__code__.co_varnames, _operations(value.__code__)]
        return [code, value.__defaults__, value.__kwdefaults__, vars(value), closure]
    if isinstance(value, type):
        members = {name: member for name, member in vars(value).items() if not name.startswith(BOOKKEEPING)}
        return [value.__name__, value.__bases__, members]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if type(value) is dict:
        return [part for item in value.items() for part in item]
    return list(value) if type(value) in (list, tuple, set) else None


def is_same(a: Any, b: Any, assumed: set[tuple[int, int]]) -> bool:
    if a is b or (id(a), id(b)) in assumed:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, str | bytes | int | float):
        return bool(a == b)
    if isinstance(a, type | FunctionType):
        assumed.add((id(a), id(b)))  # a method refers to its class
    ours, theirs = _parts(a), _parts(b)
    if ours is None or theirs is None or len(ours) != len(theirs):
        return False
    return all(is_same(x, y, assumed) for x, y in zip(ours, theirs, strict=True))
