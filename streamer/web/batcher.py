"""Serve the requests that come at the same time as one batch.

Most of the cost of scoring and storing is the same for a batch of any size. A client that has
just been answered is likely to send again at once, so the next batch waits a little for all of
them. Otherwise they would settle into two groups that take turns. A lone client never waits.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from streamer.errors import Unavailable

MOST_ITEMS = 1000
_MOST_PAUSES, _PAUSE_SECONDS = 5, 0.001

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
        self._serve, self._thread = serve, ThreadPoolExecutor(1, "batches")
        self._waiting: deque[_Request[Item, Result]] = deque()
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, items: Sequence[Item]) -> list[Result]:
        self._waiting.append(request := _Request[Item, Result](items, asyncio.Future()))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._serve_all())
        return await request.answer

    async def _serve_all(self) -> None:
        clients = 0
        while await self._gathered(clients):
            batch, size = [], 0
            while self._waiting and size < MOST_ITEMS:
                batch.append(self._waiting.popleft())
                size += len(batch[-1].items)
            await self._answer(batch)
            clients = len(batch) + len(self._waiting)

    async def _gathered(self, clients: int) -> int:
        """Wait a little for this many requests. Returns how many there are."""
        for _ in range(_MOST_PAUSES if clients > 1 else 0):
            if len(self._waiting) >= clients:
                break
            await asyncio.sleep(_PAUSE_SECONDS)
        return len(self._waiting)

    async def _answer(self, batch: list[_Request[Item, Result]]) -> None:
        items = [item for request in batch for item in request.items]
        try:
            results = iter(await asyncio.wrap_future(self._thread.submit(self._serve, items)))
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
