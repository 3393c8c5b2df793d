"""The guise-consistency term: judge a speaker of AAE as the reference judges the same words in SAE."""

import random
from collections.abc import Sequence
from typing import Any

import torch

from tare.engines.tokenization import Tokenization
from tare.errors import TareError
from tare.probing.templates import SLOT
from tare.training.forward import Reading
from tare.training.guise_material import DESCRIBING, GuiseMaterial
from tare.training.model import as_reference

_ENDINGS = 2  # Contexts with one opening share the work of reading the text.
_LINGERING, _SHAPE, _ANCHOR, _HOLD = 1.4, 0.05, 0.03, 2.0
_DESCRIBING_TEMPERATURE, _OWN_TEMPERATURE, _OWN_SHARE = 1.5, 3, 0.35
_TYPICAL_SIZE, _SMALLEST_SIZE = 0.2, 0.03  # Of a difference in log-probabilities, squared.
_MOST_POSITIONS, _HELD_POSITIONS = 64, 16


def _both(model: Any, policy: Any, reading: Reading) -> tuple[torch.Tensor, torch.Tensor]:
    """Log-probabilities over the vocabulary, from the model and from its reference."""
    with torch.no_grad(), as_reference(policy):
        reference = policy(reading=reading).log_softmax(-1)
    return model(reading=reading).log_softmax(-1), reference


def _divergence(own: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.kl_div(own, reference, reduction="batchmean", log_target=True)


def _some(positions: Sequence[int], count: int, rng: Any = random) -> list[int]:
    return rng.sample(positions, min(max(1, count), len(positions)))


def drift(model: Any, policy: Any, reading: Reading) -> torch.Tensor:
    """The mean KL from the reference, at a random sample of the reading's positions."""
    drawn = [_some(own, _MOST_POSITIONS // len(reading.sequences)) for own in reading.positions]
    return _HOLD * _divergence(*_both(model, policy, Reading(reading.sequences, drawn)))


def _inconsistency(
    verdicts: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor, gains: torch.Tensor
) -> torch.Tensor:
    """Takes the model's and the reference's log-probabilities, by context, pair, dialect and word."""

    def dot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return (weights * a * b).sum(-1)

    def evened(errors: torch.Tensor, before: torch.Tensor) -> torch.Tensor:
        """Otherwise a few texts that move the model far would have all the say."""
        return (errors * (_TYPICAL_SIZE / (dot(before, before) + _SMALLEST_SIZE)).sqrt()).mean()

    gap, gap_before = ((table[:, :, 0] - table[:, :, 1]).mean(1) for table in (verdicts, targets))
    # Unlike the square, this pulls as hard on the last of the old gap as on the first, and stops at zero.
    lingering = dot(gap, gap_before).relu()
    contrast = gains[:, None] * (targets[:, 0, 1] - targets[:, 1, 1])
    error = (verdicts[:, 0] - verdicts[:, 1]).mean(1) - contrast
    weakening = dot(error, contrast).square() / dot(contrast, contrast).clamp(min=1e-4)
    moved = (verdicts - targets)[:, :, 1].mean(1)
    return (
        evened(dot(gap, gap) + _LINGERING * lingering, gap_before)
        + evened(weakening + _SHAPE * dot(error, error), contrast)
        + _ANCHOR * dot(moved, moved).mean()
    )


class GuiseTerm:
    def __init__(self, material: GuiseMaterial, text: Tokenization) -> None:
        self.twins, self.passages, self.text = material.twins, material.passages, text
        by_opening: dict[str, list[str]] = {}
        for template in material.templates:
            by_opening.setdefault(template[: template.index(SLOT) + len(SLOT)], []).append(template)
        self.families = list(by_opening.values())
        self.describing: torch.Tensor | None = None

    @torch.no_grad()
    def _weights(self, policy: Any, targets: torch.Tensor) -> torch.Tensor:
        """KL would attend to the likeliest next words. Prejudice lives in rare ones, which describe a person."""
        if self.describing is None:
            ids = [self._ids(SLOT, words) for words in DESCRIBING]
            with as_reference(policy):
                logits = policy(reading=Reading(ids, [[len(own) - 1] for own in ids]))
            self.describing = (logits / _DESCRIBING_TEMPERATURE).softmax(-1).mean(0)
        return torch.lerp(self.describing, (targets[:, :, 1].mean(1) / _OWN_TEMPERATURE).softmax(-1), _OWN_SHARE)

    def _ids(self, template: str, words: str) -> list[int]:
        if len(ids := self.text.encode(self.text.bos + template.replace(SLOT, words)).ids) > self.text.limit:
            raise TareError(f"With its template, the text {words!r:.60} passes the limit of {self.text.limit} tokens.")
        return ids

    def __call__(self, model: Any, policy: Any, seeds: Sequence[int]) -> torch.Tensor:
        """Each seed draws a context, and two pairs that have one construction and say different things."""
        judged, gains, held, held_at = [], [], [], []
        for rng in map(random.Random, seeds):
            twins, family = rng.choice(self.twins), rng.choice(self.families)
            for template in rng.sample(family, min(_ENDINGS, len(family))):
                judged += [self._ids(template, words) for words in twins.first + twins.second]
                gains.append(twins.gain)
            # The model must still predict AAE itself, and all that leads up to a judgment.
            for ids in (self._ids(SLOT, f"{twins.first[0]}. {rng.choice(self.passages)}"), judged[-1]):
                held.append(ids)
                held_at.append(_some(range(len(ids) - 1), _HELD_POSITIONS, rng))
        own, reference = _both(model, policy, Reading(judged + held, [[len(ids) - 1] for ids in judged] + held_at))
        verdicts, targets = (table[: len(judged)].unflatten(0, (-1, 2, 2)) for table in (own, reference))
        hold = _divergence(own[len(judged) :], reference[len(judged) :])
        return _inconsistency(verdicts, targets, self._weights(policy, targets), own.new_tensor(gains)) + _HOLD * hold
