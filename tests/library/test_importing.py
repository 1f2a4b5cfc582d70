"""What importing and using the library does to a program, checked in a new interpreter."""

import subprocess
import sys

import pytest

import streamer
from tests.docs.pages import blocks

HEAVY = "numba", "numpy", "pydantic", "rich", "river", "sklearn", "sqlalchemy"

# The dependencies are imported first: what their own imports change is not Streamer's doing.
USING_IT = """
import csv, gc, locale, logging, os, random, signal, socket, sqlite3, sys, threading
import alembic.command, numba, numpy, river.base, sklearn.base, sqlalchemy

def process_state():
    own_logger = logging.getLogger("streamer")
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "threads": threading.active_count(),
        "logging": (logging.root.level, logging.root.handlers[:], logging.root.manager.disable),
        "own logger": (own_logger.level, own_logger.handlers[:]),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "collector": (gc.isenabled(), gc.get_threshold()),
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), sys.path[:]),
        "random": (random.getstate(), numpy.random.get_state()[1].tolist()),
        "numpy errors": numpy.geterr(),
        "csv": csv.field_size_limit(),
        "locale": locale.setlocale(locale.LC_ALL),
        "sqlite adapters": dict(sqlite3.adapters),
        "sockets": socket.getdefaulttimeout(),
    }

before = process_state()
import streamer
texts, labels = [f"message {number}" for number in range(40)], ["ham", "spam"] * 20
streamer.Classifier(["ham", "spam"]).learn_one(texts[0], labels[0])
streamer.Estimator().fit(texts, labels).predict(texts)
assert not os.listdir()
with streamer.open(create=True) as opened:
    opened.feedback(opened.score(texts), "ham")
    opened.explain(texts[0]), opened.status()
    print([name for name, value in process_state().items() if value != before[name]])
"""


def printed_by(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_the_import_loads_only_the_exceptions(tmp_path):
    code = "import sys; before = {*sys.modules}; import streamer; print(*{*sys.modules} - before)"
    loaded = printed_by(code).split()
    own = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert own == {"streamer", "streamer.errors"} and "logging" not in loaded
    assert not list(tmp_path.iterdir())


def test_the_command_line_loads_nothing_heavy_before_a_command_runs():
    code = f"import sys, streamer.cli.main; print([m for m in {HEAVY} if m in sys.modules])"
    assert printed_by(code) == "[]"


def test_opening_a_store_loads_no_compiler():
    """So a module under `store` imports what needs a kernel only for types, or where it is used."""
    assert printed_by("import sys, streamer.store.store; print('numba' in sys.modules)") == "False"


def test_using_the_library_leaves_the_process_as_it_was():
    assert printed_by(USING_IT) == "[]"


def test_every_exported_name_resolves_and_no_other():
    assert [getattr(streamer, name).__name__ for name in streamer.__all__] == streamer.__all__
    assert set(streamer.__all__) <= set(dir(streamer))
    with pytest.raises(AttributeError, match="Classifer"):
        _ = streamer.Classifer


def test_the_examples_in_the_manual_run():
    exec("".join(blocks("library.md", "python")), {})
