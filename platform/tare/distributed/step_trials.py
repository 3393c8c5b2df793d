"""Run whole steps as trials of Ray Tune. A trial holds no CPU, and starts its own actors or workers."""

import os
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from tare.distributed.cluster import Cluster
from tare.distributed.tuning import Keeper, OnDriverNode, tune_trials
from tare.errors import TareError

Work = Callable[[Cluster], dict[str, Any]]
_INHERITED = ("TARE_", "HF_", "XDG_")


@ray.remote(num_cpus=0)
class TrialBrief:
    """Holds what must not go into Tune's configs, which it writes to disk."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    def get(self) -> Any:
        return self.parts


class StepTrial(OnDriverNode):
    def step(self) -> dict[str, Any]:
        works, cluster, folder, environment = ray.get(ray.get_actor(self.config["brief"]).get.remote())
        os.chdir(folder)
        os.environ.update(environment)
        cluster.link.arrive()
        try:
            outcome = works[self.config["trial"]["name"]](replace(cluster, log=sys.stderr))
        except TareError as error:
            outcome = {"error": str(error)}
        except Exception as error:  # Tune would keep no more than that the trial failed.
            traceback.print_exc()
            outcome = {"error": f"{error!r}; see ray.log."}
        return {"outcome": [outcome], "done": True}  # In a list, which Tune does not flatten.


class _Keeper(Keeper):
    def finished(self, trial: dict[str, Any], results: list[dict[str, Any]]) -> dict[str, Any]:
        return results[-1]["outcome"][0]

    def failed(self, trial: dict[str, Any], reason: str) -> dict[str, Any]:
        return {"error": reason}


def run_as_trials(
    cluster: Cluster, works: Mapping[str, Work], at_once: int, keep: Callable[[str, dict[str, Any]], None]
) -> None:
    """Calls `keep` as each trial ends. Each plans within its share of the cluster, so none waits on another."""
    at_once = int(min(at_once, len(works), cluster.gpus or cluster.cpus))
    share = {name: getattr(cluster, name) // at_once for name in ("cpus", "gpus", "memory")}
    environment = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
    brief = (works, replace(cluster, log=None, **share), Path.cwd(), environment)  # type: ignore[arg-type]
    trials = [{"name": name} for name in works]
    tune_trials(cluster, StepTrial, trials, TrialBrief, brief, at_once, [_Keeper(keep)])
