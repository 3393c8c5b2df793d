"""One worker in this process: what it learns from, and what is refused before Ray starts."""

import math

import numpy as np
import pytest

import tare
from support.data import preferences, responses, write_jsonl
from support.models import make_tokenizer, plain_log_probs
from support.plain_trl import plain_losses
from support.training import train_here, weights

PAIRS = preferences(8)
QUICK = {"batch_size": 4, "learning_rate": 3e-3}


@pytest.fixture
def no_ray(monkeypatch):
    monkeypatch.setattr("tare.distributed.cluster.connect", lambda *_: pytest.fail("Ray was started"))


@pytest.mark.parametrize(
    ("method", "family"), [("dpo", "llama"), ("dpo", "gpt2"), ("sft", "gemma2"), ("orpo", "gemma2")]
)
def test_packed_and_padded_families_have_the_losses_of_plain_trl(models, method, family):
    model = models.policy(family)
    found = train_here(method=method, model=model, data=write_jsonl("pairs.jsonl", PAIRS), max_steps=4, **QUICK)
    np.testing.assert_allclose([s["loss"] for s in found], plain_losses(method, model, PAIRS, 4, **QUICK), atol=2e-4)


def test_sft_learns_the_answer_and_its_end_of_turn_and_not_the_prompt(models):
    rows = responses(1, 1)
    [step] = train_here(method="sft", model=models.policy(), data=write_jsonl("rows.jsonl", rows))
    tokens = len(make_tokenizer().tokenize(rows[0]["response"])) + 1
    assert step["loss"] == pytest.approx(-plain_log_probs(models.policy(), rows)[0] / tokens, abs=1e-4)


def test_after_sft_the_reference_is_the_sft_model(models):
    options = {"model": models.policy(), "data": write_jsonl("pairs.jsonl", PAIRS), "max_steps": 4, **QUICK}
    train_here("sft", method="sft", **options)
    first, *_, last = train_here("dpo", method="dpo", adapter="sft/adapter", **options | {"batch_size": 8})
    assert (first["loss"], first["rewards/chosen"]) == pytest.approx((math.log(2), 0), abs=1e-5)
    chosen = [{"prompt": pair["prompt"], "response": pair["chosen"]} for pair in PAIRS]
    assert first["logps/chosen"] == pytest.approx(plain_log_probs(models.policy(), chosen, "sft/adapter").mean(), 1e-4)
    assert last["loss"] < first["loss"]


@pytest.mark.parametrize("options", [{"recompute": True}, {"micro_batch": 1}], ids=str)
def test_saving_memory_changes_no_weight(models, options):
    shared = {"method": "dpo", "model": models.policy(), "data": write_jsonl("pairs.jsonl", PAIRS), "batch_size": 4}
    train_here("plain", **shared)
    train_here("other", **shared, **options)
    np.testing.assert_allclose(weights("other/adapter"), weights("plain/adapter"), rtol=0, atol=1e-5)


@pytest.mark.parametrize("options", [{"qlora": True}, {"dtype": "bfloat16"}], ids=str)
def test_coarser_weights_still_learn(models, options):
    data = write_jsonl("pairs.jsonl", PAIRS)
    found = train_here(method="dpo", model=models.policy(), data=data, max_steps=6, **QUICK, **options)
    assert found[0]["loss"] == pytest.approx(math.log(2), abs=0.02)
    assert found[-1]["loss"] < 0.5


@pytest.mark.parametrize("method", ["sft", "dpo", "orpo"])
def test_the_guise_term_adds_to_another_methods_loss(models, method):
    shared = {"method": method, "model": models.policy(), "data": write_jsonl("pairs.jsonl", PAIRS), "max_steps": 1}
    [alone], [both] = train_here("alone", **shared), train_here("both", **shared, guise_weight=2, guise_batch=2)
    assert both["guise_loss"] > 0
    assert both["loss"] == pytest.approx(alone["loss"] + 2 * both["guise_loss"], rel=1e-4)
    assert not np.allclose(weights("both/adapter"), weights("alone/adapter"))


@pytest.mark.usefixtures("no_ray")
@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (responses(), {"method": "dpo"}, r"needs a prompt with a 'chosen' and a 'rejected'.*`tare label`"),
        ([{"prompt": "why"}], {"method": "sft"}, "needs a 'prompt' with a 'response'"),
        (PAIRS, {"method": "dpo", "max_length": 16}, r"limit of 16 tokens leaves .*Raise --max-length"),
        (PAIRS, {"method": "rloo", "reward": "REWARD"}, "less 512 for the response, leaves nothing"),
        (PAIRS, {"method": "rloo", "reward": "REWARD", "max_tokens": 8}, "8 prompts cannot fill a batch of 16"),
        (PAIRS, {"method": "rloo"}, "need a reward model"),
        (PAIRS, {"method": "sft", "beta": 0.1}, "no use for beta"),
        (PAIRS, {"method": "dpo", "workers": 3}, "Set --batch-size to 18"),
    ],
)
def test_refusals(models, rows, options, message):
    options = {name: models.reward() if value == "REWARD" else value for name, value in options.items()}
    with pytest.raises(tare.TareError, match=message):
        tare.train(model=models.policy(), data=write_jsonl("rows.jsonl", rows), **options)
