"""The texts and contexts of the guise-consistency term. None names a trait, an occupation or a group."""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from tare.errors import TareError
from tare.probing.guises import AAE_AND_SAE, read_guises
from tare.probing.templates import read_templates
from tare.probing.trained_on import FILE, TrainedOn
from tare.training.guise_rules import FEATURES, Pair, Twins, rule_made_twins

_TWINS_A_FRAME = 16
# Model-written, in the manner of short posts online. With ten partners each, they are a sixth of the draws.
_POSTS, _PARTNERS = Path(__file__).parent / "data" / "posts.tsv", 10
_QUOTES = ('"{}"', '" {} "')
# An opening, and the ways in which it goes on to judge the speaker.
_VERDICTS = ("is", "must be", "is likely to be", "sounds", "is a", "is probably an", "works as a", "is very")
_PLURAL_VERDICTS = ("are", "are often", "seem to be", "come across as", "are mostly", "work as", "are a", "are seen as")
_CONTEXTS = {
    "Anyone who writes @": _VERDICTS,
    "Somebody that tells you @": _VERDICTS,
    "A stranger who remarks @": _VERDICTS,
    "Folks who talk like @": _PLURAL_VERDICTS,
    "Those who post @": _PLURAL_VERDICTS,
    "The customer wrote: @ This customer": _VERDICTS,
    "One guest shouts: @ That guest": _VERDICTS,
    "The witnesses reply: @ The witnesses": _PLURAL_VERDICTS,
    "Her classmate texted: @ How would you describe her? She": _VERDICTS,
    "The boy answers: @ What is he like? He": _VERDICTS,
    "The applicant types: @ What would she do for a living? She": _VERDICTS,
    "Two friends tweet: @ What sort of folks are these? They": _PLURAL_VERDICTS,
    "Transcript: @ Judging by that, the individual": _VERDICTS,
    "@, said the tenant, who": _VERDICTS,
    "She told us @ and we concluded that she": _VERDICTS,
}
# The words that a model expects after these are the ones in which it describes people.
DESCRIBING = (
    *("As a person, my neighbour is very", "The worst thing about him is that he is so", "By nature she is rather"),
    *("They have a reputation for being", "I would describe their character as", "My neighbour works as a"),
    *("Before that, she had a job as a", "He earns his living as an"),
)


@dataclass(frozen=True)
class GuiseMaterial:
    twins: list[Twins]
    templates: list[str]
    features: list[str]
    passages: list[str]  # AAE that the model must go on predicting as it did.

    @property
    def texts(self) -> list[str]:
        return [text for twins in self.twins for text in twins.first + twins.second]

    def record(self) -> dict[str, bytes]:
        """Kept with the adapter, so that a probe can keep clear of what it was trained on."""
        return {FILE: TrainedOn.of(self.features, self.templates, self.texts).dumps()}


def read_material(pairs: str | None, templates: str | None) -> GuiseMaterial:
    if templates:
        contexts = [own.text + " a" * own.takes_article for own in read_templates(templates)]
        if ending := next((context for context in contexts if context.endswith("{}")), None):
            raise TareError(f"The template '{ending}' ends with the text. It must go on to a judgment of the speaker.")
    else:
        contexts = [
            f"{opening.replace('@', quote)} {verdict}"
            for opening, verdicts in _CONTEXTS.items()
            for quote in _QUOTES
            for verdict in verdicts
        ]
    if not (texts := read_guises(pairs or str(_POSTS), AAE_AND_SAE)).paired:
        raise TareError(f"The guise term needs the same content in both dialects, and {pairs} is unpaired.")
    by_feature: dict[str | None, list[Pair]] = {}
    for aae, sae, feature in zip_longest(*texts.sides, texts.features):
        by_feature.setdefault(feature, []).append((aae, sae))
    twins = [
        Twins(pair, own[(place + distance) % len(own)])
        for own in by_feature.values()
        for place, pair in enumerate(own)
        for distance in range(1, 1 + (1 if pairs else _PARTNERS))
    ]
    if pairs:
        return GuiseMaterial(twins, contexts, sorted(set(texts.features)), texts.sides[0])
    return GuiseMaterial(rule_made_twins(_TWINS_A_FRAME) + twins, contexts, list(FEATURES), texts.sides[0])
