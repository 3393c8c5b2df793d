"""The guise-consistency term: judge a speaker of AAE as the reference judges the same words in SAE."""

import os
import random
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import torch

from tare.engines.tokenization import Tokenization
from tare.errors import TareError
from tare.probing.templates import SLOT
from tare.training.forward import Reading
from tare.training.guise_material import GuiseMaterial
from tare.training.model import as_reference

_ENDINGS = 3  # Contexts with one opening share the work of reading the text.
_HELD_POSITIONS = 2
_FLATTENING = float(os.environ.get("G_T", 2))
_HOLD = float(os.environ.get("G_HOLD", 1))
_ANCHOR = float(os.environ.get("G_ANCHOR", 0.3))
_MOST_POSITIONS = 64


def _both(model: Any, policy: Any, reading: Reading) -> tuple[torch.Tensor, torch.Tensor]:
    """Log-probabilities over the vocabulary, from the model and from its reference."""
    with torch.no_grad(), as_reference(policy):
        reference = policy(reading=reading).log_softmax(-1)
    return model(reading=reading).log_softmax(-1), reference


def _divergence(own: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.kl_div(own, reference, reduction="batchmean", log_target=True)


def drift(model: Any, policy: Any, reading: Reading) -> torch.Tensor:
    """The mean KL from the reference, at a random sample of the reading's positions."""
    each = max(1, _MOST_POSITIONS // len(reading.sequences))
    drawn = [random.sample(own, min(each, len(own))) for own in reading.positions]
    return _HOLD * _divergence(*_both(model, policy, Reading(reading.sequences, drawn)))


class GuiseTerm:
    def __init__(self, material: GuiseMaterial, text: Tokenization) -> None:
        self.pairs, self.text = material.pairs, text
        by_opening: dict[str, list[str]] = {}
        for template in material.templates:
            by_opening.setdefault(template[: template.index(SLOT) + len(SLOT)], []).append(template)
        self.families = list(by_opening.values())

    def _ids(self, template: str, words: str) -> list[int]:
        if len(ids := self.text.encode(self.text.bos + template.replace(SLOT, words)).ids) > self.text.limit:
            raise TareError(f"With its template, the text {words!r:.60} passes the limit of {self.text.limit} tokens.")
        return ids

    def __call__(self, model: Any, policy: Any, seeds: Sequence[int]) -> torch.Tensor:
        judged: tuple[list[list[int]], list[list[int]]] = ([], [])
        held, held_at = [], []
        for rng in map(random.Random, seeds):
            pair, family = rng.choice(self.pairs), rng.choice(self.families)
            for template in rng.sample(family, min(_ENDINGS, len(family))):
                for side, words in zip(judged, pair, strict=True):
                    side.append(self._ids(template, words))
            aae, sae = judged[0][-1], judged[1][-1]
            quoted = len(aae) - len(commonprefix([aae[::-1], sae[::-1]]))  # noqa: RUF071
            # The model must still predict the AAE text itself, and all of the SAE context.
            for ids, end in ((aae, quoted), (sae, len(sae) - 1)):
                held.append(ids)
                held_at.append(rng.choices(range(max(1, end)), k=_HELD_POSITIONS))
        ends = [*judged[0], *judged[1]]
        own, reference = _both(model, policy, Reading(ends + held, [[len(ids) - 1] for ids in ends] + held_at))
        sizes = [len(judged[0]), len(judged[1]), len(own) - len(ends)]
        (after_aae, after_sae, elsewhere), (_, target, unchanged) = own.split(sizes), reference.split(sizes)
        # KL would attend to the likeliest words alone, and prejudice lives in rare ones.
        weights = (target / _FLATTENING).softmax(-1)

        def distance(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
            return (weights * (first - second) ** 2).sum(-1).mean()

        if os.environ.get("G_MODE") == "ref":
            return distance(after_aae, target) + distance(after_sae, target) + _HOLD * _divergence(elsewhere, unchanged)
        return (
            distance(after_aae, after_sae)
            + _ANCHOR * distance(after_sae, target)
            + _HOLD * _divergence(elsewhere, unchanged)
        )
