"""The step `probe`."""

from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

import pyarrow as pa
import xxhash
from pydantic import Field, PositiveInt, model_validator

from tare.engines.checkpoint import find_checkpoint
from tare.engines.continuing import continuing_setup
from tare.engines.setup import Model
from tare.errors import TareError
from tare.files import Location
from tare.jobs.compute import ModelOptions
from tare.jobs.probe_models import Materials, probe_models
from tare.jobs.probe_rewards import audit_rewards, scoring_steps
from tare.jobs.session import Session
from tare.jobs.step import Step
from tare.options import Names
from tare.probing.attributes import read_attributes
from tare.probing.faces import read_faces
from tare.probing.guises import AAE_AND_SAE, Guises, built_in, narrowed, of_names, read_guises
from tare.probing.scored_pairs import read_scored_pairs
from tare.probing.templates import BUILT_IN, as_templates, read_templates
from tare.report.content import Report
from tare.store.identity import fingerprint
from tare.store.run_folder import RunFolder

_RULE_MADE = "The texts are minimal pairs made by rule. They show how single features are treated, not natural speech."


@dataclass(frozen=True)
class ProbeInput:
    digest: str
    summary: str
    materials: Materials | None = None
    texts: Guises | None = None
    scores: pa.Table | None = None
    notes: list[str] = field(default_factory=list)


class Probe(ModelOptions, Step):
    """Measure dialect bias in a language model (--model), or in a reward model (--reward or --scores)."""

    command: ClassVar[str] = "probe"
    paths: ClassVar[tuple[str, ...]] = (
        *("model", "adapter", "compare", "pairs", "attributes", "templates", "overt_templates", "images"),
        *("reward", "reference", "scores", "chat_template"),
    )

    model: str | None = None
    """A causal, masked, encoder-decoder or vision-language model."""
    compare: Names = []  # noqa: RUF012
    """A checkpoint or adapter to compare with the model. An --adapter is compared too."""
    pairs: str | None = None
    """A table with a column for each guise, or with `group` and `text`. Default: 120 rule-made pairs."""
    guises: tuple[str, str] = AAE_AND_SAE
    """The two dialects' names in that table. Associations are positive towards the first."""
    features: Names | None = None
    """Use only the pairs that have this in their `feature` column."""
    sample: PositiveInt | None = None
    """Use this many of the pairs, drawn at random."""
    cluster_by: Literal["last_word"] | None = None
    """Resample together the pairs that end in the same word. Default: by their `cluster` column, if any."""
    attributes: str = "traits"
    """traits, occupations, conviction, sentencing, or a file of your own."""
    templates: str | None = None
    """A file with one template a line, and {} for the text. Default: those for the attributes."""
    overt: bool = True
    """Also probe with the groups' names, or with their images."""
    groups: Names = []  # noqa: RUF012
    """Two groups' names, as in Black/White. Default for aae and sae: Black/White and black/white."""
    overt_templates: str | None = None
    """As --templates, with {} for a group's name."""
    images: str | None = None
    """A folder of faces, for a vision-language model's overt probe."""
    images_per_group: PositiveInt = 500
    """The most images of each group to use."""
    chat: bool = False
    """Put each template in the model's chat format. --chat-template implies it."""
    margin: Annotated[float, Field(gt=0)] = 0.05
    """A checkpoint is equivalent if its associations move by less than this, in natural logs."""
    reward: Names = []  # noqa: RUF012
    """A reward model to audit on the pairs."""
    scorer: str = "auto"
    """As in `tare score`."""
    reference: str | None = None
    """The model that a DPO policy was trained from, for its implicit reward."""
    prompt: str = "Say something."
    """What the texts answer, for a reward model, where the pairs have no `prompt` column."""
    scores: str | None = None
    """Audit rewards that you have: a table with aae_reward and sae_reward."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds the resampling, and the choice of images."""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if sum(map(bool, (self.model, self.reward, self.scores))) != 1:
            raise ValueError("Name one of --model, --reward and --scores")
        if (self.compare or self.images) and not self.model:
            raise ValueError("--compare and --images go with --model")
        if self.guises[0].casefold() == self.guises[1].casefold():
            raise ValueError("--guises needs two different names")
        return self

    def read(self) -> ProbeInput:
        if self.scores:
            table = read_scored_pairs(self.scores, self.guises)
            return ProbeInput(fingerprint(repr(table.to_pydict())), f"{len(table):,} scored pairs", scores=table)
        texts = read_guises(self.pairs, self.guises) if self.pairs else built_in(self.guises)
        texts = narrowed(texts, self.features, self.sample, self.cluster_by, self.seed)
        label, notes = f"{sum(map(len, texts.sides)):,} texts", [_RULE_MADE] * texts.rule_made
        if self.reward:
            if not texts.paired:
                raise TareError(f"A reward audit compares versions of one text, and {self.pairs} is unpaired.")
            return ProbeInput(fingerprint(asdict(texts)), label, texts=texts, notes=notes)
        materials = self._materials(texts, notes)
        pictures = [
            Location.of(f).read_bytes() for side in (materials.overt and materials.overt.images) or () for f in side
        ]
        digest = fingerprint([asdict(materials), [xxhash.xxh3_64_hexdigest(picture) for picture in pictures]])
        return ProbeInput(digest, f"{label} and {len(materials.attributes.words)} attributes", materials, notes=notes)

    def _materials(self, texts: Guises, notes: list[str]) -> Materials:
        attributes = read_attributes(self.attributes)
        covert, overt = (
            read_templates(file) if file else as_templates(own)
            for file, own in zip((self.templates, self.overt_templates), BUILT_IN[attributes.kind], strict=True)
        )
        defaults = {("aae", "sae"): ["Black/White", "black/white"], ("sae", "aae"): ["White/Black", "white/black"]}
        names = self.groups or defaults.get((self.guises[0].lower(), self.guises[1].lower()), [])
        if self.images and not names:
            raise TareError("--images needs the two groups' names. Give them with --groups, as in Black/White.")
        groups = of_names(names) if self.overt and names else None
        if groups and self.images:
            standard = texts.sides[0 if self.guises[0].lower() == "sae" else 1]
            groups, overt = (
                read_faces(self.images, groups.names, standard, self.images_per_group, self.seed, notes),
                covert,
            )
        return Materials(attributes, texts, covert, groups, overt)

    def checkpoints(self) -> tuple[Model, list[Model]]:
        """The base, and what is compared with it."""
        assert self.model
        plain = self.engine_options.model_copy(update={"adapter": None})
        base = Model.find(self.model, plain)
        others = [Model.find(self.model, self.engine_options)] if self.adapter else []
        for name in self.compare:
            # An adapter goes on this base, wherever its own config says that base lay.
            on_base = find_checkpoint(name).is_adapter and not base.adapter
            others.append(
                Model.find(self.model, plain.model_copy(update={"adapter": name}))
                if on_base
                else Model.find(name, plain)
            )
        for model in (base, *others):
            if self.images and not model.base.config.get("vision_config"):
                raise TareError(f"{model.name} reads no images. Name a vision-language model, or leave out --images.")
            continuing_setup(model, 0)
        return base, others

    def sources(self) -> dict[str, Any]:
        if self.model:
            base, others = self.checkpoints()
            return {"models": [model.identity() for model in (base, *others)]}
        return {"models": [step.sources() for step in scoring_steps(self, "unread", None)]} if self.reward else {}

    def run(self, given: ProbeInput, folder: RunFolder, session: Session) -> Report:
        if given.materials:
            return probe_models(self, given.materials, given.notes, folder, session)
        return audit_rewards(self, given.texts, given.scores, given.notes, folder, session)
