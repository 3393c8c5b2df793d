"""A sweep's trials in Weights & Biases and MLflow."""

import os
from importlib import util
from pathlib import Path
from typing import Any

from tare.errors import TareError


def tracker_callbacks(wandb: str | None, mlflow: str | None) -> list[Any]:
    callbacks = []
    for name, wanted in (("wandb", wandb), ("mlflow", mlflow)):
        if wanted and not util.find_spec(name):
            raise TareError(f"Logging to {name} needs its package. Run `pip install {name}`.")
    if wandb:
        from ray.air.integrations.wandb import WandbLoggerCallback

        # Left to Tune, offline runs would land in its scratch folder and be deleted.
        callbacks.append(WandbLoggerCallback(project=wandb, dir=os.environ.get("WANDB_DIR") or str(Path.cwd())))
    if mlflow:
        from ray.air.integrations.mlflow import MLflowLoggerCallback

        callbacks.append(MLflowLoggerCallback(tracking_uri=mlflow, experiment_name="tare"))
    return callbacks
