"""A calibrated reward for verl, which loads this module as `pkg://tare.integrations.verl`."""

from collections.abc import Mapping
from typing import Any

from tare.errors import TareError
from tare.integrations.client import ask
from tare.tables.conversations import parse_prompt

_PROMPT_KEYS = ("prompt", "raw_prompt", "question")


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any = None,
    extra_info: Mapping[str, Any] | None = None,
    url: str = "http://127.0.0.1:5000",
    **_: Any,
) -> dict[str, float]:
    """verl calls this for one response at a time from many workers, so the `tare serve` at `url` batches them."""
    prompt = next((own for key in _PROMPT_KEYS if (own := (extra_info or {}).get(key)) is not None), None)
    if prompt is None:
        raise TareError(f"verl passes no prompt to a reward. Put it in each row's extra_info, as '{_PROMPT_KEYS[0]}'.")
    [row] = ask(url, [(parse_prompt(prompt if isinstance(prompt, str) else list(prompt)), solution_str)])
    if row["error"]:  # verl has no way to leave a response out, and any number would be trained on.
        raise TareError(f"A response of {data_source} could not be scored: {row['error']}.")
    return {"score": row["calibrated_reward"], "raw_reward": row["reward"], "length": row["length"]}
