"""How many actors a task gets, and what each asks of the cluster."""

from dataclasses import dataclass
from math import ceil

from tare.distributed.capacity import room_for
from tare.distributed.cluster import Cluster
from tare.engines.task import Task
from tare.errors import TareError

_FEWEST_SLOTS_TO_SHARE = 3  # With fewer, the quicker of two stages would leave half the machine idle.
_ROWS_WORTH_A_NODE = 2000  # A new node takes minutes to start. Ray Data adds actors later if they stay busy.
# glibc would map each large tensor afresh, and on a CPU those page faults can cost more than the arithmetic.
REUSING_MEMORY = {
    "env_vars": {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_ARENA_MAX": "1"}
}


@dataclass(frozen=True)
class Pool:
    cpus: int
    gpus: int
    initial: int
    most: int


def _needs(task: Task, cluster: Cluster) -> tuple[int, int]:
    """One actor's CPUs, and how many actors fit. Single-threaded copies are quickest, as far as memory allows."""
    if task.gpus:
        return 1, int(min(cluster.cpus, cluster.gpus // task.gpus))
    memory = sum(setup.memory for setup in task.setups)
    largest = min(cluster.cpus, max(kind.cpus for kind in cluster.nodes))
    cpus = max(1, min(int(largest), ceil(memory * cluster.cpus / max(cluster.memory, 1))))
    return cpus, int(cluster.cpus // cpus)


def _asked(task: Task) -> int | None:
    return task.setups[0].model.options.actors


def slots(task: Task, cluster: Cluster) -> int:
    return _asked(task) or max(1, _needs(task, cluster)[1])


def plan_pool(task: Task, cluster: Cluster, batches: int, stages: int = 1, rows: int = 0) -> Pool:
    """`stages` pools run at once, and each starts with no more than its share."""
    cpus, fit = _needs(task, cluster)
    asked = _asked(task)
    if cluster.fixed and (asked or 1) > fit:
        raise TareError(
            f"This machine holds {fit} such actors ({cluster.cpus:g} CPUs, {cluster.gpus:g} GPUs, "
            f"{cluster.memory / 2**30:.0f} GiB), and {asked or 1} with {task.gpus} GPUs each were asked for. "
            "Lower --actors or --gpus, or name a cluster with --address."
        )
    if cluster.planned and not room_for(cluster.nodes, cpus, task.gpus):
        raise TareError(
            f"An actor needs {cpus} CPUs and {task.gpus} GPUs on one node, and this cluster can start no such node. "
            "Lower --gpus, or add a larger kind of node."
        )
    most = min(batches, asked or (max(1, fit) if cluster.fixed or cluster.planned else batches))
    initial = most if asked else max(1, min(most, fit // stages))
    if cluster.planned and not asked:
        initial = min(initial, 1 + rows // _ROWS_WORTH_A_NODE)
    if cluster.fixed and stages == 1 and not task.gpus:
        cpus = int(cluster.cpus // most)  # Cores that no actor would use become threads.
    return Pool(cpus, task.gpus, initial, most)


def fit_together(tasks: list[Task], cluster: Cluster) -> bool:
    """Whether the tasks can stream into each other. Otherwise they take turns, which cannot deadlock."""
    counts = [_asked(task) or 1 for task in tasks]
    cpus = sum(count * _needs(task, cluster)[0] for count, task in zip(counts, tasks, strict=True))
    gpus = sum(count * task.gpus for count, task in zip(counts, tasks, strict=True))
    worthwhile = all(map(_asked, tasks)) or min(_needs(task, cluster)[1] for task in tasks) >= _FEWEST_SLOTS_TO_SHARE
    return cpus <= cluster.cpus and gpus <= cluster.gpus and worthwhile
