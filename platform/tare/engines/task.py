"""A unit of model work that an actor can load and run: a table in, a table out."""

import gc
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import pyarrow as pa
from pydantic_core import from_json, to_json

from tare.engines.setup import Setup
from tare.errors import TareError
from tare.store.identity import KEY
from tare.tables.conversations import as_messages
from tare.tables.values import Column

Row = dict[str, Any]
Process = Callable[[Sequence[Row]], list[Row]]

# Raise this when a change in Tare alters results, so that no cache from before it is used.
RESULTS_VERSION = 1
# Tokens × parameters: about half a minute on a laptop. Below that size, a model's overheads set its pace.
_LIGHT_WORK, _SMALLEST_MODEL = 3e12, 3e7


def packed_prompts(prompts: Column) -> pa.Array:
    """Prompts as JSON, one form for plain text and chat messages."""
    return pa.array([to_json(as_messages(prompt)).decode() for prompt in prompts.to_pylist()], pa.string())


def _parameters(setups: Sequence[Setup]) -> int:
    return sum(setup.model.base.parameters(embeddings=False) for setup in setups)


def is_light(setups: Sequence[Setup], tokens: float) -> bool:
    """Whether this much work would be done about as soon as Ray's workers had started."""
    if any(setup.gpus or setup.engine != "transformers" or setup.model.options.actors for setup in setups):
        return False
    return tokens * max(_parameters(setups), _SMALLEST_MODEL) < _LIGHT_WORK


class Task(ABC):
    """Holds settings only, so it travels to workers, and imports torch only there."""

    name: ClassVar[str]
    outputs: ClassVar[dict[str, pa.DataType]]
    batches_an_actor: ClassVar[int] = 4  # At the least, so that actors finish at about the same time.
    setups: Sequence[Setup]

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """All that results depend on, besides the models and the rows."""

    @abstractmethod
    def load(self) -> Process: ...

    def identity(self) -> dict[str, Any]:
        models = [setup.identity() for setup in self.setups]
        return {"task": self.name, "results_version": RESULTS_VERSION, "models": models, **self.settings()}

    @property
    def gpus(self) -> int:
        return max((setup.gpus for setup in self.setups), default=0)

    def added_tokens(self) -> float:
        """The work that each row takes beyond its own text."""
        return 0

    def is_light(self, rows: int, characters: int) -> bool:
        return is_light(self.setups, characters / 4 + rows * self.added_tokens())

    def batch_limits(self) -> tuple[int, int]:
        """The characters and rows of one stored batch: seconds of work, so that a crash loses little."""
        if self.gpus:
            return 1 << 20, 4096
        return min(1 << 20, max(16_000, int(4e12 / _parameters(self.setups)))), 4096


@contextmanager
def loading() -> Iterator[None]:
    """Importing torch and transformers makes a million objects and no garbage. Looking for some costs seconds."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def prepare_process(threads: int | None) -> None:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # Tare checks for itself what these warn of.
    torch.set_num_threads(threads or torch.get_num_threads())


class Worker:
    """A loaded task. A row that fails gets its reason and nulls, and takes no other row with it."""

    def __init__(self, task: Task, threads: int | None) -> None:
        with loading():
            if task.setups:
                prepare_process(threads)
            self.process = task.load()
        self.schema = pa.schema({KEY: pa.binary(16), **task.outputs, "error": pa.string()})

    def __call__(self, work: pa.Table) -> pa.Table:
        rows = [row | {"prompt": from_json(row["prompt"])} for row in work.to_pylist()]
        results = [result | {KEY: row[KEY]} for row, result in zip(rows, self._isolated(rows), strict=True)]
        return pa.Table.from_pylist(results, self.schema)

    def _isolated(self, rows: Sequence[Row]) -> list[Row]:
        try:
            return self.process(rows)
        except TareError:
            raise
        except Exception as error:
            if len(rows) == 1:
                logging.getLogger("tare").exception("A row failed.")
                return [{"error": f"{type(error).__name__}: {error}"[:500]}]
        return self._isolated(rows[: len(rows) // 2]) + self._isolated(rows[len(rows) // 2 :])
