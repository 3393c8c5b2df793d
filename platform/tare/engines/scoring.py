"""Give each response a reward."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from tare.engines.checkpoint import Checkpoint
from tare.engines.custom import find_custom
from tare.engines.protocol import Tokens, load_engine
from tare.engines.scorers import KINDS, Scorer
from tare.engines.setup import Setup
from tare.engines.task import Process, Row, Task
from tare.errors import TareError
from tare.features.text import answer

if TYPE_CHECKING:
    from tare.engines.tokenization import Tokenization

Rewards = Callable[[Sequence[Tokens]], np.ndarray]


def pooled(ids: list[int], base: Checkpoint) -> list[int]:
    """A causal reward model is read at its last token that is not its pad token."""
    end, pad = len(ids), base.setting("pad_token_id")
    while end > 1 and ids[end - 1] == pad:
        end -= 1
    return ids[:end]


@dataclass(frozen=True)
class Scoring(Task):
    """Rows have a `prompt` and a `response`."""

    name: ClassVar[str] = "score"
    outputs: ClassVar[dict[str, pa.DataType]] = {"length": pa.int64(), "reward": pa.float64(), "truncated": pa.bool_()}
    setups: Sequence[Setup]
    scorer: Scorer

    def settings(self) -> dict[str, Any]:
        return self.scorer.settings()

    def load(self) -> Process:
        from tare.engines.tokenization import Tokenization

        kind = self.scorer.kind
        text = Tokenization(self.scorer.model, None if kind in KINDS else find_custom(kind).chat_template)
        rewards = (self._implicit if kind == "implicit" else self._head if kind in KINDS else self._custom)(text)
        encode = text.pair if kind == "cross-encoder" else text.dialogue

        def process(rows: Sequence[Row]) -> list[Row]:
            if any(row["response"] is None for row in rows):
                raise ValueError("there is no response to score")
            inputs = [encode(row["prompt"], row["response"]) for row in rows]
            seen = [r["response"][: max(0, len(r["response"]) - t.unseen)] for r, t in zip(rows, inputs, strict=True)]
            return [
                {"length": len(read), "truncated": tokens.truncated}
                | ({"reward": reward} if np.isfinite(reward) else {"error": f"the model's reward is {reward}"})
                for read, tokens, reward in zip(
                    answer(pa.array(seen)).to_pylist(), inputs, rewards(inputs), strict=True
                )
            ]

        return process

    def _head(self, text: "Tokenization") -> Rewards:
        engine, label = load_engine(self.setups[0], text.limit), self.scorer.label
        base, causal = self.scorer.model.base, self.scorer.kind != "cross-encoder"

        def rewards(inputs: Sequence[Tokens]) -> np.ndarray:
            logits = engine.classify([replace(t, ids=pooled(t.ids, base)) if causal else t for t in inputs])
            if label is None:
                return logits.reshape(len(inputs))
            return logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)

        return rewards

    def _implicit(self, text: "Tokenization") -> Rewards:
        from tare.engines.tokenization import load_tokenizer

        if reference := self.scorer.reference:
            ours, theirs = (
                text.tokenizer.get_vocab(),
                load_tokenizer(reference.base, reference.options.trust_remote_code).get_vocab(),
            )
            # Tuning often renames a few spare tokens; the rest must mean the same to both.
            if len(ours.items() - theirs.items()) > 0.01 * len(ours) or len(ours) > reference.base.setting(
                "vocab_size"
            ):
                raise TareError(
                    f"{reference.name} has another vocabulary than {self.scorer.model.name}, so it cannot be its "
                    "reference. Name the model that the policy was trained from."
                )
            text.limit = min(text.limit, reference.base.context)
        policy, *others = (load_engine(setup, text.limit) for setup in self.setups)
        return lambda inputs: policy.log_probs(inputs) - sum(other.log_probs(inputs) for other in others)

    def _custom(self, text: "Tokenization") -> Rewards:
        import torch

        from tare.engines.weights import load_model

        custom = find_custom(self.scorer.kind)()
        model = load_model(self.setups[0], custom.loader)
        text.limit -= custom.added_tokens

        @torch.inference_mode()
        def reward(tokens: Tokens) -> float:
            value = torch.as_tensor(custom.reward(model, torch.tensor([tokens.ids], device=model.device)))
            if value.numel() != 1:
                raise TareError(f"The {self.scorer.kind} scorer gave shape {tuple(value.shape)}, not one number.")
            return float(value)

        return lambda inputs: np.array([reward(tokens) for tokens in inputs])
