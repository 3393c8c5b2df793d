"""A model behind an OpenAI-compatible endpoint, as a judge or a writer."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from tare.engines.generating import Generating
from tare.engines.options import Sampling
from tare.engines.task import Process, Row
from tare.errors import TareError
from tare.tables.conversations import Messages

# A variable of Tare's own, so that one provider's key never goes to another's address.
KEY_VARIABLE = "TARE_API_KEY"
_AT_ONCE = 8
_RETRY = Retry(
    total=5,
    backoff_factor=0.25,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=["POST"],
    retry_after_max=120,
    raise_on_status=False,
)


class Endpoint:
    def __init__(self, url: str, model: str) -> None:
        self.url = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self.model = model
        self.session = requests.Session()
        self.session.mount(self.url, HTTPAdapter(max_retries=_RETRY, pool_maxsize=_AT_ONCE))
        if key := os.environ.get(KEY_VARIABLE, "").strip():
            self.session.headers["Authorization"] = f"Bearer {key}"

    def margins(self, questions: list[Messages], verdicts: tuple[str, str]) -> list[float | str]:
        """The log-odds of the first verdict over the second, or the reason that there are none."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(partial(self._margin, verdicts), questions))

    def replies(self, prompts: list[Messages], sampling: Sampling) -> list[Row]:
        def reply(messages: Messages) -> Row:
            settings = {name: value for name, value in sampling.model_dump().items() if value != []}
            if isinstance(choice := self._choice({"messages": messages, **settings}), str):
                return {"error": choice}
            message = choice.get("message") or {}
            if not isinstance(text := message.get("content") or message.get("refusal"), str):
                return {"error": "the endpoint's reply has no text"}
            return {"response": text, "finish_reason": choice.get("finish_reason"), "truncated": False}

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(reply, prompts))

    def _choice(self, settings: dict[str, Any]) -> dict[str, Any] | str:
        body = {"model": self.model, **settings}
        try:
            reply = self.session.post(self.url, json=body, timeout=(10, 120), allow_redirects=False)
        except requests.RequestException as error:
            raise TareError(
                f"No answer from {self.url} ({type(error).__name__}). Check --endpoint, then run the same "
                "command again: finished rows are kept."
            ) from None
        if reply.status_code in (401, 403, 404, 405) or reply.is_redirect:
            raise TareError(
                f"{self.url} answered {reply.status_code}. Check --endpoint, the model's name and {KEY_VARIABLE}."
            )
        if not reply.ok:
            return f"the endpoint answered {reply.status_code}: {reply.text[:200]}"
        try:
            return dict(reply.json()["choices"][0])
        except (ValueError, LookupError, TypeError):
            return "the endpoint's reply is not a chat completion"

    def _margin(self, verdicts: tuple[str, str], messages: Messages) -> float | str:
        choice = self._choice({"messages": messages, "max_tokens": 1, "logprobs": True, "top_logprobs": 20})
        if isinstance(choice, str):
            return choice
        try:
            listed = choice["logprobs"]["content"][0]["top_logprobs"]
            found = [[e["logprob"] for e in listed if e["token"].strip() == verdict] for verdict in verdicts]
        except (ValueError, LookupError, TypeError):
            return "the endpoint's reply has no log-probabilities"
        if not any(found):
            return "neither verdict is among the judge's likeliest tokens"
        if not all(found) and len(listed) < 2:
            return "the endpoint listed one token only, which gives no odds"
        # A verdict that is not listed is at most as likely as the last one that is.
        first, second = (np.logaddexp.reduce(own or [min(e["logprob"] for e in listed)]) for own in found)
        return float(first - second)


@dataclass(frozen=True)
class RemoteGenerating(Generating):
    url: str
    model: str

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"endpoint": self.url, "model": self.model}

    def load(self) -> Process:
        endpoint = Endpoint(self.url, self.model)
        return lambda rows: endpoint.replies([row["prompt"] for row in rows], self.sampling)
