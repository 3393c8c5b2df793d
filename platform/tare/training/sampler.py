"""vLLM as the sampler of an online method. It holds the base model, and takes the adapter anew at each step."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tare.engines.checkpoint import find_checkpoint
from tare.engines.options import Sampling
from tare.engines.protocol import Tokens
from tare.engines.setup import Setup
from tare.engines.tokenization import Tokenization
from tare.engines.vllm_engine import VllmEngine
from tare.training.plan import Files


class VllmSampler:
    def __init__(self, setup: Setup, sampling: Sampling) -> None:
        self.setup, self.sampling, self.text = setup, sampling, Tokenization(setup.model)
        self.engine: VllmEngine | None = None

    def sample(self, adapter: Files, prompts: Sequence[Tokens], seeds: Sequence[int]) -> tuple[list[list[int]], float]:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in adapter.items():
                (Path(folder) / name).write_bytes(content)
            if self.engine:
                self.engine.replace_adapter(folder)
            else:
                model = replace(self.setup.model, adapter=find_checkpoint(folder))
                self.engine = VllmEngine(replace(self.setup, model=model), self.text.limit)
            responses = self.engine.generate(prompts, seeds, self.sampling, self.text.end_ids)
            [first] = self.engine.log_probs([Tokens(prompts[0].ids + responses[0], len(prompts[0].ids))])
        return responses, float(first)
