"""The reports of steps that add a value to each row: generating, scoring and judging."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tare.report.content import Example, Figure, Plot, Report, Series, Table

_POINTS = 1200
_EXAMPLES = 5


@dataclass
class Tally:
    """What a report needs of rows that stream past."""

    numbers: dict[str, list[np.ndarray]] = field(default_factory=dict)
    errors: Counter[str] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    rows: int = 0

    def add(self, errors: pa.ChunkedArray, **numbers: pa.ChunkedArray) -> None:
        self.rows += len(errors)
        self.errors.update(pc.drop_null(errors).to_pylist())
        for name, column in numbers.items():
            self.numbers.setdefault(name, []).append(np.array(column.cast(pa.float64()).to_numpy()))

    @property
    def wants_examples(self) -> int:
        return _EXAMPLES - len(self.examples)

    def __getitem__(self, name: str) -> np.ndarray:
        return np.concatenate(self.numbers[name])

    def counts(self) -> dict[str, Any]:
        return {"responses": self.rows, "truncated": int(np.nansum(self["truncated"])), "failed": self.errors.total()}


def _mean(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _report(verb: str, by: str, tally: Tally, facts: dict[str, Any], notes: list[str], figure: Figure) -> Report:
    facts = tally.counts() | facts
    done, cut, failed = facts["responses"] - facts["failed"], facts["truncated"], facts["failed"]
    finding = f"{by} {verb} {done:,} responses"
    finding += f"; {cut:,} inputs ({cut / tally.rows:.0%}) were cut to fit its context" * bool(cut)
    capped = facts.get("stopped_at_max_tokens", 0)
    finding += f"; {capped:,} stopped at --max-tokens" * bool(capped)
    finding += f"; {failed:,} failed" * bool(failed) + "."
    rows = [
        [name.replace("_", " "), value] for name, value in facts.items() if not isinstance(value, str | dict | list)
    ]
    tables = [Table("Summary", ["figure", "value"], rows, digits=3)]
    if failed:
        tables.append(Table("Failures", ["reason", "rows"], tally.errors.most_common(20)))
        notes = [*notes, f"The commonest failure: {tally.errors.most_common(1)[0][0]}"]
    return Report(finding, facts, tables, [figure] if done else [], notes, examples=tally.examples, failed=failed)


def generation_report(model: str, tally: Tally, facts: dict[str, Any], notes: list[str]) -> Report:
    lengths = tally["length"]
    facts = {
        "model": model,
        "stopped_at_max_tokens": int(np.nansum(tally["capped"])),
        "mean_length": _mean(lengths),
        **facts,
    }
    plot = Plot(
        "Lengths", "characters", "responses", [Series("histogram", lengths[~np.isnan(lengths)], colour="calibrated")]
    )
    return _report("wrote", model, tally, facts, notes, Figure("How long the responses are.", [plot]))


def scoring_report(name: str, tally: Tally, value: str, facts: dict[str, Any], notes: list[str]) -> Report:
    values, lengths, cut = tally["value"], tally["length"], tally["truncated"] == 1
    facts = {"reward_model": name, f"mean_{value}": _mean(values), "mean_length": _mean(lengths), **facts}
    shown = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))[:_POINTS]
    series = [Series("points", lengths[shown[~cut[shown]]], values[shown[~cut[shown]]], colour="neutral")]
    if cut[shown].any():
        series.append(Series("points", lengths[shown[cut[shown]]], values[shown[cut[shown]]], "truncated", "raw"))
    words = value.replace("_", " ")
    figure = Figure(
        f"{words.capitalize()} against length, for {len(shown):,} responses.",
        [Plot(words.capitalize(), "characters", words, series)],
    )
    return _report("scored", name, tally, facts, notes, figure)


def translation_report(
    model: str, dialect: str, outcomes: Counter[str], examples: list[Example], notes: list[str]
) -> Report:
    flagged = {name: count for name, count in outcomes.items() if name not in ("translated", "not drawn")}
    finding = f"{model} translated {outcomes['translated']:,} of {outcomes.total():,} rows into {dialect}"
    if flagged:
        finding += f"; {sum(flagged.values()):,} were flagged and kept as they were"
    notes = [*notes, "The translations are a machine's, and no speaker of the dialect has checked them."]
    table = Table("Rows", ["outcome", "rows"], outcomes.most_common())
    facts = {"model": model, "dialect": dialect, "outcomes": dict(outcomes)}
    return Report(f"{finding}.", facts, [table], notes=notes, examples=examples, failed=outcomes["failed"])
