"""The errors and warnings that Tare raises on purpose."""

from collections.abc import Iterable
from itertools import islice


class TareError(ValueError):
    """A mistake that the user can mend. The message gives the cause and the fix."""


class Unreachable(TareError):
    """A hub gave no answer, so the name that was asked for may still be right."""


class TooFewRows(TareError):
    """A fit needs more responses than there are."""


class CalibrationWarning(UserWarning):
    """A calibrator is being applied to data unlike the data it was fitted on."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items for a message."""
    shown = [str(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
