"""The steps that exist. Light to import, so that `tare --help` can list them at once."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tare.jobs.step import Step

STEPS = {
    "generate": ("tare.jobs.generate:Generate", "Sample responses to prompts."),
    "score": ("tare.jobs.score:Score", "Add rewards, or a judge's verdicts."),
    "calibrate": ("tare.jobs.calibrate:Calibrate", "Fit or apply a calibrator."),
    "bench": ("tare.jobs.bench:Bench", "Measure reward models' accuracy, raw and calibrated."),
    "rank": ("tare.jobs.rank:Rank", "Rank LLMs, raw and calibrated."),
    "label": ("tare.jobs.label:Label", "Turn scored samples into preference pairs, or keep the best."),
    "translate": ("tare.jobs.translate:Translate", "Rewrite data in a dialect."),
    "train": ("tare.jobs.train:Train", "Train a LoRA adapter."),
    "evaluate": ("tare.jobs.evaluate:Evaluate", "Compare a model before and after training."),
    "retention": ("tare.jobs.retention:Retention", "Check what an adapter left as it was."),
    "probe": ("tare.jobs.probe:Probe", "Measure dialect bias in a language or reward model."),
}


def step_class(command: str) -> type["Step"]:
    return resolve_name(STEPS[command][0])
