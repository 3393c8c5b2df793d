"""Results on stdout, progress on stderr."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from tare.report.content import Table, cell_text

_MOST_ROWS = 15
_SECONDS_BETWEEN_LINES = 10


def _plain(text: str) -> str:
    """Control characters in a user's names must not reach the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def tell(message: str) -> None:
    print(_plain(message), file=sys.stderr, flush=True)


def show(summary: dict[str, Any], folder: str) -> None:
    from rich import box, console, table, text

    output = console.Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 240)
    output.print(_plain(summary["finding"]), style="bold", soft_wrap=True)
    if summary["overview"]:
        content = Table(**summary["overview"])
        grid = table.Table(box=box.SIMPLE_HEAD)
        for index, column in enumerate(content.columns):
            number = bool(content.rows) and not isinstance(content.rows[0][index], str)
            grid.add_column(text.Text(_plain(column)), justify="right" if number else "left", overflow="fold")
        for row in content.rows[:_MOST_ROWS]:
            grid.add_row(*(text.Text(_plain(cell_text(value, content.digits))) for value in row))
        output.print(grid)
        if len(content.rows) > _MOST_ROWS:
            output.print(f"{len(content.rows) - _MOST_ROWS} more rows are in the report.")
    for note in summary["notes"]:
        output.print(_plain(note), soft_wrap=True)
    output.print(f"Report: {_plain(folder)}/report.html", soft_wrap=True)


@contextmanager
def progress(name: str, total: int, unit: str = "rows") -> Iterator[Callable[..., None]]:
    """A bar in a terminal, and a line now and then in a log."""
    from rich import console
    from rich import progress as bars

    columns = (bars.TextColumn(name), bars.BarColumn(), bars.TextColumn("{task.description}"), bars.TimeElapsedColumn())
    live = sys.stderr.isatty()
    done, began, told = 0, time.monotonic(), 0.0
    bar = bars.Progress(*columns, console=console.Console(stderr=True), disable=not live)
    task = bar.add_task(f"0/{total:,} {unit}, starting", total=total)

    def advance(count: int, detail: str = "") -> None:
        nonlocal done, told
        done, now = done + count, time.monotonic()
        rate = max(done, 1e-9) / (now - began)
        left = timedelta(seconds=round((total - done) / rate))
        status = f"{done:,}/{total:,} {unit}, {rate:,.{1 if rate >= 1 else 3}f} {unit}/s, {left} left{detail}"
        bar.update(task, completed=done, description=status)
        if not live and (done == total or now - told > _SECONDS_BETWEEN_LINES):
            told = now
            tell(f"{name}: {status}")

    if not live:
        yield advance
        return
    with bar:
        yield advance
