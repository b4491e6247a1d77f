"""The study file, code and data of a dict, which are kept in source/ of the study's folder."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ablate._dict_study.code_file import code_file, name_of
from ablate._dict_study.definitions import import_name
from ablate._values import Error, Keys, frame_lines, is_frame, place_of, plain, yaml_text

HEADER = (
    "# Written by ablate.run(). Its paths start from that call's working directory, so give `ablate` --relative-to."
)


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def _from_here(path: Path) -> str:
    """A path that is short, and that stays right when the working directory is moved."""
    whole = Path(os.path.abspath(path))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)


def _yaml_lines(study: dict[str, Any], above: Keys = ()) -> Iterator[tuple[str, Keys]]:
    for key, value in study.items():
        start, keys = f"{'  ' * len(above)}{yaml_text(key)}:", (*above, key)
        if isinstance(value, dict) and value:
            yield start, keys
            yield from _yaml_lines(value, keys)
        else:
            yield f"{start} {yaml_text(value)}", keys


class StudyFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._code: list[tuple[object, Path, str]] = []  # each object, with its file and its name there
        self._places: dict[str, dict[int, str]] = {}  # by a file's name: what each of its lines stands for

    @property
    def has_code(self) -> bool:
        return bool(self._code)

    def write_study(self, study: Mapping[str, Any], name: str) -> Path:
        lines = list(_yaml_lines(plain(study, "study", other=self._reference)))
        self._places[f"{name}.yaml"] = {i + 2: place_of("study", keys) for i, (_, keys) in enumerate(lines)} | {
            0: "study"
        }
        return self._write(f"{name}.yaml", "\n".join([HEADER, *(text for text, _ in lines), ""]).encode())

    def settings(self, values: Mapping[str, Any]) -> list[str]:
        """For --set, where a path starts from the study file. A Path is meant from here."""

        def absolute(value: object, keys: Keys) -> str | None:
            reference = os.fspath(value) if isinstance(value, os.PathLike) else self._reference(value, keys)
            return reference and os.path.abspath(reference)

        return [f"{key}={yaml_text(value)}" for key, value in plain(values, "set", other=absolute).items()]

    def _reference(self, value: Any, keys: Keys) -> str | None:
        if is_frame(value):
            content = frame_lines(value, place_of("study", keys))
            return _from_here(self._write(f"data-{_short_hash(content)}.jsonl", content))
        if not callable(value):
            return None
        if not any(known is value for known, _, _ in self._code):
            self._code.append((value, *self._file_of(value, keys)))
        return next(f"{_from_here(file)}:{name}" for known, file, name in self._code if known is value)

    def _file_of(self, value: Any, keys: Keys) -> tuple[Path, str]:
        module, name = import_name(value) or ("", "")
        # A part of a package gets a file that imports it, or the tracer would run it a second time.
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and file.endswith(".py") and not sys.modules[module].__package__:
            return Path(file), name
        name = name_of(value)
        namesakes = sum(known.lower() == name.lower() for _, _, known in self._code)
        # The start of its name keeps it from hiding a module, and the dash from being another class's.
        file_name = f"code_{name}{f'-{namesakes + 1}' if namesakes else ''}.py"
        try:
            code = code_file(value, os.path.abspath(self._folder / "source" / file_name))
        except Error as error:
            raise Error(f"{place_of('study', keys)}: {error}") from error
        self._places[file_name] = code.places
        return self._write(file_name, code.text.encode()), name

    def _write(self, name: str, content: bytes) -> Path:
        """What the file held goes to superseded/: the cell that it came from may have been edited since."""
        path = self._folder / "source" / name
        try:
            held = path.read_bytes() if path.exists() else None
            if held == content:
                return path
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{name}.{os.getpid()}.partial")
            partial.write_bytes(content)
            if held is not None:
                kept = self._folder / "superseded/source" / f"{path.stem}-{_short_hash(held)}{path.suffix}"
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(held)
            partial.replace(path)
        except OSError as error:
            raise Error(f"cannot write {path}: {error.strerror}; name another folder with out=") from None
        return path

    def reword(self, message: str) -> str:
        """Names the dict's key or the cell's line, where the message has a line of a file that was written here."""
        for name, places in self._places.items():
            path = self._folder / "source" / name
            spellings = [os.path.abspath(path), _from_here(path), str(path), os.path.abspath(name), name]

            def place(found: re.Match[str], places: dict[int, str] = places) -> str:
                return places.get(int(found[1] or found[2] or 0), found[0])

            either = "|".join(map(re.escape, spellings))
            message = re.sub(rf'(?:File ")?(?<![\w/.-])(?:{either})(?::(\d+)|", line (\d+)|(?=: ))', place, message)
        return message
