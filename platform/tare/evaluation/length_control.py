"""Length-controlled win rates in the manner of AlpacaEval 2 (Dubois et al. 2024).

For each LLM, logit p = θ + φ·tanh(length gap / its deviation) + ψ·difficulty, read at a gap of zero.
The prompts' difficulties are fitted here, and there is no pull towards AlpacaEval's gamed
baselines, so the figures are close to the official ones and not the same.
"""

from itertools import combinations_with_replacement

import numpy as np

from tare.calibration.logistic import sigmoid

_RIDGE = 1e-3
_DIFFICULTY_RIDGE = 0.25  # With few LLMs, a prompt's difficulty would otherwise just repeat their verdicts.


def length_controlled(
    model: np.ndarray, prompt: np.ndarray, chance: np.ndarray, gap: np.ndarray, models: int
) -> np.ndarray:
    def mean(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.bincount(model, values, models) / np.bincount(model, minlength=models)

    deviation = np.sqrt(np.maximum(mean(gap * gap) - mean(gap) ** 2, 1e-12))
    ones, length = np.ones(len(gap)), np.tanh(gap / deviation.take(model))
    own, difficulty, logit = np.zeros((models, 2)), np.zeros((prompt.max() + 1, 1)), np.zeros(len(gap))
    for _ in range(8):
        _newton(own, model, [ones, length], chance, logit, _RIDGE)
        _newton(difficulty, prompt, [ones], chance, logit, _DIFFICULTY_RIDGE)
    hard = difficulty[:, 0].take(prompt)
    own = np.column_stack([own, np.ones(models)])
    for _ in range(20):
        if _newton(own, model, [ones, length, hard], chance, logit, _RIDGE) < 1e-3:
            break
    return 100 * mean(sigmoid(logit - own[:, 1].take(model) * length))


def _newton(
    weights: np.ndarray,
    group: np.ndarray,
    columns: list[np.ndarray],
    chance: np.ndarray,
    logit: np.ndarray,
    ridge: float,
    counts: np.ndarray | float = 1.0,
) -> float:
    """One step of every group's logistic regression at once, in place. Returns the largest change."""
    fitted, (groups, size) = sigmoid(logit), weights.shape
    residual, variance = counts * (chance - fitted), counts * fitted * (1 - fitted)
    slope = np.column_stack([np.bincount(group, column * residual, groups) for column in columns]) - ridge * weights
    curvature = np.empty((groups, size, size))
    for a, b in combinations_with_replacement(range(size), 2):
        curvature[:, a, b] = curvature[:, b, a] = np.bincount(group, variance * columns[a] * columns[b], groups)
    step = np.linalg.solve(curvature + ridge * np.eye(size), slope[..., None])[..., 0]
    step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 2)
    weights += step
    for index, column in enumerate(columns):
        logit += step[:, index].take(group) * column
    return float(np.abs(step).max())


def at_equal_length(chance: np.ndarray, gap: np.ndarray, weight: np.ndarray) -> float:
    """One model's win probability at a gap of zero. With no other model, prompts have no difficulty to fit."""
    columns = [np.ones(len(gap)), np.tanh(gap / max(gap.std(), 1e-6))]
    own, group, logit = np.zeros((1, 2)), np.zeros(len(gap), np.intp), np.zeros(len(gap))
    for _ in range(50):
        if _newton(own, group, columns, chance, logit, _RIDGE, weight) < 1e-6:
            break
    return float(sigmoid(own)[0, 0])
