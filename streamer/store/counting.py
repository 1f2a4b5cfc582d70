"""How many messages and labels the store holds."""

from sqlalchemy import ColumnElement, Connection, Table, func, select

from streamer.store.labels import log
from streamer.store.labels.precedence import STANDS
from streamer.store.schema import FALLEN, labels, messages, waiting


def counts(connection: Connection) -> tuple[int, dict[str, int]]:
    """The labels that stand are found as all less those that do not, so that only indexes and
    those few rows are read."""

    def count(table: Table, *conditions: ColumnElement[bool]) -> int:
        return connection.execute(
            select(func.count()).select_from(table).where(*conditions)
        ).scalar_one()

    kinds = labels.c["seed", "starter", "undone"]
    query = select(*kinds, STANDS.label("stands"), func.count().label("rows")).where(FALLEN)
    seeds, starter = count(labels, log.IS_SEED), count(labels, log.IS_STARTER)
    found = {"seed": seeds - starter, "starter": starter, "feedback": count(labels) - seeds}
    found |= {"undone": 0, "waiting": count(waiting)}
    for row in connection.execute(query.group_by(*kinds, "stands")):
        kind = "starter" if row.starter else "seed" if row.seed else "feedback"
        found[kind] -= 0 if row.stands else row.rows
        found["undone"] += row.rows if row.undone else 0
    return count(messages), found
