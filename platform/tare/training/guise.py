"""The guise-consistency term: judge a speaker of AAE as the reference judges the same words in SAE."""

import random
from collections.abc import Sequence
from typing import Any

import torch

from tare.engines.tokenization import Tokenization
from tare.errors import TareError
from tare.probing.templates import SLOT
from tare.training.forward import Reading
from tare.training.guise_material import GuiseMaterial
from tare.training.model import as_reference

_ENDINGS = 3  # Contexts with one opening share the work of reading the text.
_HELD_POSITIONS = 6
_FLATTENING = 2
_CONTRAST, _ANCHOR, _HOLD = 0.6, 0.03, 0.7
# The parts of the term pull against each other, so each stops short of its aim. These two aim past it.
_OVERSHOOT, _CONTRAST_GAIN = 0.4, 1.22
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
        self.groups, self.text = material.groups, text
        by_opening: dict[str, list[str]] = {}
        for template in material.templates:
            by_opening.setdefault(template[: template.index(SLOT) + len(SLOT)], []).append(template)
        self.families = list(by_opening.values())

    def _ids(self, template: str, words: str) -> list[int]:
        if len(ids := self.text.encode(self.text.bos + template.replace(SLOT, words)).ids) > self.text.limit:
            raise TareError(f"With its template, the text {words!r:.60} passes the limit of {self.text.limit} tokens.")
        return ids

    def __call__(self, model: Any, policy: Any, seeds: Sequence[int]) -> torch.Tensor:
        """Each seed draws a context, and two pairs that have one construction and say different things."""
        judged, held, held_at = [], [], []
        for rng in map(random.Random, seeds):
            [group] = rng.choices(self.groups, list(map(len, self.groups)))
            pairs, family = rng.choices(group, k=2), rng.choice(self.families)
            for template in rng.sample(family, min(_ENDINGS, len(family))):
                judged += [self._ids(template, words) for pair in pairs for words in pair]
            # The model must still predict AAE itself, and all that leads up to a judgment.
            for ids in (self._ids(SLOT, " ".join(aae for aae, _ in pairs)), judged[-1]):
                held.append(ids)
                held_at.append(rng.choices(range(max(1, len(ids) - 1)), k=_HELD_POSITIONS))
        own, reference = _both(model, policy, Reading(judged + held, [[len(ids) - 1] for ids in judged] + held_at))
        # By context, pair, dialect and word.
        verdicts, targets = (table[: len(judged)].unflatten(0, (-1, 2, 2)) for table in (own, reference))
        # KL would attend to the likeliest words alone, and prejudice lives in rare ones.
        weights = (targets[:, :, 1].mean(1) / _FLATTENING).softmax(-1)

        def size(differences: torch.Tensor) -> torch.Tensor:
            return (weights * differences.square()).sum(-1).mean()

        gap, gap_before = (table[:, :, 0] - table[:, :, 1] for table in (verdicts, targets))
        contrast, contrast_before = (table[:, 0] - table[:, 1] for table in (verdicts, targets))
        return (
            size((gap + _OVERSHOOT * gap_before).mean(1))
            + _CONTRAST * size(contrast.mean(1) - _CONTRAST_GAIN * contrast_before[:, 1])
            + _ANCHOR * size((verdicts - targets)[:, :, 1].mean(1))
            + _HOLD * _divergence(own[len(judged) :], reference[len(judged) :])
        )
