"""The settings of a calibrator."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tare.options import Names, Options

Method = Literal["auto", "lwr", "lwr-penalty", "mean", "penalty", "none"]


class CalibratorOptions(Options):
    method: Method = "auto"
    """`auto` is `lwr` with safeguards; the others are the published methods."""
    features: Annotated[Names, Field(min_length=1)] = ["length"]  # noqa: RUF012
    """What to stop paying for: length, tokens, words, markdown, think_length or any column."""
    gamma: Annotated[float, Field(ge=0)] | Literal["auto"] = 1.0
    """How much of the estimated bias to subtract; `auto` chooses it from labels."""
    frac: Annotated[float, Field(gt=0, le=1)] | None = None
    """Share of the rows in each local fit. Default: chosen from the data, between 1/3 and 0.9."""
    iterations: Annotated[int, Field(ge=0, le=20)] = 3
    """Robust passes, which discount outlying rewards."""
    within_prompt: bool | None = None
    """Fit only on differences among answers to one prompt. Default: `auto` decides, others pool."""
    per_subset: bool = False
    """Fit a curve, and with `gamma: auto` a γ, for each subset."""
    fit_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Learn from this share of the prompts, drawn at random, and calibrate all of them."""
    alpha: Annotated[float, Field(ge=0)] = 0.001
    """The penalty for each character, in `penalty` and `lwr-penalty`."""
    near_empty: Annotated[int, Field(ge=0)] | None = None
    """`auto` lifts no answer this short over a real one. Default: 5% of the median length, at most 10."""
    clip: Annotated[float, Field(gt=0, lt=0.5)] | None = None
    """Keep a judge's probabilities this far from 0 and 1. Default: as close as the judge itself goes."""
    tokenizer: str | None = None
    """Counts the feature `tokens`. Default: the reward model's."""
    reward_model: str | None = None
    """Whose scores these are, where the table has no `reward_model` column."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds the folds and the bootstrap."""

    @model_validator(mode="after")
    def _features_suit_method(self) -> Self:
        if self.method == "penalty" and self.features != ["length"]:
            raise ValueError("'penalty' charges for length alone; use method auto or lwr for other features")
        if self.method == "mean" and len(self.features) > 1:
            raise ValueError("'mean' takes one feature; use method auto or lwr for several")
        if self.within_prompt and self.method in ("mean", "penalty"):
            raise ValueError(f"'{self.method}' has no within-prompt form; use method auto or lwr")
        return self

    def comparing_within_prompts(self) -> Self:
        """For labelling and online training, which never compare answers to different prompts."""
        undecided = self.within_prompt is None and self.method not in ("mean", "penalty")
        return self.model_copy(update={"within_prompt": True}) if undecided else self

    @property
    def measured(self) -> list[str]:
        """In name order, so that the order given cannot matter."""
        return sorted(set(self.features))
