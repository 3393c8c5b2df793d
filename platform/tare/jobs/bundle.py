"""A job with its local inputs, as one folder that runs anywhere."""

import copy
import glob
import shutil
from pathlib import Path
from typing import Any

from tare.errors import TareError
from tare.files import Location
from tare.jobs.job import EARLIER, Job, located, named_steps

MOST_BYTES = 400 << 20  # Ray keeps the folder in the head node's memory.


def bundle(job: Job, folder: Path) -> dict[str, Any]:
    """Copies the inputs into `folder`, and returns the job file that reads them there."""
    files: dict[Path, Path] = {}

    def place(path: Path) -> Path:
        """Paths below the current folder keep their names, which reports and calibrators quote."""
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else Path("outside", *path.parts[1:])

    def ship(value: Any) -> Any:
        if isinstance(value, list):
            return [ship(each) for each in value]
        if not isinstance(value, str) or "://" in value or value.startswith(EARLIER):
            return value
        path = Path(Location.of(found := located(value, job.beside)).path)
        if not (matches := [path] if path.exists() else list(map(Path, glob.glob(str(path), recursive=True)))):  # noqa: PTH207
            return value
        for file in (file for match in matches for file in (match, *match.rglob("*")) if file.is_file()):
            files[place(file)] = file
        return str(place(path)) if found.startswith(("/", "~", "..")) else found

    def ship_option(target: str, value: Any) -> Any:
        name, _, option = target.partition(".")
        return ship(value) if name in job.steps and option.replace("-", "_") in job.steps[name].paths else value

    document = copy.deepcopy(
        job.options.model_dump(include={"cache", "overwrite", "sweep", "matrix"}, exclude_defaults=True)
    )
    document["steps"] = [
        {command: {"name": name} | {key: ship_option(f"{name}.{key}", value) for key, value in values.items()}}
        for name, (command, values) in named_steps(job.options, job.changes).items()
    ]
    for section, key in (("sweep", "space"), ("matrix", "axes")):
        for axis, own in (axes := document.get(section, {}).get(key, {})).items():
            if section == "matrix" and isinstance(own, dict):
                axes[axis] = {
                    level: {t: ship_option(t, v) for t, v in (sets or {}).items()} for level, sets in own.items()
                }
            else:
                axes[axis] = ship_option(axis, own)
    if (size := sum(file.stat().st_size for file in files.values())) > MOST_BYTES:
        raise TareError(
            f"The job's local inputs take {size >> 20:,} MB, and {MOST_BYTES >> 20} MB can be sent. The largest is "
            f"{max(files.values(), key=lambda file: file.stat().st_size)}. Put it on shared storage or the Hub."
        )
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    return document
