import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from streamer.errors import UsageError
from streamer.store import migrate, schema, tables
from streamer.store.database import Database
from streamer.store.store import NoStore, Store, store_url


def definitions(connection):
    """What Alembic's comparison passes over: the order of columns, keys, and partial indexes.

    Defaults are left out. A migration needs them to add a column, and a new store has none.
    """
    found = inspect(connection)
    return {
        name: (
            [(c["name"], str(c["type"]), c["nullable"]) for c in columns],
            found.get_pk_constraint(name)["constrained_columns"],
            found.get_table_options(name),
            sorted(
                (index["name"], {k: str(v) for k, v in index.get("dialect_options", {}).items()})
                for index in found.get_indexes(name)
            ),
        )
        for (_, name), columns in found.get_multi_columns().items()
    }


def test_the_migrations_make_exactly_the_schema(open_released):
    rig = open_released("streamer.db")
    with rig.store.db.write() as connection:
        assert migrate.version_of(connection) == schema.VERSION
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        migrated = definitions(connection)
        tables.metadata.drop_all(connection)
        tables.metadata.create_all(connection)
        assert definitions(connection) == migrated


@pytest.mark.parametrize(
    ("version", "said"),
    [(int(schema.VERSION) + 1, "upgrade Streamer"), ("ae1027a6acf", "another program's")],
)
def test_a_schema_that_is_newer_or_not_ours_is_refused(rig, version, said):
    with rig.store.db.write() as connection:
        connection.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{version}'")
    with pytest.raises(UsageError, match=said):
        Store(rig.settings)


def test_another_programs_table_is_left_alone(settings):
    settings.state.mkdir()
    db = Database(store_url(settings))
    with db.write() as connection:
        connection.exec_driver_sql("CREATE TABLE messages (body TEXT)")
    with pytest.raises(NoStore):
        Store(settings, create=False)
    with pytest.raises(UsageError, match="another program's table, messages"):
        Store(settings)
    with db.read() as connection:
        assert inspect(connection).get_table_names() == ["messages"]
    db.close()
