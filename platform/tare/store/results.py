"""Results that arrive in any order, joined back to their rows by key."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tare.store.identity import KEY
from tare.tables.origin import BATCH_BYTES
from tare.tables.rows import Spool, take


class Results:
    """Keeps the keys in memory, and the results themselves on local disk."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._keys: list[pa.Array] = []
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0

    def add(self, results: pa.Table) -> None:
        # A copy, so that the batch's place in Ray's object store is freed.
        results = results.take(np.arange(len(results)))
        self._keys.extend(results[KEY].chunks)
        self._waiting.append(results)
        self._waiting_bytes += results.nbytes
        if self._waiting_bytes >= BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._spool.append(pa.concat_tables(self._waiting).combine_chunks())
        self._waiting, self._waiting_bytes = [], 0

    def positions(self, keys: pa.ChunkedArray) -> np.ndarray:
        """Where each key's result lies, or -1."""
        return pc.index_in(keys, pa.chunked_array(self._keys, keys.type)).fill_null(-1).to_numpy()

    def take(self, positions: np.ndarray) -> pa.Table:
        self._flush()
        return take(self._spool, positions).drop_columns([KEY])
