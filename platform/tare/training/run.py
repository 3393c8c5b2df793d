"""One worker's part in a training run."""

import os
import tempfile
import warnings
from pkgutil import resolve_name

import pyarrow as pa

from tare.engines.task import loading, prepare_process
from tare.errors import TareError
from tare.training.plan import Host, Plan


def train(plan: Plan, examples: pa.Table, host: Host, threads: int | None = None) -> None:
    """With several workers, each calls this inside one torch process group."""
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
    with loading():
        prepare_process(threads)
        import datasets
        import torch

        kind = resolve_name(f"tare.training.{plan.method.trainer}")
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory(prefix="tare-") as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(lr_scheduler.step|fan_in_fan_out)")
        try:
            trainer = kind(plan, examples, host, scratch)
            prepare_process(threads)  # accelerate has made a guess of its own.
            trainer.run()
        except torch.OutOfMemoryError:
            raise TareError(
                "Training ran out of memory. Lower --micro-batch or --max-length, or use --qlora or --fsdp."
            ) from None
