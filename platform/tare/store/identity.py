"""Content hashes, which decide whether earlier results may be used again."""

import json
from typing import Any

import pyarrow as pa
import xxhash

KEY = "key"


def fingerprint(settings: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(settings, sort_keys=True).encode())


def seed_from(*parts: Any) -> int:
    return int(fingerprint(parts)[:15], 16)


def with_keys(work: pa.Table) -> pa.Table:
    """Add a key that hashes every column of each row."""
    rows = zip(*(column.to_pylist() for column in work.columns), strict=True)
    keys = [xxhash.xxh3_128_digest(ascii(row).encode()) for row in rows]
    return work.append_column(KEY, pa.array(keys, pa.binary(16)))
