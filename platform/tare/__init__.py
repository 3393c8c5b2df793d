"""Tare weighs what an answer is worth without its packaging."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tare.calibration.calibrator import Calibrator
    from tare.calibration.lowess import lowess
    from tare.engines.custom import CustomScorer
    from tare.errors import CalibrationWarning, TareError
    from tare.evaluation.leaderboard import leaderboard
    from tare.integrations.trl import RewardFunction
    from tare.jobs.api import (
        bench,
        calibrate,
        evaluate,
        generate,
        label,
        probe,
        rank,
        retention,
        run,
        score,
        sweep,
        train,
        translate,
    )

# Each name loads on first use, which keeps `import tare` and `tare --help` quick.
_HOMES = {
    "Calibrator": "tare.calibration.calibrator",
    "lowess": "tare.calibration.lowess",
    "leaderboard": "tare.evaluation.leaderboard",
    "CalibrationWarning": "tare.errors",
    "TareError": "tare.errors",
    "RewardFunction": "tare.integrations.trl",
    "CustomScorer": "tare.engines.custom",
    **dict.fromkeys(("generate", "score", "calibrate", "bench", "rank", "probe", "run", "sweep"), "tare.jobs.api"),
    **dict.fromkeys(("label", "translate", "train", "evaluate", "retention"), "tare.jobs.api"),
}
__all__ = [
    "CalibrationWarning",
    "Calibrator",
    "CustomScorer",
    "RewardFunction",
    "TareError",
    "bench",
    "calibrate",
    "evaluate",
    "generate",
    "label",
    "leaderboard",
    "lowess",
    "probe",
    "rank",
    "retention",
    "run",
    "score",
    "sweep",
    "train",
    "translate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tare' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
