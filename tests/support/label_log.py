from sqlalchemy import true

from streamer.store.labels import log


def logged(store, *condition):
    """The rows of the label log, from the oldest."""
    with store.db.read() as connection:
        return log.rows_where(connection, *condition or [true()])
