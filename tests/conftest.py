import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "TRL_EXPERIMENTAL_SILENCE": "1", "AWS_EC2_METADATA_DISABLED": "true"}
settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

REFERENCE_DATA = Path(os.environ.get("TARE_REFERENCE_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session")
def reference_data():
    if not REFERENCE_DATA.is_dir():
        pytest.skip("needs the reference data, which is not redistributable; see docs/development.md")
    return REFERENCE_DATA


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test runs in its own folder, with its own row cache and no outside cluster."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TARE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    from support.models import TinyModels

    return TinyModels(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One private cluster for a module's steps, started by the product's own launcher."""
    from tare.distributed.cluster import connect

    with (tmp_path_factory.mktemp("ray") / "ray.log").open("w") as log, connect("local", log) as started:
        yield started


@pytest.fixture
def command():
    def run(*arguments, status=0, prefix=(), **keywords):
        line = [*prefix, sys.executable, "-m", "tare", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, timeout=300, **keywords)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
