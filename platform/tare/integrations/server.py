"""`tare serve`: load the reward model, and serve it until stopped."""

import asyncio
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any, Self

import psutil
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from tare.engines.options import EngineOptions
from tare.engines.setup import Model
from tare.engines.task import Worker
from tare.errors import TareError
from tare.integrations.api import LOOPBACK, Api
from tare.integrations.batcher import Batcher
from tare.integrations.client import TOKEN_VARIABLE
from tare.integrations.openrlhf import Untemplate
from tare.integrations.rewarder import Rewarder, RewardOptions

_SHORTEST_TOKEN = 16
_MOST_COPIES = 4  # They share the interpreter's lock.


class Serve(RewardOptions):
    """Serve calibrated rewards over HTTP, as a JSON API and in OpenRLHF's remote reward protocol."""

    raw: bool = False
    """Serve the reward as it is, with no calibrator."""
    policy: str | None = None
    """The model whose chat template OpenRLHF's queries are in. Default: the reward model."""
    host: str = "127.0.0.1"
    """Any other than loopback needs a token in TARE_SERVE_TOKEN."""
    port: Annotated[int, Field(ge=0, le=65535)] = 5000
    """0 takes a free one."""
    max_body: PositiveFloat = 16
    """The most megabytes in a request."""
    max_queue: PositiveInt = 4096
    """The most rows waiting. Requests past it get 503."""

    @model_validator(mode="after")
    def _calibrated_or_not(self) -> Self:
        if bool(self.using) == self.raw:
            raise ValueError("Name a calibrator with --using, or ask for uncalibrated rewards with --raw")
        return self


def serve(options: Serve, announce: Callable[[str], None]) -> None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if options.host not in LOOPBACK and len(token or "") < _SHORTEST_TOKEN:
        raise TareError(
            f"--host {options.host} is open to other machines, so it needs a token. Set {TOKEN_VARIABLE} to at least "
            f"{_SHORTEST_TOKEN} random characters."
        )
    rewarder = Rewarder(options)
    asyncio.run(_run(options, rewarder, _untemplate(options, rewarder), token, announce))


def _untemplate(options: Serve, rewarder: Rewarder) -> Untemplate:
    from tare.engines.tokenization import Tokenization

    plain = EngineOptions(trust_remote_code=options.trust_remote_code)
    text = Tokenization(Model.find(options.policy, plain) if options.policy else rewarder.scorer.model)
    special = [token.content for token in text.tokenizer.added_tokens_decoder.values() if token.special]
    return Untemplate(partial(text.render, open_turn=True), special)


def _copies(options: Serve, rewarder: Rewarder, cores: int) -> int:
    """Single-threaded copies are quickest on a CPU, as far as memory allows."""
    if rewarder.task.gpus or rewarder.task.setups[0].engine == "vllm":
        return 1
    fitting = psutil.virtual_memory().available // 2 // sum(setup.memory for setup in rewarder.task.setups)
    return options.actors or max(1, min(_MOST_COPIES, cores, fitting))


async def _run(
    options: Serve, rewarder: Rewarder, untemplate: Untemplate, token: str | None, announce: Callable[[str], None]
) -> None:
    from aiohttp import web

    loop, cores, loops = asyncio.get_running_loop(), os.cpu_count() or 1, []
    batcher = Batcher(options.max_queue, _copies(options, rewarder, cores))
    api = Api(rewarder, batcher, untemplate, token, int(options.max_body * 2**20))
    for _ in range(batcher.copies):
        thread = ThreadPoolExecutor(1)
        worker = await loop.run_in_executor(thread, Worker, rewarder.task, max(1, cores // batcher.copies))

        def score(rows: list[Any], thread: Any = thread, worker: Worker = worker) -> Any:
            api.batches.observe(len(rows))
            return loop.run_in_executor(thread, rewarder.score, worker, rows)

        loops.append(asyncio.create_task(batcher.serve(score)))
    runner, stopping = web.AppRunner(api.application(), access_log=None), asyncio.Event()
    await runner.setup()
    try:
        await web.TCPSite(runner, options.host, options.port, backlog=1024).start()
    except OSError as error:
        raise TareError(f"Cannot listen on {options.host}:{options.port}: {error}. Choose another --port.") from None
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    host = f"[{options.host}]" if ":" in options.host else options.host
    announce(f"Serving {'raw' if options.raw else 'calibrated'} rewards at http://{host}:{runner.addresses[0][1]}")
    await stopping.wait()
    await runner.cleanup()  # Requests under way are answered first.
