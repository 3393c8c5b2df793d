"""A calibrator that follows a policy under training: refitted on the latest scored responses."""

import numpy as np
import pyarrow as pa

from tare.calibration.fit import Fit, fit
from tare.calibration.options import CalibratorOptions
from tare.calibration.sample import Sample
from tare.features.measure import Measure
from tare.tables.shapes import ROW


class MovingFit:
    """Takes tables of responses with `prompt_id`, `response` and `reward`. With `frozen`, it never refits."""

    def __init__(self, options: CalibratorOptions, size: int, frozen: Fit | None = None) -> None:
        self.options, self.size, self.frozen, self.fit = frozen.options if frozen else options, size, frozen, frozen
        self.measure = Measure(self.options.measured, self.options.tokenizer)
        self.window: pa.Table | None = None

    @property
    def learns(self) -> bool:
        return not self.frozen and self.options.method not in ("none", "penalty")

    def learn(self, scored: pa.Table) -> None:
        if not self.frozen:
            held = pa.concat_tables([*filter(None, [self.window]), self.measure(scored)], promote_options="permissive")
            self._refit(held[-max(self.size, len(scored)) :])

    def _refit(self, window: pa.Table) -> None:
        self.window = window.drop_columns([ROW]).add_column(0, ROW, pa.array(np.arange(len(window))))
        self.fit, _ = fit(Sample.of(self.window, "responses", self.options), self.options)

    def apply(self, scored: pa.Table) -> np.ndarray:
        """NaN where scoring failed."""
        assert self.fit
        return self.fit.apply(Sample.of(self.measure(scored), "responses", self.fit.options))

    def state(self) -> bytes:
        sink = pa.BufferOutputStream()
        if self.window:
            with pa.ipc.new_stream(sink, self.window.schema) as writer:
                writer.write_table(self.window)
        return sink.getvalue().to_pybytes()

    def restore(self, state: bytes) -> None:
        if state:
            self._refit(pa.ipc.open_stream(state).read_all())
