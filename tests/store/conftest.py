import shutil
import sqlite3
from contextlib import ExitStack, closing
from itertools import count

import pytest
from sqlalchemy import MetaData

from streamer.settings import Settings
from streamer.store.database import Database
from streamer.store.store import store_url
from tests.store.rig import VERSION_1, Rig


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    return Settings(state=tmp_path / "state", store=url)


@pytest.fixture
def open_rig(settings, tmp_path):
    """Opens the test's store, or with `other=True` a new SQLite one to compare it with."""
    numbers = count()
    with ExitStack() as stack:

        def open_rig(other=False, **retention):
            where = {"state": tmp_path / f"other-{next(numbers)}"}
            where = where if other else {"state": settings.state, "store": settings.store}
            rig = Rig(Settings(**where, retention=retention))
            stack.enter_context(rig.store)
            return rig

        yield open_rig


@pytest.fixture
def rig(open_rig):
    return open_rig()


def load_into_postgres(file, url):
    """The same rows, in the tables that 0.1 made there."""
    db, tables = Database(url), MetaData()
    with closing(sqlite3.connect(file)) as source, db.write() as connection:
        connection.exec_driver_sql((VERSION_1 / "postgres.sql").read_text())
        tables.reflect(connection)
        for name, table in tables.tables.items():
            rows = source.execute(f"SELECT * FROM {name}")
            values = [dict(zip(table.c.keys(), row, strict=True)) for row in rows]
            target = tables.tables["settled_keys"] if name == "new_keys" else table
            if values:
                connection.execute(target.insert(), values)
    db.close()


@pytest.fixture
def open_released(settings):
    """Opens a store that 0.1 wrote, after statements that leave it as that version could have."""
    with ExitStack() as stack:

        def open_released(name, *statements):
            settings.state.mkdir()
            file = shutil.copy(VERSION_1 / name, settings.state / "streamer.db")
            with closing(sqlite3.connect(file)) as database:
                database.executescript(";".join(statements))
            if settings.store:
                load_into_postgres(file, store_url(settings))
            rig = Rig(settings)
            rig.now += 1000
            stack.enter_context(rig.store)
            return rig

        yield open_released
