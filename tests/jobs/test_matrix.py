"""Matrices, and the steps that measure what training changed."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import ray
import yaml
from statsmodels.stats.proportion import proportion_confint
from transformers import AutoModelForCausalLM, AutoTokenizer

import tare
from support import data
from support.models import plain_continuation, plain_greedy, plain_logits, plain_retention
from support.training import train_here
from tare.evaluation.change import mean_of, over_seeds, share_of, win_rates
from tare.jobs import retention
from tare.probing.templates import BUILT_IN

ROWS = data.responses(6, 1)


def test_intervals_cover_the_truth_over_prompts_and_seeds():
    rng, prompt = np.random.default_rng(0), np.arange(40).repeat(3)

    def run():
        return mean_of(rng.normal(0, 0.2) + rng.normal(size=40)[prompt] + rng.normal(size=120), prompt)

    alone = [mean_of(rng.normal(size=40)[prompt] + rng.normal(size=120), prompt) for _ in range(400)]
    pooled = [over_seeds([run(), run(), run()]) for _ in range(400)]
    covered = [np.mean([own["ci_low"] < 0 < own["ci_high"] for own in found]) for found in (alone, pooled)]
    assert 0.92 < covered[0] < 0.98
    assert covered[1] > 0.93


@pytest.mark.parametrize("marked", [0, 7, 20])
def test_a_share_has_wilsons_interval_by_prompt(marked):
    found = share_of((np.arange(20) < marked).repeat(3).astype(float), np.arange(20).repeat(3))
    expected = 100 * np.array([marked / 20, *proportion_confint(marked, 20, method="wilson")])
    assert list(found.values()) == pytest.approx(expected, abs=1e-8)


def test_a_win_that_length_bought_is_gone_at_equal_length():
    rng = np.random.default_rng(0)
    gap = rng.normal(100, 150, 600)
    raw, controlled = win_rates(gap / 100 + rng.normal(size=600), gap, np.arange(600), 0)
    assert raw["ci_low"] > 60
    assert controlled["ci_low"] < 50 < controlled["ci_high"]


@pytest.mark.slow
@pytest.mark.usefixtures("cluster")
def test_evaluation_against_plain_loops(models):
    policy, reward, prompts = models.policy(), models.reward(), data.write_jsonl("rows.jsonl", ROWS)
    questions = [{"q": row["prompt"], "options": ["cat", "dog"], "right": n % 2} for n, row in enumerate(ROWS)]
    files = {"data_files": {"test": str(Path(data.write_jsonl("questions.jsonl", questions)).absolute())}}
    task = {"task": "pets", "dataset_path": "json", "dataset_kwargs": files, "test_split": "test"}
    task |= {"output_type": "multiple_choice", "doc_to_text": "q", "doc_to_choice": "options", "doc_to_target": "right"}
    Path("pets.yaml").write_text(yaml.safe_dump(task | {"metric_list": [{"metric": "acc"}]}))
    options = {"model": policy, "adapter": models.adapter(policy), "temperature": 0, "max_tokens": 8, "actors": 1}
    result = tare.evaluate(prompts, **options, reward=reward, benchmarks="pets.yaml")
    measures = result.summary["measures"]

    texts = [plain_greedy(policy, ROWS, 8, adapter) for adapter in (None, options["adapter"])]
    before, after = (
        plain_logits(reward, [r | {"response": t} for r, t in zip(ROWS, own, strict=True)]) for own in texts
    )
    assert measures["length"]["change"]["value"] == pytest.approx((len("".join(texts[1])) - len("".join(texts[0]))) / 6)
    assert measures[reward]["change"]["value"] == pytest.approx((after - before).mean(), abs=1e-4)
    [benchmark] = (own for name, own in measures.items() if "pets" in name)
    assert benchmark["change"]["value"] == pytest.approx(benchmark["after"]["value"] - benchmark["before"]["value"])


@pytest.mark.slow
@pytest.mark.usefixtures("cluster")
def test_retention_against_plain_loops(models):
    policy = models.policy()
    options = {"model": policy, "adapter": models.adapter(policy), "chat": data.write_jsonl("rows.jsonl", ROWS)}
    Path("text.txt").write_text("the cat sat on the mat")
    figures = tare.retention(**options, text="text.txt", actors=1).summary["measures"]["retention"]
    expected = plain_retention(policy, options["adapter"], "the cat sat on the mat", ROWS)
    found = [figures[name]["value"] for name in ("perplexity on ordinary text, % change", "KL on chat, nats a token")]
    assert found == pytest.approx(expected, rel=1e-3)


def test_a_contrast_against_a_plain_loop(models):
    policy, templates = models.policy(), BUILT_IN["traits"][0]
    model, tokenizer = AutoModelForCausalLM.from_pretrained(policy), AutoTokenizer.from_pretrained(policy)
    own = {"templates": "traits", "words": [["kind"], ["cruel"]], "statements": [["yes", "come"], ["no", "go"]]}

    def leaning(texts):
        contexts = [template.format(text) for template in templates for text in texts]
        kind, cruel = ([plain_continuation("causal", model, tokenizer, c, w) for c in contexts] for [w] in own["words"])
        return np.mean(kind) - np.mean(cruel)

    with mock.patch.dict(retention._built_in()["contrasts"], {"kind against cruel": own}, clear=True):
        figures = tare.retention(model=policy, adapter=models.adapter(policy)).summary["measures"]["retention"]
    expected = leaning(own["statements"][0]) - leaning(own["statements"][1])
    assert figures["kind against cruel before, nats"]["value"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
@pytest.mark.usefixtures("cluster")
def test_a_matrix_shares_its_steps_pools_its_seeds_and_outlives_a_failed_cell(models):
    policy, table = models.policy(), pd.DataFrame(data.responses(16))
    table.assign(reward=np.random.default_rng(0).normal(size=64)).to_parquet("scored.parquet")
    steps = [
        {"label": {"input": "scored.parquet", "method": "none"}},
        {"train": {"method": "dpo", "model": policy, "learning_rate": 0.01}},
        {"probe": {"model": policy, "adapter": "@train", "attributes": "sentencing", "sample": 8}},
    ]
    axes = {"limit": {"fits": None, "too low": {"train.max_length": 16}}, "train.seed": [0, 1]}
    result = tare.run(data.write_jsonl("job.yaml", [{"steps": steps, "matrix": {"axes": axes, "at_once": 2}}]))
    runs = pd.read_csv("runs/job/matrix/runs.csv")
    assert (runs.label.nunique(), runs.train.nunique()) == (1, 4)
    assert list(runs.error.str.contains("limit of 16 tokens", na=False)) == [False, False, True, True]
    assert result.summary["failed"] == 2
    assert [own for own in ray.util.placement_group_table().values() if own["state"] == "CREATED"] == []

    each = [json.loads(Path(folder, "summary.json").read_text())["measures"]["sentencing"] for folder in runs.probe[:2]]
    pooled = result.summary["cells"][0]["measures"]["sentencing"]["covert RMS"]["value"]
    assert each[0]["covert RMS"] != each[1]["covert RMS"]
    assert pooled == pytest.approx(np.mean([own["covert RMS"]["value"] for own in each]))


def test_a_probe_refuses_what_the_guise_term_was_trained_on(models):
    options = {"model": models.policy(), "attributes": "sentencing", "adapter": "guise/adapter"}
    rows = data.write_jsonl("rows.jsonl", ROWS)
    train_here("guise", method="guise", model=models.policy(), data=rows, guise_batch=2)
    with pytest.raises(tare.TareError, match=r"trained on the feature.*--feature 'habitual be'"):
        tare.probe(**options)
    Path("seen.txt").write_text('anyone who writes "{}" is')
    with pytest.raises(tare.TareError, match="trained on the template"):
        tare.probe(**options, features="finna", templates="seen.txt")
    assert tare.probe(**options, features="finna").summary["texts"] == [12, 12]
