"""The actors that serve online training: reward models, each loaded once, and the vLLM sampler."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import ray

from tare.distributed.link import Link
from tare.distributed.streams import explained
from tare.engines.options import Sampling
from tare.engines.setup import Setup
from tare.engines.task import Task, Worker
from tare.store.identity import with_keys

# They work while the trainers wait for them, so they reserve no CPU.
_OPTIONS = {"num_cpus": 0, "max_restarts": -1, "scheduling_strategy": "DEFAULT"}


class RewardModel:
    def __init__(self, task: Task, threads: int, link: Link) -> None:
        self.task, self.threads, self.link = task, threads, link

    @cached_property
    def worker(self) -> Worker:
        self.link.arrive(self.task.setups)
        return Worker(self.task, self.threads)

    def load(self) -> None:
        _ = self.worker

    def score(self, rows: pa.Table) -> pa.Table:
        return self.worker(with_keys(rows))


class PolicySampler:
    def __init__(self, setup: Setup, sampling: Sampling, link: Link) -> None:
        self.setup, self.sampling, self.link = setup, sampling, link

    @cached_property
    def sampler(self) -> Any:
        from tare.training.sampler import VllmSampler

        self.link.arrive([self.setup])
        return VllmSampler(self.setup, self.sampling)

    def sample(self, *arguments: Any) -> Any:
        return self.sampler.sample(*arguments)


# Not as decorators, under which Ray would pickle each class whole.
reward_actor, sampler_actor = (ray.remote(**_OPTIONS)(kind) for kind in (RewardModel, PolicySampler))


def _get(calls: Any) -> Any:
    try:
        return ray.get(calls)
    except ray.exceptions.RayError as error:
        raise explained(error) from None


@dataclass(frozen=True)
class RemoteScorer:
    actors: Sequence[Any]

    def __call__(self, rows: pa.Table) -> pa.Table:
        size = -(-len(rows) // len(self.actors))
        shares = zip(self.actors, range(0, len(rows), size), strict=False)
        return pa.concat_tables(_get([actor.score.remote(rows.slice(start, size)) for actor, start in shares]))


@dataclass(frozen=True)
class RemoteSampler:
    actor: Any

    def sample(self, *arguments: Any) -> Any:
        return _get(self.actor.sample.remote(*arguments))
