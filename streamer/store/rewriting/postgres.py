"""PostgreSQL's VACUUM leaves the bytes of deleted rows in their pages. Only a new file is clean."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Table, exc, inspect, text

from streamer.errors import UsageError
from streamer.store import database, locks, migrate, postgres
from streamer.store.locks import Lock
from streamer.store.rewriting.rewriter import Rewriter, repeating_delete, twin_of
from streamer.store.rewriting.steps import STEP_SECONDS, wait_while

_NOT_PERMITTED, _LOCK_TIMEOUT = "42501", "55P03"
_TRANSACTION_ID = text("SELECT CAST(pg_current_xact_id() AS text)")
# Counts the older transactions, here or on a standby. Autovacuum, which has no user, reads no text.
_OLDER_TRANSACTIONS = text(
    """SELECT count(*) FROM (
        SELECT backend_xid FROM pg_stat_activity WHERE usesysid IS NOT NULL
        UNION ALL SELECT backend_xmin FROM pg_stat_activity
            WHERE usesysid IS NOT NULL AND (datname IS NULL OR datname = current_database())
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS held (id) WHERE age(id) > age(CAST(CAST(:mark AS xid8) AS xid))"""
)
# Whether it has anything that a twin would lack: a view, a trigger, a foreign key, a publication,
# row security, grants on columns, or a tablespace.
_IS_CUSTOMISED = text(
    """SELECT relrowsecurity OR reltablespace <> 0
        OR EXISTS (SELECT FROM pg_publication_tables WHERE tablename = relname)
        OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = own.oid AND attacl IS NOT NULL)
        OR EXISTS (SELECT FROM pg_constraint WHERE contype = 'f'
            AND own.oid IN (conrelid, confrelid))
        OR EXISTS (SELECT FROM pg_depend WHERE refobjid = own.oid AND CAST(classid AS regclass)
            NOT IN ('pg_class', 'pg_constraint', 'pg_type', 'pg_attrdef'))
    FROM pg_class AS own WHERE oid = CAST(:table AS regclass)"""
)
# Statements that give the twin the table's owner, options and grants, and no others: a new table
# gets the default grants, which may have been revoked from the old one.
_MAKING_ALIKE = text(
    """WITH own AS (SELECT * FROM pg_class WHERE oid = CAST(:table AS regclass)),
        twin AS (SELECT CAST(:twin AS text) AS name),
        roles AS (SELECT oid, quote_ident(rolname) AS role FROM pg_roles UNION SELECT 0, 'PUBLIC')
    SELECT format('ALTER TABLE %I OWNER TO %s', name, CAST(relowner AS regrole)), 1 AS step
        FROM own, twin
    UNION ALL SELECT format('ALTER TABLE %I SET (%s)', name, unnest(reloptions)), 1 FROM own, twin
    UNION ALL SELECT format('REVOKE ALL ON %I FROM %s', name, role), 2
        FROM own, twin, pg_default_acl, aclexplode(defaclacl) JOIN roles ON roles.oid = grantee
        WHERE defaclobjtype = 'r' AND grantee <> relowner
    UNION ALL SELECT format('GRANT %s ON %I TO %s', privilege_type, name, role)
        || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END, 3
        FROM own, twin, aclexplode(relacl) JOIN roles ON roles.oid = grantee
    ORDER BY step"""
)
# LIKE can copy indexes, but under names that do not tell which is which.
_INDEXES = text(
    """SELECT relname AS name, indisunique, pg_get_indexdef(indexrelid) AS definition,
        (SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conindid = indexrelid) AS rule
    FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = CAST(:table AS regclass)"""
)


class PostgresRewriter(Rewriter):
    @contextmanager
    def alone(self) -> Iterator[None]:
        """A waiting query would be an older transaction, for which the other rewrite waits."""
        with self.db.write(lock=None) as connection:
            _run(connection, "SET LOCAL idle_in_transaction_session_timeout = 0")
            while not locks.take_if_free(connection, Lock.ERASURE):
                time.sleep(0.2)
            yield

    def wait_for_readers(self, seconds: float) -> None:
        """After the swap, an older snapshot would see the twin with rows missing."""
        with self.db.write(lock=None) as connection:
            mark = connection.scalar(_TRANSACTION_ID)
        wait_while(
            lambda: self.db.values(_OLDER_TRANSACTIONS.bindparams(mark=mark))[0],
            "PostgreSQL keeps the deleted rows for an older transaction or a replication slot",
            seconds,
        )

    def start_twin(self, table: Table) -> bool:
        name, twin = table.name, twin_of(table.name)
        with _locking(self.db, name, "ACCESS EXCLUSIVE") as connection:
            if connection.scalar(_IS_CUSTOMISED, {"table": name}):
                # It does what VACUUM FULL does, but inside a transaction.
                key = inspect(connection).get_pk_constraint(name)["name"]
                _run(connection, f'CLUSTER {name} USING "{key}"', f"ANALYZE {name}")
                return False
            statements = [f"CREATE TABLE {twin} (LIKE {name} INCLUDING ALL EXCLUDING INDEXES)"]
            statements += connection.scalars(_MAKING_ALIKE, {"table": name, "twin": twin})
            statements += migrate.keeping_text_out_of_statistics(table, twin)
            for index in connection.execute(_INDEXES, {"table": name}):
                own, kind = f'"{twin_of(index.name)}"', "UNIQUE " * index.indisunique
                statements.append(
                    f"ALTER TABLE {twin} ADD CONSTRAINT {own} {index.rule}"
                    if index.rule
                    else f"CREATE {kind}INDEX {own} ON {twin} USING "
                    + index.definition.partition(" USING ")[2]
                )
            # The lock keeps a row from changing after a step has read it and before it is copied.
            statements.append(
                f"""CREATE FUNCTION {twin}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    IF TG_OP <> 'INSERT' THEN
                        PERFORM pg_advisory_xact_lock_shared({Lock.COPYING});
                        {repeating_delete(table)};
                    END IF;
                    IF TG_OP <> 'DELETE' THEN INSERT INTO {twin} SELECT NEW.*; END IF;
                    RETURN NULL;
                END $$;
                CREATE TRIGGER {twin} AFTER INSERT OR UPDATE OR DELETE ON {name}
                FOR EACH ROW EXECUTE FUNCTION {twin}()"""
            )
            _run(connection, *statements)
        return True

    @contextmanager
    def copying(self) -> Iterator[Connection]:
        with self.db.write(lock=None) as connection:
            _take_in_tries(connection, locks.lock_sql(Lock.COPYING))
            yield connection

    def between_steps(self) -> None:
        """The server writes its pages out by itself."""

    def swap(self, table: Table) -> None:
        name, twin = table.name, twin_of(table.name)
        self.db.execute(text(f"ANALYZE {twin}"), lock=None)
        with _locking(self.db, f"{name}, {twin}", "ACCESS EXCLUSIVE") as connection:
            indexes = [index.name for index in connection.execute(_INDEXES, {"table": name})]
            _run(
                connection,
                f"DROP TABLE {name}; DROP FUNCTION {twin}; ALTER TABLE {twin} RENAME TO {name}",
                *(f'ALTER INDEX "{twin_of(index)}" RENAME TO "{index}"' for index in indexes),
            )

    def drop_twin(self, table: Table) -> None:
        twin = twin_of(table.name)
        if self.db.values(text(f"SELECT to_regclass('{twin}')")) != [None]:
            with _locking(self.db, f"{table.name}, {twin}", "ACCESS EXCLUSIVE") as connection:
                _run(connection, f"DROP FUNCTION {twin} CASCADE", f"DROP TABLE {twin}")

    def finish(self, seconds: float) -> None:
        """A dropped table's file is emptied as its transaction commits."""


def await_all_id_holders(db: database.Database) -> None:
    """Wait for every transaction that is storing or labelling a message."""
    if not db.is_sqlite:
        with _locking(db, "held_ids", "SHARE"):
            pass


@contextmanager
def _locking(db: database.Database, tables: str, mode: str) -> Iterator[Connection]:
    with db.write(lock=None) as connection:
        try:
            # This lock stops no writer. Autovacuum gives way to it, but only after a second.
            _run(connection, f"LOCK {tables} IN SHARE UPDATE EXCLUSIVE MODE")
            _take_in_tries(connection, f"LOCK {tables} IN {mode} MODE")
            yield connection
        except exc.ProgrammingError as error:
            if getattr(error.orig, "sqlstate", "") != _NOT_PERMITTED:
                raise
            raise UsageError(
                f"not finished: run this as the owner of the table {tables}, who must be allowed "
                "to create tables"
            ) from None


def _take_in_tries(connection: Connection, locking: str) -> None:
    """Everyone else queues behind a wait for a lock, so the waits start short. They grow, to about
    a second, for stores whose batches take longer."""
    seconds, deadline = STEP_SECONDS, time.monotonic() + database.LOCK_SECONDS
    while True:
        try:
            limit, usual = map(postgres.limiting_waits, (seconds, database.LOCK_SECONDS))
            return _run(connection, "SAVEPOINT trying", limit, locking, usual, "RELEASE trying")
        except exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", "") != _LOCK_TIMEOUT or time.monotonic() > deadline:
                raise
        _run(connection, "ROLLBACK TO trying", "RELEASE trying")
        time.sleep(seconds)
        seconds *= 1.2


def _run(connection: Connection, *statements: str) -> None:
    connection.exec_driver_sql("; ".join(statements), execution_options={"no_parameters": True})
