"""The step `score`."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from tare.engines.generating import check_generates
from tare.engines.judging import Judging
from tare.engines.options import check_endpoint
from tare.engines.scorers import Scorer
from tare.engines.scoring import Scoring
from tare.engines.setup import Model, Setup
from tare.engines.task import packed_prompts
from tare.jobs.compute import Follower, ModelOptions, compute
from tare.jobs.ensemble import Ensemble
from tare.jobs.session import Session
from tare.jobs.step import TableStep
from tare.jobs.verdicts import Matches
from tare.options import Names
from tare.report.content import Report
from tare.report.rows import Tally, scoring_report
from tare.store.identity import with_keys
from tare.store.run_folder import RunFolder
from tare.tables.canonical import Reads
from tare.tables.names import ABOUT_A_SCORE, SIDES, put, set_aside
from tare.tables.rows import Rows, require
from tare.tables.shapes import kind_of, restack, unstack
from tare.tables.values import identifiers, texts


class Score(ModelOptions, TableStep):
    """Score each response with reward models, or have an LLM judge it."""

    command: ClassVar[str] = "score"
    reads: ClassVar[Reads] = "texts"
    paths: ClassVar[tuple[str, ...]] = ("input", "reward", "reference", "judge", "adapter", "chat_template")

    reward: Names = []  # noqa: RUF012
    """A reward model: a Hub name, name@revision or a folder. Several make an ensemble."""
    scorer: str = "auto"
    """classifier, cross-encoder, implicit, armorm, internlm2, eurus, grm or module:Class."""
    reference: str | None = None
    """The model that a DPO policy was trained from, for its implicit reward."""
    positive_label: str | None = None
    """The label that means a good answer, in a classifier that has several."""
    scales: list[tuple[float, float]] = []  # noqa: RUF012
    """Each ensemble member's mean and deviation, from an earlier summary. Default: those of these rows."""
    plant: float | None = None
    """Add this times ln(1 + length/100) to each reward: a known bias, for testing a calibration."""
    judge: str | None = None
    """An LLM that compares answers in pairs, in place of a reward model."""
    endpoint: str | None = None
    """The OpenAI-compatible URL that serves the judge. Its key comes from TARE_API_KEY."""
    baseline: str | None = None
    """The model whose answers the judge compares all others with."""

    @model_validator(mode="after")
    def _one_way_to_score(self) -> Self:
        if bool(self.reward) == bool(self.judge):
            raise ValueError("Name either a reward model (--reward) or a judge (--judge)")
        if (self.endpoint or self.baseline) and not self.judge:
            raise ValueError("--endpoint and --baseline go with --judge")
        if self.plant and self.judge:
            raise ValueError("--plant goes with --reward")
        check_endpoint(self.endpoint)
        if len(self.reward) > 1 and (self.reference or self.adapter):
            raise ValueError("--reference and --adapter go with one reward model, not an ensemble")
        if self.scales and (len(self.reward) < 2 or len(self.scales) != len(self.reward)):
            raise ValueError("--scales needs one mean and deviation for each member of an ensemble")
        return self

    @classmethod
    def for_each(cls, settings: dict[str, Any], folder: RunFolder | None) -> list[Self]:
        """For a step that scores on its own account: one scoring a reward model, in folders below its own."""
        return [
            cls.parse(settings | {"reward": name, "out": folder and str(folder / f"score-{number}"), "overwrite": True})
            for number, name in enumerate(settings["reward"], 1)
        ]

    def check_columns(self, names: Sequence[str], label: str) -> list[str]:
        require(names, ["prompt", "response"], label)
        written = ["reward", "length", "truncated", "error"]
        if kind_of(names) == "pairs":
            written = [f"{side}_{name}" for side in SIDES for name in written]
        elif self.judge:
            Matches.check(names, label, self.baseline)
            written = ["win_probability", "baseline", "baseline_response", "baseline_length", *written[1:]]
        return [*(name for name in names if name not in ABOUT_A_SCORE), "reward_model", *written]

    def sources(self) -> dict[str, Any]:
        return {"models": [s.identity() for s in self._scorers()] + [j.identity() for j in self._judges()]}

    def unchecked(self) -> list[str]:
        return ["that the endpoint answers"] if self.endpoint else super().unchecked()

    def _scorers(self) -> list[Scorer]:
        return [
            Scorer.find(name, self.engine_options, self.scorer, self.reference, self.positive_label)
            for name in self.reward
        ]

    def _judges(self) -> list[Model]:
        if not self.judge or self.endpoint:
            return []
        check_generates(model := Model.find(self.judge, self.engine_options))
        return [model]

    def _tasks(self, session: Session) -> list[Scoring]:
        return [Scoring(scorer.setups(session.gpus), scorer) for scorer in self._scorers()]

    def follower(self, session: Session) -> Follower | None:
        """Lets the step before this one have its responses scored as they are written."""
        if len(self.reward) != 1 or self.columns:
            return None
        [task] = self._tasks(session)
        return task, self.open_cache(task), _work_from_generated

    def run(self, rows: Rows, folder: RunFolder, session: Session) -> Report:
        if self.judge:
            setups = [Setup.choose(model, "log_probs", session.gpus) for model in self._judges()]
            judging, matches = Judging(setups, self.judge, self.endpoint), Matches(rows, self.baseline)
            judged = compute(judging, map(matches.work, rows), self.open_cache(judging), session)
            name, facts, notes = setups[0].model.name if setups else self.judge, judged.facts, judged.notes
            results: Iterator[pa.Table] = map(matches.columns, rows, judged)
        else:
            tasks = self._tasks(session)
            members = [compute(task, map(_work, rows), self.open_cache(task), session) for task in tasks]
            name, facts, results = tasks[0].scorer.name, members[0].facts, iter(members[0])
            notes = [note for member in members for note in member.notes]
            if len(members) > 1:
                ensemble = Ensemble([task.scorer.name for task in tasks], members, self.scales)
                name, facts, results = ensemble.name, ensemble.facts, iter(ensemble)
        if self.plant:
            name, results = f"{name} with {self.plant:g} planted", (_planted(own, self.plant) for own in results)
        tally, value = Tally(), "win_probability" if self.judge and rows.kind != "pairs" else "reward"
        folder.write_rows(_joined(batch, own, name, value, tally) for batch, own in zip(rows, results, strict=True))
        return scoring_report(name, tally, value, facts, notes)


def _work(batch: pa.Table) -> pa.Table:
    responses = unstack(batch, ["prompt", "response"])
    return pa.table({"prompt": packed_prompts(responses["prompt"]), "response": texts(responses["response"])})


def _planted(results: pa.Table, size: float) -> pa.Table:
    bias = pc.multiply(pc.log1p(pc.divide(results["length"], 100.0)), size)
    return put(results, {"reward": pc.add(results["reward"], bias)})


def _work_from_generated(results: pa.Table) -> pa.Table:
    return with_keys(results.select(["prompt", "response"]))


def _joined(batch: pa.Table, results: pa.Table, name: str, value: str, tally: Tally) -> pa.Table:
    columns = {column: results[column] for column in results.column_names}
    if kind_of(batch.column_names) != "pairs" and "error" in batch.column_names:
        # A row that never got a response keeps the reason why.
        earlier = pc.if_else(pc.is_null(batch["response"]), texts(identifiers(batch["error"])), None)
        columns["error"], batch = pc.coalesce(earlier, columns["error"]), batch.drop_columns(["error"])
    tally.add(columns["error"], value=columns[value], length=columns["length"], truncated=columns["truncated"])
    fresh = put(set_aside(batch, ABOUT_A_SCORE), {"reward_model": pa.repeat(name, len(batch))})
    return restack(fresh, columns)
