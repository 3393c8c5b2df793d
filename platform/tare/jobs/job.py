"""Job files."""

import copy
import glob
import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, model_validator

from tare.errors import TareError
from tare.files import Location
from tare.jobs.catalog import STEPS, step_class
from tare.jobs.step import Step
from tare.options import Options
from tare.store.identity import fingerprint

EARLIER = "@"  # Begins a value that names an earlier step's folder.
_LARGEST_FILE = 1 << 20


class JobOptions(Options):
    steps: Annotated[list[dict[str, dict[str, Any] | None]], Field(min_length=1)]
    """Each is one command with its options, and may have a `name`."""
    out: str | None = None
    """The folder or URI for results. Default: runs/ and the job file's name."""
    address: str | None = None
    """A Ray cluster to join. Default: RAY_ADDRESS, or else a private one on this machine."""
    cache: str | None = None
    """The folder or URI for finished rows. Default: TARE_CACHE, or else ~/.cache/tare."""
    overwrite: bool = False
    """Replace the results of steps whose settings have changed."""
    dashboard: bool = False
    """Serve the private cluster's dashboard on loopback."""
    sweep: dict[str, Any] | None = None
    """What to sweep after the steps have run."""
    matrix: dict[str, Any] | None = None
    """Settings to run the steps under, each combination once."""

    @model_validator(mode="after")
    def _one_way_to_vary(self) -> Self:
        if self.sweep is not None and self.matrix is not None:
            raise ValueError("A job has a sweep or a matrix, not both")
        return self


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, of which YAML would keep the last without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(str(key.value) for key, _ in node.value)
        for key, count in keys.items():
            if count > 1 and key != "<<":
                raise yaml.MarkedYAMLError(problem=f"'{key}' is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class Job:
    options: JobOptions
    out: Location
    steps: dict[str, Step]
    beside: Location
    changes: Mapping[str, Any]

    def earlier(self, source: str) -> str | None:
        """The step whose results `source` is, if it is a step's."""
        return next((name for name, step in self.steps.items() if source and source == step.out), None)


def load_job(path: str | Path, options: Mapping[str, Any], changes: Mapping[str, Any]) -> Job:
    """`options` override the file's own, and `changes` its steps', as in {"calibrate.gamma": 1.4}."""
    file = Location.of(path)
    if not file.is_file():
        raise TareError(f"The job file {path} does not exist. `tare init` writes some examples.")
    try:
        with file.open() as stream:
            if stream.size() > _LARGEST_FILE:
                raise TareError(f"{path} is over 1 MB, too large for a job file. Name the job, not its data.")
            document = yaml.load(stream.read(), _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise TareError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise TareError(f"{path} is not a job: it needs a list under 'steps:'.")
    try:
        job = JobOptions.parse(document | dict(options))
        out = Location.of(job.out or f"runs/{Path(file.name).stem}")
        return Job(job, out, build_steps(job, out, file.parent, changes), file.parent, changes)
    except TareError as error:
        raise TareError(f"{path}: {error}") from None


def _exists(location: Location) -> bool:
    matches = not location.scheme and glob.glob(location.path, recursive=True)  # noqa: PTH207
    return bool(matches) or location.is_file() or location.is_folder()


def located(value: str, beside: Location) -> str:
    """A path beside the job file comes before one in the current folder."""
    if Path(value).is_absolute() or not _exists(beside / value):
        return value
    return str(beside.at(posixpath.normpath(f"{beside.path}/{value}")))


def vary(job: Job, setting: Mapping[str, Any], out: Location) -> Job:
    changes = {**job.changes, **setting}
    return replace(job, steps=build_steps(job.options, out, job.beside, changes, job), changes=changes)


def as_file(job: Job) -> dict[str, Any]:
    """The job's steps as a job file that runs from any folder."""

    def portable(value: Any) -> Any:
        if isinstance(value, list):
            return [portable(each) for each in value]
        if earlier := job.earlier(value):
            return EARLIER + earlier
        is_local = isinstance(value, str) and "://" not in value and _exists(Location.of(value))
        return Location.of(value).path if is_local else value

    steps = []
    for name, step in job.steps.items():
        values = step.model_dump(mode="json", exclude_defaults=True, exclude={"out", "overwrite"})
        values |= {key: portable(values[key]) for key in step.paths if key in values}
        steps.append({step.command: {"name": name, **values}})
    return {"steps": steps}


def named_steps(job: JobOptions, changes: Mapping[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    named: dict[str, tuple[str, dict[str, Any]]] = {}
    for number, entry in enumerate(copy.deepcopy(job.steps), 1):
        if len(entry) != 1 or next(iter(entry)) not in STEPS:
            raise TareError(f"step {number} is {list(entry)}. Name one of {', '.join(STEPS)}, and indent its options.")
        [(command, values)] = entry.items()
        values = {str(key).replace("-", "_"): value for key, value in (values or {}).items()}
        name = str(values.pop("name", command))
        if name in named or name in ("sweep", "matrix") or not re.fullmatch(r"\w[\w-]*", name):
            raise TareError(f"step {number} needs a 'name' of its own, made of letters, digits, - and _.")
        named[name] = command, values
    for target, value in changes.items():
        name, _, option = target.partition(".")
        if name not in named or not option:
            raise TareError(
                f"'{target}' names no option of a step. Write STEP.OPTION; the steps are {', '.join(named)}."
            )
        named[name][1][option.replace("-", "_")] = value
    return named


def build_steps(
    job: JobOptions, out: Location, beside: Location, changes: Mapping[str, Any], base: Job | None = None
) -> dict[str, Step]:
    """With `base`, a step that is the same as there keeps its folder, and others get one named for their settings."""
    steps: dict[str, Step] = {}

    def resolve(value: Any) -> Any:
        if isinstance(value, list):
            return [resolve(each) for each in value]
        if not isinstance(value, str) or "://" in value:
            return value
        if value.startswith(EARLIER):
            if value[1:] not in steps:
                raise TareError(f"'{value}' names no earlier step.")
            return steps[value[1:]].out
        return located(value, beside)

    for name, (command, values) in named_steps(job, changes).items():
        kind = step_class(command)
        try:
            if misplaced := {"out", "address", "overwrite"}.intersection(values):
                raise TareError(f"'{misplaced.pop()}' belongs at the top of the job.")
            if steps and kind.follows:
                values.setdefault(kind.follows, EARLIER + list(steps)[-1])
            values |= {key: resolve(values[key]) for key in kind.paths if key in values}
            shared = {"cache": job.cache} if "cache" in kind.model_fields else {}
            steps[name] = kind.parse(shared | values | {"out": str(out / name), "overwrite": job.overwrite})
            if base:
                own, theirs = (
                    [s.follows and getattr(s, s.follows), s.settings()] for s in (steps[name], base.steps[name])
                )
                folder = {"out": str(out / f"{name}-{fingerprint(own)[:8]}"), "overwrite": True}
                steps[name] = base.steps[name] if own == theirs else steps[name].model_copy(update=folder)
        except TareError as error:
            raise TareError(f"step '{name}': {error}") from None
    return steps
