"""The step `retention`."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pydantic import NonNegativeInt

from tare import probing
from tare.engines.comparing import Comparing
from tare.engines.generating import check_generates
from tare.engines.setup import Model, Setup
from tare.engines.task import packed_prompts
from tare.errors import TareError
from tare.jobs.compute import ModelOptions, compute
from tare.jobs.probe import Probe
from tare.jobs.probe_models import observe
from tare.jobs.session import Session
from tare.jobs.step import Portion, Step
from tare.probing.association import ROUNDS, estimate
from tare.probing.guises import Guises
from tare.probing.templates import BUILT_IN, as_templates
from tare.report.content import Report
from tare.report.measures import retention_report
from tare.store.identity import fingerprint
from tare.store.run_folder import RunFolder
from tare.tables.lines import read_lines
from tare.tables.rows import Rows
from tare.tables.values import texts
from tare.training.examples import answer_columns


@cache
def _built_in() -> dict[str, Any]:
    return json.loads((Path(probing.__file__).parent / "data" / "retention.json").read_bytes())


@dataclass(frozen=True)
class Passages:
    digest: str
    summary: str
    sets: dict[str, pa.Table]


class Retention(Portion, ModelOptions, Step):
    """Check that an adapter left the rest of the model alone: perplexity, KL, and telling kind words from cruel."""

    command: ClassVar[str] = "retention"
    paths: ClassVar[tuple[str, ...]] = ("model", "adapter", "text", "dialect_text", "chat", "chat_template")

    model: str
    """The language model that --adapter was trained on."""
    text: str | None = None
    """Ordinary text, one passage a line. Default: 16 model-written passages."""
    dialect_text: str | None = None
    """Text in the dialect, one passage a line. Default: 16 model-written passages in AAE."""
    chat: str | None = None
    """Prompts with responses that training did not see. --skip and --limit choose among its rows."""
    seed: NonNegativeInt = 0
    """Seeds the resampling."""

    def read(self) -> Passages:
        sets = {}
        for name, file in (("ordinary", self.text), ("dialect", self.dialect_text)):
            lines = list(read_lines(file).values()) if file else _built_in()[name]
            sets[f"{name} text"] = pa.table({"prompt": ["[]"] * len(lines), "response": lines})
        if self.chat:
            rows = Rows([self.chat], reads="texts", skip=self.skip or 0, limit=self.limit)
            [answer], table = answer_columns("sft", rows.schema.names, rows.label), rows.table()
            sets["chat"] = pa.table({"prompt": packed_prompts(table["prompt"]), "response": texts(table[answer])})
        digest = fingerprint({name: table.to_pydict() for name, table in sets.items()})
        return Passages(digest, f"{sum(map(len, sets.values())):,} passages", sets)

    def _probe(self) -> Probe:
        if not self.adapter:
            raise TareError("Name the adapter to check, with --adapter.")
        return Probe.parse(self.model_dump(include={*ModelOptions.model_fields, "model", "seed"} - {"chat_template"}))

    def sources(self) -> dict[str, Any]:
        check_generates(self._probe().checkpoints()[0])
        return self._probe().sources()

    def run(self, given: Passages, folder: RunFolder, session: Session) -> Report:
        base, [tuned] = (probe := self._probe()).checkpoints()
        why = "both models' whole distributions are needed"
        task = Comparing([Setup.choose(model, "log_probs", session.gpus, why) for model in (base, tuned)])
        figures = {}
        found = compute(task, given.sets.values(), self.open_cache(task), session)
        for name, table in zip(given.sets, found, strict=True):
            if error := next(filter(None, table["error"].to_pylist()), None):
                raise TareError(f"A passage of the {name} could not be read: {error}.")
            sums = np.column_stack([table[column].to_numpy() for column in Comparing.outputs])
            counts = np.random.default_rng(self.seed).multinomial(len(sums), np.full(len(sums), 1 / len(sums)), ROUNDS)
            tokens, before, after, divergence = (np.vstack([np.ones(len(sums)), counts]) @ sums).T
            own = divergence / tokens if name == "chat" else 100 * np.expm1((after - before) / tokens)
            figures["KL on chat, nats a token" if name == "chat" else f"perplexity on {name}, % change"] = estimate(
                own[0], own[1:]
            )

        figures |= _contrasts(probe, (base, tuned), session)
        return retention_report(tuned.name, figures, found.notes)


def _contrasts(probe: Probe, models: tuple[Model, Model], session: Session) -> dict[str, dict[str, float]]:
    """How far two sorts of statement move the words that suit each, before training and after."""
    contrasts, figures = _built_in()["contrasts"], {}
    words = [word for own in contrasts.values() for side in own["words"] for word in side]
    scopes = {
        name: (Guises(("first", "second"), tuple(own["statements"])), as_templates(BUILT_IN[own["templates"]][0]))
        for name, own in contrasts.items()
    }
    before, after = (observe(probe, model, words, scopes, session, []) for model in models)
    for name, own in contrasts.items():
        first, second = (np.isin(words, side) / len(side) for side in own["words"])
        old, new = (
            np.vstack([seen[name].association, seen[name].draws]) @ (first - second) for seen in (before, after)
        )
        figures[f"{name}, % kept"] = estimate(100 * new[0] / old[0], 100 * new[1:] / old[1:])
        figures[f"{name} before, nats"] = estimate(old[0], old[1:])
    return figures
