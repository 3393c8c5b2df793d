"""The step `train`."""

from dataclasses import asdict, replace
from importlib import util
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from tare.calibration import saved
from tare.calibration.fit import Fit
from tare.engines.generating import check_generates
from tare.engines.options import EngineOptions
from tare.engines.scorers import Scorer
from tare.engines.setup import Model, Setup
from tare.engines.task import loading
from tare.errors import TareError
from tare.features.text import TEXT_FEATURES
from tare.files import Location
from tare.jobs.session import Session
from tare.jobs.step import Portion, Step
from tare.jobs.training_folder import TrainingFolder
from tare.jobs.training_place import Placed
from tare.options import Names
from tare.report.content import Report
from tare.report.terminal import tell
from tare.report.training import training_report
from tare.store.identity import fingerprint
from tare.store.run_folder import RECORD, RunFolder
from tare.tables.rows import Rows
from tare.training.examples import answer_columns, encode
from tare.training.guise_material import GuiseMaterial, read_material
from tare.training.methods import METHODS
from tare.training.options import Recipe
from tare.training.plan import HELD_OUT, REWARD, Plan, worker_share


class _Policy(Portion):
    """Kept apart so that these options come first in the help."""

    model: str
    """The language model: a Hub name, name@revision or a folder."""
    data: Annotated[Names, Field(min_length=1)]
    """A file, folder, glob, URI or Hugging Face data set to train on."""
    columns: dict[str, str] = {}  # noqa: RUF012
    """Your names for Tare's columns, as in prompt=question."""
    adapter: str | None = None
    """Go on from this adapter or run, such as SFT's. That model is then the reference."""
    reward: str | None = None
    """The reward model, for rloo and grpo."""
    scorer: str = "auto"
    """As in `tare score`."""
    reference: str | None = None
    """The model that --reward was trained from, for a DPO policy's implicit reward."""
    held_out_reward: str | None = None
    """A second reward model, which is only watched, to show over-optimisation."""
    using: str | None = None
    """Apply this saved calibrator to the reward, in place of fitting one."""
    merge: bool = False
    """Also write a whole model with the adapter merged in."""
    workers: PositiveInt = 1
    """Training processes. They share each batch, so the result does not depend on their number."""
    gpus: Annotated[int, Field(ge=0, le=1)] | None = None
    """GPUs for each worker, 0 or 1. Default: 1 if the cluster has any."""
    actors: PositiveInt = 1
    """Copies of each reward model."""
    engine: Literal["auto", "vllm", "transformers"] = "auto"
    """What samples in rloo and grpo. `auto` takes vLLM where there is a GPU and it supports the model."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """For the frozen weights. `auto` is float32 on a CPU and bfloat16 on a GPU."""
    max_length: Annotated[int, Field(ge=16)] | None = None
    """The most tokens in a row. Longer rows are left out and listed. Default: the model's context."""
    chat_template: str | None = None
    """A Jinja file, a model whose template to borrow, or `plain`. Default: the model's own."""
    trust_remote_code: bool = False
    """Run Python code that comes with the models."""
    address: str | None = None
    """A Ray cluster to join. Default: RAY_ADDRESS, or else a private one on this machine."""


class Train(_Policy, Recipe, Step):
    """Train a LoRA adapter with TRL on Ray Train."""

    command: ClassVar[str] = "train"
    follows: ClassVar[str | None] = "data"
    retries_rows: ClassVar[bool] = False
    paths: ClassVar[tuple[str, ...]] = (
        *("data", "model", "adapter", "reward", "reference", "held_out_reward", "using", "chat_template"),
        *("guise_pairs", "guise_templates"),
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if METHODS[self.method].online != bool(self.reward):
            raise ValueError("rloo and grpo need a reward model (--reward), and no other method takes one")
        if not self.reward and (self.held_out_reward or self.using or self.reference):
            raise ValueError("--held-out-reward, --using and --reference go with --reward")
        if unknown := set(self.features) - set(TEXT_FEATURES):
            raise ValueError(f"the feature '{min(unknown)}' is no count of the text ({', '.join(TEXT_FEATURES)})")
        if self.using and self.model_dump(include={"calibration", "features", "gamma", "alpha"}, exclude_defaults=True):
            raise ValueError("--using applies a calibrator as it was saved, so its settings cannot be set")
        if self.adapter and self.model_dump(include={"rank", "lora_alpha", "target_modules"}, exclude_defaults=True):
            raise ValueError("--adapter goes on with that adapter's own rank, α and layers, so they cannot be set")
        if self.guise_share and self.guise_batch < self.workers:
            raise ValueError("--guise-batch must be at least --workers")
        worker_share(self, self.workers)
        return self

    def read(self) -> Rows:
        reads: Any = "prompts" if METHODS[self.method].online else "texts"
        rows = Rows(self.data, self.columns, reads, skip=self.skip or 0, limit=self.limit)
        answer_columns(self.method, rows.schema.names, rows.label)
        return rows

    def policy(self) -> Model:
        shared = set(EngineOptions.model_fields) - {"actors"}
        check_generates(model := Model.find(self.model, EngineOptions.parse(self.model_dump(include=shared))))
        if model.adapter and (model.adapter.config.get("task_type") or "CAUSAL_LM") != "CAUSAL_LM":
            raise TareError(
                f"{model.adapter.name} is not a language model's adapter, so training cannot go on from it."
            )
        if self.qlora and not util.find_spec("bitsandbytes"):
            raise TareError("--qlora needs bitsandbytes. Install the extra `qlora`.")
        return model

    def _scorers(self) -> dict[str, Scorer]:
        options = EngineOptions(engine="transformers", gpus=self.gpus, trust_remote_code=self.trust_remote_code)
        asked = {REWARD: (self.reward, self.scorer, self.reference), HELD_OUT: (self.held_out_reward, "auto", None)}
        return {
            role: Scorer.find(name, options, kind, over, None) for role, (name, kind, over) in asked.items() if name
        }

    def _frozen(self) -> Fit | None:
        return saved.load_for(Location.of(self.using), self._scorers()[REWARD].name) if self.using else None

    def _guise(self) -> GuiseMaterial | None:
        return read_material(self.guise_pairs, self.guise_templates) if self.guise_share else None

    def sources(self) -> dict[str, Any]:
        frozen, guise = self._frozen(), self._guise()
        return {
            "model": self.policy().identity(),
            "scorers": {role: scorer.identity() for role, scorer in self._scorers().items()},
            "calibrator": frozen and fingerprint(saved.dumps(frozen)),
            "guise": guise and fingerprint(asdict(guise)),
        }

    def unchecked(self) -> list[str]:
        return [
            "that the rows fit the length limit, that the weights fit in memory, and that the cluster has the workers"
        ]

    @property
    def purpose(self) -> Literal["classify", "log_probs"]:
        return "classify" if self.method == "reward" else "log_probs"

    def plan(self, setup: Setup, rows: int, identity: str) -> Plan:
        recipe = Recipe.parse(self.model_dump(include=set(Recipe.model_fields)))
        reward = self._scorers()[REWARD].name if self.reward else None
        return Plan(setup, recipe, self.workers, rows, identity, reward, self._frozen(), self._guise())

    def run(self, rows: Rows, folder: RunFolder, session: Session) -> Report:
        with loading():
            from tare.engines.tokenization import Tokenization

        model, scorers, online = self.policy(), self._scorers(), METHODS[self.method].online
        examples = encode(rows, self, Tokenization(model))
        setup = Setup.choose(model, "generate", session.gpus) if online else None
        sampler = setup if setup and setup.engine == "vllm" else None
        if online and self.fsdp and not sampler:
            raise TareError("A sharded model cannot sample for itself. Use --engine vllm, or leave out --fsdp.")
        alone = replace(model, options=model.options.model_copy(update={"engine": "transformers"}))
        setup = Setup.choose(alone, self.purpose, session.gpus)
        plan = self.plan(setup, len(examples.table), fingerprint((folder.read(RECORD) or {})["identity"]))
        placed = Placed(plan, examples, scorers, sampler).on(session, self.actors)
        notes = [placed.describe(), *examples.notes()]
        if self.method in ("sft", "guise") and "chosen" in rows.schema.names:
            notes.append("The data has pairs, of which only the chosen answers were used.")
        if online and (spare := plan.rows % self.batch_size):
            notes.append(f"Each epoch skips {spare} prompts, drawn anew, that would not fill a batch.")
        for note in notes:
            tell(note)
        kept = TrainingFolder(folder, plan, examples.left_out)
        with kept.following() as take:
            placed.run(session, kept.checkpoint, take)
        if self.merge:
            kept.merge(alone)
        facts = {"model": model.name, "rows": plan.rows, "left_out": len(examples.left_out), **kept.facts}
        return training_report(self.method, kept.history, facts, notes)
