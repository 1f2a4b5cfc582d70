"""SQLite's files are deleted or swapped while a process has them open."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from streamer.errors import UsageError
from streamer.settings import Settings
from streamer.store.schema import counters
from streamer.store.store import Store
from tests.store.rig import HAM, SPAM


@pytest.fixture
def settings(tmp_path):
    return Settings(state=tmp_path / "a state?#%")


def swap_the_folder(state):
    state.rename(state.with_name("old"))
    with Store(Settings(state=state)):
        pass


def swap_the_file(state):
    with closing(sqlite3.connect(state / "streamer.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(state / "copy")])
    (state / "copy").replace(state / "streamer.db")


FAULTS = {
    "folder deleted": shutil.rmtree,
    "folder swapped": swap_the_folder,
    "file swapped": swap_the_file,
    "file deleted": lambda state: (state / "streamer.db").unlink(),
    "journal deleted": lambda state: (state / "streamer.db-wal").unlink(),
    "journal's index deleted": lambda state: (state / "streamer.db-shm").unlink(),
}
each_fault = pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)


def refused():
    return pytest.raises(UsageError, match="deleted or replaced")


@each_fault
def test_nothing_more_is_read_or_written(rig, fault):
    fault(rig.settings.state)
    with refused():
        rig.send("m", SPAM)
    with refused():
        rig.store.head()


def test_a_write_that_was_under_way_does_not_succeed(rig):
    with refused(), rig.store.db.write() as connection:
        connection.execute(counters.update().values(last_message=7))
        shutil.rmtree(rig.settings.state)


def test_a_further_connection_makes_no_empty_database(rig):
    with rig.store.db.read():
        for file in rig.settings.state.iterdir():
            file.unlink()
        with refused():
            rig.store.head()
    assert list(rig.settings.state.iterdir()) == []


def test_a_link_to_the_file_may_be_used_but_not_turned_to_another(open_rig, tmp_path):
    first, second, link = open_rig(other=True), open_rig(other=True), tmp_path / "link.db"
    link.symlink_to(first.store.db.file)
    with Store(Settings(store=f"sqlite:///{link}")) as store:
        assert store.head() == first.store.head()
        link.unlink()
        link.symlink_to(second.store.db.file)
        with refused():
            store.head()


def test_closing_saves_what_a_deleted_journal_held(open_rig):
    rig = open_rig()
    rig.label("m", "ham", text=HAM)
    FAULTS["journal deleted"](rig.settings.state)
    with refused():
        rig.store.head()
    rig.store.db.close()
    assert open_rig().standing() == [("m", HAM, "ham")]


def test_closing_leaves_the_store_that_took_its_place_alone(open_rig):
    old = open_rig()
    old.label("old", "ham", text=HAM)
    old.settings.state.rename(old.settings.state.with_name("old"))
    new = open_rig()
    new.label("new", "spam", text=SPAM)
    with refused():
        old.store.head()
    old.store.db.close()
    assert new.standing() == [("new", SPAM, "spam")]
