"""What a cluster can ever give: the nodes that its autoscaler may start, or else those that it has."""

from collections.abc import Sequence
from dataclasses import dataclass

_UNLIMITED = 10_000
_MEMORY_A_CPU = 4 << 30  # Where a node type states none.


@dataclass(frozen=True)
class Nodes:
    """One kind of node."""

    count: int
    cpus: float
    gpus: float
    memory: float
    planned: bool = False  # By an autoscaler, which will start no other kinds.


def survey() -> list[Nodes]:
    import ray
    from ray._private.state import state

    config = state.get_cluster_config()
    planned = [(group.max_count, dict(group.resources)) for group in config.node_group_configs] if config else []
    present = [(1, node["Resources"]) for node in ray.nodes() if node["Alive"]]
    kinds = [[_nodes(*group, groups is planned) for group in groups] for groups in (planned, present)]
    return max(kinds, key=lambda nodes: (total(nodes, "gpus"), total(nodes, "cpus")))


def _nodes(count: int, resources: dict[str, float], planned: bool) -> Nodes:
    cpus = resources.get("CPU", 0)
    memory = resources.get("memory") or cpus * _MEMORY_A_CPU
    return Nodes(_UNLIMITED if count < 0 else count, cpus, resources.get("GPU", 0), memory, planned)


def total(nodes: Sequence[Nodes], resource: str) -> float:
    return sum(kind.count * getattr(kind, resource) for kind in nodes)


def room_for(nodes: Sequence[Nodes], cpus: int, gpus: int) -> int:
    """How many workers of this size fit. None can span two nodes."""
    return int(sum(kind.count * min(kind.cpus // cpus, kind.gpus // gpus if gpus else kind.cpus) for kind in nodes))
