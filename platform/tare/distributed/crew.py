"""What a training run asks of the cluster: its workers, and the actors that score and sample for them."""

from dataclasses import dataclass

from tare.distributed.capacity import room_for
from tare.distributed.cluster import Cluster
from tare.errors import TareError

_MOST_THREADS = 16
# With no GPU to spare, helpers join the workers on theirs. Two workers never fit on one, and three helpers do.
_SHARING_WORKER, _SHARING_HELPER = 0.55, 0.15


@dataclass(frozen=True)
class Crew:
    workers: int
    cpus: int
    gpus: float
    helper_gpus: float
    copies: int  # Of each reward model.


def plan_crew(cluster: Cluster, workers: int, on_gpus: bool, helpers: int, copies: int) -> Crew:
    """`helpers` counts every actor beside the workers."""
    have = cluster.gpus if on_gpus else cluster.cpus
    if workers > (most := int(min(have, cluster.cpus, room_for(cluster.nodes, 1, on_gpus)))):
        raise TareError(
            f"{workers} workers need {workers} {'GPUs' if on_gpus else 'CPUs'}, and this cluster can never give more "
            f"than {most} ({cluster.cpus:g} CPUs, {cluster.gpus:g} GPUs at its largest). "
            f"{'Lower --workers' if most else 'Use --gpus 0'}, or name a larger cluster with --address."
        )
    if not on_gpus:
        sizes = range(1, int(min(_MOST_THREADS, cluster.cpus // workers)) + 1)
        return Crew(workers, max(size for size in sizes if room_for(cluster.nodes, size, 0) >= workers), 0, 0, copies)
    if workers + helpers <= cluster.gpus:
        return Crew(workers, 1, 1, 1, copies)
    if helpers > 3 * workers:
        raise TareError(
            f"{helpers} reward and sampling actors do not fit beside {workers} workers on {cluster.gpus:g} GPUs. "
            "Lower --actors."
        )
    return Crew(workers, 1, _SHARING_WORKER, _SHARING_HELPER, copies)
