"""calibrator.json."""

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from tare.calibration.correction import Correction
from tare.calibration.drift import Sketch
from tare.calibration.fit import Fit
from tare.calibration.options import CalibratorOptions
from tare.calibration.terms import Curve, Offsets, Term
from tare.errors import TareError
from tare.files import Location

FORMAT = "tare-calibrator"
FORMAT_VERSION = 1


def save(fit: Fit, file: Location) -> None:
    file.write_text(dumps(fit))


def dumps(fit: Fit) -> str:
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "reward_model": fit.options.reward_model,
        "features": fit.options.measured,
        "judged": fit.judged,
        "options": fit.options.model_dump(exclude={"reward_model", "features"}),
        "sketches": {name: asdict(sketch) for name, sketch in fit.sketches.items()},
        "overall": _written(fit.overall),
        "subsets": {name: _written(correction) for name, correction in fit.subsets.items()},
    }
    entries = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _written(correction: Correction) -> dict[str, Any]:
    def term(term: Term) -> dict[str, Any]:
        return {"x": term.x.tolist(), "y": term.y.tolist()} if isinstance(term, Curve) else {"levels": term.by_level}

    plain = {field.name: getattr(correction, field.name) for field in fields(correction)}
    terms = {name: term(value) for name, value in plain.pop("terms").items()}
    return plain | {"support": correction.support and term(correction.support), "terms": terms}


def load_for(file: Location, reward_model: str | None) -> Fit:
    """Refuses another reward model's calibrator, whose curve is on another scale."""
    fit = load(file)
    if reward_model and fit.options.reward_model not in (None, reward_model):
        raise TareError(f"This calibrator is for {fit.options.reward_model}, not {reward_model}. Fit a new one.")
    return fit


def load(file: Location) -> Fit:
    if not file.is_file() and (file / "calibrator.json").is_file():
        file = file / "calibrator.json"
    if not file.is_file():
        raise TareError(f"There is no calibrator at {file}. `tare calibrate` writes one as calibrator.json.")
    try:
        document = json.loads(file.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if document["format_version"] != FORMAT_VERSION:
            raise TareError(
                f"{file} has format version {document['format_version']}, and this Tare reads version "
                f"{FORMAT_VERSION}. Upgrade Tare."
            )
        named = {name: document[name] for name in ("reward_model", "features")}
        return Fit(
            CalibratorOptions.model_validate(document["options"] | named),
            bool(document["judged"]),
            _correction(document["overall"], document["features"]),
            {name: _correction(stored, document["features"]) for name, stored in document["subsets"].items()},
            {name: Sketch(**stored) for name, stored in document["sketches"].items()},
        )
    except TareError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise TareError(f"{file} is not a Tare calibrator, or is damaged ({error!r:.200}). Fit it again.") from None


def _correction(stored: dict[str, Any], features: list[str]) -> Correction:
    terms = {name: _term(term) for name, term in stored["terms"].items()}
    if terms and set(terms) != set(features):
        raise ValueError("its curves do not match its features")
    _numbers([stored["gamma"], stored["level"], stored["alpha"]])
    rebuilt: dict[str, Any] = {
        "terms": terms,
        "support": stored["support"] and _term(stored["support"]),
        "notes": tuple(stored["notes"]),
    }
    return Correction(**stored | rebuilt)


def _term(stored: dict[str, Any]) -> Term:
    if "levels" in stored:
        return Offsets(dict(zip(stored["levels"], _numbers(list(stored["levels"].values())).tolist(), strict=True)))
    x, y = _numbers(stored["x"]), _numbers(stored["y"])
    if x.shape != y.shape or (np.diff(x) <= 0).any():
        raise ValueError("a curve's knots are out of order or uneven")
    return Curve(x, y)


def _numbers(values: list[float]) -> np.ndarray:
    array = np.array(values)
    if array.ndim != 1 or not len(array) or not np.isfinite(array).all():
        raise ValueError("a number is missing or not finite")
    return array.astype(float)
