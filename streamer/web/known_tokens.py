"""The tokens in use, so that a request need not ask the store for its own."""

import asyncio
import time

from anyio import to_thread

from streamer.store.review import tokens
from streamer.store.review.tokens import TRUSTED_SECONDS, Token
from streamer.store.store import Store


class KnownTokens:
    """For the event loop's thread alone. A secret that is no token's is not kept."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # By secret: when the store was asked, and its answer, which all requests share.
        self._asked: dict[str, tuple[float, asyncio.Task[Token | None]]] = {}

    async def of_secret(self, secret: str) -> Token | None:
        now, asked = time.monotonic(), self._asked.get(secret := secret.strip())
        if asked is None or now - asked[0] >= TRUSTED_SECONDS:
            asked = self._asked[secret] = now, asyncio.create_task(self._ask(secret))
        return await asyncio.shield(asked[1])

    async def _ask(self, secret: str) -> Token | None:
        token = None
        try:
            token = await to_thread.run_sync(tokens.of_secret, self._store, secret)
        finally:
            if token is None:
                self._asked.pop(secret, None)
        return token
