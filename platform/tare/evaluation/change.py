"""What training changed, from paired responses before and after. Prompts are the unit of every interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tare.calibration.logistic import sigmoid
from tare.evaluation.length_control import at_equal_length
from tare.evaluation.marks import Z_95

Estimate = dict[str, Any]
_ROUNDS = 500


def exactly(value: float) -> Estimate:
    return {"value": float(value), "ci_low": None, "ci_high": None}


def _around(value: float, error: float, freedom: float) -> Estimate:
    reach = float(stdtrit(freedom, 0.975) * error)
    return {"value": float(value), "ci_low": float(value) - reach, "ci_high": float(value) + reach}


def mean_of(values: np.ndarray, prompt: np.ndarray | None = None) -> Estimate:
    """With Student's interval. Values that share a prompt count once, as their mean."""
    if prompt is not None:
        _, index = np.unique(prompt, return_inverse=True)
        values = np.bincount(index, values) / np.bincount(index)
    if len(values) < 2:
        return exactly(values.mean())
    return _around(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)


def share_of(marks: np.ndarray, prompt: np.ndarray) -> Estimate:
    """In percent. Wilson's interval, by prompt, has some width even where no row is marked."""
    share, pull = mean_of(marks, prompt)["value"], Z_95**2 / len(np.unique(prompt))
    centre, reach = share + pull / 2, np.sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = np.clip(100 * (centre + np.array([-reach, reach])) / (1 + pull), 0, 100).round(10).tolist()
    return {"value": 100 * share, "ci_low": low, "ci_high": high}


def win_rates(margin: np.ndarray, gap: np.ndarray, prompt: np.ndarray, seed: int) -> tuple[Estimate, Estimate]:
    """Raw and length-controlled, in percent. `margin` and `gap` are after minus before, in reward and length."""
    chance, (_, index) = sigmoid(margin), np.unique(prompt, return_inverse=True)
    prompts, weight = index.max() + 1, 1 / np.bincount(index)[index]
    counts = np.random.default_rng(seed).multinomial(prompts, np.full(prompts, 1 / prompts), _ROUNDS)
    value, *draws = (100 * at_equal_length(chance, gap, weight * own[index]) for own in (np.ones(prompts), *counts))
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return mean_of(100 * chance, prompt), {"value": value, "ci_low": low, "ci_high": high}


def over_seeds(runs: Sequence[Estimate]) -> Estimate:
    """The spread between seeds is added to a run's own uncertainty, since all runs share their prompts."""
    if len(runs) == 1:
        return runs[0]
    values = np.array([run["value"] for run in runs])
    between = values.var(ddof=1) / len(runs)
    within = np.mean([((run["ci_high"] or 0) - (run["ci_low"] or 0)) ** 2 for run in runs]) / (2 * Z_95) ** 2
    # Satterthwaite's degrees of freedom, with a run's own variance taken as known.
    freedom = (len(runs) - 1) * ((between + within) / between) ** 2 if between else np.inf
    return _around(values.mean(), np.sqrt(between + within), min(freedom, 1e6))
