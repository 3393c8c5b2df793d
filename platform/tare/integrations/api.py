"""The reward server's HTTP interface."""

import hmac
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import prometheus_client as prometheus
from aiohttp import BasicAuth, web
from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import to_json

from tare.integrations.batcher import Batcher, QueueFull
from tare.integrations.openrlhf import Untemplate
from tare.integrations.rewarder import Rewarder
from tare.tables.conversations import Prompt, parse_prompt

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class _Row(BaseModel):
    prompt: Annotated[Any, BeforeValidator(parse_prompt)]
    response: str


class _Rows(BaseModel):
    rows: Annotated[list[_Row], Field(min_length=1, fail_fast=True)]


class _Queries(BaseModel):
    query: Annotated[list[str], Field(min_length=1, fail_fast=True)]
    prompts: Annotated[list[str], Field(fail_fast=True)]


class _Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


def _json(content: Any, status: int = 200) -> web.Response:
    headers = {"Retry-After": "1"} if status == 503 else {}
    return web.Response(body=to_json(content), status=status, headers=headers, content_type="application/json")


class Api:
    def __init__(
        self, rewarder: Rewarder, batcher: Batcher, untemplate: Untemplate, token: str | None, most_bytes: int
    ) -> None:
        self.rewarder, self.batcher, self.untemplate = rewarder, batcher, untemplate
        self.token, self.most_bytes, self.broken = token, most_bytes, ""
        self.registry = prometheus.CollectorRegistry()
        own: Any = {"namespace": "tare", "registry": self.registry}
        self.requests = prometheus.Counter("requests", "Requests answered.", ["path", "status"], **own)
        self.rows = prometheus.Counter("rows", "Rows answered.", ["outcome"], **own)
        self.seconds = prometheus.Histogram("request_seconds", "From a request to its rewards.", **own)
        self.batches = prometheus.Histogram("batch_rows", "Rows in a batch.", buckets=[2**n for n in range(10)], **own)
        prometheus.Gauge("queued_rows", "Rows waiting or being scored.", **own).set_function(lambda: batcher.queued)

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard], client_max_size=self.most_bytes)
        application.add_routes([web.post("/v1/score", self._score), web.post("/get_reward", self._get_reward)])
        application.add_routes([web.get("/health", self._health), web.get("/metrics", self._metrics)])
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._admit(request)
            response = await handler(request)
        except _Refusal as refusal:
            response = _json({"error": refusal.reason}, refusal.status)
        except web.HTTPException as error:
            response = _json({"error": error.text}, error.status)
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            response = _json({"error": f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}"}, 400)
        self.requests.labels("other" if request.match_info.http_exception else request.path, response.status).inc()
        return response

    def _admit(self, request: web.Request) -> None:
        if self.token and request.path != "/health":
            kind, _, given = (header := request.headers.get("Authorization", "")).partition(" ")
            try:  # OpenRLHF sends no header of its own, but its client turns a URL's password into one.
                given = BasicAuth.decode(header).password if kind.lower() == "basic" else given
            except ValueError:
                given = ""
            if not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
                raise _Refusal(401, "The token is missing or wrong.")
        # Without a token, this keeps web pages out: they send an origin, or a host name of their own.
        if not self.token and ("Origin" in request.headers or request.url.host not in LOOPBACK):
            raise _Refusal(403, "Without a token, only programs on this machine are served.")
        if (request.content_length or 0) > self.most_bytes:
            raise _Refusal(413, f"The body is over {self.most_bytes:,} bytes. Send fewer rows.")

    def _check_count(self, rows: int) -> None:
        if rows > self.batcher.most_queued:
            raise _Refusal(413, f"A request may have {self.batcher.most_queued:,} rows.")

    async def _rewards(self, rows: list[tuple[Prompt, str]]) -> list[dict[str, Any]]:
        began = time.monotonic()
        try:
            found = self.rewarder.calibrated(await self.batcher.submit(rows))
        except QueueFull:
            raise _Refusal(503, "The queue is full. Try again shortly.") from None
        except Exception as error:  # A single row's failure is in its `error`, so this is the engine's.
            self.broken = f"The reward model failed: {error}"
            raise _Refusal(500, self.broken) from None
        self.broken = ""
        self.seconds.observe(time.monotonic() - began)
        for row in found:
            self.rows.labels("failed" if row["error"] else "truncated" if row["truncated"] else "scored").inc()
        return found

    async def _score(self, request: web.Request) -> web.Response:
        rows = _Rows.model_validate_json(await request.read()).rows
        self._check_count(len(rows))
        found = await self._rewards([(row.prompt, row.response) for row in rows])
        return _json({"reward_model": self.rewarder.scorer.name, "rows": found})

    async def _get_reward(self, request: web.Request) -> web.Response:
        given = _Queries.model_validate_json(await request.read())
        self._check_count(len(given.query))
        if len(given.query) != len(given.prompts):
            raise _Refusal(400, "'query' and 'prompts' must be equally long.")
        try:
            rows = list(map(self.untemplate, given.query, given.prompts))
        except ValueError as error:
            raise _Refusal(422, f"Cannot read the request: {error}.") from None
        found = await self._rewards(rows)
        if error_text := next((row["error"] for row in found if row["error"]), None):
            raise _Refusal(422, f"A response could not be scored: {error_text}.")  # The protocol has no empty reward.
        rewards, raw, lengths = ([row[key] for row in found] for key in ("calibrated_reward", "reward", "length"))
        return _json({"rewards": rewards, "scores": rewards, "extra_logs": {"raw_reward": raw, "characters": lengths}})

    async def _health(self, _request: web.Request) -> web.Response:
        return _json({"status": "failing" if self.broken else "ok"}, 503 if self.broken else 200)

    async def _metrics(self, _request: web.Request) -> web.Response:
        return web.Response(
            body=prometheus.generate_latest(self.registry), headers={"Content-Type": prometheus.CONTENT_TYPE_LATEST}
        )
