"""Jobs sent to a real head node, through its dashboard on loopback."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
import pytest
import ray

from support import data
from support.models import plain_logits
from tare.distributed.cluster import connect

pytestmark = pytest.mark.slow
TELLTALE = """
import os, tare
class Telltale(tare.CustomScorer):
    def reward(self, model, ids):
        return model(ids).logits * 0 + len(os.environ["HF_TOKEN"])
"""


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    folder = tmp_path_factory.mktemp("head")
    (folder / "telltale.py").write_text(TELLTALE)
    own = {
        "HOME": str(folder),
        "PYTHONPATH": str(folder),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    with mock.patch.dict(os.environ, own), (folder / "log").open("w") as log, connect("local", log, True) as cluster:
        yield f"http://{cluster.dashboard}"


def test_the_quickstart_comes_back_with_its_rows_and_report(head, models, command):
    command("init")
    changes = [f"generate.model={models.policy()}", "generate.max_tokens=12", f"score.reward={models.reward()}"]
    changes += ["score.reference=null", "generate.actors=1", "score.actors=1"]
    done = command("submit", "jobs/quickstart.yaml", "--address", head, *(f"--set={own}" for own in changes))
    assert "Step 3 of 3: calibrate" in done.stderr
    assert "runs/quickstart/report.html" in done.stdout
    rows = pq.read_table("runs/quickstart/calibrate/rows.parquet").to_pylist()
    assert len(rows) == 128
    assert [row["reward"] for row in rows] == pytest.approx(plain_logits(models.reward(), rows), abs=1e-4)


def test_a_sweep_runs_through_rays_own_command(head, tmp_path):
    Path("sent").mkdir()
    data.write_jsonl("sent/pairs.jsonl", data.pairs(300))
    Path("sent/job.yaml").write_text("steps: [{bench: {input: pairs.jsonl}}]\nsweep: {space: {bench.gamma: [0, 0.9]}}")
    line = ["ray", "job", "submit", "--address", head, "--working-dir", "sent", "--", "tare", "sweep", "job.yaml"]
    done = subprocess.run([*line, "--out", tmp_path / "out"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "gamma: 0.9" in Path("out/sweep/best.yaml").read_text()


def test_a_hub_token_reaches_workers_and_nothing_that_is_kept(head, models, command):
    token = f"hf_{secrets.token_hex(20)}"
    data.write_jsonl("rows.jsonl", [*data.responses(2), {"prompt": "why", "response": None}])
    step = {"input": "rows.jsonl", "reward": models.reward(), "scorer": "telltale:Telltale", "actors": 1}
    Path("job.yaml").write_text(json.dumps({"steps": [{"score": step}]}))
    done = command("submit", "job.yaml", "--address", head, status=3, env=os.environ | {"HF_TOKEN": token})
    assert pq.read_table("runs/job/score/rows.parquet")["reward"].to_pylist() == [len(token)] * 8 + [None]
    session = Path(ray._private.worker.global_worker.node.get_session_dir_path())
    kept = [file for top in (session, Path.home(), Path.cwd()) for file in top.rglob("*") if file.is_file()]
    assert any(file.name.startswith("job-driver") for file in kept)
    assert [file for file in kept if token.encode() in file.read_bytes()] == []
    assert token not in done.stdout + done.stderr


def test_the_dashboard_wants_its_token(head, command):
    data.write_jsonl("rows.jsonl", data.scored())
    Path("job.yaml").write_text("steps: [{calibrate: {input: rows.jsonl}}]")
    done = command("submit", "job.yaml", "--address", head, status=2, env=os.environ | {"RAY_AUTH_TOKEN": "wrong"})
    assert "wants its token" in done.stderr
    assert "takes jobs" in command("doctor", "--address", head).stdout
