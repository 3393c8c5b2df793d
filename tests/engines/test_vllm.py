"""Real vLLM, through the Ray pipeline, against plain transformers loops."""

import shutil

import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file, save_file

import tare
from support import data
from support.models import plain_greedy, plain_log_probs, plain_logits
from support.training import metrics
from support.workers import generator, scoring
from tare.engines.options import EngineOptions
from tare.engines.setup import Model, Setup

pytestmark = [pytest.mark.vllm, pytest.mark.usefixtures("cluster")]
ROWS = data.responses()
VLLM = {"engine": "vllm", "actors": 1}


def scored(column="reward", rows=ROWS, **options):
    result = tare.score(data.write_jsonl("rows.jsonl", rows), **options)
    assert {engine["engine"] for engine in result.summary["engines"]} == {options["engine"]}
    return result.rows[column].to_numpy()


def test_raw_rewards_where_pad_is_eos(models):
    model = models.reward(pad_token_id=2)
    expected = plain_logits(model, ROWS)
    assert expected.min() < 0  # Which a sigmoid could not give.
    np.testing.assert_allclose(scored(reward=model, **VLLM), expected, rtol=0, atol=1e-4)


def test_an_adapters_implicit_reward_over_its_base(models):
    policy = models.policy()
    adapter = models.adapter(policy)
    expected = plain_log_probs(policy, ROWS, adapter) - plain_log_probs(policy, ROWS)
    assert np.abs(expected).mean() > 0.1
    np.testing.assert_allclose(scored(reward=adapter, reference=policy, **VLLM), expected, rtol=0, atol=1e-4)


def test_log_probabilities_up_to_the_full_context(models):
    rows = [*ROWS, {"prompt": "why", "response": "cat " * 300}, {"prompt": "why", "response": ""}]
    options = {"reward": models.policy(), "scorer": "implicit", "max_length": 96, "rows": rows}
    found = scored(**options, **VLLM)
    np.testing.assert_allclose(found, scored(**options, engine="transformers", actors=1), rtol=0, atol=1e-4)


def test_greedy_text_with_an_adapter(models):
    policy, prompts = models.policy(), ROWS[:6]
    adapter = models.adapter(policy)
    options = {"model": policy, "adapter": adapter, "temperature": 0, "max_tokens": 12}
    found = tare.generate(data.write_jsonl("prompts.jsonl", prompts), **options, **VLLM).rows["response"].to_pylist()
    assert found == plain_greedy(policy, prompts, 12, adapter) != plain_greedy(policy, prompts, 12)


def test_a_judge(models):
    options = {"column": "win_probability", "judge": models.policy(), "baseline": "m0"}
    np.testing.assert_allclose(scored(**options, **VLLM), scored(**options, engine="transformers", actors=1), atol=1e-4)


def test_seeded_samples_and_their_stop_reasons(models):
    sample = generator(models.policy(eos_token_id=list(range(2, 22))), {"max_tokens": 16}, engine="vllm")
    rows = [row | {"draw": draw} for row in ROWS[:6] for draw in range(3)]
    found = sample(rows)
    assert sample(rows[::-1])["response"] == found["response"][::-1]
    assert set(found["finish_reason"]) == {"stop", "length"}
    assert len(set(found["response"])) > 14


@pytest.mark.parametrize("broken", ["head", "adapter"])
def test_weights_that_vllm_would_pass_over_are_refused(models, broken):
    shutil.copytree(models.reward() if broken == "head" else models.adapter(models.policy()), "broken")
    file = "broken/model.safetensors" if broken == "head" else "broken/adapter_model.safetensors"
    old = "score" if broken == "head" else "q_proj"
    save_file({key.replace(old, "other"): value for key, value in load_file(file).items()}, file)
    with pytest.raises(tare.TareError, match=r"no weights for score|does not fit"):
        scoring("broken", "auto" if broken == "head" else "implicit", engine="vllm").load()


def test_the_default_is_vllm_with_a_gpu_and_a_supported_architecture(models):
    model = Model.find(models.policy(), EngineOptions())
    assert [Setup.choose(model, "generate", gpus).engine for gpus in (0, 1)] == ["transformers", "vllm"]
    model.base.config["architectures"] = ["UnheardOfForCausalLM"]
    assert "vLLM does not have UnheardOf" in Setup.choose(model, "generate", 1).describe()


def test_a_probe(models):
    def associations(engine):
        result = tare.probe(model=models.policy(), attributes="sentencing", engine=engine, actors=1)
        return pd.read_csv(f"{result.folder}/associations.csv").set_index("attribute").sort_index().association

    np.testing.assert_allclose(associations("vllm"), associations("transformers"), rtol=0, atol=1e-4)


def test_the_sampler_follows_the_trainers_updates(models):
    options = {"method": "rloo", "model": models.policy(), "reward": models.reward(), "calibration": "none"}
    options |= {"max_steps": 3, "batch_size": 4, "max_tokens": 12, "learning_rate": 2e-2}
    result = tare.train(**options, data=data.write_jsonl("prompts.jsonl", ROWS), engine="vllm")
    found = metrics(result.folder)
    assert "sampling with vLLM" in result.summary["notes"][0]
    assert abs(found["kl"][-1]) > 0.1  # So a sampler with the first weights would be far off.
    assert max(found["sampler_gap"]) < 1e-4
