"""The training methods. Light to import, so that options and checks need no torch."""

from dataclasses import dataclass
from typing import Literal

Name = Literal["sft", "dpo", "orpo", "rloo", "grpo", "reward", "guise"]


@dataclass(frozen=True)
class Method:
    trainer: str  # A class in tare.training, as module:Class.
    learns_from: Literal["responses", "pairs", "prompts"]
    learning_rate: float
    beta: float | None = None

    @property
    def online(self) -> bool:
        return self.learns_from == "prompts"


METHODS: dict[str, Method] = {
    "sft": Method("offline:Sft", "responses", 2e-4),
    "dpo": Method("offline:Dpo", "pairs", 2e-5, beta=0.1),
    "orpo": Method("offline:Orpo", "pairs", 1e-4, beta=0.1),
    "reward": Method("offline:Reward", "pairs", 1e-4),
    "rloo": Method("online:Rloo", "prompts", 2e-5, beta=0.05),
    "grpo": Method("online:Grpo", "prompts", 2e-5, beta=0.04),
    "guise": Method("offline:Guise", "responses", 1.2e-3),
}
