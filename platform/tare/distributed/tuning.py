"""Run trials on Ray Tune."""

import os
import tempfile
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, Protocol
from unittest import mock

import ray
from ray import tune

from tare.distributed.cluster import Cluster
from tare.distributed.tracking import tracker_callbacks
from tare.errors import TareError
from tare.files import Location
from tare.store.tensorboard import write_scalars

_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # They write pickles; results are stored as JSON instead.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
}


class Trial(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def setting(self) -> dict[str, Any]: ...
    @property
    def shared_key(self) -> str: ...

    def prepare(self, data: Any) -> Any:
        """The work that all trials with this `shared_key` have in common."""

    def assess(self, prepared: Any) -> Iterator[dict[str, Any]]:
        """Metrics under `selection` and `held_out`. A result with held-out ones is the last."""


@dataclass(frozen=True)
class Tuning:
    metric: str
    mode: str
    early_stopping: bool
    tensorboard: Location
    wandb: str | None
    mlflow: str | None


@ray.remote(num_cpus=0)
class SharedCurves:
    """Does each piece of shared work once, and keeps it in the object store while trials still need it."""

    def __init__(self, trials: Mapping[str, Trial], data: Any) -> None:
        self.trials, self.data, self.count = trials, data, 0
        self.prepared: dict[str, Any] = {}
        self.waiting: dict[str, set[str]] = {}
        for name, trial in trials.items():
            self.waiting.setdefault(trial.shared_key, set()).add(name)

    def get(self, name: str) -> tuple[Trial, Any]:
        trial = self.trials[name]
        if (key := trial.shared_key) not in self.prepared:
            self.prepared[key] = ray.put(trial.prepare(self.data))
            self.count += 1
        self.waiting[key].discard(name)
        return trial, self.prepared[key] if self.waiting[key] else self.prepared.pop(key)

    def fitted(self) -> int:
        return self.count


class OnDriverNode(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        """Trials need Tune's scratch folder, and do no heavy work themselves."""
        return tune.PlacementGroupFactory([{f"node:{ray.util.get_node_ip_address()}": 0.001}])

    def reset_config(self, config: dict[str, Any]) -> bool:
        return True


class SweepTrial(OnDriverNode):
    def setup(self, config: dict[str, Any]) -> None:
        self.shared = ray.get_actor(config["brief"])
        self.results: Iterator[dict[str, Any]] | None = None

    def reset_config(self, config: dict[str, Any]) -> bool:
        self.results = None
        return True

    def step(self) -> dict[str, Any]:
        try:
            if self.results is None:
                trial, prepared = ray.get(self.shared.get.remote(self.config["trial"]["name"]))
                self.results = trial.assess(ray.get(prepared))
            result = next(self.results)
        except TareError as error:  # This setting cannot run on these rows; the others may.
            return {"selection": {}, "held_out": {}, "problem": str(getattr(error, "cause", error)), "done": True}
        return result | {"done": bool(result["held_out"])}


class Keeper(tune.Callback):
    """Hands over each trial's outcome as it ends."""

    def __init__(self, keep: Callable[[str, dict[str, Any]], None]) -> None:
        self.keep = keep
        self.history: dict[str, list[dict[str, Any]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune saves its callbacks, and this one has nothing to restore.

    @abstractmethod
    def finished(self, trial: dict[str, Any], results: list[dict[str, Any]]) -> dict[str, Any]: ...

    @abstractmethod
    def failed(self, trial: dict[str, Any], reason: str) -> dict[str, Any]: ...

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **_: Any) -> None:
        self.history.setdefault(trial.trial_id, []).append(result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        own = trial.config["trial"]
        self.keep(own["name"], self.finished(own, self.history.pop(trial.trial_id)))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        own = trial.config["trial"]
        self.keep(own["name"], self.failed(own, str(trial.get_error() or "Its process died.").strip().splitlines()[-1]))


class _SweepKeeper(Keeper):
    def __init__(self, keep: Callable[[str, dict[str, Any]], None], tensorboard: Location) -> None:
        super().__init__(keep)
        self.tensorboard = tensorboard

    def finished(self, trial: dict[str, Any], results: list[dict[str, Any]]) -> dict[str, Any]:
        parts = [{part: result.get(part) or {} for part in ("selection", "held_out")} for result in results]
        steps = [{f"{p}/{k}": v for p, own in each.items() for k, v in own.items() if v is not None} for each in parts]
        write_scalars(self.tensorboard / trial["name"], dict(enumerate(steps, 1)), trial["setting"])
        problem = results[-1].get("problem")
        status = "failed" if problem else "finished" if parts[-1]["held_out"] else "stopped"
        return {"setting": trial["setting"], "status": status, "error": problem, **parts[-1]}

    def failed(self, trial: dict[str, Any], reason: str) -> dict[str, Any]:
        return {"setting": trial["setting"], "status": "failed", "error": reason, "selection": {}, "held_out": {}}


def tune_trials(
    cluster: Cluster,
    trainable: type,
    trials: list[dict[str, Any]],
    brief: Any,
    arguments: Sequence[Any],
    at_once: int,
    callbacks: list[Any],
    scheduler: Any = None,
) -> Any:
    """`brief` is the class of an actor that all trials consult. Returns that actor."""
    name = f"tare-trials-{uuid.uuid4().hex[:8]}"
    actor = brief.options(name=name, label_selector=cluster.driver_node).remote(*arguments)
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, _ENVIRONMENT),
        redirect_stdout(cluster.log),
    ):
        tune.Tuner(
            trainable,
            param_space={"brief": name, "trial": tune.grid_search(trials)},
            tune_config=tune.TuneConfig(
                scheduler=scheduler,
                reuse_actors=True,
                max_concurrent_trials=at_once,
                trial_name_creator=lambda trial: trial.config["trial"]["name"],
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="tare",
                storage_path=scratch,
                verbose=0,
                callbacks=callbacks,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    return actor


def run_trials(
    cluster: Cluster, trials: Sequence[Trial], data: Any, tuning: Tuning, keep: Callable[[str, dict[str, Any]], None]
) -> int:
    """Calls `keep` as each trial ends. Returns how many times shared work was done."""
    scheduler = None
    if tuning.early_stopping:
        scheduler = tune.schedulers.ASHAScheduler(
            metric=f"selection/{tuning.metric}", mode=tuning.mode, reduction_factor=2, max_t=4
        )
    callbacks = [_SweepKeeper(keep, tuning.tensorboard), *tracker_callbacks(tuning.wandb, tuning.mlflow)]
    listed, brief = [{"name": t.name, "setting": t.setting} for t in trials], ({t.name: t for t in trials}, data)
    at_once = min(8, os.cpu_count() or 1)
    shared = tune_trials(cluster, SweepTrial, listed, SharedCurves, brief, at_once, callbacks, scheduler)
    return ray.get(shared.fitted.remote())
