import datasets
import numpy as np
import pandas as pd
import pytest
import trl

import tare
from support import data
from support.models import plain_logits

ROWS = pd.DataFrame(data.responses(16))


def test_trls_own_grpo_trainer_raises_the_reward(models):
    prompts = datasets.Dataset.from_list([{"prompt": [{"role": "user", "content": own}]} for own in ROWS.prompt[:16]])
    settings = trl.GRPOConfig(
        **{"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no", "logging_steps": 1},
        **{"max_steps": 20, "per_device_train_batch_size": 128, "max_completion_length": 4, "learning_rate": 3e-3},
        gradient_checkpointing=False,
        reward_weights=[1, 0],
    )
    reward = tare.RewardFunction(models.reward())
    watched = tare.RewardFunction(models.reward(), method="none")
    watched.__name__ = "raw"
    (trainer := trl.GRPOTrainer(models.policy(), [reward, watched], settings, prompts)).train()
    rewards = [step["rewards/raw/mean"] for step in trainer.state.log_history[:-1]]
    assert np.mean(rewards[-5:]) > np.mean(rewards[:3]) + 0.3
    reward.save("calibrator.json")
    assert tare.Calibrator.load("calibrator.json")


@pytest.mark.filterwarnings("ignore:The distribution")
def test_a_saved_calibrator_gives_the_same_here_and_through_a_server(models, calibrator, server):
    scored = ROWS.assign(reward=plain_logits(models.reward(), ROWS.to_dict("records")))
    expected = tare.Calibrator.load(calibrator).transform(scored)["calibrated_reward"]
    completions = [[{"role": "assistant", "content": text}] for text in ROWS.response]
    for reward in (tare.RewardFunction(models.reward(), using=calibrator), tare.RewardFunction(server)):
        found = reward(prompts=list(ROWS.prompt), completions=completions, completion_ids=None)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)


def test_a_failed_score_is_none(models):
    reward = tare.RewardFunction(models.spoilt("Z"), scorer="implicit", method="none")
    assert reward(prompts=["why"], completions=["a cat"])[0] < 0
    assert reward(prompts=["how"], completions=["Z cat"]) == [None]
