"""Serve the requests that come at the same time as one batch.

Most of the cost of scoring and storing is the same for a batch of any size. No request is held
back to fill a batch: one starts as soon as the last has ended and no more requests are being read.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from streamer.errors import Unavailable

MOST_ITEMS = 1000
# The turns of the event loop in which an answer is written, and the client's next request is read.
_TURNS = 4

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Request(NamedTuple, Generic[Item, Result]):
    items: Sequence[Item]
    answer: asyncio.Future[list[Result]]


class Batcher(Generic[Item, Result]):
    """For one event loop."""

    def __init__(self, serve: Callable[[list[Item]], Sequence[Result]]) -> None:
        """`serve` runs on a thread, and gives a result for each item. If it raises, it must have
        had no effect."""
        self._serve = serve
        self._waiting: deque[_Request[Item, Result]] = deque()
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, items: Sequence[Item]) -> list[Result]:
        self._waiting.append(request := _Request[Item, Result](items, asyncio.Future()))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._serve_all())
        return await request.answer

    async def _serve_all(self) -> None:
        while self._waiting:
            await self._answer(await self._next_batch())

    async def _next_batch(self) -> list[_Request[Item, Result]]:
        batch, size, quiet = [], 0, 0
        while size < MOST_ITEMS and quiet < _TURNS:
            if self._waiting:
                batch.append(self._waiting.popleft())
                size, quiet = size + len(batch[-1].items), 0
            else:
                quiet += 1
                await asyncio.sleep(0)
        return batch

    async def _answer(self, batch: list[_Request[Item, Result]]) -> None:
        items = [item for request in batch for item in request.items]
        try:
            results = iter(await asyncio.to_thread(self._serve, items))
        except Exception as error:
            # An outage is everyone's. Anything else may be one request's fault.
            for request in batch:
                if len(batch) > 1 and not isinstance(error, Unavailable):
                    await self._answer([request])
                elif not request.answer.cancelled():
                    request.answer.set_exception(error)
            return
        for request in batch:
            own = list(islice(results, len(request.items)))
            if not request.answer.cancelled():
                request.answer.set_result(own)
