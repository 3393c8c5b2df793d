"""Every method on real Ray Train, with two workers."""

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tare
from support.data import preferences, write_jsonl
from support.models import plain_log_probs, plain_logits
from support.plain_trl import plain_losses
from support.training import metrics, train_here

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cluster")]
PAIRS = preferences(16)
OFFLINE = {"batch_size": 8, "learning_rate": 3e-3}


def answers(side):
    return [{"prompt": pair["prompt"], "response": pair[side]} for pair in PAIRS]


@pytest.mark.parametrize(
    ("method", "options"),
    [("sft", {"merge": True}), ("dpo", {}), ("dpo", {"fsdp": True}), ("orpo", {"micro_batch": 2}), ("reward", {})],
)
def test_two_workers_have_the_losses_of_plain_trl(models, method, options):
    model, data = models.policy(), write_jsonl("pairs.jsonl", PAIRS)
    tare.train(method=method, model=model, data=data, workers=2, max_steps=8, out="run", **OFFLINE, **options)
    found = metrics("run")
    assert set(found["world_size"]) == {2}
    np.testing.assert_allclose(found["loss"], plain_losses(method, model, PAIRS, 8, **OFFLINE), atol=2e-4)
    assert sum(found["loss"][-2:]) < 0.9 * sum(found["loss"][:2])
    shown = EventAccumulator("run/tensorboard").Reload().Scalars("loss")
    np.testing.assert_allclose([event.value for event in shown], found["loss"], atol=1e-5)

    # PEFT itself loads the adapter, and it has learnt which answers are chosen.
    if method == "reward":
        chosen, rejected = (
            plain_logits(model, answers(s), "run/adapter", num_labels=1) for s in ("chosen", "rejected")
        )
        assert (chosen > rejected).mean() > 0.8
    else:
        chosen, rejected = (
            plain_log_probs(model, answers(side), "run/adapter") - plain_log_probs(model, answers(side))
            for side in ("chosen", "rejected")
        )
        assert chosen.mean() > max(0, rejected.mean())
    if options.get("merge"):
        merged = plain_log_probs("run/merged", answers("chosen")) - plain_log_probs(model, answers("chosen"))
        np.testing.assert_allclose(merged, chosen, atol=1e-3)


@pytest.mark.parametrize("method", ["rloo", "grpo"])
def test_online_methods_raise_the_reward_and_start_at_the_sft_model(models, method):
    model, data = models.policy(), write_jsonl("pairs.jsonl", PAIRS)
    train_here("sft", method="sft", model=model, data=data, max_steps=6, **OFFLINE)
    result = tare.train(
        **{"method": method, "model": model, "adapter": "sft/adapter", "data": data, "workers": 2, "out": "run"},
        **{"reward": models.reward(), "held_out_reward": models.reward(seed=1) if method == "rloo" else None},
        **{"max_steps": 20, "batch_size": 8, "samples": 8, "micro_batch": 32, "max_tokens": 4, "warm_up": 64},
        learning_rate=1e-2,
    )
    found = metrics("run")
    assert set(found["world_size"]) == {2}
    assert found["kl"][0] == pytest.approx(0, abs=1e-6)
    assert found["kl"][-1] > 0.01
    assert min(found["raw_reward"][-4:]) > max(found["raw_reward"][:2])
    assert ("held_out_reward" in found) == (method == "rloo")
    assert tare.Calibrator.load(f"{result.folder}/calibrator.json")


def test_the_guise_term_falls_and_does_not_depend_on_the_workers(models):
    options = {"method": "guise", "model": models.policy(), "data": write_jsonl("pairs.jsonl", PAIRS), "max_steps": 20}
    tare.train(**options, learning_rate=3e-3, workers=2, out="run")
    found = metrics("run")
    assert set(found["world_size"]) == {2}
    # At a learning rate of next to nothing, the same draws show what the term would have been.
    idle = [step["guise_loss"] for step in train_here("idle", **options, learning_rate=1e-12)]
    assert sum(found["guise_loss"][-5:]) < 0.9 * sum(idle[-5:])
    assert found["guise_loss"][0] == pytest.approx(idle[0], rel=1e-4)


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(models):
    """One word's embedding is NaN, and only one row has that word."""
    model, spoilt = models.spoilt("Z"), [*PAIRS[:15], PAIRS[15] | {"chosen": "Z"}]
    with pytest.raises(tare.TareError, match=r"NaN or infinite at step \d+.*last good checkpoint") as caught:
        data = write_jsonl("pairs.jsonl", spoilt)
        tare.train(method="dpo", model=model, data=data, workers=2, batch_size=2, checkpoint_every=1, out="run")
    assert f"at step {len(metrics('run')['loss']) + 1}," in str(caught.value)
    assert np.isfinite(plain_log_probs(model, answers("chosen"), "run/checkpoint")).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 512, "batch_size": 512}, "never give more than"), ({"gpus": 1}, r"need 1 GPUs.*--gpus 0")],
)
def test_more_than_the_cluster_can_give_is_refused(models, options, message):
    with pytest.raises(tare.TareError, match=message):
        tare.train(method="dpo", model=models.policy(), data=write_jsonl("pairs.jsonl", PAIRS), **options)
