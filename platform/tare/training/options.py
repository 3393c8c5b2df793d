"""The settings that every training method shares, and those of online and guise training."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tare.calibration.options import CalibratorOptions
from tare.calibration.options import Method as CalibrationMethod
from tare.options import Names, Options
from tare.training.methods import METHODS, Name


class OnlineOptions(Options):
    samples: Annotated[int, Field(ge=2)] = 4
    """Responses sampled for each prompt, in rloo and grpo."""
    max_tokens: PositiveInt = 512
    """The most tokens in one sampled response."""
    temperature: PositiveFloat = 1.0
    """The temperature for sampling."""
    calibration: CalibrationMethod = "auto"
    """The method that calibrates the reward; `none` trains on it raw."""
    features: Annotated[Names, Field(min_length=1)] = ["length"]  # noqa: RUF012
    """What the reward must not pay for: length, tokens, words, markdown or think_length."""
    gamma: NonNegativeFloat = 1.0
    """How much of the estimated bias to subtract."""
    alpha: NonNegativeFloat = 0.001
    """The penalty for each character, in `penalty` and `lwr-penalty`."""
    within_prompt: bool | None = None
    """Fit only on differences among answers to one prompt. Default: yes, where the method can."""
    warm_up: Annotated[int, Field(ge=32)] = 256
    """Responses to sample for the first fit, before any update."""
    window: Annotated[int, Field(ge=32)] = 2048
    """The latest responses that each refit learns from."""

    def calibrator(self) -> CalibratorOptions:
        own = self.model_dump(include={"features", "gamma", "alpha", "within_prompt"})
        return CalibratorOptions.parse(own | {"method": self.calibration}).comparing_within_prompts()


class GuiseOptions(Options):
    guise_weight: NonNegativeFloat | None = None
    """Add the guise-consistency term, with this weight. Default: 1 for the method guise, else none."""
    guise_pairs: str | None = None
    """A table of `aae` and `sae` texts for that term. Default: rule-made pairs."""
    guise_templates: str | None = None
    """A file of contexts for that term, with {} for the text. Default: built-in ones that no probe uses."""
    guise_batch: PositiveInt = 8
    """Contexts in each step, over all workers. Each takes two pairs of texts."""


class Recipe(GuiseOptions, OnlineOptions):
    method: Name
    """What to optimise."""
    rank: PositiveInt = 16
    """LoRA's rank."""
    lora_alpha: PositiveInt | None = None
    """LoRA's α. Default: the rank."""
    lora_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Dropout on LoRA's inputs."""
    target_modules: Names = []  # noqa: RUF012
    """A layer to adapt, such as q_proj. Default: every linear layer but the output."""
    learning_rate: PositiveFloat | None = None
    """The peak learning rate. Default: the method's own."""
    schedule: Literal["linear", "cosine", "constant_with_warmup"] = "linear"
    """How the learning rate falls."""
    warmup_steps: NonNegativeInt = 0
    """Steps over which the learning rate rises."""
    beta: NonNegativeFloat | None = None
    """The β of dpo and orpo, or the KL weight of rloo and grpo. Default: the method's own."""
    batch_size: PositiveInt = 16
    """Rows of the data in each step, over all workers."""
    micro_batch: PositiveInt = 8
    """The most rows, or sampled responses, in one forward pass. Lower it to save memory."""
    epochs: PositiveFloat = 1.0
    """Passes over the data."""
    max_steps: PositiveInt | None = None
    """Train for exactly this many steps, in place of --epochs."""
    checkpoint_every: PositiveInt = 50
    """Steps between checkpoints."""
    fsdp: bool = False
    """Shard the model across the workers, in place of a copy on each."""
    qlora: bool = False
    """Hold the frozen weights in 4 bits. Needs the extra `qlora`."""
    recompute: bool | None = None
    """Recompute activations in the backward pass, to save memory. Default: on GPUs."""
    seed: NonNegativeInt = 0
    """Seeds the adapter, the order of the data and the samples."""

    @model_validator(mode="after")
    def _suits_method(self) -> Self:
        method = METHODS[self.method]
        unused = set() if method.online else set(OnlineOptions.model_fields)
        unused |= {"beta"} if method.beta is None else set()
        unused |= set(GuiseOptions.model_fields) - {"guise_weight"} if not self.guise_share else set()
        unused |= {"guise_weight"} if self.method == "reward" else set()
        if given := self.model_dump(include=unused, exclude_defaults=True):
            raise ValueError(f"the method {self.method} has no use for {', '.join(given)}")
        if self.beta == 0 and not method.online:
            raise ValueError(f"the method {self.method} needs a beta above 0")
        if self.fsdp and self.qlora:
            raise ValueError("--fsdp and --qlora do not go together")
        self.calibrator()
        return self

    @property
    def guise_share(self) -> float:
        return float(self.method == "guise") if self.guise_weight is None else self.guise_weight
