"""Sample responses to prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from tare.engines.options import Sampling
from tare.engines.protocol import load_engine
from tare.engines.setup import Model, Setup
from tare.engines.task import Process, Row, Task
from tare.errors import TareError
from tare.store.identity import KEY, seed_from


def check_generates(model: Model) -> None:
    base = model.base
    if base.is_encoder or base.config.get("is_encoder_decoder") or base.architecture.endswith("Classification"):
        raise TareError(f"{model.name} is a {base.architecture}, not a causal language model. Name another model.")


@dataclass(frozen=True)
class Generating(Task):
    """Rows have a `prompt`, and a `draw` that tells its samples apart."""

    name: ClassVar[str] = "generate"
    outputs: ClassVar[dict[str, pa.DataType]] = {
        "response": pa.string(),
        "finish_reason": pa.string(),
        "truncated": pa.bool_(),
    }
    batches_an_actor: ClassVar[int] = 1  # Decoding gains more from wide batches.
    setups: Sequence[Setup]
    sampling: Sampling

    def settings(self) -> dict[str, Any]:
        return self.sampling.model_dump()

    def added_tokens(self) -> float:
        return 3 * self.sampling.max_tokens  # Writing a token costs more than reading one.

    def batch_limits(self) -> tuple[int, int]:
        return 1 << 22, 1024 if self.gpus else 128

    def load(self) -> Process:
        from tare.engines.tokenization import Tokenization

        [setup], sampling = self.setups, self.sampling
        text = Tokenization(setup.model)
        if sampling.max_tokens > text.limit - 8:
            raise TareError(
                f"--max-tokens {sampling.max_tokens} leaves no room for a prompt in the {text.limit} tokens "
                f"of {setup.model.name}. Lower it."
            )
        engine = load_engine(setup, text.limit)

        def process(rows: Sequence[Row]) -> list[Row]:
            prompts = [text.prompt(row["prompt"], sampling.max_tokens) for row in rows]
            seeds = [seed_from(sampling.seed, row[KEY].hex()) for row in rows]
            sampled = zip(prompts, engine.generate(prompts, seeds, sampling, text.end_ids), strict=True)
            return [text.response(ids, sampling.stop) | {"truncated": prompt.truncated} for prompt, ids in sampled]

        return process
