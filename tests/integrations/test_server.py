import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests
from aiohttp import BasicAuth
from aiohttp.test_utils import TestClient, TestServer

import tare
from support import data
from support.models import make_tokenizer, plain_logits
from tare.integrations.api import Api
from tare.integrations.batcher import Batcher
from tare.integrations.verl import compute_score

ROWS = [{"prompt": row["prompt"], "response": row["response"]} for row in data.responses(8)]


def post(url, path="/v1/score", **keywords):
    return requests.post(url + path, timeout=60, **keywords)


def column(url, rows, name="calibrated_reward"):
    return [row[name] for row in post(url, json={"rows": rows}).json()["rows"]]


@pytest.mark.slow
def test_concurrent_requests_equal_score_and_then_calibrate(server, models, calibrator):
    scored = tare.score(data.write_jsonl("rows.jsonl", ROWS), reward=models.reward(), actors=1)
    expected = tare.calibrate(scored.folder, using=calibrator).rows
    assert np.std(expected["calibrated_reward"].to_numpy() - expected["reward"].to_numpy()) > 0.5
    with ThreadPoolExecutor(32) as pool:
        alone = [value for [value] in pool.map(lambda row: column(server, [row]), ROWS)]
    for found in (alone, column(server, ROWS)):
        np.testing.assert_allclose(found, expected["calibrated_reward"], rtol=0, atol=1e-4)
    shown = dict(re.findall(r"tare_batch_rows_(\w+) (\S+)", requests.get(f"{server}/metrics", timeout=9).text))
    assert float(shown["count"]) < 33 <= float(shown["sum"])
    assert requests.get(f"{server}/health", timeout=9).json() == {"status": "ok"}


def test_openrlhf_sends_text_in_the_policys_template(server, models):
    turns = [{"role": role, "content": f"the {n}"} for n, role in enumerate(["system", "user", "assistant", "user"])]
    rows = [{"prompt": own, "response": "a cat sat"} for own in (turns[-1:], turns[1:], turns)]
    prompts = [
        make_tokenizer().apply_chat_template(r["prompt"], tokenize=False, add_generation_prompt=True) for r in rows
    ]
    body = {"query": [f"{prompt}a cat sat</s>" for prompt in prompts], "prompts": prompts, "labels": [""] * 3}
    reply = post(server, "/get_reward", json=body).json()
    assert reply["extra_logs"]["raw_reward"] == pytest.approx(plain_logits(models.reward(), rows), abs=1e-4)
    assert reply["rewards"] == reply["scores"] == pytest.approx(column(server, rows), abs=1e-4)


def test_verl_passes_the_prompt_in_extra_info(server):
    given = {"data_source": "pets", "solution_str": ROWS[0]["response"], "ground_truth": None, "url": server}
    found = compute_score(**given, extra_info={"prompt": ROWS[0]["prompt"]})
    assert found["score"] == pytest.approx(column(server, ROWS[:1])[0], abs=1e-4)
    with pytest.raises(tare.TareError, match="extra_info"):
        compute_score(**given, extra_info={})


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"data": b"{\xff"}, 400),
        ({"data": b'{"rows":' + b"[" * 100_000}, 400),
        ({"json": {"rows": []}}, 400),
        ({"json": {"rows": [{"prompt": "why", "response": 3}]}}, 400),
        ({"json": {"rows": [{"prompt": [{"role": "user"}], "response": "a"}]}}, 400),
        ({"json": {"rows": [{"prompt": None, "response": "a"}]}}, 400),
        ({"data": b" " * (2**20 + 1)}, 413),
        ({"data": iter([b" " * 2**20, b"  "])}, 413),
        ({"json": {"rows": ROWS[:1] * 401}}, 413),
        ({"json": {"rows": ROWS}, "headers": {"Origin": "http://localhost:3000"}}, 403),
        ({"path": "/get_reward", "json": {"query": ["a"], "prompts": []}}, 400),
        ({"path": "/get_reward", "json": {"query": ["<|user|>a b"], "prompts": ["<|user|>a"]}}, 422),
        ({"path": "/other", "json": {}}, 404),
    ],
    ids=range(13),
)
def test_a_bad_request_is_refused_with_its_cause(server, request_, status):
    reply = post(server, **request_)
    assert (reply.status_code, list(reply.json())) == (status, ["error"])


def test_requests_past_the_queue_get_503_and_the_rest_are_answered(server):
    def send(number):
        return post(server, json={"rows": [{"prompt": f"{number} {n}", "response": "cat " * 300} for n in range(300)]})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(send, range(8)))
    assert {reply.status_code for reply in replies} == {200, 503}
    assert all(len(reply.json()["rows"]) == 300 for reply in replies if reply.ok)


def test_another_host_needs_a_token_and_a_token_is_checked(models, command):
    assert "needs a token" in command("serve", "--reward", models.reward(), "--raw", "--host=0.0.0.0", status=2).stderr

    async def statuses():
        async with TestClient(TestServer(Api(None, Batcher(1, 1), None, "secret", 99).application())) as client:
            given = ("", "Bearer wrong", "Basic !", "Bearer secret", BasicAuth("any", "secret").encode())
            return [(await client.get("/metrics", headers={"Authorization": own})).status for own in given]

    assert asyncio.run(statuses()) == [401, 401, 401, 200, 200]
