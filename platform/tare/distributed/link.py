"""What a worker needs from the driver, whose disk and environment it need not share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray

from tare.distributed.credentials import STORAGE
from tare.engines.checkpoint import Checkpoint
from tare.engines.setup import Setup

_PIECE = 64 << 20


@ray.remote(num_cpus=0, scheduling_strategy="DEFAULT")
def list_model_files(checkpoint: Checkpoint) -> dict[Path, int]:
    return {file: file.stat().st_size for file in checkpoint.files()}


@ray.remote(num_cpus=0, scheduling_strategy="DEFAULT")
def read_model_file(file: Path, start: int) -> bytes:
    with file.open("rb") as stream:
        stream.seek(start)
        return stream.read(_PIECE)


@dataclass(frozen=True)
class Link:
    driver_node: dict[str, str]
    # In the object store, since Ray logs a runtime environment and shows it in the dashboard.
    secrets: Any

    @property
    def on_driver_node(self) -> bool:
        return ray.get_runtime_context().get_node_id() in self.driver_node.values()

    def arrive(self, setups: Iterable[Setup] = ()) -> None:
        """Call in a worker before it loads these models."""
        # Only the driver's node reads and writes storage, so other nodes get no keys to it.
        os.environ.update(
            {k: v for k, v in ray.get(self.secrets).items() if self.on_driver_node or not k.startswith(STORAGE)}
        )
        if not self.on_driver_node:
            for checkpoint in (each for setup in setups for each in setup.model.checkpoints):
                checkpoint.bring(partial(self._download, checkpoint))

    def _download(self, checkpoint: Checkpoint, folder: Path) -> None:
        listing, reading = (
            task.options(label_selector=self.driver_node) for task in (list_model_files, read_model_file)
        )
        for file, size in ray.get(listing.remote(checkpoint)).items():
            with (folder / file.name).open("wb") as copy:
                for start in range(0, size, _PIECE):
                    copy.write(ray.get(reading.remote(file, start)))
