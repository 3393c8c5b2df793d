"""All that a training worker is given, and all that it may ask of its host."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Protocol

import pyarrow as pa

from tare.calibration.fit import Fit
from tare.engines.protocol import Tokens
from tare.engines.setup import Setup
from tare.errors import TareError
from tare.training.guise_material import GuiseMaterial
from tare.training.methods import METHODS, Method
from tare.training.options import Recipe

Files = dict[str, bytes]
REWARD, HELD_OUT = "reward", "held_out_reward"


class Sampler(Protocol):
    def sample(self, adapter: Files, prompts: Sequence[Tokens], seeds: Sequence[int]) -> tuple[list[list[int]], float]:
        """Responses under this adapter, and the first one's log-probability."""


@dataclass(frozen=True)
class Host:
    """Only the first worker calls these."""

    send: Callable[[str, object], None]  # Takes "metrics", "checkpoint" and at last "result".
    checkpoint: bytes | None = None
    scorers: Mapping[str, Callable[[pa.Table], pa.Table]] = field(default_factory=dict)
    sampler: Sampler | None = None


@dataclass(frozen=True)
class Plan:
    setup: Setup
    recipe: Recipe
    workers: int
    rows: int
    identity: str  # A checkpoint serves only the run that has the same.
    reward_model: str | None = None
    frozen: Fit | None = None
    guise: GuiseMaterial | None = None

    @property
    def method(self) -> Method:
        return METHODS[self.recipe.method]

    @property
    def steps(self) -> int:
        batches = self.rows / self.recipe.batch_size
        # TRL's online samplers leave out an epoch's last batch unless it is full.
        return self.recipe.max_steps or ceil(
            self.recipe.epochs * (int(batches) if self.method.online else ceil(batches))
        )

    @property
    def passes(self) -> tuple[int, int]:
        """Rows in one forward pass, and each worker's passes in a step."""
        share = worker_share(self.recipe, self.workers)
        size = max(size for size in range(1, self.recipe.micro_batch + 1) if share % size == 0)
        return size, share // size


def worker_share(recipe: Recipe, workers: int) -> int:
    if recipe.batch_size % workers:
        raise TareError(
            f"{workers} workers cannot share a batch of {recipe.batch_size} evenly. "
            f"Set --batch-size to {ceil(recipe.batch_size / workers) * workers}."
        )
    return recipe.batch_size // workers * (recipe.samples if METHODS[recipe.method].online else 1)
