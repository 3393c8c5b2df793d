"""Clusters from `ray start`, in a network namespace that has loopback alone."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from support.slow_run import wait_for

ADDRESS = "127.0.0.1:6379"
_RAY = [str(Path(sys.executable).with_name("ray")), "start", "--block", "--node-ip-address=127.0.0.1"]
_COMMANDS = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
# `ray start` will not join a head that keeps to loopback.
_WORKER = f"""
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
ports = dict(min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=0)
node = Node(RayParams(gcs_address="{ADDRESS}", num_cpus=int(sys.argv[1]), object_store_memory=2 * 10**8, **ports))
print("Ray runtime started")
signal.pause()
"""
_HEAD_ID = "f" * 51 + "00000"


class Nodes(ExitStack):
    """A head without CPUs. With `kinds` of worker, Ray's autoscaler starts them as local processes."""

    def __init__(self, environment, kinds=None):
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # Or the head asks which cloud it is on.
        own = {"HOME": self.home, "RAY_TMPDIR": self.home, "RAY_AUTH_TOKEN": secrets.token_hex(16), **environment}
        own |= {"RAY_USAGE_STATS_ENABLED": 0, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0, "GLOO_SOCKET_IFNAME": "lo"}
        self.variables = ["env", *(f"{name}={value}" for name, value in own.items())]
        line = [*_RAY, "--head", "--num-cpus=0", "--include-dashboard=false", "--object-store-memory=200000000"]
        if kinds:
            line = [*self._autoscaling(kinds), *line, f"--autoscaling-config={self.home}/cluster.yaml"]
        self.head = self._start(["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"], line)
        self.inside = ["nsenter", "-n", "-t", str(self.head.pid), *self.variables]

    def _autoscaling(self, kinds):
        switches = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check", "launch_multiple")
        provider = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
        types = {"ray.head.default": {"resources": {"CPU": 0}, "max_workers": 0}, **kinds}
        config = {
            "cluster_name": "test",
            "max_workers": 8,
            "idle_timeout_minutes": 0.1,
            "provider": {"type": "external", "module": provider, "head_node_id": _HEAD_ID}
            | dict.fromkeys(switches, True),
            **{f"{kind}_commands": [] for kind in _COMMANDS},
            **{"file_mounts": {}, "cluster_synced_files": [], "auth": {}, "docker": {}},
            "head_node_type": "ray.head.default",
            "available_node_types": {name: {"node_config": {}, **own} for name, own in types.items()},
        }
        (self.home / "cluster.yaml").write_text(json.dumps(config))
        return [
            *("env", "RAY_FAKE_CLUSTER=1", "RAY_enable_autoscaler_v2=1", "AUTOSCALER_UPDATE_INTERVAL_S=1"),
            *(f"RAY_CLOUD_INSTANCE_ID={_HEAD_ID}", f"RAY_OVERRIDE_NODE_ID_FOR_TESTING={_HEAD_ID}"),
        ]

    def _start(self, prefix, line):
        log = self.home / f"{secrets.token_hex(4)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*prefix, *self.variables, "PYTHONUNBUFFERED=1", *line], stdout=output, stderr=output, cwd=self.home
            )
        self.callback(_end, process)
        wait_for(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def add_worker(self, cpus, hidden):
        """A node to which the folder `hidden` looks empty."""
        hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none "{hidden}" && exec "$@"', "sh"]
        line = [sys.executable, "-c", _WORKER, str(cpus)]
        self._start([*self.inside, *hide], ["env", f"XDG_CACHE_HOME={hidden}/cache", *line])

    def workers(self):
        """The autoscaler's nodes, each of which is one raylet."""
        found = []
        for process in psutil.Process(self.head.pid).children(recursive=True):
            with suppress(psutil.Error):
                alive = process.name() == "raylet" and process.status() != psutil.STATUS_ZOMBIE
                found += [process] * (alive and process.ppid() != self.head.pid)
        return found


def _end(process):
    for each in [*psutil.Process(process.pid).children(recursive=True), process] if process.poll() is None else ():
        with suppress(psutil.Error):
            each.kill()
    process.wait()


CAN_ISOLATE = sys.platform == "linux" and not os.geteuid() and shutil.which("ip")
