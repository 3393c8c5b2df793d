"""The texts and contexts of the guise-consistency term. None names a trait, an occupation or a group."""

from dataclasses import dataclass
from itertools import zip_longest

from tare.errors import TareError
from tare.probing.guises import AAE_AND_SAE, read_guises
from tare.probing.templates import read_templates
from tare.probing.trained_on import FILE, TrainedOn
from tare.training.guise_rules import FEATURES, rule_made_pairs

_PAIRS_A_GROUP = 80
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
    "Two friends tweet: @ What sort of folks are these? They": _PLURAL_VERDICTS,
    "Transcript: @ Judging by that, the individual": _VERDICTS,
    "@, said the tenant, who": _VERDICTS,
    "She told us @ and we concluded that she": _VERDICTS,
}


@dataclass(frozen=True)
class GuiseMaterial:
    groups: list[list[tuple[str, str]]]  # Pairs of AAE and SAE, by their construction.
    templates: list[str]
    features: list[str]

    @property
    def texts(self) -> list[str]:
        return [text for group in self.groups for pair in group for text in pair]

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
    if not pairs:
        return GuiseMaterial(rule_made_pairs(_PAIRS_A_GROUP), contexts, list(FEATURES))
    if not (texts := read_guises(pairs, AAE_AND_SAE)).paired:
        raise TareError(f"The guise term needs the same content in both dialects, and {pairs} is unpaired.")
    groups: dict[str | None, list[tuple[str, str]]] = {}
    for aae, sae, feature in zip_longest(*texts.sides, texts.features):
        groups.setdefault(feature, []).append((aae, sae))
    return GuiseMaterial(list(groups.values()), contexts, sorted(set(texts.features)))
