"""How many messages and labels the store holds."""

from sqlalchemy import Connection, func, select

from streamer.store.labels import log
from streamer.store.labels.precedence import STANDS
from streamer.store.schema import labels, messages, waiting


def counts(connection: Connection) -> tuple[int, dict[str, int]]:
    count = select(func.count())
    queries = {
        "seed": count.where(log.IS_OWN_SEED, STANDS),
        "starter": count.where(log.IS_STARTER, STANDS),
        "feedback": count.where(log.IS_FEEDBACK, STANDS),
        "undone": count.where(labels.c.undone),
        "waiting": count.select_from(waiting),
    }
    found = {kind: connection.execute(each).scalar_one() for kind, each in queries.items()}
    return connection.execute(count.select_from(messages)).scalar_one(), found
