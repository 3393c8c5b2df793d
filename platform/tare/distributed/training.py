"""Run a training plan on Ray Train. Workers write nothing: all that they make comes back to the driver."""

import asyncio
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import pyarrow as pa
import ray

from tare.distributed.cluster import Cluster
from tare.distributed.crew import Crew
from tare.distributed.helpers import RemoteSampler, RemoteScorer, reward_actor, sampler_actor
from tare.distributed.link import Link
from tare.distributed.pools import REUSING_MEMORY
from tare.engines.options import Sampling
from tare.engines.setup import Setup
from tare.engines.task import Task
from tare.errors import TareError
from tare.training.checkpoint import STATE
from tare.training.plan import Host, Plan

_RETRIES = 3  # Without a new checkpoint in between.
_ENVIRONMENT = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "900",  # An autoscaler needs minutes for a GPU node.
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


@ray.remote(num_cpus=0, scheduling_strategy="DEFAULT")
class TrainingMailbox:
    def __init__(self, checkpoint: bytes | None) -> None:
        self.latest, self.count = checkpoint, 0
        self.groups: dict[Any, Any] = {}
        self.letters: asyncio.Queue[tuple[str, Any]] = asyncio.Queue(8)

    async def put(self, kind: str, content: Any) -> None:
        if kind == "checkpoint":
            self.latest, self.count = content[STATE], self.count + 1
        await self.letters.put((kind, content))

    async def take(self) -> tuple[str, Any]:
        return await self.letters.get()

    async def checkpoint(self) -> bytes | None:
        return self.latest

    async def checkpoints(self) -> int:
        return self.count

    async def note(self, group: Any) -> None:
        self.groups[group.id] = group

    async def release(self) -> None:
        """Ray Train may keep its workers' resources for good, if the Tune trial that it ran in ends too soon."""
        for group in self.groups.values():
            ray.util.remove_placement_group(group)


def _send(mailbox: Any, kind: str, content: object) -> None:
    ray.get(mailbox.put.remote(kind, content))


def _work(plan: Plan, examples: Any, host: Host, mailbox: Any, link: Link, threads: int) -> None:
    from tare.training.run import train

    ray.get(mailbox.note.remote(ray.util.get_current_placement_group()))
    try:
        link.arrive([plan.setup])
        train(plan, ray.get(examples), replace(host, checkpoint=ray.get(mailbox.checkpoint.remote())), threads)
    except TareError as error:
        if plan.workers > 1 and ray.train.get_context().get_world_rank():
            threading.Event().wait(2)  # The first worker may still be sending the last good checkpoint.
        host.send("error", error)
        raise


def _fit(crew: Crew, name: str, work: Callable[[], None], mailbox: Any) -> None:
    """A lost worker restarts them all from the last checkpoint. A dead mailbox ends the attempts."""
    from ray.train import RunConfig, ScalingConfig, TrainingFailedError
    from ray.train.torch import TorchTrainer

    resources = {"CPU": crew.cpus} | ({"GPU": crew.gpus} if crew.gpus else {})
    scaling = ScalingConfig(num_workers=crew.workers, use_gpu=bool(crew.gpus), resources_per_worker=resources)
    failures = saved = 0
    while True:
        try:
            with tempfile.TemporaryDirectory(prefix="tare-") as scratch:
                TorchTrainer(
                    work,
                    scaling_config=scaling,
                    run_config=RunConfig(
                        name=name, storage_path=scratch, worker_runtime_env={} if crew.gpus else REUSING_MEMORY
                    ),
                ).fit()
            return
        except TrainingFailedError as error:
            before, saved = saved, ray.get(mailbox.checkpoints.remote())
            failures = 1 if saved > before else failures + 1
            if failures > _RETRIES:
                raise TareError(
                    f"Training failed {failures} times over, most often for lack of memory; see ray.log. The same "
                    f"command resumes. The last failure: {str(error).strip().splitlines()[-1]}"
                ) from None
            _send(mailbox, "restart", None)


def run_training(
    cluster: Cluster,
    crew: Crew,
    plan: Plan,
    examples: pa.Table,
    checkpoint: bytes | None,
    scorers: Mapping[str, Task],
    sampler: Setup | None,
) -> Iterator[tuple[str, Any]]:
    """Yields "metrics", "checkpoint", "restart" and at last "result", each with its content."""
    with ExitStack() as stack:

        def start(kind: Any, *arguments: Any, **options: Any) -> Any:
            stack.callback(
                ray.kill, actor := kind.options(max_task_retries=cluster.retries, **options).remote(*arguments)
            )
            return actor

        def scorer(task: Task) -> RemoteScorer:
            threads, gpus = max(1, crew.cpus * crew.workers // crew.copies), crew.helper_gpus if task.gpus else 0
            actors = [start(reward_actor, task, threads, cluster.link, num_gpus=gpus) for _ in range(crew.copies)]
            for actor in actors:
                actor.load.remote()  # While the workers start.
            return RemoteScorer(actors)

        stack.enter_context(mock.patch.dict(os.environ, _ENVIRONMENT))
        mailbox = start(TrainingMailbox, checkpoint, label_selector=cluster.driver_node)
        stack.callback(lambda: ray.wait([mailbox.release.remote()], timeout=30))
        host = Host(partial(_send, mailbox), scorers={name: scorer(task) for name, task in scorers.items()})
        if sampler:
            sampling = Sampling(max_tokens=plan.recipe.max_tokens, temperature=plan.recipe.temperature)
            actor = start(sampler_actor, sampler, sampling, cluster.link, num_gpus=crew.helper_gpus)
            host = replace(host, sampler=RemoteSampler(actor))
        arguments = (plan, ray.put(examples), host, mailbox, cluster.link, crew.cpus)
        fitting = Future[None]()

        def fit() -> None:
            try:
                _fit(crew, f"tare-{plan.recipe.method}-{plan.identity[:8]}", lambda: _work(*arguments), mailbox)
                fitting.set_result(None)
            except BaseException as error:
                fitting.set_exception(error)

        # Not on the main thread, where Ray Train would turn Ctrl-C into a successful exit.
        (thread := threading.Thread(target=fit, daemon=True)).start()
        kind = ""
        while kind != "result":
            letter = mailbox.take.remote()
            while not ray.wait([letter], timeout=0.5)[0]:
                if fitting.done():
                    fitting.result()
            kind, content = ray.get(letter)
            if kind == "error":
                stack.close()
                thread.join(30)
                raise content
            yield kind, content
        thread.join(30)
