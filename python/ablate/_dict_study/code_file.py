"""A Python file that gives the tracer a class or function of this process.

It is the source, with all that it uses, if that gives the same objects again. Otherwise it holds a pickle.
"""

import ast
import base64
import io
import keyword
import linecache
import marshal
import symtable
import sys
from collections import ChainMap, deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ablate._dict_study.definitions import Definition, find_definition, import_name, methods_of, place_in
from ablate._dict_study.sameness import is_same
from ablate._values import Error

HEADER = "# Written by ablate.run()."
# The source is run here to check it, and another decorator might then register something twice.
PLAIN_DECORATORS = {"classmethod", "dataclass", "property", "setter", "staticmethod"}


@dataclass
class CodeFile:
    text: str
    places: dict[int, str]  # by line: where the user wrote it


class _NotSource(Exception):
    pass


def _global_names(table: symtable.SymbolTable, in_function: bool = False) -> Iterator[tuple[str, bool]]:
    """Each with whether it is read only when a function is called."""
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (symbol.is_global() or not isinstance(table, symtable.Function)):
            yield symbol.get_name(), in_function
    for child in table.get_children():
        yield from _global_names(child, in_function or isinstance(child, symtable.Function))


def _literal(value: object) -> str:
    try:
        if is_same(ast.literal_eval(text := repr(value)), value, set()):
            return text
    except (ValueError, SyntaxError):
        pass
    raise _NotSource


class _Source:
    def __init__(self, root: Any) -> None:
        functions = methods_of(root) if isinstance(root, type) else [root]
        self.namespace: dict[str, Any] = next(
            (vars_ for function in functions if (vars_ := getattr(function, "__globals__", {})).get(root.__name__)),
            vars(sys.modules["__main__"]),
        )
        self.bound: dict[str, object] = {}
        self.imports: set[str] = set()
        self.constants: list[str] = []
        self.statements: list[Definition | str] = []
        self.later: deque[str] = deque()
        self.bind(root.__name__, root)
        while self.later:
            self.bind_global(self.later.popleft())

    def bind_global(self, name: str) -> None:
        if name in self.namespace and name != "__name__":
            self.bind(name, self.namespace[name])

    def bind(self, name: str, value: Any) -> None:
        if name in self.bound:
            if self.bound[name] is not value:
                raise _NotSource
            return
        self.bound[name] = value
        if isinstance(value, ModuleType):
            self.imports.add(f"import {name}" if value.__name__ == name else f"import {value.__name__} as {name}")
        elif imported := import_name(value):
            self.imports.add(
                f"from {imported[0]} import {imported[1]}" + ("" if imported[1] == name else f" as {name}")
            )
        elif not isinstance(value, type | FunctionType):
            self.constants.append(f"{name} = {_literal(value)}")
        elif value.__name__ == name:
            self.define(value)
        else:
            self.bind(value.__name__, value)
            self.statements.append(f"{name} = {value.__name__}")

    def define(self, value: Any) -> None:
        definition = find_definition(value)
        if definition is None or value.__qualname__ != value.__name__:
            raise _NotSource
        for node in ast.walk(definition.node):
            for decorator in getattr(node, "decorator_list", []):
                if ast.unparse(getattr(decorator, "func", decorator)).rpartition(".")[2] not in PLAIN_DECORATORS:
                    raise _NotSource
            # Importing a package does not import all of its parts.
            if isinstance(node, ast.Attribute) and (path := ast.unparse(node)) in sys.modules:
                top = path.partition(".")[0]
                if self.namespace.get(top) is sys.modules.get(top):
                    self.imports.add(f"import {path}")
        for name, is_later in _global_names(symtable.symtable(definition.text, definition.file, "exec")):
            (self.later.append if is_later else self.bind_global)(name)
        self.statements.append(definition)

    def file(self) -> CodeFile:
        lines = [HEADER, *sorted(self.imports, key=lambda line: (line.startswith("from"), line))]
        lines += ["", *self.constants] if self.constants else []
        places = {}
        for statement in self.statements:
            lines += ["", ""]
            if isinstance(statement, str):
                lines.append(statement)
                continue
            for offset, line in enumerate(statement.text.split("\n")):
                lines.append(line)
                places[len(lines)] = place_in(statement.file, statement.line + offset)
        return CodeFile("\n".join([*lines, ""]), places)

    def check(self, text: str) -> None:
        again: dict[str, Any] = {"__name__": "__main__"}
        exec(compile(text, "<ablate>", "exec", dont_inherit=True), again)
        if not all(is_same(value, again[name], set()) for name, value in self.bound.items()):
            raise _NotSource


def _moved(code: CodeType, path: str, shift: int) -> CodeType:
    inner = tuple(_moved(part, path, shift) if isinstance(part, CodeType) else part for part in code.co_consts)
    return code.replace(co_filename=path, co_firstlineno=code.co_firstlineno + shift, co_consts=inner)


def _pickled(value: object, name: str, path: str) -> CodeFile:
    """Each function's lines stand in it as comments, and its code points there, so that an error has a place."""
    import cloudpickle

    lines = [f"{HEADER} The source alone does not give {name} again, so this holds a pickle of it."]
    places = {}

    def quoted(code: CodeType) -> Any:
        text = linecache.getlines(code.co_filename)
        first, last = code.co_firstlineno, max(line or 0 for _, _, line in code.co_lines())
        moved = _moved(code, path, len(lines) + 2 - first)
        lines.append("#")
        for number, line in enumerate(text[first - 1 : last], first):
            lines.append(f"# {line}".rstrip())
            places[len(lines)] = place_in(code.co_filename, number)
        return marshal.loads, (marshal.dumps(moved if text else code),)  # cloudpickle's own way drops the file

    class Pickler(cloudpickle.Pickler):
        dispatch_table = ChainMap({CodeType: quoted}, cloudpickle.Pickler.dispatch_table)

    data = io.BytesIO()
    try:
        Pickler(data).dump(value)
    except Exception as error:
        advice = "keep that out of it, or move it to a file and write file.py:Name"
        raise Error(f"{name} uses something that cannot be sent to another Python ({error}); {advice}") from error
    lines += ["import base64", "import pickle", "", f'{name} = pickle.loads(base64.b64decode("""']
    lines.append(base64.encodebytes(data.getvalue()).decode() + '"""))')
    return CodeFile("\n".join([*lines, ""]), places)


def name_of(value: object) -> str:
    name = getattr(value, "__name__", type(value).__name__)
    return name if name.isidentifier() and not keyword.iskeyword(name) else "function"


def code_file(value: Any, path: str) -> CodeFile:
    """The text to write to that path, where it defines name_of(value)."""
    try:
        source = _Source(value)
        code = source.file()
        source.check(code.text)
    except Exception:  # the user's own code runs in the check
        return _pickled(value, name_of(value), path)
    return code
