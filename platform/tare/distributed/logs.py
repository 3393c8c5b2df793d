"""Keep Ray's own output in a file, and off the terminal."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from typing import TextIO
from unittest import mock

_STDERR = 2


@contextmanager
def logs_to(log: TextIO) -> Iterator[None]:
    handler = logging.StreamHandler(log)
    handler.setLevel(logging.INFO)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # Task retries have no other setting.
        for name in ("ray", "ray.data", "ray.tune", "ray.train"):
            stack.enter_context(mock.patch.multiple(logging.getLogger(name), handlers=[handler], propagate=False))
        # Ray prints its nodes' warnings on stdout, which is for results.
        to_log = mock.patch("ray._private.worker.print_to_stdstream", lambda sent, **_: print(*sent["lines"], file=log))
        stack.enter_context(to_log)
        if sys.stderr is sys.__stderr__:
            # Ray's C++ core writes to the descriptor itself, so that goes to the log and Python keeps a copy.
            terminal = stack.enter_context(os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="replace"))
            stack.enter_context(redirect_stderr(terminal))
            stack.callback(os.dup2, terminal.fileno(), _STDERR)
            os.dup2(log.fileno(), _STDERR)
        yield


def gather_worker_logs(folder: Path, log: TextIO) -> None:
    for file in sorted(folder.glob("session_latest/logs/worker-*.[eo][ru][rt]")):
        lines = [line for line in file.read_text(errors="replace").splitlines() if not line.startswith(":")]
        if lines:
            log.write("\n".join([f"--- {file.name}", *lines, ""]))
