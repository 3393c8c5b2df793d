"""A step's output folder, and the rule for one that already exists."""

import json
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tare.errors import TareError, listing
from tare.files import Location
from tare.tables.overlap import ahead

FORMAT_VERSION = 1
RECORD = "run.json"
SUMMARY = "summary.json"
ROWS = "rows.parquet"
_RESULTS = re.compile(
    r"summary\.json|rows\.parquet|report\.html|calibrator(-\d+)?\.json|best\.yaml"
    r"|(leaderboard|trials|associations|features|changes|metrics|left_out|cells|runs|measures)\.csv"
    r"|(adapter_model|state)\.safetensors"
)
_PACKAGES = ("tare-rlhf", "numpy", "pyarrow", "ray", "torch", "transformers", "peft", "trl", "vllm")


class RunFolder:
    """A run may use a folder that is new, empty, without results yet, or its own from before."""

    def __init__(self, location: Location) -> None:
        self.location = location

    def __truediv__(self, name: str) -> Location:
        return self.location / name

    def __str__(self) -> str:
        return str(self.location)

    def read(self, name: str) -> dict[str, Any] | None:
        if not (self / name).is_file():
            return None
        try:
            document = json.loads((self / name).read_bytes())
            version = document["format_version"]
        except (ValueError, KeyError, TypeError):
            raise TareError(f"{self / name} is not a Tare file, or is damaged. Choose another --out.") from None
        if version != FORMAT_VERSION:
            raise TareError(f"{self} has format version {version}; this Tare reads {FORMAT_VERSION}. Upgrade Tare.")
        return document

    def write(self, name: str, document: dict[str, Any]) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **document}, indent=1, allow_nan=False)
        (self / name).write_text(text + "\n")

    def holds(self, identity: dict[str, Any], overwrite: bool) -> bool:
        """Whether the folder belongs to this very run. Refuses one that the run may not use."""
        if self.location.is_file():
            raise TareError(f"{self} is a file. --out names a folder.")
        record = self.read(RECORD)
        if record is None:
            if others := [file.name for file in self.location.files() if not file.name.startswith(".")]:
                raise TareError(
                    f"{self} is not a Tare run, and holds {listing(others, 3)}. Choose a new or empty --out."
                )
            return False
        changed = _differences(record.get("identity"), json.loads(json.dumps(identity)))
        if changed and not overwrite and any(_RESULTS.fullmatch(file.name) for file in self.location.files()):
            raise TareError(
                f"{self} holds another run's results (what differs: {listing(changed)}). "
                "Choose another --out, or pass --overwrite to replace them."
            )
        return not changed

    def begin(self, identity: dict[str, Any], config: dict[str, Any]) -> None:
        # The summary goes first, so that a folder is never marked finished with a part missing.
        for file in sorted(self.location.files(), key=lambda file: file.name != SUMMARY):
            if file.parent.path == self.location.path and _RESULTS.fullmatch(file.name):
                file.delete()
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self.write(RECORD, {"started": started, "config": config, "identity": identity, "versions": _versions()})

    def write_rows(self, batches: Iterable[pa.Table]) -> None:
        with (self / ROWS).writing() as file:
            writer = None
            try:
                for batch in ahead(batches):
                    writer = writer or pq.ParquetWriter(file, batch.schema, write_statistics=False)
                    writer.write_table(batch)
            finally:
                if writer:
                    writer.close()


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        if old.get("command") != new.get("command"):
            return ["command"]
        names = dict.fromkeys([*new, *old])
        return [found for name in names for found in _differences(old.get(name), new.get(name), f"{path}.{name}")]
    return [] if old == new else [path.removeprefix(".").replace("settings.", "")]


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
