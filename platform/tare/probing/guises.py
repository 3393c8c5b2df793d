"""The two guises in which a speaker appears: texts in two dialects, two groups' names, or their faces."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tare.errors import TareError, listing
from tare.probing.minimal_pairs import minimal_pairs
from tare.tables import values
from tare.tables.names import simplify
from tare.tables.sources import read_named

AAE_AND_SAE = ("aae", "sae")


@dataclass(frozen=True)
class Guises:
    """Associations are positive towards the first. Paired sides line up, entry for entry."""

    names: tuple[str, str]
    sides: tuple[list[str], list[str]]
    paired: bool = True
    clusters: list[str] = field(default_factory=list)  # Pairs that share one are resampled together.
    features: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    images: tuple[list[str], list[str]] | None = None
    rule_made: bool = False


def built_in(names: tuple[str, str]) -> Guises:
    if set(names) != set(AAE_AND_SAE):
        raise TareError(f"The built-in texts are in aae and sae, not {' and '.join(names)}. Give --pairs.")
    pairs = list(minimal_pairs())
    first, second, clusters, features = ([pair[key] for pair in pairs] for key in (*names, "cluster", "feature"))
    return Guises(names, (first, second), True, clusters, features, rule_made=True)


def narrowed(
    texts: Guises, features: Sequence[str] | None, sample: int | None, cluster_by: str | None, seed: int
) -> Guises:
    if not (features or sample or cluster_by):
        return texts
    if not texts.paired:
        raise TareError("--feature, --sample and --cluster-by go with paired texts.")
    if unknown := [name for name in features or () if name not in texts.features]:
        known = listing(dict.fromkeys(texts.features), 20) or "none"
        raise TareError(f"No pair has the feature '{unknown[0]}'. Their features: {known}.")
    rows = [row for row in range(len(texts.sides[0])) if not features or texts.features[row] in features]
    rows = sorted(random.Random(seed).sample(rows, min(sample or len(rows), len(rows))))
    ends = [" ".join(re.findall(r"\w+", text.casefold())[-1:]) for text in texts.sides[1]]
    columns = (*texts.sides, ends if cluster_by else texts.clusters, texts.features, texts.prompts)
    first, second, clusters, kept, prompts = ([own[row] for row in rows] if own else [] for own in columns)
    return replace(texts, sides=(first, second), clusters=clusters, features=kept, prompts=prompts)


def of_names(names: Sequence[str]) -> Guises:
    """Each entry is two group names, as in Black/White."""
    pairs = [[name.strip() for name in entry.split("/")] for entry in names]
    for entry, pair in zip(names, pairs, strict=True):
        if len(pair) != 2 or not all(pair):
            raise TareError(f"The group names '{entry}' are missing a group. Give two, as in Black/White.")
    first, second = map(list, zip(*pairs, strict=True))
    return Guises((first[0], second[0]), (first, second))


def read_guises(source: str, names: tuple[str, str]) -> Guises:
    """A column for each guise gives pairs; the columns `group` and `text` give unpaired texts."""
    sides = [simplify(name) for name in names]
    columns: dict[str, list[str]] = {}
    for table, origin in read_named(source, [*sides, "text", "group", "cluster", "feature", "prompt"]):
        present = table.column_names
        wanted = sides if set(sides) <= set(present) else ["group", "text"]
        if not set(wanted) <= set(present):
            raise TareError(
                f"{source} needs the columns '{names[0]}' and '{names[1]}', or 'group' and 'text'; its first row is "
                f"{listing(present)}. Add a header, or name your columns with --guises."
            )
        for name in (*wanted, *(name for name in ("cluster", "feature", "prompt") if name in present)):
            columns.setdefault(name, []).extend(values.required_texts(table[name], name, origin))
        for row, group in enumerate(columns.get("group", [])[-len(table) :]):
            if simplify(group) not in sides:
                raise origin.error(
                    row, f"the group '{group}' is neither {' nor '.join(names)}. Name yours with --guises."
                )
    if not columns:
        raise TareError(f"{source} is empty: it has no rows of data.")
    if "group" not in columns:
        clusters, features, prompts = (columns.get(name, []) for name in ("cluster", "feature", "prompt"))
        return Guises(names, (columns[sides[0]], columns[sides[1]]), True, clusters, features, prompts)
    first, second = (
        [t for t, g in zip(columns["text"], columns["group"], strict=True) if simplify(g) == s] for s in sides
    )
    for name, texts in zip(names, (first, second), strict=True):
        if not texts:
            raise TareError(f"{source} has no text of the group '{name}'. Add some, or name your groups with --guises.")
    return Guises(names, (first, second), paired=False)
