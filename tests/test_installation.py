"""An installation that is read-only, or is upgraded while it runs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
INNER = "from streamer.compiled import kernel\n@kernel\ndef inner():\n    return {}\n"
OUTER = """
from streamer.compiled import kernel
from streamer.text.inner import inner
@kernel
def outer():
    return inner()
"""
CALL = "from streamer.text.outer import outer; print(outer(), len(outer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """A copy, with two small kernels of which one inlines the other."""
    package = tmp_path / "site" / "streamer"
    shutil.copytree(ROOT / "streamer", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "text/inner.py").write_text(INNER.format(1))
    (package / "text/outer.py").write_text(OUTER)
    return package


def make_read_only(package):
    """Permissions do not stop root, but a file in a folder's place does."""
    for folder in {source.parent for source in package.rglob("*.py")}:
        (folder / "__pycache__").touch()


def python(package, code, home):
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env |= {"PYTHONPATH": str(package.parent), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_with_no_writable_cache_folder_kernels_are_compiled_in_memory(package):
    make_read_only(package)
    code = f"import streamer.service.worker; {CALL}"
    assert python(package, code, home=package / "errors.py") == ["1", "0"]


def test_a_cached_kernel_is_used_until_one_that_it_inlines_changes(package, tmp_path):
    make_read_only(package)
    assert [python(package, CALL, tmp_path) for _ in range(2)] == [["1", "0"], ["1", "1"]]
    (package / "text/inner.py").write_text(INNER.format(2))
    assert python(package, CALL, tmp_path) == ["2", "0"]


@pytest.mark.parametrize("upgraded", ["training/model.py", "store/labels/log.py"])
def test_a_snapshot_bears_the_code_that_made_it(package, tmp_path, upgraded):
    start = """
from pathlib import Path
from streamer.service.replayer import LogReplayer
from streamer.settings import Settings
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store
with Store(Settings()) as store:
    replayer, snapshots = LogReplayer(store, store.head().generation), Snapshots(Path())
"""
    upgrade = f"""
    source = Path({str(package / upgraded)!r})
    source.write_text(source.read_text() + "# upgraded")
    replayer.save(snapshots)
"""
    restore = "    print(replayer.restore(snapshots))\n"
    assert python(package, start + upgrade + restore, tmp_path) == ["True"]
    assert python(package, start + restore, tmp_path) == ["False"]


def test_uv_picks_the_python_that_the_image_runs():
    (image,) = re.findall(r"^FROM python:(\d+\.\d+)", (ROOT / "Dockerfile").read_text(), re.M)
    assert (ROOT / ".python-version").read_text() == f"{image}\n"
