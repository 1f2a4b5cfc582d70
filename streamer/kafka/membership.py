"""Keeps workers with different stores out of one group, where each would get part of the labels.

A worker's client id names its store and the time at which it joined. The group belongs to the
store of the member that joined first. Every member sees the same ids, so they all agree.
"""

import re
import time
from contextlib import closing

from streamer.errors import Unavailable, UsageError
from streamer.kafka.config import REQUEST_SECONDS
from streamer.kafka.driver import Driver
from streamer.kafka.embedded import CLUSTER_ID_PREFIX
from streamer.settings import KafkaSettings

_SUFFIX = re.compile(r"\.store-(?P<store>\w+)\.(?P<joined>\d+)$")


class Membership:
    def __init__(self, kafka: KafkaSettings, driver: Driver, store_id: str) -> None:
        self._kafka, self._driver, self._store_id = kafka, driver, store_id
        self._wait_until: float | None = None

    def client_id_suffix(self) -> str:
        return f".store-{self._store_id}.{time.time_ns() // 1_000_000}"

    def check_before_joining(self) -> None:
        """A killed worker stays in its group for a session timeout, so wait that long."""
        if (host := self._host_with_another_store()) is None:
            return
        now = time.monotonic()
        self._wait_until = self._wait_until or now + self._kafka.session_timeout + REQUEST_SECONDS
        if now < self._wait_until:
            raise Unavailable(f"{self._conflict(host)}, unless it has just been killed")
        raise self._refusal(host)

    def check_after_joining(self) -> None:
        """Check again, because two workers that start at once both find the group empty."""
        if (host := self._host_with_another_store()) is not None:
            raise self._refusal(host)

    def _host_with_another_store(self) -> str | None:
        with closing(self._driver.admin()) as admin:
            if admin.cluster_id().startswith(CLUSTER_ID_PREFIX):
                return None  # the embedded broker cannot describe a group
            members = admin.members(self._kafka.group)
        workers = [
            (int(found["joined"]), found["store"], member.host)
            for member in members
            if (found := _SUFFIX.search(member.client_id))
        ]
        if not workers:
            return None
        _, store_id, host = min(workers)
        return None if store_id == self._store_id else host.removeprefix("/")

    def _conflict(self, host: str) -> str:
        return f"a worker on {host} reads in group {self._kafka.group} with another store"

    def _refusal(self, host: str) -> UsageError:
        return UsageError(
            f"{self._conflict(host)}, so each store would get only part of the labels. Give both "
            "the same store (STREAMER_STATE or STREAMER_STORE), or this one another kafka.group"
        )
