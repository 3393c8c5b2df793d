"""Join a Ray cluster, or start a private one that talks to nothing but loopback and leaves nothing behind."""

import os
import re
import secrets
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO
from unittest import mock

import psutil

from tare.distributed.capacity import Nodes, survey, total
from tare.distributed.credentials import credentials
from tare.distributed.logs import gather_worker_logs, logs_to
from tare.errors import TareError

if TYPE_CHECKING:
    from tare.distributed.link import Link

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would build workers another environment.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_NO_USAGE_STATS": "1",
}
_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps Ray on 127.0.0.1 everywhere.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


@dataclass(frozen=True)
class Cluster:
    fixed: bool  # A private cluster is this machine, and will never grow.
    nodes: list[Nodes]
    # The most that it can give, which under an autoscaler is more than it has.
    cpus: float
    gpus: float
    memory: float
    link: "Link"
    dashboard: str | None
    log: TextIO

    @property
    def driver_node(self) -> dict[str, str]:
        return self.link.driver_node

    @property
    def planned(self) -> bool:
        """Whether an autoscaler has said which nodes it may start."""
        return any(kind.planned for kind in self.nodes)

    @property
    def retries(self) -> int:
        """A batch that kills every actor must end the run. But calls to a lost node fail until Ray has noticed."""
        return 4 if self.fixed else 24


@contextmanager
def connect(address: str | None, log: TextIO, dashboard: bool = False) -> Iterator[Cluster]:
    """Without an address, given or in RAY_ADDRESS, this starts a private cluster. Ray's output goes to `log`."""
    address = address or os.environ.get("RAY_ADDRESS")
    private = address in (None, "local")
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _QUIET | (_LOOPBACK if private else {})))
        import ray
        import ray.data

        from tare.distributed.link import Link

        stack.enter_context(logs_to(log))
        url, on_terminate = None, signal.getsignal(signal.SIGTERM)
        if ray.is_initialized():
            private = False
        elif private:
            url = _start(stack, log, dashboard)
        else:
            stack.callback(ray.shutdown)
            try:
                if (named := re.fullmatch(r"\[?([^/]+?)\]?:(\d+)", address or "")) is not None:
                    socket.create_connection((named[1], int(named[2])), 10).close()  # Ray would retry for minutes.
                url = ray.init(address, log_to_driver=False, configure_logging=False).dashboard_url
            except (OSError, OverflowError, ValueError, ray.exceptions.RayError) as error:
                raise TareError(f"Cannot join the Ray cluster at {address}: {error}. Check --address.") from None
        if callable(on_terminate) and signal.getsignal(signal.SIGTERM) != on_terminate:
            signal.signal(signal.SIGTERM, on_terminate)  # Ray has put in a handler that exits without a word.
        nodes, own = survey(private), {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        cpus, gpus, memory = (total(nodes, resource) for resource in ("cpus", "gpus", "memory"))
        link = Link(own, ray.put({} if private else credentials()))
        yield Cluster(private, nodes, cpus, gpus, memory, link, url or None, log)


def _start(stack: ExitStack, log: TextIO, dashboard: bool) -> str | None:
    import ray
    from ray._private import parameter, ray_constants, services

    # Ray's socket paths must be short, which a long TMPDIR would break.
    base = os.environ.get("RAY_TMPDIR") or (tempfile.gettempdir() if len(tempfile.gettempdir()) < 25 else "/tmp")
    folder = Path(tempfile.mkdtemp(prefix="ray-", dir=base))
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    stack.callback(gather_worker_logs, folder, log)
    stack.callback(_shut_down, folder)
    os.environ.setdefault("RAY_AUTH_TOKEN", _token())
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    start_api_server = services.start_api_server

    def api_server(*arguments: Any, **keywords: Any) -> tuple[str | None, Any]:
        """This process asks cloud metadata addresses where it is, unless its home has a cluster file."""
        if not dashboard:
            return None, None
        with mock.patch.dict(os.environ, {"HOME": str(folder)}):
            return start_api_server(*arguments, **keywords)

    # The constant serves a program that had imported Ray before the environment was set.
    stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
    with (
        mock.patch.object(services, "start_api_server", api_server),
        # On its fixed port, the agent of a second cluster on this machine would not start.
        mock.patch.object(parameter, "RayParams", partial(parameter.RayParams, dashboard_agent_listen_port=0)),
        redirect_stdout(log),
        redirect_stderr(log),
    ):
        context = ray.init(
            address="local",
            include_dashboard=dashboard,
            dashboard_host="127.0.0.1",
            log_to_driver=False,
            configure_logging=False,
            _temp_dir=str(folder),
        )
    # A submitted job looks here first, and would otherwise join any cluster on this machine.
    (folder / "ray_current_cluster").write_text(context.address_info["gcs_address"])
    return context.dashboard_url


_PROCESS_TOKEN = secrets.token_hex(32)  # Ray reads a token once for the life of a process.


def _token() -> str:
    """The user's own Ray token where there is one, so that the dashboard takes it."""
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
    return file.read_text().strip() if file.is_file() else _PROCESS_TOKEN


def _shut_down(folder: Path) -> None:
    import ray

    started = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if str(folder) in " ".join(child.cmdline()):
                started += [child, *child.children(recursive=True)]
    try:
        ray.shutdown()
    finally:
        for process in started:
            with suppress(psutil.Error):
                process.kill()
        for process in started:
            with suppress(psutil.Error):
                while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    psutil.wait_procs([process], timeout=0.02)
