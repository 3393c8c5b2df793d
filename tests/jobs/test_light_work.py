"""Light work starts no Ray, and gives what plain loops give."""

import numpy as np
import pytest

import tare
from support import data
from support.models import plain_logits
from support.plain_trl import plain_losses
from support.training import metrics

ROWS = data.responses(4)


class RayWanted(Exception):
    pass


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    def connect(*_):
        raise RayWanted

    monkeypatch.setattr("tare.distributed.cluster.connect", connect)


def test_a_light_job(models):
    steps = [{"generate": {"input": data.write_jsonl("a.jsonl", ROWS), "model": models.policy(), "max_tokens": 8}}]
    job = data.write_jsonl("job.yaml", [{"steps": [*steps, {"score": {"reward": models.reward()}}]}])
    rows = tare.run(job).rows.to_pylist()
    assert [row["reward"] for row in rows] == pytest.approx(plain_logits(models.reward(), rows), abs=1e-4)


def test_light_training(models):
    pairs, options = data.preferences(16), {"batch_size": 8, "learning_rate": 3e-3}
    file = data.write_jsonl("pairs.jsonl", pairs)
    tare.train(method="dpo", model=models.policy(), data=file, max_steps=8, out="run", **options)
    np.testing.assert_allclose(
        metrics("run")["loss"], plain_losses("dpo", models.policy(), pairs, 8, **options), atol=2e-4
    )


@pytest.mark.parametrize("options", [{"samples": 4000}, {"actors": 1}, {"address": "local"}, {"gpus": 1}])
def test_heavy_work_and_a_request_for_actors_go_to_ray(models, options):
    with pytest.raises(RayWanted):
        tare.generate(data.write_jsonl("a.jsonl", ROWS), model=models.policy(), max_tokens=8, **options)


def test_long_training_goes_to_ray(models):
    file = data.write_jsonl("pairs.jsonl", data.preferences(16))
    with pytest.raises(RayWanted):
        tare.train(method="dpo", model=models.policy(), data=file, max_steps=1000)
