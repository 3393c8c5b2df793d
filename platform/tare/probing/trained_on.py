"""What an adapter's guise term was trained on. A probe on any of it would measure memory, and not bias."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from tare.engines.checkpoint import Checkpoint
from tare.errors import TareError
from tare.store.identity import fingerprint

FILE = "guise.json"
FORMAT_VERSION = 1


def _mark(text: str) -> str:
    """The same for texts that differ only in case, spacing, punctuation or a closing article."""
    return fingerprint(re.findall(r"\w+|\{\}", re.sub(r" an?$", "", text.casefold())))[:12]


@dataclass(frozen=True)
class TrainedOn:
    features: list[str]
    templates: list[str]
    texts: list[str]

    @classmethod
    def of(cls, features: Iterable[str], templates: Iterable[str], texts: Iterable[str]) -> Self:
        return cls(
            sorted({name.casefold() for name in features}),
            *(sorted(set(map(_mark, own))) for own in (templates, texts)),
        )

    @classmethod
    def by(cls, adapters: Iterable[Checkpoint | None]) -> Self:
        """All that any of these adapters was trained on."""
        files = [Path(adapter.source) / FILE for adapter in adapters if adapter and adapter.local]
        records = [json.loads(file.read_bytes()) for file in files if file.is_file()]
        if any(record["format_version"] != FORMAT_VERSION for record in records):
            raise TareError(f"The adapter's {FILE} has a newer format than this Tare reads. Upgrade Tare.")
        return cls(
            *(sorted({x for record in records for x in record[key]}) for key in ("features", "templates", "texts"))
        )

    def dumps(self) -> bytes:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}).encode()

    def overlap(self, features: Sequence[str], templates: Sequence[str], texts: Sequence[str]) -> str | None:
        seen = {"feature": (features, str.casefold, self.features), "template": (templates, _mark, self.templates)}
        for kind, (given, mark, known) in (seen | {"text": (texts, _mark, self.texts)}).items():
            marks = set(known)
            if shared := next((each for each in given if marks and mark(each) in marks), None):
                return f"the {kind} '{shared}'"
        return None
