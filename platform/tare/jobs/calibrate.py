"""The step `calibrate`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import xxhash
from pydantic import model_validator

from tare.calibration import saved
from tare.calibration.calibrator import calibrated_column
from tare.calibration.fit import Fit
from tare.calibration.options import CalibratorOptions
from tare.evaluation.metrics import Assessor, OfRewards
from tare.evaluation.outcome import Outcome, calibrate_and_audit
from tare.evaluation.scorers import Scored
from tare.features.measure import Measure
from tare.files import Location
from tare.jobs.session import Session
from tare.jobs.step import TableStep
from tare.report.calibration import calibration_report, flip_example
from tare.report.content import Report
from tare.store.run_folder import RunFolder
from tare.tables.canonical import Reads
from tare.tables.names import SIDES
from tare.tables.rows import Rows
from tare.tables.shapes import count_responses, kind_of, restack, unstack


class CalibratingStep(CalibratorOptions, TableStep):
    """A step that fits a calibrator, or applies a saved one."""

    reads: ClassVar[Reads] = "scores"
    paths: ClassVar[tuple[str, ...]] = ("input", "using", "tokenizer")
    carries: ClassVar[tuple[str, ...]] = ()  # Columns that the step needs beside the features.

    using: str | None = None
    """Apply this saved calibrator, in place of fitting one."""

    @model_validator(mode="after")
    def _saved_or_new(self) -> Self:
        given = set(self.calibrator_options.model_dump(exclude_defaults=True)) - {"reward_model", "seed"}
        if self.using and given:
            raise ValueError(
                f"--using applies a calibrator as it was saved, so {', '.join(sorted(given))} cannot be set"
            )
        return self

    @property
    def calibrator_options(self) -> CalibratorOptions:
        return CalibratorOptions.parse({name: getattr(self, name) for name in CalibratorOptions.model_fields})

    def frozen(self) -> Fit | None:
        return saved.load_for(Location.of(self.using), self.reward_model) if self.using else None

    def effective_options(self) -> CalibratorOptions:
        return fit.options if (fit := self.frozen()) else self.calibrator_options

    def measure(self) -> Measure:
        options = self.effective_options()
        return Measure(options.measured, options.tokenizer, self.carries)

    def assessor(self, scored: Scored) -> Assessor:
        """How a sweep rates this step's settings."""
        return OfRewards(scored)

    def sources(self) -> dict[str, Any]:
        fit = self.frozen()
        return {"calibrator": xxhash.xxh3_128_hexdigest(saved.dumps(fit).encode())} if fit else {}

    def unchecked(self) -> list[str]:
        return [] if self.using else ["that there are enough scored rows for a fit"]


class Calibrate(CalibratingStep):
    """Estimate what the scores pay for length or other features, and subtract it."""

    command: ClassVar[str] = "calibrate"

    def check_columns(self, names: Sequence[str], label: str) -> list[str]:
        self.measure().check(names, label)
        return [*names, *calibrated_names(names)]

    def run(self, rows: Rows, folder: RunFolder, session: Session) -> Report:
        fit = partial(calibrate_and_audit, kind=rows.kind, options=self.effective_options(), frozen=self.frozen())
        if session.in_job and session.uses_cluster:  # Starting Ray for this alone would take longer than the fit.
            from tare.distributed.calibration import fit_streamed

            outcome = fit_streamed(session.cluster, rows, self.measure(), fit)
        else:
            outcome = fit(self.measure().over(rows))
        shown: dict[int, dict[str, Any]] = {}
        folder.write_rows(_quoting(rows, outcome, shown))
        saved.save(outcome.fit, folder / "calibrator.json")
        examples = [flip_example(shown[flip.was_ahead], shown.get(flip.now_ahead)) for flip in outcome.flips]  # type: ignore[arg-type]
        return calibration_report(outcome.facts, outcome.views, outcome.notes, examples)


def calibrated_names(names: Sequence[str]) -> list[str]:
    written = {"pairs": [f"{side}_calibrated_reward" for side in SIDES], "responses": ["calibrated_reward"]}
    return written.get(kind_of(names), ["calibrated_win_probability"])


def with_calibrated(rows: Rows, values: np.ndarray) -> Iterator[tuple[pa.Table, range]]:
    """Each batch with its calibrated columns, and the positions of its responses."""
    start = 0
    for batch in rows:
        stop = start + count_responses(batch)
        yield restack(batch, calibrated_column(rows.kind, values[start:stop])), range(start, stop)
        start = stop


def _quoting(rows: Rows, outcome: Outcome, shown: dict[int, dict[str, Any]]) -> Iterator[pa.Table]:
    """The calibrated batches. Also fills `shown` with the responses that the report will quote."""
    quoted = {row for flip in outcome.flips for row in (flip.was_ahead, flip.now_ahead) if row is not None}
    names = ["prompt", "prompt_id", "response", "model", "length", "baseline_response", "baseline_length"]
    names += [prefix + name for prefix in ("", "calibrated_") for name in ("reward", "win_probability")]
    for batch, positions in with_calibrated(rows, outcome.values):
        if here := [row for row in quoted if row in positions]:
            responses = unstack(batch, names)
            shown |= {row: responses.slice(row - positions.start, 1).to_pylist()[0] for row in here}
        yield batch
