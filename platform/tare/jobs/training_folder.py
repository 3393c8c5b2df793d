"""A training run's folder: its checkpoint, metrics and adapter."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tare.engines.checkpoint import find_checkpoint
from tare.engines.setup import Model
from tare.errors import TareError
from tare.files import Location
from tare.report.spreadsheet import to_csv
from tare.report.terminal import progress, tell
from tare.report.training import live_metrics
from tare.store.run_folder import RunFolder
from tare.store.tensorboard import write_scalars
from tare.training import checkpoint
from tare.training.plan import Files, Plan

_SECONDS_BETWEEN_EVENTS = 15


class TrainingFolder:
    def __init__(self, folder: RunFolder, plan: Plan, left_out: list[dict[str, Any]]) -> None:
        self.folder, self.plan = folder, plan
        file = folder / "checkpoint" / checkpoint.STATE
        self.checkpoint = file.read_bytes() if file.is_file() else None
        self.history: list[dict[str, float]] = []
        if self.checkpoint and (saved := checkpoint.loads(self.checkpoint)).identity == plan.identity:
            self.history = saved.history
            tell(f"Resuming after step {len(self.history):,}.")
        else:
            self.checkpoint = None
        self._clear("adapter", "merged", "tensorboard", *["checkpoint"] * (not self.checkpoint))
        self.saved_step, self.written, self.written_at = len(self.history), 0, 0.0
        self.facts: dict[str, Any] = {"resumed_from": len(self.history), "restarts": 0}
        if left_out:
            (folder / "left_out.csv").write_text(to_csv(left_out))

    def _clear(self, *names: str) -> None:
        for file in (file for name in names for file in (self.folder / name).files()):
            file.delete()

    @contextmanager
    def following(self) -> Iterator[Callable[[str, Any], None]]:
        """Gives the function that takes the first worker's messages."""
        try:
            with progress(self.plan.recipe.method, self.plan.steps - len(self.history), "steps") as advance:
                yield partial(self._take, advance)
        except checkpoint.Diverged as error:
            good = f"The last good checkpoint, of step {self.saved_step}, is in {self.folder / 'checkpoint'}."
            raise TareError(
                f"{error} {good if self.saved_step else 'There is no checkpoint yet.'} Try a lower --learning-rate."
            ) from None
        finally:
            if self.history:
                self._to_tensorboard(0)
                (self.folder / "metrics.csv").write_text(to_csv(self.history))
        self._clear("checkpoint")

    def _take(self, advance: Callable[..., None], kind: str, content: Any) -> None:
        if kind == "metrics":
            self.history.append(content)
            advance(1, f"; {live_metrics(content)}")
            self._to_tensorboard(_SECONDS_BETWEEN_EVENTS)
        elif kind == "checkpoint":
            self._write(self.folder / "checkpoint", content)
            self.saved_step = len(self.history)
        elif kind == "restart":
            advance(self.saved_step - len(self.history))
            self._restart()
        else:
            self._write(self.folder.location, content)

    def _restart(self) -> None:
        tell(f"A worker was lost. Going on after step {self.saved_step:,}.")
        del self.history[self.saved_step :]
        self._clear("tensorboard")
        self.facts["restarts"], self.written = self.facts["restarts"] + 1, 0

    @staticmethod
    def _write(folder: Location, files: Files) -> None:
        for name, content in files.items():
            (folder / name).write_bytes(content)

    def _to_tensorboard(self, seconds: float) -> None:
        """A new file each time, since object stores cannot append."""
        if self.history[self.written :] and time.monotonic() - self.written_at >= seconds:
            steps = {int(metrics["step"]): metrics for metrics in self.history[self.written :]}
            write_scalars(self.folder / "tensorboard", steps)
            self.written, self.written_at = len(self.history), time.monotonic()

    def merge(self, model: Model) -> None:
        from tare.engines.weights import save_merged

        with tempfile.TemporaryDirectory(prefix="tare-") as scratch:
            tuned = replace(model, adapter=find_checkpoint(str(self.folder / "adapter")))
            save_merged(replace(self.plan.setup, model=tuned), scratch)
            for file in Path(scratch).iterdir():
                Location.of(file).copy_to(self.folder / "merged" / file.name)
