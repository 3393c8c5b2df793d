"""What Tare adds to each of TRL's trainers: one set of arguments, its forward pass, and its checkpoints."""

import math
from typing import Any, ClassVar

import datasets
import pyarrow as pa
import torch
import transformers

from tare.engines.tokenization import Tokenization
from tare.errors import TareError
from tare.store.identity import seed_from
from tare.training import checkpoint, forward
from tare.training.guise import GuiseTerm
from tare.training.model import adapter_files, gathered, load_policy, placed_like, shard, start_from_adapter, trainable
from tare.training.plan import Files, Host, Plan

_MOMENTS = ("exp_avg", "exp_avg_sq")


class Trainer(transformers.Trainer):
    """Comes before a TRL trainer among a method's bases."""

    config: ClassVar[Any]
    train_dataset: Any

    def __init__(self, plan: Plan, examples: pa.Table, host: Host, scratch: str) -> None:
        self.plan, self.host, self.text = plan, host, Tokenization(plan.setup.model)
        self.resumed = checkpoint.loads(host.checkpoint) if host.checkpoint else None
        self.history: list[dict[str, float]] = self.resumed.history if self.resumed else []
        self.unproven: Files | None = None
        self.seeded = -1
        self.extra_metrics: dict[str, float] = {}
        settings = self.config(**_shared_settings(plan, scratch), **self.settings())
        if settings.world_size != plan.workers:
            raise RuntimeError(f"The world size is {settings.world_size}, and there are {plan.workers} workers.")
        transformers.set_seed(plan.recipe.seed)
        self.policy = load_policy(plan)
        # This tells transformers to leave the model where it is, and not to wrap it.
        self.policy.is_distributed_loading_by_transformers = plan.recipe.fsdp
        data = datasets.Dataset(datasets.table.InMemoryTable(self.arrange(examples)), fingerprint=plan.identity)
        super().__init__(
            model=self.policy, args=settings, train_dataset=data, processing_class=self.text.tokenizer, **self.parts()
        )
        start_from_adapter(self.policy, plan)
        if plan.recipe.fsdp:
            shard(self.policy, "cuda" if plan.setup.gpus else "cpu")
        self.remove_callback(transformers.PrinterCallback)
        forward.install(self.policy, plan.recipe.temperature, plan.setup.purpose == "classify")
        self.guise = plan.guise and GuiseTerm(plan.guise, self.text)

    def settings(self) -> dict[str, Any]:
        """The method's own fields of its TRL config."""
        return {}

    def parts(self) -> dict[str, Any]:
        """The method's own arguments of its TRL trainer."""
        return {}

    def arrange(self, examples: pa.Table) -> pa.Table:
        """The columns that the TRL trainer's collator reads."""
        return examples

    def own_files(self) -> Files:
        """State of the method's own, kept in each checkpoint."""
        return {}

    def prepare(self) -> None:
        """Work to do before the first step."""

    @property
    def beta_or_default(self) -> float | None:
        return self.plan.method.beta if self.plan.recipe.beta is None else self.plan.recipe.beta

    def run(self) -> None:
        self.prepare()
        if self.resumed:
            self._set_weights(self.resumed)
            state = transformers.TrainerState(
                global_step=len(self.history), logging_steps=1, train_batch_size=self._train_batch_size
            )
            state.save_to_json(f"{self.args.output_dir}/trainer_state.json")
        self.train(self.args.output_dir if self.resumed else None)
        if not all(gathered(weight).isfinite().all() for weight in trainable(self.policy).values()):
            raise self._diverged("A weight", self.state.global_step)
        files = {f"adapter/{name}": content for name, content in self.adapter().items()}
        self._send("result", files | {name: own for name, own in self.own_files().items() if name.endswith(".json")})

    def adapter(self) -> Files:
        marks = self.plan.guise.record() if self.plan.guise else {}
        return adapter_files(self.policy, self.plan, self.text.template) | marks

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> torch.Tensor:
        recipe, step, rank = self.plan.recipe, self.state.global_step, self.args.process_index
        if self.seeded == step:
            return super().training_step(model, inputs, num_items_in_batch)
        # Randomness that depends on the step alone lets a resumed run go on exactly.
        self.seeded = step
        transformers.set_seed(seed_from(recipe.seed, step, rank) % 2**32)
        if not self.guise:
            return super().training_step(model, inputs, num_items_in_batch)
        with self.accelerator.no_sync(model):  # The method's own backward pass averages these gradients too.
            draws = [seed_from(recipe.seed, step, n) for n in range(recipe.guise_batch)][rank :: self.plan.workers]
            term = self.guise(model.train(), self.policy, draws)
            (weighted := recipe.guise_share * term * len(draws) * self.plan.workers / recipe.guise_batch).backward()
        self.extra_metrics["guise_loss"] = self.accelerator.gather(term.detach()[None]).mean().item()
        return super().training_step(model, inputs, num_items_in_batch) + weighted.detach()

    def _maybe_log_save_evaluate(self, *arguments: Any, **keywords: Any) -> None:
        super()._maybe_log_save_evaluate(*arguments, **keywords)
        if (step := self.state.global_step) == len(self.history):
            return
        logged = self.state.log_history.pop() | self.extra_metrics | {"world_size": self.args.world_size}
        for name, words in (("loss", "The loss"), ("grad_norm", "The gradient")):
            if not math.isfinite(logged[name]):
                raise self._diverged(words, step)
        # Weights count as good once the step after them has given a finite loss.
        if self.unproven:
            self._send("checkpoint", self.unproven)
        self.history.append({k: v for k, v in logged.items() if v is not None and math.isfinite(v)})
        self._send("metrics", self.history[-1])
        self.unproven = self._checkpoint() if step % self.plan.recipe.checkpoint_every == 0 else None

    def _diverged(self, what: str, step: int) -> TareError:
        return checkpoint.Diverged(f"{what} is NaN or infinite at step {step}, so training stopped.")

    def _send(self, kind: str, content: object) -> None:
        if self.args.process_index == 0:
            self.host.send(kind, content)

    def _checkpoint(self) -> Files:
        arrays: dict[str, Any] = {}
        for name, weight in trainable(self.policy).items():
            moments = {part: own for part, own in self.optimizer.state[weight].items() if part in _MOMENTS}
            arrays |= {f"{part}/{name}": gathered(own).numpy() for part, own in {"weight": weight, **moments}.items()}
        own = self.own_files()
        state = checkpoint.Checkpoint(self.plan.identity, self.history, arrays, own)
        readable = {name: content for name, content in own.items() if name.endswith(".json")}
        return self.adapter() | readable | {checkpoint.STATE: state.dumps()}

    @torch.no_grad()
    def _set_weights(self, saved: checkpoint.Checkpoint) -> None:
        for name, weight in trainable(self.policy).items():
            weight.copy_(placed_like(weight, torch.tensor(saved.arrays[f"weight/{name}"])))

    def _load_from_checkpoint(self, *_: Any) -> None:
        """The weights are in place already."""

    def _load_optimizer_and_scheduler(self, _folder: str) -> None:
        """transformers keeps these as pickles, so Tare keeps its own."""
        assert self.resumed
        step, state = len(self.history), self.optimizer.state_dict()
        names = {weight: name for name, weight in trainable(self.policy).items()}
        for index, weight in enumerate(weight for group in self.optimizer.param_groups for weight in group["params"]):
            stored = {part: self.resumed.arrays.get(f"{part}/{names[weight]}") for part in _MOMENTS}
            if stored["exp_avg"] is not None:
                moments = {part: placed_like(weight, torch.tensor(own)) for part, own in stored.items()}
                state["state"][index] = moments | {"step": torch.tensor(float(step))}
        self.optimizer.load_state_dict(state)
        for _ in range(step):
            self.lr_scheduler.step()

    def _send_telemetry(self) -> None:
        """TRL would report the run to the Hugging Face Hub."""


def _shared_settings(plan: Plan, scratch: str) -> dict[str, Any]:
    recipe, (size, passes) = plan.recipe, plan.passes
    return {
        "output_dir": scratch,
        "use_cpu": not plan.setup.gpus,  # Without it, each CPU worker would train a copy of its own.
        "bf16": False,  # The frozen weights have the chosen dtype, and the adapter stays in float32.
        "per_device_train_batch_size": size,
        "gradient_accumulation_steps": passes,
        "gradient_checkpointing": bool(plan.setup.gpus) if recipe.recompute is None else recipe.recompute,
        "max_steps": plan.steps,
        "learning_rate": recipe.learning_rate or plan.method.learning_rate,
        "lr_scheduler_type": recipe.schedule,
        "warmup_steps": recipe.warmup_steps,
        "seed": recipe.seed,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,  # It would report a NaN loss as the mean of the earlier ones.
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
        "remove_unused_columns": False,
        "dataloader_pin_memory": bool(plan.setup.gpus),
        "ddp_find_unused_parameters": False,
        "ddp_broadcast_buffers": False,
    }
