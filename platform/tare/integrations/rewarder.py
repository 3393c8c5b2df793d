"""A reward model in this process, and a saved calibrator over it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tare.calibration import saved
from tare.calibration.fit import Fit
from tare.calibration.sample import Sample
from tare.engines.options import EngineOptions
from tare.engines.scorers import Scorer
from tare.engines.scoring import Scoring
from tare.engines.setup import local_gpus
from tare.engines.task import Worker, packed_prompts
from tare.errors import TareError
from tare.features.measure import Measure
from tare.features.text import TEXT_FEATURES
from tare.files import Location
from tare.store.identity import with_keys
from tare.tables.conversations import Prompt, prompt_column, prompt_identity


class RewardOptions(EngineOptions):
    reward: str
    """The reward model: a Hub name, name@revision or a folder."""
    using: str | None = None
    """A saved calibrator for that model, from `tare calibrate`."""
    scorer: str = "auto"
    """As in `tare score`."""
    reference: str | None = None
    """The model that a DPO policy was trained from, for its implicit reward."""
    positive_label: str | None = None
    """The label that means a good answer, in a classifier that has several."""


class Rewarder:
    def __init__(self, options: RewardOptions) -> None:
        engine = EngineOptions.parse(options.model_dump(include=set(EngineOptions.model_fields)))
        self.scorer = Scorer.find(options.reward, engine, options.scorer, options.reference, options.positive_label)
        self.fit = _usable(saved.load_for(Location.of(options.using), self.scorer.name)) if options.using else None
        self.task = Scoring(self.scorer.setups(local_gpus()), self.scorer)

    def score(self, worker: Worker, rows: Sequence[tuple[Prompt, str]]) -> pa.Table:
        prompts, responses = zip(*rows, strict=True)
        work = pa.table(
            {"prompt": packed_prompts(prompt_column(prompts)), "response": pa.array(responses, pa.string())}
        )
        found = worker(with_keys(work))
        return pa.table(
            {name: found[name] for name in ("reward", "length", "truncated", "error")}
            | {"prompt_id": list(map(prompt_identity, prompts)), "response": work["response"]}
            | {"reward_model": pa.repeat(self.scorer.name, len(rows))}
        )

    def calibrated(self, scored: pa.Table) -> list[dict[str, Any]]:
        """These rows' values are what `tare calibrate --using` gives for a file of them alone."""
        values = scored["reward"].to_numpy()
        if self.fit:
            options = self.fit.options
            values = self.fit.apply(
                Sample.of(Measure(options.measured, options.tokenizer)(scored), "responses", options)
            )
        rows = scored.select(["reward", "length", "truncated", "error"]).to_pylist()
        return [{"calibrated_reward": optional(value), **row} for row, value in zip(rows, values, strict=True)]


def optional(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _usable(fit: Fit) -> Fit:
    columns = [name for name in fit.options.measured if name not in TEXT_FEATURES] + ["subset"] * bool(fit.subsets)
    if fit.judged or columns:
        needs = "a judge's verdicts" if fit.judged else f"the column '{columns[0]}'"
        raise TareError(
            f"This calibrator needs {needs}, and a trainer sends only texts. Fit one on counts of the text."
        )
    return fit
