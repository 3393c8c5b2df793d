"""Online methods in this process, with a reward whose length term is known."""

import numpy as np
import pyarrow as pa
import pytest

import tare
from support.data import preferences, write_jsonl
from support.training import train_here, weights
from tare.training import checkpoint


def scorer(failing=lambda text: False):
    """Pays for length alone, beside a little noise that depends on the text."""

    def score(rows):
        texts = rows["response"].to_pylist()
        rewards = [None if failing(text) else len(text) / 5 + sum(text.encode()) % 7 / 20 for text in texts]
        errors = ["it failed" if reward is None else None for reward in rewards]
        columns = {"reward": pa.array(rewards, pa.float64()), "length": list(map(len, texts)), "error": errors}
        return pa.table(columns | {"truncated": [False] * len(texts)})

    return {"scorers": {"reward": score}}


@pytest.fixture
def options(models):
    return {
        **{"method": "rloo", "model": models.policy(), "reward": models.reward()},
        **{"data": write_jsonl("prompts.jsonl", preferences(16)), "batch_size": 8, "samples": 8, "micro_batch": 64},
        **{"max_tokens": 8, "max_steps": 30, "learning_rate": 2e-2, "warm_up": 128, "window": 256},
    }


def test_calibration_stops_the_length_growth_that_the_raw_reward_pays_for(options):
    def growth(calibration):
        lengths = [step["length"] for step in train_here(host=scorer(), calibration=calibration, **options)]
        return np.mean(lengths[-3:]) - lengths[0]

    raw = growth("none")
    assert raw > 3
    assert abs(growth("auto")) < 0.25 * raw


def test_a_checkpoint_holds_the_curves_window(options):
    options, sent = options | {"max_steps": 5, "checkpoint_every": 3, "guise_weight": 1, "guise_batch": 1}, {}
    train_here("whole", host=scorer(), watch=sent.setdefault, **options)
    train_here("resumed", host=scorer() | {"checkpoint": sent["checkpoint"][checkpoint.STATE]}, **options)
    np.testing.assert_allclose(weights("resumed/adapter"), weights("whole/adapter"), rtol=0, atol=1e-5)


def test_a_failed_reward_is_left_out_and_counted(options):
    options |= {"max_steps": 1, "calibration": "none"}
    [step] = train_here(host=scorer(lambda text: sum(text.encode()) % 3 == 0), **options)
    assert step["failed_rewards"] > 8
    assert step["reward"] == pytest.approx(step["raw_reward"], rel=1e-5)  # TRL's mean, which zeros would lower.
    with pytest.raises(tare.TareError, match="failed on a whole batch"):
        train_here(host=scorer(lambda text: True), **options)
