"""A checked table that waits on local disk, so that steps can pass over it in bounded memory."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from tare.errors import TareError, listing
from tare.files import write_failure
from tare.tables.canonical import Reads, make_canonical
from tare.tables.conversations import MESSAGES, as_messages
from tare.tables.names import LENGTHS, REWARDS, SIDES, put
from tare.tables.origin import Origin
from tare.tables.overlap import ahead
from tare.tables.records import as_text
from tare.tables.shapes import Kind, has_column, kind_of
from tare.tables.sources import read_sources

_ALL_OR_NONE = ("prompt", "prompt_id", *SIDES, *REWARDS, *LENGTHS)


class Spool:
    """Arrow tables in a scratch folder that goes when the spool does."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tare-"))
        self.parts: list[str] = []
        self.starts: list[int] = []
        self.count = self.size = 0
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def append(self, table: pa.Table) -> str:
        path = str(self.folder / f"{len(self.parts)}.arrow")
        try:
            with pa.OSFile(path, "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
        except OSError as error:
            raise write_failure(f"scratch files in {self.folder} (set TMPDIR to move them)", error) from None
        self.parts.append(path)
        self.starts.append(self.count)
        self.count += len(table)
        self.size += table.nbytes
        return path


def read_part(path: str, schema: pa.Schema | None = None, mapped: bool = False) -> pa.Table:
    with (pa.memory_map if mapped else pa.OSFile)(path) as file:
        table = pa.ipc.open_stream(file).read_all()
    if schema is None or table.schema == schema:
        return table
    return pa.table([_conform(table, field) for field in schema], schema=schema)


def take(spool: Spool, positions: np.ndarray, schema: pa.Schema | None = None) -> pa.Table:
    """Rows by position, in the order asked for."""
    part = np.searchsorted(spool.starts, positions, "right") - 1
    pieces = [
        read_part(spool.parts[p], schema, True).take(positions[part == p] - spool.starts[p]) for p in np.unique(part)
    ]
    return pa.concat_tables(pieces).take(np.argsort(np.argsort(part, kind="stable")))


def _conform(table: pa.Table, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if field.name not in table.column_names:
        return pa.nulls(len(table), field.type)
    column = table[field.name]
    if column.type == field.type:
        return column
    if field.name == "prompt" and field.type == MESSAGES:
        return pa.array(map(as_messages, column.to_pylist()), MESSAGES)
    return as_text(column.to_pylist()) if field.type == pa.string() else pa.array(column.to_pylist(), field.type)


def _common_type(name: str, types: Sequence[pa.DataType]) -> pa.DataType:
    if name == "prompt" and MESSAGES in types:
        return MESSAGES
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema({name: t}) for t in types], promote_options="permissive").field(0).type
    return pa.string()


class Rows:
    """The rows of one or more sources, in order, with one schema."""

    def __init__(
        self,
        sources: Sequence[str],
        mapping: Mapping[str, str] | None = None,
        reads: Reads = "scores",
        scorer_a_file: bool = False,
        skip: int = 0,
        limit: int | None = None,
    ) -> None:
        """With `scorer_a_file`, rows that name no reward model take their file's name for it."""
        self.label = listing(sources, 3)
        self.spool, self.skipped, seen = Spool(), skip, 0
        types: dict[str, list[pa.DataType]] = {}
        first: tuple[Origin, set[str]] | None = None
        digest = xxhash.xxh3_128()
        scorers: dict[str, str] = {}
        for raw, origin in ahead(read_sources(sources, mapping or {}, verdicts=reads == "scores")):
            table = make_canonical(raw, origin, mapping or {}, reads, seen)
            seen += len(table)
            if seen <= skip:
                continue
            table = table.slice(max(0, skip - seen + len(table)), limit and limit - self.spool.count)
            if scorer_a_file and "reward_model" not in table.column_names:
                short = Path(origin.source.removesuffix(".gz").removesuffix("/rows.parquet")).stem
                name = scorers.setdefault(origin.source, origin.source if short in scorers.values() else short)
                table = put(table, {"reward_model": pa.repeat(name, len(table))})
            needed = set(_ALL_OR_NONE).intersection(table.column_names)
            first = first or (origin, needed)
            if differing := needed ^ first[1]:
                lacking = first[0] if min(differing) in needed else origin
                raise lacking.error(0, f"there is no '{min(differing)}', though other rows have one. Read them apart.")
            for field in table.schema:
                types.setdefault(field.name, []).append(field.type)
            digest.update(Path(self.spool.append(table)).read_bytes())
            if self.spool.count == limit:
                break
        if seen and not self.spool.count:
            raise TareError(f"{self.label} has {seen:,} rows, so --skip {skip} leaves none.")
        if not self.spool.count:
            raise TareError(f"{self.label} is empty: it has no rows of data.")
        self.schema = pa.schema({name: _common_type(name, own) for name, own in types.items()})
        self.summary = f"{len(self):,} rows of {self.label}"
        self.digest = digest.hexdigest()
        self.kind: Kind = kind_of(self.schema.names)

    def __len__(self) -> int:
        return self.spool.count

    def __iter__(self) -> Iterator[pa.Table]:
        return (read_part(path, self.schema) for path in self.spool.parts)

    def table(self) -> pa.Table:
        return pa.concat_tables(self)


def require(present: Sequence[str], names: Sequence[str], label: str) -> None:
    for name in names:
        if not has_column(present, name):
            shown = f"chosen_{name}" if kind_of(present) == "pairs" and name != "prompt" else name
            theirs = [column for column in present if column != "row_id"]
            raise TareError(
                f"{label} has no '{shown}' column; it has {listing(theirs, 30)}. Name the right one with "
                f"--columns {shown}=NAME" + (", or add rewards with `tare score`." if name == "reward" else ".")
            )
