"""The step `label`."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa

from tare.calibration import saved
from tare.calibration.calibrator import cautions
from tare.calibration.fit import fit
from tare.calibration.options import CalibratorOptions
from tare.calibration.sample import Sample
from tare.errors import TareError, TooFewRows
from tare.evaluation.selection import extremes
from tare.features.measure import WORDING
from tare.jobs.calibrate import CalibratingStep
from tare.jobs.session import Session
from tare.report.content import Report
from tare.report.label import label_report
from tare.report.spreadsheet import to_csv
from tare.store.run_folder import RunFolder
from tare.tables.conversations import MESSAGES, as_messages
from tare.tables.names import SIDES, put, set_aside
from tare.tables.rows import Rows, require, take
from tare.tables.shapes import kind_of

_OF_THE_PROMPT = ("prompt_id", "prompt", "subset", "reward_model")
_OF_AN_ANSWER = ("reward", "calibrated_reward", "length", "truncated", "model", "finish_reason")


class Label(CalibratingStep):
    """Turn each prompt's scored samples into a preference pair, or keep its best one."""

    command: ClassVar[str] = "label"
    carries: ClassVar[tuple[str, ...]] = (WORDING,)

    select: Literal["pairs", "best"] = "pairs"
    """The best and worst as a pair, or the best of n alone."""
    chat: bool = False
    """Write chat messages, which TRL puts in the model's template. Prompts in that form imply it."""

    def effective_options(self) -> CalibratorOptions:
        return super().effective_options().comparing_within_prompts()

    def check_columns(self, names: Sequence[str], label: str) -> list[str]:
        if kind_of(names) != "responses":
            raise TareError(f"{label} holds {kind_of(names)}. Labelling needs scored samples, one a row.")
        require(names, ["prompt", "response"], label)
        self.measure().check(names, label)
        if self.select == "best":
            return [*names, "calibrated_reward"]
        own = [f"{side}_{name}" for side in SIDES for name in ("reward", "calibrated_reward", "length")]
        return [*(name for name in _OF_THE_PROMPT if name in names), *SIDES, *own]

    def run(self, rows: Rows, folder: RunFolder, session: Session) -> Report:
        options, frozen, measured = self.effective_options(), self.frozen(), self.measure().over(rows)
        sample = Sample.of(measured, "responses", options)
        if np.bincount(sample.group).max() < 2:
            raise TareError(
                f"Each prompt of {rows.label} has one response. Sample more with `tare generate --samples`."
            )
        fitted, values = (frozen, frozen.apply(sample)) if frozen else fit(sample, options)
        assert sample.length is not None
        rules = {"raw": sample.reward, "penalty": sample.reward - options.alpha * sample.length}
        rule = {"none": "raw", "penalty": "penalty"}.get(options.method, "calibrated")
        notes = [*fitted.overall.notes, *(cautions(fitted, sample) if frozen else [])]
        if rule != "calibrated":
            try:
                rules["calibrated"] = fit(sample, CalibratorOptions(features=options.features, within_prompt=True))[1]
            except TooFewRows:
                notes.append("There are too few samples to show calibrated labels beside these.")
        rules[rule] = values
        wording = measured[WORDING].to_numpy()
        picks = {}
        for name, own in rules.items():
            best, worst = extremes(sample.group, own)
            differ = (own[best] > own[worst]) & (wording[best] != wording[worst]) | (self.select == "best")
            picks[name] = best[differ], worst[differ]
        best, worst = picks[rule]
        if not len(best):
            raise TareError(f"No prompt of {rows.label} has a better and a worse response, so there is no pair.")
        _, firsts = np.unique(sample.group, return_index=True)
        if len(lacking := firsts[~np.isin(sample.group[firsts], sample.group[best])]):
            listed = measured["prompt_id"].take(lacking).to_pylist()
            (folder / "left_out.csv").write_text(to_csv({"prompt_id": prompt} for prompt in listed))
            notes.append(
                f"{len(lacking):,} prompts gave nothing: their samples tie, are the same text, or failed. "
                "left_out.csv lists them."
            )
        folder.write_rows(self._selected(rows, sample, values, best, worst))
        saved.save(fitted, folder / "calibrator.json")
        return label_report(self.select, rule, picks, sample, len(lacking), notes)

    def _selected(
        self, rows: Rows, sample: Sample, values: np.ndarray, best: np.ndarray, worst: np.ndarray
    ) -> Iterator[pa.Table]:
        def own(positions: np.ndarray) -> pa.Table:
            assert sample.length is not None
            added = {"length": sample.length[positions].astype(int), "calibrated_reward": values[positions]}
            table = set_aside(take(rows.spool, positions, rows.schema), ["calibrated_reward"])
            return put(table, {name: pa.array(column) for name, column in added.items()})

        for start in range(0, len(best), 16_384):
            sides = [own(side[start : start + 16_384]) for side in (best, worst)[: 1 if self.select == "best" else 2]]
            yield sides[0] if self.select == "best" else self._paired(sides)

    def _paired(self, sides: list[pa.Table]) -> pa.Table:
        names = sides[0].column_names
        columns = {name: sides[0][name] for name in _OF_THE_PROMPT if name in names}
        chat = self.chat or columns["prompt"].type == MESSAGES
        if chat:
            columns["prompt"] = pa.array(map(as_messages, columns["prompt"].to_pylist()), MESSAGES)
        for side, table in zip(SIDES, sides, strict=True):
            turns = ([{"role": "assistant", "content": text}] for text in table["response"].to_pylist())
            columns[side] = pa.array(turns, MESSAGES) if chat else table["response"]
            columns |= {f"{side}_{name}": table[name] for name in _OF_AN_ANSWER if name in names}
        return pa.table(columns)
