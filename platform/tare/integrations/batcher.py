"""Gather the rows of concurrent requests into batches for the model."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

_MOST_ROWS = 256


class QueueFull(Exception):
    pass


class Batcher:
    """Never waits for a batch to fill: rows gather while the model works on the last one."""

    def __init__(self, most_queued: int, copies: int) -> None:
        self.most_queued, self.copies, self.queued = most_queued, copies, 0
        self.waiting: deque[tuple[Sequence[Any], asyncio.Future[pa.Table]]] = deque()
        self.arrived = asyncio.Event()

    async def submit(self, rows: Sequence[Any]) -> pa.Table:
        if self.queued + len(rows) > self.most_queued:
            raise QueueFull
        self.queued += len(rows)
        self.waiting.append((rows, done := asyncio.get_running_loop().create_future()))
        self.arrived.set()
        return await done

    async def serve(self, score: Callable[[list[Any]], Any]) -> None:
        """One copy of the model's loop. `score` is awaited."""
        while True:
            while not self.waiting:
                self.arrived.clear()
                await self.arrived.wait()
            taken, rows, share = [], list[Any](), min(_MOST_ROWS, self.queued / self.copies)
            while self.waiting and len(rows) < share:
                taken.append(self.waiting.popleft())
                rows += taken[-1][0]
            try:
                table, start = await score(rows), 0
                for own, done in taken:
                    if not done.cancelled():
                        done.set_result(table.slice(start, len(own)))
                    start += len(own)
            except Exception as error:
                for _, done in taken:
                    if not done.done():
                        done.set_exception(error)
            self.queued -= len(rows)
