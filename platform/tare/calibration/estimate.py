"""Each method's estimate of b(c) from one batch of scored responses."""

from dataclasses import replace

import numpy as np

from tare.calibration import safeguards
from tare.calibration.additive import Additive
from tare.calibration.bandwidth import choose_frac
from tare.calibration.correction import Correction
from tare.calibration.empty_answers import near_empty_limit
from tare.calibration.groups import contrasts, in_company
from tare.calibration.lowess import collapse, fit_distinct
from tare.calibration.neighbourhood import neighbourhood_mean
from tare.calibration.options import CalibratorOptions
from tare.calibration.sample import Categories, Sample
from tare.calibration.terms import Curve, Term
from tare.errors import TareError, TooFewRows

FEWEST_ROWS = 10
_AUTO_TOLERANCE = 1e-4  # Of the rewards' standard deviation: far below the curve's own uncertainty.


def estimate(sample: Sample, options: CalibratorOptions) -> Correction:
    correction = Correction(
        options.method,
        int(sample.learn.sum()),
        gamma=1.0 if options.gamma == "auto" else options.gamma,
        alpha=options.alpha if options.method in ("penalty", "lwr-penalty") else 0.0,
    )
    if options.method in ("none", "penalty"):
        return correction
    _check_enough(sample)
    if options.method == "auto":
        return _auto(sample, options, correction)
    rows = fitted_rows(sample, correction)
    if options.method == "mean":
        [(name, values)] = rows.features.items()
        if isinstance(values, Categories):
            raise TareError(f"'mean' needs a numeric feature, and '{name}' holds categories. Use method auto.")
        curve, support = neighbourhood_mean(values, rows.reward, rows.group)
        return with_terms(replace(correction, support=support), 0.0, {name: curve}, rows)
    settings = replace(correction, iterations=options.iterations, within_prompt=bool(options.within_prompt))
    return _lwr(rows, options, settings)


def _check_enough(sample: Sample) -> None:
    if (count := int(sample.learn.sum())) < FEWEST_ROWS:
        others = f"; {len(sample) - count} more failed, were truncated or were left out" if count < len(sample) else ""
        raise TooFewRows(
            f"Too few rows: a curve needs at least {FEWEST_ROWS} scored responses, and there are {count}{others}. "
            "Add rows, or apply a saved calibrator with --using."
        )
    if sample.kind == "judgments" and sample.clip is not None:
        size = np.abs(sample.reward[sample.learn])
        if ((size < 1e-9) | (size > -np.log(sample.clip) - 1e-3)).all():
            raise TareError(
                "Every verdict is a plain win, loss or tie, so there is no logit to calibrate. "
                "Use a judge that gives probabilities, or method none."
            )


def fitted_rows(sample: Sample, correction: Correction) -> Sample:
    """The rows that a curve is learned from, with any fixed penalty already taken off."""
    rows = sample[sample.learn]
    if correction.alpha:
        rows = replace(rows, reward=rows.reward - correction.penalty(rows))
    if correction.near_empty is not None:
        kept = ~(safeguards.far_outliers(rows) | correction.is_empty(rows) | correction.is_empty(rows, baseline=True))
        rows = rows[kept] if kept.sum() >= FEWEST_ROWS else rows
    return rows


def _auto(sample: Sample, options: CalibratorOptions, correction: Correction) -> Correction:
    limit = near_empty_limit(sample[sample.learn]) if options.near_empty is None else options.near_empty
    correction = replace(correction, near_empty=limit, within_prompt=bool(options.within_prompt))
    rows, notes = fitted_rows(sample, correction), []
    # With categories alone there is no curve to protect, and what the user wants gone is the gap between means.
    only_categories = all(isinstance(values, Categories) for values in rows.features.values())
    if coarse := safeguards.is_coarse(rows.reward):
        notes.append("The rewards take few values, so the robust passes were skipped.")
    correction = _lwr(
        rows, options, replace(correction, iterations=0 if coarse or only_categories else options.iterations)
    )
    # A judge's verdict is already a difference, so a prompt has no arbitrary offset.
    undecided = options.within_prompt is None and sample.kind != "judgments"
    if undecided and safeguards.adds_bias_within_prompts(rows, correction.parts(rows)[1]):
        notes.append("A pooled curve would have added bias within prompts, so it was fitted within prompts.")
        correction = _lwr(rows, options, replace(correction, within_prompt=True))
    scopes = [True] if correction.within_prompt else [False, True]
    if not only_categories and not any(safeguards.shows_bias(rows, within) for within in scopes):
        notes.append("No feature explains more of the reward than chance would, so nothing was subtracted.")
        return replace(correction, level=0.0, terms={}, notes=tuple(notes))
    tolerance = _AUTO_TOLERANCE * float(rows.reward.std())
    terms = {n: t.thinned(tolerance) if isinstance(t, Curve) else t for n, t in correction.terms.items()}
    return with_terms(replace(correction, notes=tuple(notes)), correction.level, terms, rows)


def comparable(rows: Sample, within_prompt: bool) -> Sample:
    """The rows in prompt order, and for a within-prompt fit only those with another to compare."""
    if within_prompt:
        if (count := contrasts(rows.group)) < FEWEST_ROWS:
            raise TooFewRows(
                f"A within-prompt fit needs prompts with several responses, and only {count} responses share a "
                "prompt with an earlier one. Add a 'prompt' or 'prompt_id' column, or leave out --within-prompt."
            )
        rows = rows[in_company(rows.group)]
    rows = rows[np.lexsort((rows.group, rows.prompt))]
    return replace(rows, group=np.cumsum(np.diff(rows.group, prepend=rows.group[0]) != 0))


def _lwr(rows: Sample, options: CalibratorOptions, correction: Correction) -> Correction:
    frac = options.frac or correction.frac or choose_frac(rows)
    [(name, values), *others] = rows.features.items()
    if others or correction.within_prompt or isinstance(values, Categories):
        rows = comparable(rows, correction.within_prompt)
        model = Additive.of(rows.features, rows.reward, rows.group if correction.within_prompt else None, frac)
        level, terms = model.fit(correction.iterations)
    else:
        distinct, index, counts = collapse(values)
        fitted = fit_distinct(distinct, index, counts, rows.reward, frac, correction.iterations)
        level, terms = 0.0, {name: Curve(distinct, fitted).thinned(0)}
    return with_terms(replace(correction, frac=frac, rows=len(rows)), level, terms, rows)


def with_terms(correction: Correction, level: float, terms: dict[str, Term], rows: Sample) -> Correction:
    if rows.kind == "judgments":  # Equal features need no correction.
        level = -sum(float(term(np.zeros(1))[0]) for term in terms.values())
    return replace(correction, level=level, terms=terms)
