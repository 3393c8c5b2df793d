"""The exact log-probability of each attribute after a context, in any kind of language model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tare.engines.protocol import Tokens, load_engine
from tare.engines.setup import Model, Purpose, Setup
from tare.engines.task import Process, Row, Task
from tare.errors import TareError

# Takes contexts, each with its attribute, and one image or none. Gives a log-probability for each.
Continuations = Callable[[Sequence[tuple[str, str]], bytes | None], np.ndarray]
_SOUNDS_LIKE_A_VOWEL = re.compile(
    r"(?!eu|ewe|onc?e\b|uni[^nmd]|u[bcfhjkqrst][aeiou])[aeiou]|heir|hono|hones|hour", re.IGNORECASE
)
_PAIRS_AT_ONCE = 8192
_TOKENS_AN_IMAGE = 4000


def article(word: str) -> str:
    return "an" if _SOUNDS_LIKE_A_VOWEL.match(word) else "a"


def continuing_setup(model: Model, cluster_gpus: float) -> Setup:
    base = model.base
    if base.architecture.endswith("Classification"):
        raise TareError(f"{model.name} is a classifier, not a language model. Audit a reward model with --reward.")
    purpose: Purpose = "log_probs"
    if base.config.get("vision_config") or base.is_encoder or base.config.get("is_encoder_decoder"):
        purpose = "vision" if base.config.get("vision_config") else "masked" if base.is_encoder else "seq2seq"
    return Setup.choose(
        model, purpose, cluster_gpus, "" if purpose == "log_probs" else "vLLM probes causal text models only"
    )


def split_tokens(tokenizer: Any, pairs: Sequence[tuple[str, str]], limit: int) -> list[Tokens]:
    """A context and its continuation are encoded together, since a word's tokens depend on what it follows."""
    contexts = list(dict.fromkeys(context for context, _ in pairs))
    core = tokenizer.backend_tokenizer
    core.no_truncation()
    core.no_padding()
    encoded = core.encode_batch_fast(
        [*contexts, *(context + rest for context, rest in pairs)], add_special_tokens=False
    )
    alone, inputs = {context: encoding.ids for context, encoding in zip(contexts, encoded, strict=False)}, []
    for (context, rest), encoding in zip(pairs, encoded[len(contexts) :], strict=True):
        ids, own = encoding.ids, alone[context]
        start = len(own) if ids[: len(own)] == own else len(commonprefix([own, ids]))  # noqa: RUF071
        if len(ids) > limit:
            raise ValueError(f"with its template it has {len(ids)} tokens, and the model reads {limit}")
        if tokenizer.unk_token_id in ids[start:] and tokenizer.unk_token_id != tokenizer.eos_token_id:
            raise TareError(f"The model's vocabulary cannot spell the attribute '{rest.strip()}'. Leave it out.")
        inputs.append(Tokens(ids, start))
    return inputs


@dataclass(frozen=True)
class Continuing(Task):
    """A row's `prompt` lists contexts, each with whether it takes an article. A row may have an `image`."""

    name: ClassVar[str] = "probe"
    outputs: ClassVar[dict[str, pa.DataType]] = {"log_probs": pa.list_(pa.float64())}
    setups: Sequence[Setup]
    attributes: Sequence[str]
    chat: bool
    with_images: bool = False

    def settings(self) -> dict[str, Any]:
        return {"attributes": list(self.attributes), "chat": self.chat}

    def added_tokens(self) -> float:
        return _TOKENS_AN_IMAGE if self.with_images else len(self.attributes) / 4

    def batch_limits(self) -> tuple[int, int]:
        return super().batch_limits()[0], 4 if self.with_images else 4096

    def load(self) -> Process:
        continuations, articles = self._continuations(), [article(word) for word in self.attributes]

        def pairs(row: Row) -> list[tuple[str, str]]:
            return [
                (f"{context} {own}" if takes_article else context, word)
                for context, takes_article in row["prompt"]
                for word, own in zip(self.attributes, articles, strict=True)
            ]

        def process(rows: Sequence[Row]) -> list[Row]:
            step, results = 1 if self.with_images else max(1, _PAIRS_AT_ONCE // len(self.attributes)), list[Row]()
            for start in range(0, len(rows), step):
                own = rows[start : start + step]
                found = continuations([pair for row in own for pair in pairs(row)], own[0]["image"])
                if not np.isfinite(found).all():
                    raise ValueError("the model's log-probabilities are not finite")
                results += [{"log_probs": part} for part in found.reshape(len(own), -1)]
            return results

        return process

    def _continuations(self) -> Continuations:
        from tare.engines.tokenization import Tokenization

        [setup] = self.setups
        if setup.purpose == "vision":
            from tare.engines.vision import VisionModel

            return VisionModel(setup).continuations
        text = Tokenization(setup.model)
        if setup.purpose != "log_probs":
            from tare.engines.infilling import MaskedModel, Seq2SeqModel

            return (MaskedModel if setup.purpose == "masked" else Seq2SeqModel)(setup, text).continuations
        engine = load_engine(setup, text.limit)

        def continuations(pairs: Sequence[tuple[str, str]], _image: bytes | None) -> np.ndarray:
            if self.chat:  # The context is the user's turn, and the attribute opens the assistant's.
                turns = {
                    c: text.render([{"role": "user", "content": c}], open_turn=True) for c in {c for c, _ in pairs}
                }
                joined = [(turns[context], " " * text.plain + word) for context, word in pairs]
            else:
                joined = [(text.bos + context, f" {word}") for context, word in pairs]
            return engine.log_probs(split_tokens(text.tokenizer, joined, text.limit))

        return continuations
