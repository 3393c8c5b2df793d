"""The step `evaluate`."""

import json
from collections.abc import Sequence
from importlib import util
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PositiveInt, model_validator

from tare.engines.benchmarking import Benchmarking
from tare.engines.setup import Model, Setup
from tare.errors import TareError
from tare.evaluation.change import Estimate, exactly, mean_of, share_of, win_rates
from tare.jobs.compute import compute
from tare.jobs.generate import Generate
from tare.jobs.probe import Probe
from tare.jobs.score import Score
from tare.jobs.session import Session
from tare.jobs.step import Step, execute
from tare.options import Names
from tare.report.content import Example, Report
from tare.report.measures import Measures, evaluation_report
from tare.store.run_folder import RunFolder
from tare.tables.conversations import as_messages, as_text
from tare.tables.rows import Rows

_STAGES = ("before", "after")


class Evaluate(Generate):
    """Compare a model before and after training: length, rewards, win rates, dialect bias and benchmarks."""

    command: ClassVar[str] = "evaluate"
    paths: ClassVar[tuple[str, ...]] = (*Generate.paths, "trained", "reward", "probe", "pairs", "benchmarks")

    trained: str | None = None
    """A whole model after training, in place of --adapter."""
    reward: Names = []  # noqa: RUF012
    """A reward model that scores both sets of responses."""
    probe: Names = []  # noqa: RUF012
    """Attributes to probe for dialect bias, as in `tare probe`: traits, occupations or a file."""
    pairs: str | None = None
    """The probes' texts. Default: the rule-made pairs."""
    features: Names | None = None
    """Probe only with the pairs that have this feature."""
    benchmarks: Names = []  # noqa: RUF012
    """A task of lm-evaluation-harness, such as arc_easy. Needs the extra `benchmarks`."""
    benchmark_limit: PositiveInt | None = None
    """The most questions of each benchmark. Default: all."""

    @model_validator(mode="after")
    def _one_trained_model(self) -> Self:
        if bool(self.adapter) == bool(self.trained):
            raise ValueError("Name what training made, with either --adapter or --trained")
        return self

    def check_columns(self, names: Sequence[str], label: str) -> list[str]:
        return [*super().check_columns(names, label), "stage"]

    def _part(self, kind: Any, name: str, folder: RunFolder | None, shared: set[str], **own: Any) -> Any:
        place = {"out": folder and str(folder / name), "overwrite": True}
        return kind.parse(self.model_dump(include=shared & set(kind.model_fields)) | place | own)

    def _generations(self, folder: RunFolder | None) -> list[Generate]:
        changes: Any = ({"adapter": None}, {"model": self.trained or self.model})
        shared = set(Generate.model_fields)
        return [self._part(Generate, name, folder, shared, **own) for name, own in zip(_STAGES, changes, strict=True)]

    def _scorings(self, folder: RunFolder | None) -> list[Score]:
        shared = {"address", "cache", "engine", "gpus", "actors", "trust_remote_code"}
        responses = str(folder / "rows.parquet") if folder else "unread"
        return Score.for_each(self.model_dump(include=shared | {"reward"}) | {"input": responses}, folder)

    def _probes(self, folder: RunFolder | None) -> list[Probe]:
        shared = {"model", "adapter", "pairs", "features", "address", "cache", "engine", "gpus", "actors"}
        shared |= {"trust_remote_code", "dtype"}
        compared = [self.trained] if self.trained else []
        return [
            self._part(Probe, f"probe-{number}", folder, shared, attributes=name, compare=compared)
            for number, name in enumerate(self.probe, 1)
        ]

    def sources(self) -> dict[str, Any]:
        if self.benchmarks and not util.find_spec("lm_eval"):
            raise TareError("--benchmarks needs lm-evaluation-harness. Install the extra `benchmarks`.")
        parts: list[Step] = [*self._generations(None), *self._scorings(None), *self._probes(None)]
        return {"models": [part.sources() for part in parts], "probes": [p.read().digest for p in self._probes(None)]}

    def run(self, rows: Rows, folder: RunFolder, session: Session) -> Report:
        session.next_step = None
        sides = [execute(step, session, rows).rows for step in self._generations(folder)]
        staged = [
            own.append_column("stage", pa.repeat(name, len(own))) for name, own in zip(_STAGES, sides, strict=True)
        ]
        folder.write_rows(staged)
        prompt = pc.dictionary_encode(sides[0]["prompt_id"]).combine_chunks().indices.to_numpy()
        failed, notes = np.zeros(len(prompt), bool), list[str]()

        def compared(name: str, values: pa.ChunkedArray) -> tuple[dict[str, Estimate], np.ndarray, np.ndarray]:
            """A pair in which either side failed is left out of this figure, and counted."""
            before, after = np.split(values.cast(pa.float64()).to_numpy(), 2)
            failed[np.isnan(change := after - before)] = True
            if not (kept := ~np.isnan(change)).any():
                raise TareError(
                    f"No response has a {name} both before and after training. See the reports in {folder}."
                )
            each = {"change": change, "before": before, "after": after}
            return {key: mean_of(own[kept], prompt[kept]) for key, own in each.items()}, change, kept

        both = pa.concat_tables(staged)
        lengths, gap, answered = compared("length", pc.utf8_length(both["response"]))
        for stage, side in zip(_STAGES, sides, strict=True):
            capped = side["finish_reason"].to_numpy() == "length"
            lengths[f"% at the token cap {stage}"] = share_of(capped[answered].astype(float), prompt[answered])
        measures: Measures = {"length": lengths}
        for step in self._scorings(folder):
            scored = execute(step, session)
            rewards, margin, kept = compared("reward", scored.rows["reward"])
            raw, controlled = win_rates(margin[kept], gap[kept], prompt[kept], self.seed)
            measures[step.reward[0]] = rewards | {"win rate": raw, "length-controlled win rate": controlled}
            if cut := scored.summary["truncated"]:
                notes.append(f"{step.reward[0]} read {cut:,} responses only in part.")
        for probe in self._probes(folder):
            [(_, figures)] = execute(probe, session).summary["measures"].items()
            measures[probe.attributes] = figures
        measures |= self._benchmarked(session)
        if failed.any():
            notes.append(f"{failed.sum():,} pairs of responses lack a figure on one side, and are left out of it.")
        examples = [
            Example(
                as_text(as_messages(old["prompt"])),
                [("Before", old["response"] or ""), ("After", new["response"] or "")],
            )
            for old, new in zip(*(side.to_pylist()[:: self.samples][:5] for side in sides), strict=True)
        ]
        return evaluation_report(measures, int(prompt.max()) + 1, self.reward, notes, examples, int(failed.sum()))

    def _benchmarked(self, session: Session) -> Measures:
        if not self.benchmarks:
            return {}
        # A task's own file may change, and its rows are cached by what `content` holds.
        files = {name: Path(name).absolute() for name in self.benchmarks if Path(name).is_file()}
        names = [json.dumps(str(files.get(name, name))) for name in self.benchmarks]
        contents = [files[name].read_bytes() if name in files else b"" for name in self.benchmarks]
        work, found = pa.table({"prompt": names, "content": contents}), []
        for step in self._generations(None):
            model = Model.find(step.model, step.engine_options)
            setup = Setup.choose(model, "log_probs", session.gpus, "lm-evaluation-harness loads it")
            task = Benchmarking([setup], self.benchmark_limit)
            found.append(pa.concat_tables(compute(task, [work], self.open_cache(task), session)).to_pylist())
        measures = {}
        for name, before, after in zip(self.benchmarks, *found, strict=True):
            if error := before["error"] or after["error"]:
                raise TareError(f"The benchmark {name} failed: {error}")
            paired = mean_of(100 * (np.array(after["scores"]) - before["scores"])) if before["scores"] else None
            measures[f"{name} ({before['metric']}, %)"] = {
                "change": paired or exactly(100 * (after["value"] - before["value"])),
                **{stage: exactly(100 * own["value"]) for stage, own in zip(_STAGES, (before, after), strict=True)},
            }
        return measures
