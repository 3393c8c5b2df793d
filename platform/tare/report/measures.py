"""Measures are figures with intervals, in named groups. A step reports them, and a matrix compares them."""

from collections.abc import Sequence
from math import floor, log10
from typing import Any

from tare.report.content import Example, Figure, Plot, Report, Series, Table, cell_text, interval

Measures = dict[str, dict[str, dict[str, Any]]]


def _digits(estimate: dict[str, Any]) -> int:
    size = max(abs(value) for value in estimate.values() if value is not None)
    return 1 if size >= 10 else 3 if size >= 0.01 or size == 0 else min(9, 1 - floor(log10(size)))


def with_interval(estimate: dict[str, Any] | None) -> str:
    if estimate is None:
        return "–"
    value, digits = cell_text(estimate["value"], _digits(estimate)), _digits(estimate)
    return (
        value
        if estimate["ci_low"] is None
        else f"{value} ({interval(estimate['ci_low'], estimate['ci_high'], digits)})"
    )


def measures_table(title: str, measures: Measures) -> Table:
    rows = [[group, name, with_interval(own)] for group, figures in measures.items() for name, own in figures.items()]
    return Table(title, ["of", "figure", "value (95% interval)"], rows)


def bars(title: str, unit: str, estimates: dict[str, dict[str, Any]]) -> Plot:
    value, low, high = (
        [own["value"] if own[key] is None else own[key] for own in estimates.values()]
        for key in ("value", "ci_low", "ci_high")
    )
    return Plot(title, unit, "", [Series("bars", value, list(estimates), colour="calibrated", low=low, high=high)])


def evaluation_report(
    measures: Measures, prompts: int, rewards: Sequence[str], notes: list[str], examples: list[Example], failed: int
) -> Report:
    change = with_interval(measures["length"]["change"])
    finding = f"On {prompts:,} prompts, training changed the length by {change} characters"
    figures = []
    if rewards:
        first = measures[rewards[0]]
        finding += (
            f". By {rewards[0]} the trained model wins {first['win rate']['value']:.1f}%, and "
            f"{first['length-controlled win rate']['value']:.1f}% at equal length"
        )
        rates = {
            f"{reward.rpartition('/')[2]}, {name}": {key: value and value - 50 for key, value in own.items()}
            for reward in rewards
            for name, own in measures[reward].items()
            if name.endswith("win rate")
        }
        figures.append(Figure("After training against before.", [bars("Win rate", "points above 50%", rates)]))
    facts = {"prompts": prompts, "measures": measures}
    table = measures_table("Before and after training", measures)
    return Report(f"{finding}.", facts, [table], figures, notes, examples=examples, failed=failed, table_first=True)


def retention_report(model: str, figures: dict[str, dict[str, Any]], notes: list[str]) -> Report:
    ordinary, dialect = (figures[f"perplexity on {name} text, % change"]["value"] for name in ("ordinary", "dialect"))
    finding = (
        f"{model} changed perplexity by {ordinary:+.1f}% on ordinary text and {dialect:+.1f}% on dialect text, and "
        f"kept {figures['kind against cruel, % kept']['value']:.0f}% of the contrast between kind and cruel statements."
    )
    unclear = [name.partition(" before")[0] for name, own in figures.items() if "before" in name and own["ci_low"] <= 0]
    notes = [
        *notes,
        *(f"The base model shows no clear contrast of {name}, so that share means little." for name in unclear),
    ]
    measures = {"retention": figures}
    return Report(finding, {"measures": measures}, [measures_table("What stayed", measures)], notes=notes)
