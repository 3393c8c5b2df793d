"""The report of `tare label`."""

import numpy as np

from tare.calibration.sample import Sample
from tare.evaluation.change import mean_of
from tare.report.content import Figure, Plot, Report, Series, Table, interval


def label_report(
    select: str,
    rule: str,
    picks: dict[str, tuple[np.ndarray, np.ndarray]],
    sample: Sample,
    left_out: int,
    notes: list[str],
) -> Report:
    length, rules = sample.length, {}
    assert length is not None
    for name, (best, worst) in picks.items():
        if len(best):
            gaps = length[best] - length[worst]
            rules[name] = {
                "prompts": len(best),
                "chosen_length": float(length[best].mean()),
                "rejected_length": float(length[worst].mean()),
                "length_gap": mean_of(gaps),
                "chosen_longer": float(100 * (gaps > 0).mean()),
                "same_choice_as_raw": float(100 * np.isin(best, picks["raw"][0]).mean()),
            }
    count, gaps = rules[rule]["prompts"], {name: own["length_gap"] for name, own in rules.items()}
    finding = (
        f"{count:,} {'pairs' if select == 'pairs' else 'best responses'} by the {rule} reward. The length gap from "
        f"worst to best is {gaps[rule]['value']:+,.0f} characters"
    )
    finding += f", against {gaps['raw']['value']:+,.0f} by the raw reward." if rule != "raw" and "raw" in gaps else "."
    rows = [
        [
            name + " (written)" * (name == rule),
            *(own[key] for key in ("chosen_length", "rejected_length")),
            gaps[name]["value"],
            interval(gaps[name]["ci_low"], gaps[name]["ci_high"], 1),
            *(own[key] for key in ("chosen_longer", "same_choice_as_raw")),
        ]
        for name, own in rules.items()
    ]
    columns = ["reward", "chosen", "rejected", "gap", "95% interval", "chosen longer, %", "same choice as raw, %"]
    value, low, high = ([gap[key] for gap in gaps.values()] for key in ("value", "ci_low", "ci_high"))
    bars = Series("bars", value, list(gaps), colour="calibrated", low=low, high=high)
    figure = Figure(
        "What each reward would teach about length.", [Plot("Chosen minus rejected", "characters", "", [bars])]
    )
    failed, cut = int(np.isnan(sample.reward).sum()), int(sample.truncated[np.concatenate(picks[rule])].sum())
    notes = [*notes, *[f"{failed:,} samples had no score, and could not be picked."] * bool(failed)]
    notes += [f"The reward model read {cut:,} of the picked responses only in part."] * bool(cut)
    facts = {"rule": rule, "written": count, "left_out": left_out, "rules": rules}
    table = Table("Mean length in characters", columns, rows, digits=1)
    return Report(finding, facts, [table], [figure], notes, failed=failed)
