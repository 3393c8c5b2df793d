"""What a cluster can ever give: the nodes that its autoscaler may start, or else those that it has."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import yaml

_DECLARED = "TARE_NODE_TYPES"  # On a head whose autoscaler has no file, as under KubeRay.
_FLAG = "--autoscaling-config="
_MEMORY_A_CPU = 4 << 30  # Where a node type states none.


@dataclass(frozen=True)
class Nodes:
    """One kind of node."""

    count: int
    cpus: float
    gpus: float
    memory: float
    planned: bool = False  # By an autoscaler, which will start no other kinds.


def read_node_types() -> dict[str, Any]:
    """Runs on the head node. Ray tells a driver nothing of its autoscaler's plans."""
    import ray

    if declared := os.environ.get(_DECLARED):
        return yaml.safe_load(declared)
    logs = ray._private.worker.global_worker.node.get_logs_dir_path()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            line = process.cmdline()
            if f"--logs-dir={logs}" in line and (flag := next((own for own in line if own.startswith(_FLAG)), None)):
                config = yaml.safe_load(Path(flag.removeprefix(_FLAG)).expanduser().read_bytes())
                kinds = config["available_node_types"]
                for name, kind in kinds.items():
                    most = min(kind.get("max_workers", config["max_workers"]), config["max_workers"])
                    kind["max_workers"] = most + (name == config["head_node_type"])
                return kinds
    return {}


def survey(private: bool) -> list[Nodes]:
    import ray

    on_head = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001}, scheduling_strategy="DEFAULT")
    if kinds := {} if private else ray.get(on_head(read_node_types).remote()):
        return [_nodes(kind["max_workers"], kind.get("resources", {}), True) for kind in kinds.values()]
    return [_nodes(1, node["Resources"], False) for node in ray.nodes() if node["Alive"]]


def _nodes(count: int, resources: dict[str, float], planned: bool) -> Nodes:
    cpus = resources.get("CPU", 0)
    memory = resources.get("memory") or cpus * _MEMORY_A_CPU
    return Nodes(count, cpus, resources.get("GPU", 0), memory, planned)


def total(nodes: Sequence[Nodes], resource: str) -> float:
    return sum(kind.count * getattr(kind, resource) for kind in nodes)


def room_for(nodes: Sequence[Nodes], cpus: int, gpus: int) -> int:
    """How many workers of this size fit. None can span two nodes."""
    return int(sum(kind.count * min(kind.cpus // cpus, kind.gpus // gpus if gpus else kind.cpus) for kind in nodes))
