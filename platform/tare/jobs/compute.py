"""Get a task's result for every row: from the cache where it can, and from actors for the rest."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tare.engines.options import EngineOptions
from tare.engines.task import Task, Worker
from tare.jobs.session import Session
from tare.jobs.work import batches_of
from tare.report.terminal import progress, tell
from tare.store.cache import RowCache, cache_root
from tare.store.identity import KEY, with_keys
from tare.store.results import Results
from tare.tables.rows import Spool, read_part


class ModelOptions(EngineOptions):
    """What a step that runs models on Ray adds to its own options."""

    address: str | None = None
    """A Ray cluster to join. Default: RAY_ADDRESS, or else a private one on this machine."""
    cache: str | None = None
    """The folder or URI for finished rows. Default: TARE_CACHE, or else ~/.cache/tare."""

    @property
    def engine_options(self) -> EngineOptions:
        return EngineOptions.parse(self.model_dump(include=set(EngineOptions.model_fields)))

    def open_cache(self, task: Task) -> RowCache:
        return RowCache.open(cache_root(self.cache), task.identity())

    def unchecked(self) -> list[str]:
        return ["that the weights are complete and fit in memory, and that the cluster has the resources"]


@dataclass(frozen=True)
class Computed:
    results: Results
    positions: np.ndarray
    sizes: list[int]
    facts: dict[str, Any]
    notes: list[str]

    def __iter__(self) -> Iterator[pa.Table]:
        """One table for each table of work, row for row."""
        return (self.results.take(part) for part in np.split(self.positions, np.cumsum(self.sizes)[:-1]))


# A task to run on another's results as they come, its cache, and what makes its work from them.
Follower = tuple[Task, RowCache, Callable[[pa.Table], pa.Table]]


def compute(
    task: Task,
    work: Iterable[pa.Table],
    cache: RowCache,
    session: Session,
    follower: Follower | None = None,
) -> Computed:
    spool, chunks = Spool(), []
    for table in map(with_keys, work):
        spool.append(table)
        chunks += table[KEY].chunks
    keys, results = pa.chunked_array(chunks), Results()
    for stored in cache.find(keys):
        results.add(stored)
    cached = results.positions(keys) >= 0
    _, first = np.unique(pc.index_in(keys, keys).to_numpy(), return_index=True)
    needed = np.zeros(len(keys), bool)
    needed[first] = ~cached[first]

    notes = [setup.describe() for setup in task.setups]
    for note in notes:
        tell(note)
    if cached.any():
        tell(f"{cached.sum():,} of {len(keys):,} rows are in the cache already.")
    if repeats := int((~cached & ~needed).sum()):
        tell(f"{repeats:,} rows repeat others, and take their results.")
    if count := int(needed.sum()):
        parts = (read_part(path) for path in spool.parts)
        missing = (part.filter(needed[at : at + len(part)]) for part, at in zip(parts, spool.starts, strict=True))
        batched = partial(batches_of, missing, size := spool.size * count // len(keys))
        here = not task.setups or (not session.uses_cluster and task.is_light(count, size))
        with progress(task.name, count) as advance:
            for finished in (
                _here(task, cache, batched) if here else _on_ray(task, cache, batched, count, session, follower)
            ):
                results.add(finished)
                advance(len(finished))

    positions = results.positions(keys)
    if (positions < 0).any():
        raise RuntimeError(f"{(positions < 0).sum()} rows came back without a result.")
    engines = [{"model": s.model.name, "engine": s.engine, "dtype": s.dtype, "gpus": s.gpus} for s in task.setups]
    facts = {"computed": count, "from_cache": int(cached.sum()), "engines": engines}
    return Computed(results, positions, np.diff([*spool.starts, len(keys)]).tolist(), facts, notes)


def _here(task: Task, cache: RowCache, batched: Callable[[int, int], Spool]) -> Iterator[pa.Table]:
    worker, batches = Worker(task, threads=None), batched(*task.batch_limits())
    for path in batches.parts:
        cache.add(finished := worker(read_part(path)))
        yield finished


def _on_ray(
    task: Task,
    cache: RowCache,
    batched: Callable[[int, int], Spool],
    rows: int,
    session: Session,
    follower: Follower | None,
) -> Iterator[pa.Table]:
    from tare.distributed.pipeline import Stage, run_stages
    from tare.distributed.pools import fit_together, slots

    stages = [Stage(task, cache)]
    if follower and fit_together([task, follower[0]], session.cluster):
        stages.append(Stage(*follower))
        tell(f"Rows will stream on to the {follower[0].name} actors as they finish.")
    characters, most = task.batch_limits()
    shares = slots(task, session.cluster) * task.batches_an_actor
    batches = batched(characters, min(most, max(8, ceil(rows / shares))))
    yield from run_stages(session.cluster, batches, stages)
