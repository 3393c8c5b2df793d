"""The step `generate`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PositiveInt

from tare.engines.generating import Generating, check_generates
from tare.engines.options import Sampling
from tare.engines.setup import Model, Setup
from tare.engines.task import packed_prompts
from tare.jobs.compute import Computed, ModelOptions, compute
from tare.jobs.score import Score
from tare.jobs.session import Session
from tare.jobs.step import Portion, TableStep
from tare.report.content import Example, Report
from tare.report.rows import Tally, generation_report
from tare.store.identity import fingerprint
from tare.store.run_folder import RunFolder
from tare.tables.canonical import Reads
from tare.tables.conversations import as_messages, as_text
from tare.tables.names import ABOUT_A_RESPONSE, put, set_aside
from tare.tables.rows import Rows, require

_WRITTEN = ("row_id", "sample_id", "model", "response", "finish_reason", "truncated", "error")


class Generate(Sampling, Portion, ModelOptions, TableStep):
    """Sample responses to each prompt."""

    command: ClassVar[str] = "generate"
    reads: ClassVar[Reads] = "prompts"
    paths: ClassVar[tuple[str, ...]] = ("input", "model", "adapter", "chat_template")

    model: str
    """The language model: a Hub name, name@revision or a folder."""
    samples: PositiveInt = 1
    """Responses for each prompt."""

    def check_columns(self, names: Sequence[str], label: str) -> list[str]:
        require(names, ["prompt"], label)
        return [*(name for name in names if name not in ABOUT_A_RESPONSE), *_WRITTEN]

    def sources(self) -> dict[str, Any]:
        return {"model": self._model().identity()}

    def _model(self) -> Model:
        model = Model.find(self.model, self.engine_options)
        check_generates(model)
        return model

    def run(self, rows: Rows, folder: RunFolder, session: Session) -> Report:
        model = self._model()
        sampling = Sampling.parse(self.model_dump(include=set(Sampling.model_fields)))
        task = Generating([Setup.choose(model, "generate", session.gpus)], sampling)
        follower = session.next_step.follower(session) if isinstance(session.next_step, Score) else None
        computed = compute(task, self._work(rows), self.open_cache(task), session, follower)
        tally = Tally()
        folder.write_rows(self._joined(rows, computed, model.name, tally))
        return generation_report(model.name, tally, computed.facts, computed.notes)

    def _repeated(self, rows: Rows) -> Iterator[pa.Table]:
        step = max(1, 4096 // self.samples)
        for batch in rows:
            for start in range(0, len(batch), step):
                yield batch.take(np.arange(start, min(start + step, len(batch))).repeat(self.samples))

    def _work(self, rows: Rows) -> Iterator[pa.Table]:
        drawn: Counter[str] = Counter()  # A prompt that the input repeats gets new samples, not copies.
        for batch in self._repeated(rows):
            prompts, draws = packed_prompts(batch["prompt"]), []
            for prompt in map(fingerprint, prompts.to_pylist()):
                draws.append(drawn[prompt])
                drawn[prompt] += 1
            yield pa.table({"prompt": prompts, "draw": draws})

    def _joined(self, rows: Rows, computed: Computed, model: str, tally: Tally) -> Iterator[pa.Table]:
        for batch, results in zip(self._repeated(rows), computed, strict=True):
            count = np.arange(tally.rows, tally.rows + len(batch))
            ids = {"row_id": count, "sample_id": count % self.samples, "model": pa.repeat(model, len(batch))}
            lengths, capped = (pc.utf8_length(results["response"]), pc.equal(results["finish_reason"], "length"))
            tally.add(results["error"], length=lengths, capped=capped, truncated=results["truncated"])
            for row in range(0, len(batch), self.samples)[: tally.wants_examples]:
                answers = [
                    (f"Sample {n}", r or "")
                    for n, r in enumerate(results["response"][row : row + min(2, self.samples)].to_pylist())
                ]
                tally.examples.append(Example(as_text(as_messages(batch["prompt"][row].as_py())), answers))
            kept = set_aside(batch, {*ABOUT_A_RESPONSE, *_WRITTEN})
            yield put(
                kept,
                {name: pa.array(v) for name, v in ids.items()} | {name: results[name] for name in results.column_names},
            )
