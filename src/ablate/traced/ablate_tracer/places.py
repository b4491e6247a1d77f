"""Finds the line of the user's code that an op or an error belongs to."""

import functools
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from types import FrameType

import torch

INSTALLED = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        os.path.dirname(torch.__file__),
    ]
)


class Refusal(Exception):  # noqa: N818
    """Why a module cannot become a graph. Without a place, it is about the whole class or function."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place


class Places:
    """Places are named from this folder, so that a graph file holds no path of the machine that made it."""

    folder = ""


@functools.cache
def is_users(file: str) -> bool:
    installed = os.path.realpath(file).startswith(INSTALLED) or "site-packages" in file.split(os.sep)
    return os.path.isfile(file) and not installed


def place_of(file: str, line: int | None) -> str:
    name = os.path.relpath(file, Places.folder)
    return f"{os.path.basename(file) if name.startswith('..') else name}:{line or 1}"


def first_of_user(frames: Iterable[tuple[FrameType, int]]) -> str | None:
    files = ((frame.f_code.co_filename, line) for frame, line in frames)
    return next((place_of(file, line) for file, line in files if is_users(file)), None)


def stack() -> Iterable[tuple[FrameType, int]]:
    """From the innermost frame outwards."""
    return traceback.walk_stack(sys._getframe(1))


def current_place() -> str | None:
    return first_of_user(stack())


def place_of_error(error: BaseException) -> str | None:
    if isinstance(error, SyntaxError) and error.filename and is_users(error.filename):
        return place_of(error.filename, error.lineno)
    place = first_of_user(reversed(list(traceback.walk_tb(error.__traceback__))))
    earlier = error.__cause__ or error.__context__
    return place or (place_of_error(earlier) if earlier else None)


def summary_of(error: BaseException) -> str:
    """PyTorch follows its first paragraph with pages of advice that is not for our users."""
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {' '.join(text.strip().split(os.linesep * 2)[0].split())[:400]}".rstrip(": ")


def refusal_for(error: BaseException, context: str = "") -> Refusal:
    if isinstance(error, Refusal):
        return error
    cause = summary_of(error) + context
    if isinstance(error, SystemExit):
        cause = 'the file ends the program when it is imported; put that part under `if __name__ == "__main__":`'
    if isinstance(error, ModuleNotFoundError):
        cause += f"; install it for {sys.executable}"
    return Refusal(cause, place_of_error(error))
