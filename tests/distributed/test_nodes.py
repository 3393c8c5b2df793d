"""Jobs on several nodes, and under Ray's autoscaler."""

from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

from support.data import preferences, write_jsonl
from support.models import plain_logits
from support.nodes import ADDRESS, CAN_ISOLATE, Nodes
from support.slow_run import BATCH, Run, wait_for
from support.training import train_here, weights

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CAN_ISOLATE, reason="needs Linux namespaces and ip, as root")]


def test_a_job_grows_the_cluster_outlives_a_node_and_leaves_it_empty(models, command):
    run, joined = Run(models.reward()), ["rows.jsonl", "--address", ADDRESS]
    (hold := Path(f"{run.calls}.wait")).touch()
    with Nodes(run.environment, {"cpu": {"resources": {"CPU": 1}, "max_workers": 2}}) as nodes:
        assert not nodes.workers()
        run.start([*joined, "--actors=2", "--out=out"], nodes.inside)
        wait_for(lambda: len(set(run.scored())) == 2, run.process)
        assert {psutil.Process(pid).parent() for pid in run.scored()} == set(nodes.workers())
        assert len(nodes.workers()) == 2

        hold.unlink()
        node = psutil.Process(run.part_way().scored()[-1]).parent()
        for process in (node, *node.children(recursive=True)):
            process.kill()
        run.ends(0)
        run.check_result(redone=4 * BATCH)
        wait_for(lambda: not nodes.workers())

        refused = command("score", *joined, "--reward", models.reward(), "--gpus=1", status=2, prefix=nodes.inside)
        assert "can start no such node" in refused.stderr


def test_workers_need_none_of_the_drivers_files(models, command, tmp_path_factory):
    pairs = preferences(8)
    training = {"method": "sft", "model": models.policy(), "data": write_jsonl("pairs.jsonl", pairs), "batch_size": 4}
    steps = [
        {"train": training},
        {"generate": {"input": "pairs.jsonl", "model": "@train", "max_tokens": 8, "actors": 1}},
        {"score": {"reward": models.reward(), "actors": 1}},
    ]
    write_jsonl("job.yaml", [{"steps": steps}])
    with Nodes({}) as nodes:
        nodes.add_worker(cpus=1, hidden=tmp_path_factory.getbasetemp())
        command("run", "job.yaml", "--address", ADDRESS, prefix=nodes.inside)
    train_here("here", **training)
    np.testing.assert_allclose(weights("runs/job/train/adapter"), weights("here/adapter"), atol=1e-5)
    rows = pq.read_table("runs/job/score/rows.parquet").to_pylist()
    assert [row["reward"] for row in rows] == pytest.approx(plain_logits(models.reward(), rows), abs=1e-4)
