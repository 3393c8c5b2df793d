"""What each step asks of a node that only declares GPUs. A step is stopped once it has asked."""

import os
import subprocess
import sys
from unittest import mock

import pytest
import ray
from ray._private.state import state
from ray.core.generated.gcs_pb2 import ActorTableData

from support import data
from support.slow_run import wait_for
from tare.distributed.cluster import connect

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    declared = mock.patch.dict(os.environ, RAY_OVERRIDE_RESOURCES='{"CPU": 4, "GPU": 4}')
    with declared, (tmp_path_factory.mktemp("ray") / "log").open("w") as log, connect("local", log):
        yield ray.get_runtime_context().gcs_address


def actors():
    stored = state._connect_and_get_accessor().get_actor_table(None, None)
    return {actor.actor_id: actor for actor in map(ActorTableData.FromString, stored)}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("generate rows.jsonl --model POLICY", {"(Generate)": 1}),
        ("score rows.jsonl --reward REWARD --gpus 2", {"(Score)": 2}),
        ("score rows.jsonl --reward REWARD --gpus 0", {"(Score)": 0}),
        ("probe --model POLICY --attributes sentencing", {"(Probe)": 1}),
        (
            "train --method rloo --data rows.jsonl --model POLICY --reward REWARD --workers 2 --max-tokens 8",
            {"RayTrainWorker": 1, "RewardModel": 1, "TrainingMailbox": 0},
        ),
    ],
    ids=["generate", "score on two", "score on none", "probe", "train"],
)
def test_each_step_asks_for_its_gpus(address, models, line, expected):
    data.write_jsonl("rows.jsonl", data.responses())
    arguments, before = line.replace("POLICY", models.policy()).replace("REWARD", models.reward()).split(), actors()

    def asked():
        new = [actor for key, actor in actors().items() if key not in before]
        found = {
            name: max((count for kind, count in actor.required_resources.items() if kind.startswith("GPU")), default=0)
            for name in expected
            for actor in new
            if name in actor.class_name
        }
        return len(found) == len(expected) and found

    process = subprocess.Popen(
        [sys.executable, "-m", "tare", *arguments, "--address", address], stderr=subprocess.PIPE, text=True
    )
    try:
        assert wait_for(asked, process) == expected
    finally:
        process.kill()
        process.communicate()
