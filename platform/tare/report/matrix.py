"""The report that compares a matrix's cells."""

from collections.abc import Sequence
from typing import Any

from tare.errors import listing
from tare.report.content import Figure, Report, Table
from tare.report.measures import bars, with_interval

_MOST_FIGURES = 6


def matrix_report(cells: list[dict[str, Any]], show: Sequence[str], facts: dict[str, Any], notes: list[str]) -> Report:
    """Each cell has its `levels`, its count of `runs` and its `measures`."""
    groups: dict[str, list[str]] = {}
    for group, figures in (item for cell in cells for item in cell["measures"].items()):
        groups[group] = list(dict.fromkeys([*groups.get(group, []), *figures]))
    every = {f"{group}: {name}": (group, name) for group, names in groups.items() for name in names}
    if unknown := [name for name in show if name not in every]:
        notes = [*notes, f"'show' names no figure called {listing(unknown)}. The figures: {listing(every, 40)}."]
    main = [every[name] for name in show if name in every] or [(group, names[0]) for group, names in groups.items()]

    def find(cell: dict[str, Any], group: str, name: str) -> Any:
        return cell["measures"].get(group, {}).get(name)

    def table(title: str, wanted: list[tuple[str, str]], headings: list[str], note: str = "") -> Table:
        rows = [[*cell["levels"].values(), *(with_interval(find(cell, *own)) for own in wanted)] for cell in cells]
        return Table(title, [*cells[0]["levels"], *headings], rows, note)

    seeds = max(cell["runs"] for cell in cells)
    note = "With 95% intervals" + (f", over {seeds} seeds and the held-out sample together." if seeds > 1 else ".")
    tables = [table("The cells compared", main, [f"{g.rpartition('/')[2]}: {n}" for g, n in main], note)]
    tables += [table(group, [(group, name) for name in names], names) for group, names in groups.items()]
    named = {", ".join(map(str, cell["levels"].values())) or "all runs": cell for cell in cells}
    shown = [{label: find(cell, *own) for label, cell in named.items() if find(cell, *own)} for own in main]
    figures = [
        Figure(f"{group}: {name}, with 95% intervals.", [bars(group.rpartition("/")[2], name, own)])
        for (group, name), own in zip(main[:_MOST_FIGURES], shown, strict=False)
    ]
    finding = f"{len(cells)} cells, {facts['runs']} runs."
    if main and len(shown[0]) > 1:
        low, *_, high = sorted(shown[0], key=lambda label: shown[0][label]["value"])
        finding += (
            f" {main[0][0].capitalize()}, {main[0][1]}: from {with_interval(shown[0][low])} for {low} "
            f"to {with_interval(shown[0][high])} for {high}."
        )
    return Report(finding, facts | {"cells": cells}, tables, figures, notes, failed=facts["failed"], table_first=True)
