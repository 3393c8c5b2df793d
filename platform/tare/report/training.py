"""The report of a training run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tare.report.content import Colour, Figure, Plot, Report, Series, Table

History = Sequence[dict[str, float]]
# The metrics that a reader wants, under the names that TRL and Tare log them by.
_SHOWN = {
    "loss": "loss",
    "guise_loss": "guise term",
    "rewards/accuracies": "pair accuracy",
    "accuracy": "pair accuracy",
    "mean_token_accuracy": "token accuracy",
    "raw_reward": "raw reward",
    "reward": "calibrated reward",
    "held_out_reward": "held-out reward",
    "length": "length",
    "capped": "share at the token cap",
    "kl": "KL a token",
    "sampler_gap": "sampler's gap a token",
}
_STALE_SAMPLER = 0.1


def _shown(metrics: dict[str, float]) -> dict[str, str]:
    # An online loss is near 0 by construction, and DPO's token accuracy says nothing of its objective.
    hidden = {"loss"} if "raw_reward" in metrics else {"mean_token_accuracy"} if "rewards/margins" in metrics else ()
    return {key: words for key, words in _SHOWN.items() if key in metrics and key not in hidden}


def live_metrics(metrics: dict[str, float]) -> str:
    return ", ".join(f"{words} {metrics[key]:.3g}" for key, words in list(_shown(metrics).items())[:4])


def _values(history: History, key: str) -> np.ndarray:
    return np.array([metrics.get(key, np.nan) for metrics in history])


def _plot(history: History, x_key: str, title: str, keys: dict[str, Colour]) -> Plot:
    """Each step as a point, under a line through the means of ten stretches of steps."""
    x, series = _values(history, x_key), []
    for key, colour in keys.items():
        y = _values(history, key)
        across, up = ([np.nanmean(part) for part in np.array_split(own, min(10, len(own)))] for own in (x, y))
        series.append(Series("points", x, y, colour="neutral" if len(keys) == 1 else colour))
        series.append(Series("line", across, up, _SHOWN[key] if len(keys) > 1 else "", colour))
    return Plot(title.capitalize(), "step" if x_key == "step" else "KL from the reference, nats a token", "", series)


def _figures(history: History, shown: dict[str, str]) -> list[Figure]:
    if "raw_reward" not in shown:
        panels = [_plot(history, "step", words, {key: "calibrated"}) for key, words in shown.items()]
        return [Figure("Each step's batch, before the model learned from it.", panels)]
    figures = []
    captions = {
        "kl": "Against KL. A training reward that climbs while the held-out one falls is over-optimisation.",
        "step": "The same, by step.",
    }
    for x_key in (key for key in captions if key in history[0]):
        panels = [_plot(history, x_key, "training reward", {"raw_reward": "raw", "reward": "calibrated"})]
        others = (key for key in ("held_out_reward", "length") if key in shown)
        panels += [_plot(history, x_key, shown[key], {key: "calibrated"}) for key in others]
        figures.append(Figure(captions[x_key], panels))
    return figures


def training_report(method: str, history: History, facts: dict[str, Any], notes: list[str]) -> Report:
    shown, stretch = _shown(history[0]), max(1, len(history) // 10)
    ends = {
        key: [float(np.nanmean(_values(part, key))) for part in (history[:stretch], history[-stretch:])]
        for key in shown
    }
    main = "raw_reward" if "raw_reward" in shown else "loss"  # Each refit centres the calibrated one on 0.
    finding = (
        f"After {len(history):,} steps of {method} on {facts['model']}, the {shown[main]} went from "
        f"{ends[main][0]:.3f} to {ends[main][1]:.3f}"
    )
    finding += (
        " and the length from {:,.0f} to {:,.0f} characters.".format(*ends["length"]) if "length" in ends else "."
    )
    failed, cut = (int(np.nansum(_values(history, key))) for key in ("failed_rewards", "truncated_rewards"))
    notes = [*notes, *[f"{failed:,} rewards failed, and took no part in any baseline or update."] * bool(failed)]
    notes += [f"The reward model read {cut:,} samples only in part; they were kept out of the fit."] * bool(cut)
    if ends.get("sampler_gap", [0])[-1] > _STALE_SAMPLER:
        notes.append("The sampler's log-probabilities are far from the trainer's, so the samples were off policy.")
    facts = facts | {
        "method": method,
        "steps": len(history),
        "world_size": int(history[-1]["world_size"]),
        "first": {key: own[0] for key, own in ends.items()},
        "last": {key: own[1] for key, own in ends.items()},
    }
    rows = [[shown[key], *own] for key, own in ends.items()]
    note = f"Means over the first and last {stretch} steps, on the training data. metrics.csv has every step."
    table = Table("Training", ["figure", "at the start", "at the end"], rows, note, digits=3)
    return Report(finding, facts, [table], _figures(history, shown), notes, failed=failed)
