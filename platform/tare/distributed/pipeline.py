"""Run tasks over actor pools, storing each batch before the next begins."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import ray

from tare.distributed.cluster import Cluster
from tare.distributed.link import Link
from tare.distributed.pools import REUSING_MEMORY, plan_pool
from tare.distributed.streams import drain, explained, stream, unwrap, wrap
from tare.engines.task import Task, Worker
from tare.store.cache import RowCache
from tare.tables.rows import Spool


@dataclass(frozen=True)
class Stage:
    task: Task
    cache: RowCache
    # For a stage that follows another: makes its work from the first stage's work and results.
    follows: Callable[[pa.Table], pa.Table] | None = None


@ray.remote(num_cpus=0)
def store_batch(cache: RowCache, results: pa.Table, link: Link) -> None:
    link.arrive()
    cache.add(results)


class _Actor:
    def __init__(self, stage: Stage, threads: int, link: Link) -> None:
        self.stage, self.threads, self.link = stage, threads, link

    @cached_property
    def worker(self) -> Worker:
        """Loaded for the first batch: Ray would restart a constructor that dies without end."""
        self.link.arrive(self.stage.task.setups)
        return Worker(self.stage.task, self.threads)

    def __call__(self, cell: pa.Table) -> pa.Table:
        batch = unwrap(cell)
        results = self.worker(self.stage.follows(batch) if self.stage.follows else batch)
        self._store(results)
        return cell if self.stage.follows else wrap(results.append_column("prompt", batch["prompt"]))

    def _store(self, results: pa.Table) -> None:
        if self.link.on_driver_node:
            self.stage.cache.add(results)
            return
        try:  # The cache may be on the driver's own disk, and its credentials there.
            ray.get(
                store_batch.options(label_selector=self.link.driver_node).remote(self.stage.cache, results, self.link)
            )
        except ray.exceptions.RayTaskError as error:
            raise explained(error) from None


def run_stages(cluster: Cluster, batches: Spool, stages: Sequence[Stage]) -> Iterator[pa.Table]:
    """The first stage's results, in the order that they finish. Later stages only fill their caches."""
    dataset = stream(cluster, batches.parts, batches.starts)
    for stage in stages:
        pool = plan_pool(stage.task, cluster, len(batches.parts), len(stages), batches.count)
        dataset = dataset.map_batches(
            type(stage.task.name.capitalize(), (_Actor,), {}),  # The dashboard shows the class's name.
            fn_constructor_args=(stage, pool.cpus, cluster.link),
            batch_size=1,  # One cell, which holds a whole batch.
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                # With a lower minimum, Ray Data would drop the actors whose nodes are still starting.
                min_size=pool.initial,
                max_size=pool.most,
                # A second batch in waiting hides the scheduler's delay, and is Ray Data's only sign to grow the pool.
                # With few batches it starves other actors.
                max_tasks_in_flight_per_actor=2 if len(batches.parts) >= 16 * pool.initial else 1,
            ),
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
            max_task_retries=cluster.retries,
            runtime_env={} if pool.gpus else REUSING_MEMORY,
        )
    return (results.drop_columns(["prompt"]) for results in drain(dataset))
