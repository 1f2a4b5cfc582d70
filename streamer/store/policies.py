"""The policy that the workers run. Every command and server that uses the store follows it."""

import logging

from sqlalchemy import Connection, func, select

from streamer.settings import PolicySettings
from streamer.store.database import Database
from streamer.store.messages import numbering
from streamer.store.schema import counters

log = logging.getLogger("streamer.store")


def adopt(db: Database, policy: PolicySettings) -> None:
    """A worker that starts makes its policy everyone's."""
    with db.write() as connection:
        if (earlier := stored(connection)) and earlier != policy:
            log.warning("all workers now run this one's policy: %s", differences(policy, earlier))
        # Silence starts with the next message: earlier ones may have been deleted unheard.
        start = func.coalesce(counters.c.silence_seq, numbering.last(connection))
        silence = {"silence_seq": None if policy.silence_hours is None else start}
        connection.execute(counters.update().values(policy=policy.model_dump_json(), **silence))


def stored(connection: Connection) -> PolicySettings | None:
    """None until a worker has run."""
    policy = connection.scalar(select(counters.c.policy))
    return None if policy is None else PolicySettings.model_validate_json(policy)


def differences(policy: PolicySettings, other: PolicySettings) -> str:
    """The settings in which the first differs, with its values."""
    values = policy.model_dump()
    differing = (key for key, was in other if getattr(policy, key) != was)
    return ", ".join(f"policy.{key} = {values[key]}" for key in differing)
