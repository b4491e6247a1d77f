"""Finds the programs that between them serve every batch and length. Most modules need one.

A trace holds only for the sizes that take the same branches, so we trace again at the first size that is left over.
"""

import bisect
import dataclasses
import functools
import re
from collections.abc import Iterator

import torch

from .exporting import Condition, export
from .formulas import Size, leaves_of, value_of
from .lowering import Program
from .places import Refusal, refusal_for
from .subject import Run, Subject

FIRST_LENGTHS = (11, 48, 64, 256)
# Each case is checked by running it, so none starts beyond this.
LONGEST = 2100
MOST_CASES = 8
MOST_MISSES = 32
# Up to here, a length that fails a guard usually does so only because some slice of it has 0 or 1 entries.
SHORT = 8


@dataclasses.dataclass(eq=False)
class Case:
    program: Program
    conditions: list[Condition]
    traced_at: Size

    def failing(self, size: Size) -> list[Condition]:
        return [each for each in self.conditions if not value_of(each.formula, size)]

    def may_admit(self, size: Size) -> bool:
        return size.length <= SHORT or size.batch == 1 or all(map(excludes_one_size, self.failing(size)))

    def admit(self, size: Size) -> None:
        for condition in self.failing(size):
            if excludes_one_size(condition):
                self.conditions.remove(condition)
                continue
            names = [name for name in Size._fields if name in leaves_of(condition.formula)]
            here = [["==", name, getattr(size, name)] for name in names]
            condition.formula = ["or", here[0] if len(here) == 1 else ["and", *here], condition.formula]

    def exclude(self, size: Size, free: set[str], error: Exception | None = None) -> None:
        ones = [name for name in sorted(free) if getattr(size, name) == 1]
        formula = ["!=", ones[0] if len(ones) == 1 else ["*", *ones], 1]
        failure = refusal_for(error) if error else Refusal("")
        self.conditions.append(Condition(formula, failure.place, failure.cause))


def excludes_one_size(condition: Condition) -> bool:
    text = str(condition.formula)
    return condition.formula[0] == "!=" and not any(operator in text for operator in ("%", "/", "max", "min"))


def with_length(length: int) -> Size:
    """The batch differs, since PyTorch would take equal sizes to be always equal."""
    return Size(2 if length == 3 or length > 256 else 3, length)


class Cases:
    """Of one mode."""

    def __init__(self, subject: Subject, training: bool) -> None:
        self.subject = subject
        self.training = training
        self.all: list[Case] = []
        self.reads_mode = False
        size = self.first_size()
        subject.check_repeatable(size, training)
        self.trace(size)
        self.check_free(self.all[0])
        for other in self.other_sizes():
            self.cover(other)
        if "length" in subject.free and any(case.program.reads_table_by_place() for case in self.all):
            self.limit_to_tables(size.length)

    def first_size(self) -> Size:
        errors = []
        for size in map(with_length, FIRST_LENGTHS):
            try:
                self.subject.positive = self.subject.positive or bool(self.run(size).output.isnan().any())
            except Exception as error:
                errors.append(refusal_for(error, f" ({self.subject.describe_inputs(size)})"))
                continue
            if self.subject.positive and self.run(size).output.isnan().any():
                raise Refusal(f"{self.subject.name} gives NaN for random inputs, even if they are between 0 and 1")
            return size
        raise errors[0]

    def run(self, size: Size) -> Run:
        return self.subject.run(size, self.training)

    def trace(self, size: Size) -> None:
        exported = export(self.subject, size, self.training)
        self.reads_mode |= exported.reads_mode
        self.all.append(Case(Program(self.subject, exported), exported.conditions, size))

    def check_free(self, case: Case) -> None:
        for name in sorted(self.subject.free):
            here = getattr(case.traced_at, name)
            others = [case.traced_at._replace(**{name: size}) for size in range(2, LONGEST) if size != here]
            for condition in case.conditions:
                if name in leaves_of(condition.formula) and not any(
                    value_of(condition.formula, each) for each in others
                ):
                    raise Refusal(
                        f"this fixes the {name} at {here}, but it must stay free; a Python loop over it, int(), "
                        "float(), einx or a layer of that size do so. Use ops on whole tensors, such as cumsum, and "
                        "take sizes from x.shape",
                        condition.place,
                    )

    def limit_to_tables(self, known: int) -> None:
        """No guard says that a table of positions has ended. PyTorch would fail there, and our ops would not."""

        @functools.cache
        def overrun(length: int) -> Refusal | None:
            try:
                with torch.no_grad():
                    self.run(Size(1, length))
            except Exception as error:
                return refusal_for(error) if re.search("out of (range|bounds)", str(error)) else None
            return None

        if overrun(LONGEST):
            first = bisect.bisect(range(LONGEST), False, known, key=lambda length: overrun(length) is not None)
            failure = overrun(first) or Refusal("")
            for case in self.all:
                case.conditions.append(Condition(["<", "length", first], failure.place, failure.cause))

    def serving(self, size: Size) -> Case | None:
        return next((case for case in self.all if not case.failing(size)), None)

    def other_sizes(self) -> Iterator[Size]:
        first = self.all[0].traced_at
        if "length" in self.subject.free:
            yield from self.lengths_left_over()
            yield with_length(1)
        if "batch" in self.subject.free:
            yield from (Size(batch, first.length) for batch in (2, 4, 5, 8))
            yield Size(5, 5)
            yield from [Size(1, case.traced_at.length) for case in self.all if case.traced_at.length > 1]
            if "length" in self.subject.free:
                yield Size(1, 1)

    def lengths_left_over(self) -> Iterator[Size]:
        """Each costs a run of the module, so where it fails at many, only some more are tried."""
        misses = 0
        for length in range(2, LONGEST + 1):
            size = with_length(length)
            if not self.serving(size) and (misses < MOST_MISSES or length & (length - 1) == 0):
                yield size
                misses += 0 if self.serving(size) else 1 if length <= 64 else MOST_MISSES // 2

    def cover(self, size: Size) -> None:
        serving = self.serving(size)
        if serving and all(getattr(size, name) > 1 for name in self.subject.free):
            return
        try:
            run = self.run(size)
        except Exception as error:
            if serving:
                serving.exclude(size, self.subject.free, error)
            return
        if serving:
            if serving.program.agrees(run, size):
                return
            serving.exclude(size, self.subject.free)
        for case in self.all:
            if not serving and case.may_admit(size) and case.program.agrees(run, size):
                case.admit(size)
                return
        if len(self.all) < MOST_CASES:
            self.trace(size)
