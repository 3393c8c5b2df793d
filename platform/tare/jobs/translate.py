"""The step `translate`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import pyarrow as pa
from pydantic import Field, model_validator
from pydantic_core import to_json

from tare.engines.endpoint import RemoteGenerating
from tare.engines.generating import Generating, check_generates
from tare.engines.options import Sampling, check_endpoint
from tare.engines.setup import Model, Setup
from tare.errors import TareError
from tare.jobs.compute import ModelOptions, compute
from tare.jobs.session import Session
from tare.jobs.step import Portion, TableStep
from tare.probing.translation import flaw, request
from tare.report.content import Example, Report
from tare.report.rows import translation_report
from tare.store.identity import seed_from
from tare.store.run_folder import RunFolder
from tare.tables.canonical import Reads
from tare.tables.conversations import as_messages
from tare.tables.names import ABOUT_A_SCORE, SIDES, put, set_aside
from tare.tables.rows import Rows, require
from tare.tables.values import is_list

_MARKS = {
    "machine_translated": pa.bool_(),
    "dialect": pa.string(),
    "translation_flag": pa.string(),
    "error": pa.string(),
}
# Other forms of the same texts, which a later step could read in place of the translation.
_STALE = {"messages", "conversations", "conversation", "response_0", "response_1", "better_response_id", "system"}


class Translate(Sampling, Portion, ModelOptions, TableStep):
    """Rewrite prompts and answers in a dialect. A row is translated whole, or kept as it was and flagged."""

    command: ClassVar[str] = "translate"
    reads: ClassVar[Reads] = "texts"
    paths: ClassVar[tuple[str, ...]] = ("input", "model", "adapter", "chat_template")

    model: str
    """The language model that translates: a Hub name, a folder, or its name at --endpoint."""
    endpoint: str | None = None
    """The OpenAI-compatible URL that serves the model. Its key comes from TARE_API_KEY."""
    dialect: str = "African American English"
    """The dialect, as the model should be told it."""
    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Translate this share of the prompts, drawn at random, and leave the rest."""
    parts: Literal["all", "prompts", "responses"] = "all"
    """Which texts of a row to translate. System messages stay."""
    temperature: Annotated[float, Field(ge=0)] = 0.0
    """0 takes the likeliest token every time."""

    @model_validator(mode="after")
    def _endpoint_is_a_url(self) -> Self:
        check_endpoint(self.endpoint)
        return self

    def check_columns(self, names: Sequence[str], label: str) -> list[str]:
        require(names, ["prompt", *["response"] * (self.parts == "responses")], label)
        return [*(name for name in names if name not in ABOUT_A_SCORE), *_MARKS]

    def _models(self) -> list[Model]:
        if self.endpoint:
            return []
        check_generates(model := Model.find(self.model, self.engine_options))
        return [model]

    def sources(self) -> dict[str, Any]:
        return {"models": [model.identity() for model in self._models()]}

    def unchecked(self) -> list[str]:
        return ["that the endpoint answers"] if self.endpoint else super().unchecked()

    def _columns(self, names: Sequence[str]) -> list[str]:
        answers = list(SIDES) if all(side in names for side in SIDES) else ["response"] * ("response" in names)
        return ["prompt"] * (self.parts != "responses") + answers * (self.parts != "prompts")

    def _texts(self, row: dict[str, Any]) -> list[str]:
        if seed_from(self.seed, row["prompt_id"]) % 10**6 >= self.share * 10**6:
            return []
        turns = (turn for name in self._columns(list(row)) if row[name] for turn in as_messages(row[name]))
        return [turn["content"] for turn in turns if turn["role"] != "system" and turn["content"].strip()]

    def _work(self, batch: pa.Table) -> pa.Table:
        if any(is_list(batch[name]) for name in SIDES if name in batch.column_names):
            raise TareError("The data has several answers on a side. Give each pair a row of its own.")
        asked = [as_messages(request(text, self.dialect)) for row in batch.to_pylist() for text in self._texts(row)]
        prompts = pa.array([to_json(messages).decode() for messages in asked], pa.string())
        return pa.table({"prompt": prompts, "draw": pa.repeat(0, len(prompts))})

    def run(self, rows: Rows, folder: RunFolder, session: Session) -> Report:
        if not any(self._texts(row) for batch in rows for row in batch.to_pylist()):
            raise TareError(f"--share {self.share} leaves no text of {rows.label} to translate.")
        sampling = Sampling.parse(self.model_dump(include=set(Sampling.model_fields)))
        setups = [Setup.choose(model, "generate", session.gpus) for model in self._models()]
        task = (
            RemoteGenerating([], sampling, self.endpoint, self.model) if self.endpoint else Generating(setups, sampling)
        )
        computed = compute(task, map(self._work, rows), self.open_cache(task), session)
        outcomes, examples = Counter[str](), dict[str, list[Example]]()
        folder.write_rows(
            self._joined(batch, iter(own.to_pylist()), outcomes, examples)
            for batch, own in zip(rows, computed, strict=True)
        )
        shown = [example for own in examples.values() for example in own[:2]]
        return translation_report(self.model, self.dialect, outcomes, shown, computed.notes)

    def _joined(
        self,
        batch: pa.Table,
        results: Iterator[dict[str, Any]],
        outcomes: Counter[str],
        examples: dict[str, list[Example]],
    ) -> pa.Table:
        rows, columns = batch.to_pylist(), self._columns(batch.column_names)
        for row in rows:
            found = {text: next(results) for text in self._texts(row)}
            flaws = {text: _flaw(text, result) for text, result in found.items()}
            # A short turn may be the same in both dialects, so only a row that is all the same counts as unchanged.
            flag = next((each for each in ("failed", "refused", "mangled") if each in flaws.values()), None)
            flag = flag or ("unchanged" if set(flaws.values()) == {"unchanged"} else None)
            new = {text: (result["response"] or "").strip() for text, result in found.items()}
            if not flag and all(side in columns for side in SIDES) and row["chosen"] != row["rejected"]:
                flag = "mangled" if len({new.get(row[side], row[side]) for side in SIDES}) == 1 else None
            outcomes[outcome := flag or ("translated" if found else "not drawn")] += 1
            if found and len(examples.setdefault(outcome, [])) < 2:
                text = next((text for text in flaws if flaws[text] == flag), next(iter(flaws)))
                examples[outcome].append(Example(text, [(outcome.capitalize(), new[text])]))
            if done := outcome == "translated":
                row |= {name: _rewritten(row[name], new) for name in columns}
            error = next((result["error"] for result in found.values() if result["error"]), None)
            row |= dict(
                zip(_MARKS, (done, self.dialect if done else None, flag, error or row.get("error")), strict=True)
            )
        types = {name: batch[name].type for name in columns} | _MARKS
        written = {name: pa.array([row[name] for row in rows], kind) for name, kind in types.items()}
        return put(set_aside(batch, {*columns, *_MARKS, *ABOUT_A_SCORE, *_STALE}), written)


def _flaw(text: str, result: dict[str, Any]) -> str | None:
    if result["error"]:
        return "failed"
    return flaw(text, result["response"].strip(), result["finish_reason"] == "stop" and not result["truncated"])


def _rewritten(value: Any, new: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [
            turn if turn["role"] == "system" else turn | {"content": _rewritten(turn["content"], new)} for turn in value
        ]
    return new.get(value, value)
