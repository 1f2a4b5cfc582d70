"""Keeps workers with different stores out of one group, where each would get part of the labels.

A worker's client id names its store and the time at which it joined. The group belongs to the
store of the member that joined first. Every member sees the same ids, so they all agree.
"""

import re
import time
from contextlib import closing

from streamer.kafka.driver import load_driver
from streamer.kafka.embedded import CLUSTER_ID_PREFIX
from streamer.settings import KafkaSettings

_SUFFIX = re.compile(r"\.store-(?P<store>\w+)\.(?P<joined>\d+)$")


def with_client_id(kafka: KafkaSettings, store_id: str) -> KafkaSettings:
    """The settings for a consumer that is about to join."""
    option = "client.id" if kafka.client == "confluent" else "client_id"
    name = f"{kafka.options.get(option, 'streamer')}.store-{store_id}.{time.time_ns() // 10**6}"
    return kafka.model_copy(update={"options": kafka.options | {option: name}})


def conflict_in_group(kafka: KafkaSettings, store_id: str) -> str | None:
    """Says whose the group is, if it is another store's."""
    with closing(load_driver(kafka).Admin(kafka)) as admin:
        if admin.cluster_id().startswith(CLUSTER_ID_PREFIX):
            return None  # the embedded broker cannot describe a group
        workers = [
            (int(found["joined"]), found["store"], member.host.removeprefix("/"))
            for member in admin.members(kafka.group)
            if (found := _SUFFIX.search(member.client_id))
        ]
    _, owner, host = min(workers, default=(0, store_id, ""))
    conflict = f"a worker on {host} reads in group {kafka.group} with another store"
    return None if owner == store_id else conflict
