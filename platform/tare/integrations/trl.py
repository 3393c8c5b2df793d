"""A calibrated reward for TRL's own GRPO and RLOO trainers."""

import warnings
from pathlib import Path
from typing import Any

import pyarrow as pa

from tare.calibration import saved
from tare.calibration.moving import MovingFit
from tare.calibration.options import CalibratorOptions
from tare.engines.task import Worker
from tare.errors import CalibrationWarning, TareError, TooFewRows
from tare.files import Location
from tare.integrations.client import ask
from tare.integrations.rewarder import Rewarder, RewardOptions, optional
from tare.tables.conversations import parse_prompt


class RewardFunction:
    """Pass this to a TRL trainer as `reward_funcs`.

    `reward` is a reward model, or the URL of a `tare serve`. With `using`, a saved calibrator is applied. Without it,
    one is refitted on the latest `window` responses of all processes. Other keywords are those of `tare.Calibrator`
    and `tare.score`.
    """

    def __init__(self, reward: str, using: str | Path | None = None, window: int = 2048, **options: Any) -> None:
        self.__name__ = "tare"  # TRL logs a reward under its function's name.
        self.url = reward if reward.startswith(("http://", "https://")) else None
        fitting = {name: options.pop(name) for name in CalibratorOptions.model_fields if name in options}
        if (self.url and (using or options or fitting)) or (using and fitting):
            raise TareError("A server or a saved calibrator has its own settings, so these cannot be set here.")
        if not self.url:
            settings = {"engine": "transformers", "reward": reward, "using": using and str(using)}
            self.rewarder = Rewarder(RewardOptions.parse(settings | options))
            self.worker = Worker(self.rewarder.task, None)
            self.moving = MovingFit(
                CalibratorOptions.parse(fitting).comparing_within_prompts(), window, self.rewarder.fit
            )

    def __call__(self, prompts: list[Any], completions: list[Any], **_: Any) -> list[float | None]:
        """A failed score is None, which TRL keeps out of its baseline."""
        texts = [own if isinstance(own, str) else own[-1]["content"] for own in completions]
        rows = list(zip(map(parse_prompt, prompts), texts, strict=True))
        if self.url:
            return [row["calibrated_reward"] for row in ask(self.url, rows)]
        from accelerate import PartialState
        from accelerate.utils import gather_object

        # One prompt's samples may lie on several processes, and all must use one curve.
        parts, rank = gather_object([self.rewarder.score(self.worker, rows)]), PartialState().process_index
        scored = pa.concat_tables(parts, promote_options="permissive")
        try:
            self.moving.learn(scored)
        except TooFewRows:
            if not self.moving.fit:
                warnings.warn("Too few responses so far to fit a curve: these rewards are raw.", CalibrationWarning, 2)
        values = self.moving.apply(scored) if self.moving.fit else scored["reward"].to_numpy()
        return list(map(optional, values[sum(map(len, parts[:rank])) :][: len(rows)]))

    def save(self, path: str | Path) -> None:
        """Write the current calibrator."""
        if self.url or not self.moving.fit:
            raise TareError("No calibrator has been fitted in this process.")
        saved.save(self.moving.fit, Location.of(path))
