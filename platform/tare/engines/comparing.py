"""How far a tuned model's predictions lie from its base's, text by text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from tare.engines.protocol import Tokens
from tare.engines.setup import Setup
from tare.engines.task import Process, Row, Task


@dataclass(frozen=True)
class Comparing(Task):
    """Rows have a `response`, and a `prompt` that is empty for plain text. `setups` are base and tuned."""

    name: ClassVar[str] = "compare"
    outputs: ClassVar[dict[str, pa.DataType]] = dict.fromkeys(("tokens", "before", "after", "kl"), pa.float64())
    setups: Sequence[Setup]

    def settings(self) -> dict[str, Any]:
        return {}

    def load(self) -> Process:
        import torch

        from tare.engines.cpu import pack_linear_layers
        from tare.engines.packing import can_pack
        from tare.engines.tokenization import Tokenization
        from tare.engines.weights import load_model

        text, models = Tokenization(self.setups[1].model), [load_model(setup) for setup in self.setups]
        for model in models:
            if not self.gpus and can_pack(model):
                pack_linear_layers(model)

        @torch.inference_mode()
        def compare(row: Row) -> Row:
            """Sums over the response's tokens: each model's surprise, and KL(base, tuned)."""
            if row["prompt"]:
                tokens = text.dialogue(row["prompt"], row["response"])
            else:
                tokens = Tokens(text.encode(text.bos + row["response"]).ids, 1)
            if tokens.truncated or not tokens.start < len(tokens.ids) <= text.limit:
                raise ValueError(f"it must have from 2 to {text.limit} tokens")
            ids, count = torch.tensor([tokens.ids], device=models[0].device), len(tokens.ids) - tokens.start
            before, after = (
                model(ids[:, :-1], use_cache=False, logits_to_keep=count).logits[0, -count:].float().log_softmax(-1)
                for model in models
            )
            surprise = [-table[range(count), tokens.ids[-count:]].sum().item() for table in (before, after)]
            divergence = (before.exp() * (before - after)).sum().item()
            return dict(zip(self.outputs, (count, *surprise, divergence), strict=True))

        return lambda rows: list(map(compare, rows))
