"""Metrics as TensorBoard's event files, in a folder that need not be local."""

import tempfile
import time
from collections.abc import Mapping
from typing import Any

from tare.files import Location


def write_scalars(
    folder: Location, steps: Mapping[int, Mapping[str, float]], setting: Mapping[str, Any] | None = None
) -> None:
    """With a `setting`, the run also appears under HParams."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import RecordWriter
    from tensorboardX.summary import hparams, scalar

    summaries = [(step, scalar(k, v)) for step, metrics in steps.items() for k, v in metrics.items() if k != "step"]
    if setting is not None:
        plain = {key: value if isinstance(value, float | int) else str(value) for key, value in setting.items()}
        summaries = [(0, summary) for summary in hparams(plain, dict(steps[max(steps)]))] + summaries
    with tempfile.NamedTemporaryFile() as draft:
        writer = RecordWriter(draft.name)
        for step, summary in summaries:
            writer.write(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString())
        writer.close()
        Location.of(draft.name).copy_to(folder / f"events.out.tfevents.{min(steps):09}")
