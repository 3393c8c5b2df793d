"""Inputs, run folders and the row cache on an S3-compatible server on loopback."""

import re
import signal
import uuid

import numpy as np
import pyarrow.parquet as pq
import pytest
import requests
from moto.server import ThreadedMotoServer

import tare
from support import data
from support.models import plain_log_probs, plain_logits
from support.slow_run import BATCH, ROWS, Run
from support.training import train_here
from tare.files import Location


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    endpoint, name = "http://{}:{}".format(*server.get_host_and_port()), uuid.uuid4().hex
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "key", "REGION": "us-east-1"}
    for variable, value in settings.items():
        monkeypatch.setenv(f"AWS_{variable}", value)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "local"))
    requests.put(f"{endpoint}/{name}", timeout=10).raise_for_status()
    yield f"s3://{name}"
    server.stop()


def upload(name, uri):
    Location.of(name).copy_to(Location.of(uri))
    return uri


def test_a_job_keeps_the_stores_settings_from_step_to_step(bucket):
    source = upload(data.write_jsonl("rows.jsonl", data.scored()), f"{bucket}/rows.jsonl")
    steps = [{"calibrate": {"input": source}}, {"calibrate": {"name": "again"}}]
    result = tare.run(data.write_jsonl("job.yaml", [{"steps": steps}]), out=f"{bucket}/run?region=us-east-1")
    assert result.folder == f"{bucket}/run?region=us-east-1"
    assert result.rows["calibrated_reward"] == tare.calibrate("rows.jsonl").rows["calibrated_reward"]


def test_a_secret_in_an_address_is_refused_without_being_repeated():
    with pytest.raises(tare.TareError, match="holds a secret") as caught:
        tare.calibrate("s3://id:hunter2@bucket/rows.jsonl?endpoint_override=127.0.0.1:1")
    assert "hunter2" not in str(caught.value)


@pytest.mark.slow
def test_a_killed_run_resumes_from_the_store(bucket, models):
    run = Run(models.reward())
    line = [upload("rows.jsonl", f"{bucket}/rows.jsonl"), "--out", f"{bucket}/run", "--cache", f"{bucket}/cache"]
    run.start([*line, "--actors=2"]).part_way().process.kill()
    run.ends(-signal.SIGKILL)
    assert re.search(r"[1-9]\d* of 64 rows are in the cache", run.start([*line, "--actors=1"]).ends(0))
    assert len(run.scored()) <= len(ROWS) + 2 * BATCH
    with Location.of(f"{bucket}/run/rows.parquet").open() as file:
        assert pq.read_table(file)["reward"].to_pylist() == pytest.approx(plain_logits(run.model, ROWS), abs=1e-4)


@pytest.mark.slow
def test_an_adapter_in_the_store_serves_the_next_step(bucket, models):
    training = {"method": "sft", "model": models.policy(), "data": data.write_jsonl("rows.jsonl", ROWS), "max_steps": 2}
    scoring = {"input": "rows.jsonl", "reward": "@train", "scorer": "implicit", "actors": 1}
    job = data.write_jsonl("job.yaml", [{"steps": [{"train": training | {"checkpoint_every": 1}}, {"score": scoring}]}])
    found = tare.run(job, out=f"{bucket}/run").rows["reward"]
    train_here("here", **training)
    np.testing.assert_allclose(found, plain_log_probs(models.policy(), ROWS, "here/adapter"), atol=1e-3)
