"""What the steps of one run share: a cluster that starts on first use, and its log."""

import os
import tempfile
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from tare.distributed import is_connected
from tare.engines.setup import local_gpus
from tare.errors import TareError
from tare.files import Location
from tare.report.terminal import tell

if TYPE_CHECKING:
    from tare.distributed.cluster import Cluster
    from tare.jobs.step import Step


class Session(ExitStack):
    def __init__(self, folder: Location, address: str | None, in_job: bool = False, dashboard: bool = False) -> None:
        super().__init__()
        self.folder, self.address, self.in_job, self.dashboard = folder, address, in_job, dashboard
        # The step that will read the running step's rows, if one will.
        self.next_step: Step | None = None

    @property
    def uses_cluster(self) -> bool:
        """Whether the user asked for a cluster, or one has been started."""
        return bool(self.address or os.environ.get("RAY_ADDRESS") or self.dashboard) or is_connected()

    @property
    def gpus(self) -> float:
        return self.cluster.gpus if self.uses_cluster else local_gpus()

    @cached_property
    def cluster(self) -> "Cluster":
        from tare.distributed.cluster import connect

        log = self.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace"))  # noqa: SIM115

        def keep_log() -> None:
            with suppress(TareError, OSError):  # A full disk has been reported already.
                log.seek(0)
                if (self.folder / "run.json").is_file():
                    (self.folder / "ray.log").write_text(log.read())

        self.callback(keep_log)
        cluster = self.enter_context(connect(self.address, log, self.dashboard))
        if cluster.dashboard:
            tell(f"Ray dashboard: http://{cluster.dashboard}")
        return cluster
