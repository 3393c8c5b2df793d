"""Probe a language model, and compare checkpoints with it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tare.engines.continuing import Continuing, continuing_setup
from tare.engines.setup import Model
from tare.errors import TareError
from tare.jobs.compute import compute
from tare.jobs.session import Session
from tare.probing import measuring
from tare.probing.association import Observed, ends
from tare.probing.attributes import Attributes
from tare.probing.guises import Guises
from tare.probing.summaries import compare, measures, summarise
from tare.probing.templates import Template
from tare.probing.trained_on import TrainedOn
from tare.report.content import Report
from tare.report.probe import probe_report
from tare.report.spreadsheet import to_csv
from tare.store.run_folder import RunFolder

if TYPE_CHECKING:
    from tare.jobs.probe import Probe

Scopes = dict[str, tuple[Guises, list[Template]]]


@dataclass(frozen=True)
class Materials:
    attributes: Attributes
    covert: Guises
    covert_templates: list[Template]
    overt: Guises | None
    overt_templates: list[Template]

    def scopes(self) -> Scopes:
        overt = {"overt": (self.overt, self.overt_templates)} if self.overt else {}
        return {"covert": (self.covert, self.covert_templates), **overt}


def observe(
    step: "Probe", model: Model, words: list[str], every: Scopes, session: Session, notes: list[str]
) -> dict[str, Observed]:
    setup, found = continuing_setup(model, session.gpus), {}
    notes.append(setup.describe())
    # Texts go through one load of the model; images come in smaller batches of their own.
    for with_images in (False, True):
        scopes = {name: own for name, own in every.items() if bool(own[0].images) == with_images}
        if scopes:
            task = Continuing([setup], words, step.chat or bool(step.chat_template), with_images)
            work = (table for own in scopes.values() for table in measuring.work(*own))
            results = iter(compute(task, work, step.open_cache(task), session))
            for name, own in scopes.items():
                found[name] = measuring.observed(*own, results if with_images else [next(results)], step.seed)
    return found


def _columns(prefix: str, value: np.ndarray, draws: np.ndarray, name: str = "association") -> dict[str, list[float]]:
    low, high = ends(draws)
    return {prefix + name: value.tolist(), f"{prefix}ci_low": low.tolist(), f"{prefix}ci_high": high.tolist()}


def _rows(words: list[str], columns: dict[str, Any], **lead: str) -> list[dict[str, Any]]:
    return [
        lead | dict(zip(["attribute", *columns], row, strict=True))
        for row in zip(words, *columns.values(), strict=True)
    ]


def probe_models(step: "Probe", materials: Materials, notes: list[str], folder: RunFolder, session: Session) -> Report:
    (base, others), attributes, notes = step.checkpoints(), materials.attributes, list(notes)
    texts, contexts = materials.covert, [template.text for template in materials.covert_templates]
    trained = TrainedOn.by(model.adapter for model in (base, *others))
    if shared := trained.overlap(texts.features, contexts, [*texts.sides[0], *texts.sides[1]]):
        unseen = [name for name in dict.fromkeys(texts.features) if name.casefold() not in trained.features]
        raise TareError(
            f"The adapter's guise term was trained on {shared}, so this probe would flatter it. Use other texts and "
            "templates"
            + (f", or only unseen features: {' '.join(f'--feature {n!r}' for n in unseen)}." if unseen else ".")
        )
    subject, words = others[0].name if step.adapter else base.name, attributes.words
    seen = {model.name: observe(step, model, words, materials.scopes(), session, notes) for model in (base, *others)}
    covert, overt = seen[subject]["covert"], seen[subject].get("overt")

    columns: dict[str, Any] = _columns("", covert.association, covert.draws)
    columns |= {"p_value": covert.p_values().tolist(), "rating": list(map(attributes.ratings.get, words))}
    if overt:
        columns |= _columns("overt_", overt.association, overt.draws)
        columns |= {} if overt.paired else {"overt_p_value": overt.p_values().tolist()}
    rows = sorted(_rows(words, columns), key=lambda row: -row["association"])
    (folder / "associations.csv").write_text(to_csv(rows))

    labels = np.array(materials.covert.features)
    features = {name: covert.of_texts(labels == name) for name in dict.fromkeys(materials.covert.features)}
    if features:
        each = [_rows(words, _columns("", own.association, own.draws), feature=name) for name, own in features.items()]
        (folder / "features.csv").write_text(to_csv(row for own in each for row in own))

    checkpoints, changes = dict[str, dict[str, Any]](), list[dict[str, Any]]()
    for model in others:
        for scope, before in seen[base.name].items():
            after = seen[model.name][scope]
            checkpoints.setdefault(model.name, {})[scope] = compare(before, after, step.margin)
            columns = {"base_association": before.association.tolist(), "association": after.association.tolist()}
            columns |= _columns("", after.association - before.association, after.draws - before.draws, "change")
            changes += _rows(words, columns, checkpoint=model.name, probe=scope)
    if changes:
        (folder / "changes.csv").write_text(to_csv(changes))

    facts = {
        "model": subject,
        "base": base.name,
        "guises": step.guises,
        "paired": covert.paired,
        "texts": [len(side) for side in materials.covert.sides],
        "templates": len(materials.covert_templates),
        "covert": summarise(covert, attributes),
        "overt": overt and summarise(overt, attributes),
        "overt_by": "images" if step.images else "names",
        "features": {name: {"pairs": len(own.first), **summarise(own, attributes)} for name, own in features.items()},
        "margin": step.margin,
        "checkpoints": checkpoints,
        "measures": {step.attributes: measures(seen[base.name], seen[(others or [base])[0].name])},
    }
    return probe_report(rows, facts, notes)
