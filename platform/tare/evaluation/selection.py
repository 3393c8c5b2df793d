"""Pick each prompt's best and worst sample."""

import numpy as np


def extremes(group: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each group's highest and lowest value, by group. Of equals the earlier wins; NaN never does."""
    scored = np.flatnonzero(~np.isnan(values))

    def first(sign: int) -> np.ndarray:
        order = scored[np.lexsort((sign * values[scored], group[scored]))]
        return order[np.diff(group[order], prepend=-1) != 0]

    return first(-1), first(1)
