"""What every step has: inputs, an output folder, checks before it starts, and a report."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import Annotated, Any, ClassVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field, NonNegativeInt, PositiveInt

from tare.errors import TareError
from tare.files import Location
from tare.jobs.session import Session
from tare.options import Names, Options
from tare.report.content import Report
from tare.report.page import render
from tare.report.painter import Paint, painter
from tare.report.terminal import tell
from tare.store.identity import fingerprint
from tare.store.run_folder import RECORD, ROWS, SUMMARY, RunFolder
from tare.tables.canonical import Reads
from tare.tables.rows import Rows

# These change where or how fast a step runs, never its results.
INCIDENTAL = {"input", "out", "overwrite", "address", "cache", "actors", "batch_tokens"}
INCIDENTAL |= {"data", "workers", "micro_batch", "checkpoint_every", "recompute", "fsdp"}


@dataclass(frozen=True)
class Result:
    """A finished step or job: its folder, and what its summary.json holds."""

    folder: str
    summary: dict[str, Any]

    @property
    def rows(self) -> pa.Table:
        rows = Location.of(self.folder) / (self.summary.get("rows_file") or ROWS)
        if not rows.is_file():
            raise TareError(f"{self.folder} has no {ROWS}: this step writes none.")
        with rows.open() as file:
            return pq.read_table(file)


class Step(Options):
    command: ClassVar[str]
    # Options that may name a file or folder. In a job file, those are found beside the file.
    paths: ClassVar[tuple[str, ...]]
    # The option that, in a job, takes the step before by default.
    follows: ClassVar[str | None] = None
    retries_rows: ClassVar[bool] = True  # Whether running it again can mend its failed rows.

    out: str | None = None
    """The folder or URI for results. Default: a new folder under runs/."""
    overwrite: bool = False
    """Replace another run's results in that folder."""

    @abstractmethod
    def read(self) -> Any:
        """The step's checked input, with a `digest` of its content and a `summary` in words."""

    def sources(self) -> dict[str, Any]:
        """The exact models and files that options name. Refuses what cannot be right, and loads nothing."""
        return {}

    def unchecked(self) -> list[str]:
        """What only running the step can show."""
        return []

    @abstractmethod
    def run(self, given: Any, folder: RunFolder, session: Session, /) -> Report: ...

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=INCIDENTAL)

    def named_paths(self, *keys: str) -> list[str]:
        """The values of these options, or of all that may name a file."""
        values = (getattr(self, key) for key in keys or self.paths)
        return [each for value in values for each in (value if isinstance(value, list) else [value]) if each]


class Portion(Options):
    skip: NonNegativeInt | None = None
    """Leave out this many rows at the start of the data."""
    limit: PositiveInt | None = None
    """Use at most this many rows."""


class TableStep(Step):
    """A step that reads a table: in a job, by default, the step before's."""

    follows: ClassVar[str | None] = "input"
    reads: ClassVar[Reads]

    input: Annotated[Names, Field(min_length=1)]
    """Files, folders, globs, URIs or Hugging Face data sets."""
    columns: dict[str, str] = {}  # noqa: RUF012
    """Your names for Tare's columns, as in prompt=question."""

    def read(self) -> Rows:
        rows = self.read_rows()
        self.check_columns(rows.schema.names, rows.label)
        return rows

    def read_rows(self) -> Rows:
        portion = self.model_dump(include=set(Portion.model_fields), exclude_none=True)
        return Rows(self.input, self.columns, self.reads, **portion)

    @abstractmethod
    def check_columns(self, names: Sequence[str], label: str) -> list[str]:
        """Refuse an input without the columns that the step needs. Returns the output's columns."""


def execute(step: Step, session: Session | None = None, given: Any = None) -> Result:
    """Run a step, unless its folder holds this very run, finished. `given` is what `step.read()` gave."""
    with painter() as paint:
        return _execute(step, session, given or step.read(), paint)


def _claim(step: Step, given: Any) -> tuple[dict[str, Any], RunFolder, dict[str, Any] | None]:
    """The run's identity, its folder, and its summary if that folder holds it, finished without failures."""
    identity = {"command": step.command, "settings": step.settings(), "input": given.digest, **step.sources()}
    folder = RunFolder(Location.of(step.out or f"runs/{step.command}-{fingerprint(identity)[:8]}"))
    summary = folder.read(SUMMARY) if folder.holds(identity, step.overwrite) else None
    return identity, folder, None if summary is None or (summary["failed"] and step.retries_rows) else summary


def finished(step: Step) -> dict[str, Any] | None:
    """The step's summary, if running it would do nothing."""
    return _claim(step, step.read())[2] if (Location.of(str(step.out)) / SUMMARY).is_file() else None


def _execute(step: Step, session: Session | None, given: Any, paint: Paint) -> Result:
    identity, folder, summary = _claim(step, given)
    if summary:
        tell(f"{folder} holds this run, finished.")
        return Result(str(folder), summary)
    folder.begin(identity, step.model_dump(mode="json"))
    with nullcontext(session) if session else Session(folder.location, getattr(step, "address", None)) as own:
        report = step.run(given, folder, own)
    return finish(step.command, report, folder, paint)


def finish(command: str, report: Report, folder: RunFolder, paint: Paint) -> Result:
    (folder / "report.html").write_text(render(command, report, paint(report.figures), folder.read(RECORD) or {}))
    overview = asdict(report.tables[0]) if report.tables else None
    summary = {"command": command, "finding": report.finding, **report.facts, "failed": report.failed}
    # Written last, it marks the run as finished.
    folder.write(SUMMARY, summary | {"notes": list(report.notes), "overview": overview})
    return Result(str(folder), folder.read(SUMMARY) or {})
