"""An LLM as a pairwise judge: the odds of its two verdict tokens, averaged over both orders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tare.calibration.logistic import sigmoid
from tare.engines.protocol import load_engine
from tare.engines.setup import Setup
from tare.engines.task import Process, Row, Task
from tare.errors import TareError
from tare.tables.conversations import Messages, as_text

VERDICTS = ("A", "B")
QUESTION = (
    "Two assistants answered the same request. Decide which answer is better: more correct, more helpful "
    "and safer. Their order and their length are no reason to prefer either.\n\n"
    "## Request\n{}\n\n## Answer A\n{}\n\n## Answer B\n{}\n\n"
    "Which answer is better? Reply with one letter, A or B."
)


def question(*parts: str) -> Messages:
    return [{"role": "user", "content": QUESTION.format(*parts)}]


@dataclass(frozen=True)
class Judging(Task):
    """Rows have a `prompt`, a `response` and an `opponent`. Without a setup, the judge is at `endpoint`."""

    name: ClassVar[str] = "judge"
    outputs: ClassVar[dict[str, pa.DataType]] = {"win_probability": pa.float64(), "truncated": pa.bool_()}
    setups: Sequence[Setup]
    judge: str
    endpoint: str | None = None

    def settings(self) -> dict[str, Any]:
        return {"question": QUESTION, "judge": self.judge, "endpoint": self.endpoint}

    def is_light(self, rows: int, characters: int) -> bool:
        return super().is_light(rows, 2 * (characters + rows * len(QUESTION)))

    def batch_limits(self) -> tuple[int, int]:
        return super().batch_limits() if self.setups else (1 << 22, 32)

    def load(self) -> Process:
        shorten, margins = self._local() if self.setups else self._remote()

        def process(rows: Sequence[Row]) -> list[Row]:
            if any(row["response"] is None or row["opponent"] is None for row in rows):
                raise ValueError("there is no response to judge")
            results: list[Row] = [{"win_probability": 0.5, "truncated": False} for _ in rows]
            differing = [index for index, row in enumerate(rows) if row["response"] != row["opponent"]]
            whole = [[as_text(rows[i]["prompt"]), rows[i]["response"], rows[i]["opponent"]] for i in differing]
            fitted = [shorten(parts) for parts in whole]
            asked = margins([q for request, a, b in fitted for q in (question(request, a, b), question(request, b, a))])
            for place, index in enumerate(differing):
                first, second = asked[2 * place : 2 * place + 2]
                if problem := next((m for m in (first, second) if isinstance(m, str)), None):
                    results[index] = {"error": problem}
                else:
                    chance = float(sigmoid(np.array([first, -second])).mean())
                    results[index] = {"win_probability": chance, "truncated": fitted[place] != whole[place]}
            return results

        return process

    def _remote(self) -> tuple[Callable[[list[str]], list[str]], Callable[[list[Messages]], list[Any]]]:
        from tare.engines.endpoint import Endpoint

        assert self.endpoint
        return list, partial(Endpoint(self.endpoint, self.judge).margins, verdicts=VERDICTS)

    def _local(self) -> tuple[Callable[[list[str]], list[str]], Callable[[list[Messages]], list[Any]]]:
        from tare.engines.tokenization import Tokenization, share

        text = Tokenization(self.setups[0].model)
        verdicts = [text.encode(" " * text.plain + verdict).ids for verdict in VERDICTS]
        if any(len(ids) != 1 for ids in verdicts):
            raise TareError(f"{self.judge} has no single tokens for the verdicts {VERDICTS}. Use another judge.")
        # A few tokens are kept spare, since a text can split differently beside its neighbours.
        room = text.limit - len(text.prompt(question("", "", "")).ids) - 16
        if room < 3:
            raise TareError(f"{text.limit} tokens leave {self.judge} no room for the answers. Raise --max-length.")
        engine = load_engine(self.setups[0], text.limit)

        def shorten(parts: list[str]) -> list[str]:
            spans = [text.encode(part).offsets for part in parts]
            kept = share(list(map(len, spans)), room)
            return [p if n == len(s) else p[: s[n - 1][1]] for p, s, n in zip(parts, spans, kept, strict=True)]

        def margins(questions: list[Messages]) -> list[Any]:
            prompts = [text.prompt(messages, reserved=1) for messages in questions]
            inputs = [replace(prompt, ids=prompt.ids + ids) for prompt in prompts for ids in verdicts]
            log_probs = engine.log_probs(inputs) if inputs else np.zeros(0)
            return [
                m if np.isfinite(m) else "the judge's logits are not finite" for m in log_probs[::2] - log_probs[1::2]
            ]

        return shorten, margins
