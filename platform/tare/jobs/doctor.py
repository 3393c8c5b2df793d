"""`tare doctor`: check the set-up, and give each problem's fix."""

import os
import platform
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import metadata, util
from typing import Literal

from packaging.requirements import Requirement

from tare.engines.options import EngineOptions
from tare.engines.setup import Model, Setup, local_gpus
from tare.errors import TareError
from tare.files import Location
from tare.options import Names, Options
from tare.store.cache import cache_root

_LEAST_FREE_GB = 5
_EXTRAS = {"vllm": "vllm", "qlora": "bitsandbytes", "benchmarks": "lm_eval"}


class Doctor(Options):
    """Check versions, devices, the engine, the cluster and storage. Each problem comes with its fix."""

    address: str | None = None
    """A Ray cluster or dashboard to reach. Default: RAY_ADDRESS, or else a private cluster is started."""
    out: str = "runs"
    """A folder or URI that results should be able to go to."""
    cache: str | None = None
    """The folder or URI for finished rows. Default: TARE_CACHE, or else ~/.cache/tare."""
    model: Names = []  # noqa: RUF012
    """A model to find, and to choose an engine for."""


@dataclass(frozen=True)
class Finding:
    subject: str
    state: Literal["ok", "problem"]
    words: str


def examine(options: Doctor) -> Iterator[Finding]:
    gpus: list[float] = []
    checks: dict[str, Callable[[], str]] = {
        "versions": _versions,
        "devices": _devices,
        "cluster": partial(_cluster, options.address or os.environ.get("RAY_ADDRESS"), gpus),
        "engine": lambda: _engine(max(gpus, default=0)),
        **{name: lambda name=name: _model(name, max(gpus, default=0)) for name in options.model},
        "results": lambda: _storage(Location.of(options.out), "--out"),
        "cache": lambda: _storage(cache_root(options.cache), "TARE_CACHE"),
    }
    for subject, check in checks.items():
        try:
            yield Finding(subject, "ok", check())
        except TareError as error:
            yield Finding(subject, "problem", str(error))
        except (ImportError, OSError) as error:
            yield Finding(subject, "problem", f"{error}. Install Tare again in a new environment.")


def _versions() -> str:
    wrong = []
    for wanted in (Requirement(line) for line in metadata.requires("tare-rlhf") or ()):
        if not wanted.marker:
            have = next((found.version for found in metadata.distributions(name=wanted.name)), None)
            if have is None or not wanted.specifier.contains(have, prereleases=True):
                wrong.append(f"{wanted.name} is {have or 'missing'}: run `pip install '{wanted}'`.")
    if wrong:
        raise TareError(" ".join(wrong))
    shown = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("tare-rlhf", "ray", "torch", "transformers", "trl")
    )
    extras = ", ".join(extra for extra, module in _EXTRAS.items() if util.find_spec(module))
    return f"Python {platform.python_version()}, {shown}; extras: {extras or 'none'}."


def _devices() -> str:
    import psutil

    if not (gpus := local_gpus()) and shutil.which("nvidia-smi"):
        raise TareError(
            "An NVIDIA driver is installed, and torch sees no GPU. Check CUDA_VISIBLE_DEVICES, and install the build "
            "of torch for that driver's CUDA version."
        )
    return f"{os.cpu_count()} CPUs, {psutil.virtual_memory().total / 2**30:.0f} GiB of memory and {gpus} GPUs here."


def _cluster(address: str | None, gpus: list[float]) -> str:
    if address and address.startswith(("http://", "https://")):
        from tare.distributed.submission import job_client

        return f"The dashboard at {address} takes jobs, with Ray {job_client(address).get_version()}'s job API."
    from tare.distributed.cluster import connect

    with tempfile.TemporaryFile("w+") as log, connect(address, log) as cluster:
        gpus.append(cluster.gpus)
        kind = "A private cluster starts" if cluster.fixed else f"The cluster at {address} answers"
        return f"{kind}, and can give {cluster.cpus:g} CPUs and {cluster.gpus:g} GPUs."


def _engine(gpus: float) -> str:
    if gpus and not util.find_spec("vllm"):
        raise TareError("There are GPUs, and without vLLM they will be slow. Install the extra `vllm`.")
    return "vLLM in bfloat16, where it has the model." if gpus else "transformers in float32, since there is no GPU."


def _model(name: str, gpus: float) -> str:
    model = Model.find(name, EngineOptions())
    return Setup.choose(
        model, "classify" if model.base.architecture.endswith("Classification") else "generate", gpus
    ).describe()


def _storage(folder: Location, option: str) -> str:
    existing = folder
    while not folder.scheme and not existing.is_folder() and not existing.is_file():
        existing = existing.parent  # So that the check leaves no new folder behind.
    file = existing / f".tare-doctor-{uuid.uuid4().hex}"
    try:
        file.write_text("tare")
        file.read_bytes()
        file.delete()
    except (TareError, OSError) as error:
        raise TareError(
            f"Cannot write and read in {folder} ({str(error).partition('. Free some')[0]}). Check the permissions, "
            f"and for an object store the bucket and credentials, or change {option}."
        ) from None
    if folder.scheme:
        return f"{folder} can be written and read."
    if (free := shutil.disk_usage(existing.path).free / 1e9) < _LEAST_FREE_GB:
        raise TareError(f"{folder} has only {free:.1f} GB free. Free some space, or change {option}.")
    return f"{folder} can be written and read, with {free:,.0f} GB free."
