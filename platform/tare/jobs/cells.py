"""The `matrix` section of a job file, and the jobs that it stands for."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from tare.errors import TareError
from tare.jobs.job import Job, vary
from tare.jobs.step import Step
from tare.options import Names, Options

FOLDER = "matrix"
_MOST_CELLS = 1000
_Values = Annotated[list[Any], Field(min_length=1)]
_Levels = Annotated[dict[str | int | float | bool, dict[str, Any] | None], Field(min_length=1)]


class MatrixOptions(Options):
    axes: Annotated[dict[str, _Values | _Levels], Field(min_length=1)]
    """A STEP.OPTION with its values, or a name with its levels, each of which sets options."""
    show: Names = []  # noqa: RUF012
    """The figures of the main table, as in `length: change`. Default: the first of each group."""
    at_once: PositiveInt = 1
    """Steps to run side by side, each on an equal share of the cluster."""


@dataclass(frozen=True)
class Cell:
    levels: dict[str, Any]
    job: Job  # With only the steps that the cell needs.
    ends: list[str]  # The steps that no other uses, whose measures are compared.

    @property
    def condition(self) -> dict[str, Any]:
        """Cells that differ only in a seed are runs of one condition."""
        return {axis: level for axis, level in self.levels.items() if axis.rpartition(".")[2] != "seed"}


def used_by(job: Job, step: Step) -> set[str]:
    return {name for value in step.named_paths() if (name := job.earlier(value))}


def cells(job: Job) -> tuple[MatrixOptions, list[Cell]]:
    try:
        matrix = MatrixOptions.parse(job.options.matrix or {})
        axes = [
            [(str(value), {axis: value}) for value in own] if isinstance(own, list) else list(own.items())
            for axis, own in matrix.axes.items()
        ]
        if (count := prod(map(len, axes))) > _MOST_CELLS:
            raise TareError(f"it has {count:,} cells, and may have {_MOST_CELLS:,}.")
        found = [
            (dict(zip(matrix.axes, (str(name) for name, _ in own), strict=True)), _varied(job, own))
            for own in product(*axes)
        ]
    except TareError as error:
        raise TareError(f"The matrix: {error}") from None
    used = {name for _, own in found for step in own.steps.values() for name in used_by(own, step)}
    ends = [name for name in job.steps if name not in used]
    return matrix, [Cell(levels, _needed(own, ends), ends) for levels, own in found]


def _varied(job: Job, levels: Any) -> Job:
    changes = [change for _, own in levels for change in (own or {}).items()]
    if len(dict(changes)) < len(changes):
        names = [name for name, _ in changes]
        raise TareError(f"two axes set {next(name for name in names if names.count(name) > 1)}. Keep one.")
    return vary(job, dict(changes), job.out / FOLDER / "steps")


def _needed(job: Job, ends: list[str]) -> Job:
    needed = set(ends)
    for name, step in reversed(job.steps.items()):
        needed |= used_by(job, step) if name in needed else set()
    return replace(job, steps={name: step for name, step in job.steps.items() if name in needed})
