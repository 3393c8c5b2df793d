"""Finished rows, stored as a run goes, under everything that could change them."""

import json
import logging
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tare.files import Location
from tare.store.identity import KEY, fingerprint
from tare.tables.origin import BATCH_BYTES

FORMAT_VERSION = 1


def local_cache() -> Location:
    return Location.of(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "tare")


def cache_root(given: str | None) -> Location:
    return Location.of(chosen) if (chosen := given or os.environ.get("TARE_CACHE")) else local_cache()


@dataclass(frozen=True)
class RowCache:
    """A folder of Parquet files, one a finished batch. Files are only ever added, so runs can share it."""

    folder: Location

    @classmethod
    def open(cls, root: Location, settings: dict[str, Any]) -> Self:
        folder = root / f"rows-v{FORMAT_VERSION}" / fingerprint(settings)
        if not (folder / "settings.json").is_file():
            described = {"format_version": FORMAT_VERSION, **settings}
            (folder / "settings.json").write_text(json.dumps(described, indent=1))
        return cls(folder)

    def add(self, results: pa.Table) -> None:
        """Failed rows are left out, so that the next run tries them again."""
        finished = results.filter(pc.is_null(results["error"]))
        if len(finished):
            with (self.folder / f"{uuid.uuid4().hex}.parquet").writing() as file:
                pq.write_table(finished, file, write_page_checksum=True)

    def find(self, keys: pa.ChunkedArray) -> Iterator[pa.Table]:
        for stored in self._stored():
            if len(wanted := stored.filter(pc.is_in(stored[KEY], keys))):
                yield wanted

    def _stored(self) -> Iterator[pa.Table]:
        tables: list[pa.Table] = []
        size = 0
        for file in self.folder.files():
            if not file.name.endswith(".parquet"):
                continue
            try:
                with file.open() as stream:
                    tables.append(pq.ParquetFile(stream, page_checksum_verification=True).read(use_threads=False))
            except (pa.ArrowException, OSError) as error:
                logging.getLogger("tare").warning("Doing the rows of %s again: it is damaged (%s).", file, error)
                continue
            size += tables[-1].nbytes
            if size >= BATCH_BYTES:
                yield pa.concat_tables(tables).combine_chunks()
                tables, size = [], 0
        if tables:
            yield pa.concat_tables(tables).combine_chunks()
