"""Where a training run happens: on Ray Train's workers, or if it is light, in this process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from tare.engines.scorers import Scorer
from tare.engines.scoring import Scoring
from tare.engines.setup import Setup
from tare.engines.task import is_light
from tare.jobs.session import Session
from tare.training.examples import Examples
from tare.training.plan import Host, Plan
from tare.training.run import train

if TYPE_CHECKING:
    from tare.distributed.crew import Crew

_SHARED_GPU = 0.3  # Of a GPU's memory, for vLLM beside a worker.
_TOKENS_A_GUISE_CONTEXT = 100


def _is_light(plan: Plan, examples: Examples) -> bool:
    recipe = plan.recipe
    if plan.workers > 1 or plan.method.online or recipe.fsdp:
        return False
    read = recipe.batch_size * examples.mean_tokens + bool(plan.guise) * recipe.guise_batch * _TOKENS_A_GUISE_CONTEXT
    # The backward pass and the reference each cost about as much as the forward pass.
    return is_light([plan.setup], 3 * plan.steps * read)


@dataclass(frozen=True)
class Placed:
    plan: Plan
    examples: Examples
    scorers: Mapping[str, Scorer]
    sampler: Setup | None
    crew: "Crew | None" = None

    def on(self, session: Session, copies: int) -> Self:
        """`copies` is the number of actors for each reward model."""
        if not session.uses_cluster and _is_light(self.plan, self.examples):
            return self
        from tare.distributed.crew import plan_crew

        helpers = len(self.scorers) * copies + bool(self.sampler)
        return replace(
            self, crew=plan_crew(session.cluster, self.plan.workers, bool(self.plan.setup.gpus), helpers, copies)
        )

    def describe(self) -> str:
        plan, crew, where = self.plan, self.crew, "this process"
        if crew:
            each = "a GPU" if crew.gpus else f"{crew.cpus} CPU{'s' * (crew.cpus > 1)}"
            where = f"{crew.workers} worker{'s' * (crew.workers > 1)} with {each}"
        weights = "4-bit" if plan.recipe.qlora else plan.setup.dtype
        sampling = f", sampling with {'vLLM' if self.sampler else 'transformers'}" if plan.method.online else ""
        return (
            f"{plan.steps:,} steps of {plan.recipe.method} on {plan.rows:,} rows: "
            f"{where}, {'sharded ' * plan.recipe.fsdp}{weights} weights{sampling}."
        )

    def run(self, session: Session, checkpoint: bytes | None, take: Callable[[str, Any], None]) -> None:
        table, sampler = self.examples.table, self.sampler
        if not self.crew:
            train(self.plan, table, Host(take, checkpoint))
            return
        from tare.distributed.training import run_training

        tasks = {role: Scoring(scorer.setups(session.gpus), scorer) for role, scorer in self.scorers.items()}
        if sampler and 0 < self.crew.helper_gpus < 1:
            sampler = replace(sampler, device_share=_SHARED_GPU)
        for message in run_training(session.cluster, self.crew, self.plan, table, checkpoint, tasks, sampler):
            take(*message)
