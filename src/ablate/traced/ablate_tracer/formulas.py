"""Sizes and conditions that depend on the batch and the length.

A formula is a number, "batch", "length", or a list of an operator and its operands. formula.cpp evaluates them too.
"""

import functools
import math
from typing import Any, NamedTuple

from .files import Json, compact, number

FREE = {-1: "batch", -2: "length"}

# By the name of SymPy's class.
OPERATORS = {
    name: operator
    for operator, names in {
        "+": "Add",
        "*": "Mul",
        "/": "IntTrueDiv FloatTrueDiv TrueDiv",
        "//": "FloorDiv CleanDiv",
        "%": "Mod PythonMod",
        "**": "Pow PowByNatural FloatPow",
        "==": "Equality",
        "!=": "Unequality",
        "<": "StrictLessThan",
        "<=": "LessThan",
        ">": "StrictGreaterThan",
        ">=": "GreaterThan",
        "and": "And",
        "or": "Or",
        "not": "Not",
        "max": "Max",
        "min": "Min",
        "abs": "Abs",
        "floor": "floor FloorToInt",
        "ceil": "ceiling CeilToInt",
        "trunc": "TruncToInt TruncToFloat",
        "round": "RoundToInt",
        "sqrt": "OpaqueUnaryFn_sqrt",
        "log2": "OpaqueUnaryFn_log2",
    }.items()
    for name in names.split()
}
COMMUTATIVE = {"+", "*", "and", "or", "max", "min"}
FUNCTIONS = {"not", "max", "min", "abs", "floor", "ceil", "trunc", "round", "sqrt", "log2"}


class Size(NamedTuple):
    batch: int
    length: int

    def shape(self, pattern: list[int]) -> list[int]:
        return [getattr(self, FREE[size]) if size in FREE else size for size in pattern]


class NoFormula(Exception):  # noqa: N818
    """The expression has a value from the data, or a function that we lack."""


def formula_of(expression: Any, symbols: dict[Any, str]) -> Json:
    """From SymPy. The result does not depend on the names that PyTorch gave the symbols."""
    kind = type(expression).__name__
    if kind in ("BooleanTrue", "BooleanFalse"):
        return int(bool(expression))
    if expression in symbols:
        return symbols[expression]
    if getattr(expression, "is_Number", False):
        return int(expression) if expression.is_Integer else number(float(expression))
    if kind in ("ToFloat", "Identity"):
        return formula_of(expression.args[0], symbols)
    if kind not in OPERATORS:
        raise NoFormula(kind)
    operands = [formula_of(each, symbols) for each in expression.args]
    return [OPERATORS[kind], *(sorted(operands, key=compact) if OPERATORS[kind] in COMMUTATIVE else operands)]


def text_of(formula: Json, outermost: bool = True) -> str:
    """As Python."""
    if not isinstance(formula, list):
        return str(formula)
    operator, *operands = formula
    if operator in FUNCTIONS:
        return f"{operator}({', '.join(text_of(each) for each in operands)})"
    text = f" {operator} ".join(text_of(each, outermost=False) for each in operands)
    return text if outermost else f"({text})"


@functools.cache
def function_of(text: str) -> Any:
    return eval(f"lambda batch, length: {text}", dict(vars(math)))


def value_of(formula: Json, size: Size) -> Any:
    try:
        return function_of(text_of(formula))(*size)
    except (ZeroDivisionError, ValueError):
        return 0


def leaves_of(formula: Json) -> list[Json]:
    return [leaf for each in formula[1:] for leaf in leaves_of(each)] if isinstance(formula, list) else [formula]


def shape_text(pattern: list[Json]) -> str:
    return f"[{', '.join(FREE.get(size, str(size)) if isinstance(size, int) else text_of(size) for size in pattern)}]"
