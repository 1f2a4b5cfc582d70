"""As in a locked-down pod: a user with no name and no home, a read-only root, a volume that is
another user's, and the variables of a Service named streamer."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest
from numba.core.caching import UserProvidedCacheLocator

from bootstrap.sample import MESSAGES
from streamer.settings import KafkaSettings
from tests.support.kafka_helpers import produce, read_json, unique, wait_until
from tests.support.kubernetes import service_links

ROOT = Path(__file__).parents[1]
USER = max(user.pw_uid for user in pwd.getpwall()) + 1
# The mounts are private to the new namespace. The user may read everything, since the interpreter
# may be in root's home, and may write only where permissions let it.
CONFINE = f"""
mount --bind "$0" "$0"
for folder in / /tmp /var/tmp; do
    if mountpoint -q $folder; then mount -o remount,bind,ro $folder; fi
done
exec setpriv --reuid {USER} --regid {USER} --clear-groups \
    --inh-caps +dac_read_search --ambient-caps +dac_read_search "$@"
"""


def confined(volume, *command):
    return [
        "unshare",
        "--mount",
        "--propagation",
        "private",
        "sh",
        "-ec",
        CONFINE,
        volume,
        *command,
    ]


@pytest.fixture
def volume():
    """As Kubernetes' fsGroup leaves it. It is not in `tmp_path`, which only its owner may enter."""
    with TemporaryDirectory() as folder:
        probe = confined(folder, "true")
        if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
            pytest.skip("only root on Linux can mount a read-only root and become another user")
        os.chown(folder, 0, USER)
        Path(folder).chmod(0o2775)
        yield Path(folder)


@pytest.fixture
def built_kernels(tmp_path):
    """A cache such as the image brings, made of the one beside the sources."""
    subprocess.run([sys.executable, "-m", "tests.support.kernels"], cwd=ROOT, check=True)
    for file in ROOT.glob("streamer/**/__pycache__/*.nb[ic]"):
        folder = (
            tmp_path / "kernels" / UserProvidedCacheLocator.get_suitable_cache_subpath(file.parent)
        )
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    return tmp_path / "kernels"


@pytest.mark.slow
def test_the_commands_need_only_the_state_folder(volume, built_kernels, broker, topics):
    kafka = KafkaSettings(servers=broker.servers)
    env = service_links("STREAMER") | {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT),
        "NUMBA_CACHE_DIR": str(built_kernels),
        "STREAMER_STATE": str(volume),
        "STREAMER_KAFKA": json.dumps({"servers": kafka.servers, "group": unique("group")}),
        "STREAMER_TOPICS": topics.model_dump_json(),
    }

    def python(*arguments):
        command = confined(volume, sys.executable, *arguments)
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert not re.search("warning|matplotlib", done.stderr, re.IGNORECASE)
        return done.stdout

    def start(*arguments):
        log = Path(f"{arguments[0]}.log")
        command = confined(volume, sys.executable, "-um", "streamer", *arguments)
        with log.open("w") as output:
            process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
        stack.callback(process.kill)

        def printed(pattern):
            assert process.poll() is None, log.read_text()
            return re.search(pattern, log.read_text())

        return process, lambda pattern: wait_until(lambda: printed(pattern), 200)[0]

    assert (
        python("-c", "import os; print(os.getuid(), os.access('/tmp', os.W_OK))")
        == f"{USER} False\n"
    )
    report = ["--report", volume / "report.html"]
    python("-m", "streamer", "bootstrap", MESSAGES, "--tune-seconds", "0", *report)
    python("-m", "streamer", "rules", "add", "--phrase", "free money")
    with ExitStack() as stack:
        worker, in_workers_log = start("run", "--metrics-port", "0")
        review, in_reviews_log = start("review", "--port", "0")
        in_workers_log("created topics")
        produce(kafka, topics.messages, [{"id": "a", "author": "ann", "text": "free money"}])
        (verdict,) = wait_until(lambda: read_json(kafka, topics.verdicts), 200)
        assert verdict["rules"]
        url = in_reviews_log(r"http://\S+")
        token = python("-m", "streamer", "tokens", "create", "bot", "--role", "client").strip()
        with httpx.Client(base_url=url, trust_env=False, timeout=200) as http:
            message, signed = {"id": "b", "text": "hello"}, {"Authorization": f"Bearer {token}"}
            assert http.post("/v1/score", json=message, headers=signed).status_code == 200
        for process in (worker, review):
            process.terminate()
            assert process.wait() == 0

    # Too much for SQLite's memory, so that erasure needs a temporary file.
    pad = "create table pad as select zeroblob(100000000)"
    python("-c", f"import sqlite3; sqlite3.connect('{volume}/streamer.db').execute('{pad}')")
    erased = python("-m", "streamer", "forget", "--author", "ann", "--json")
    assert json.loads(erased)["messages"] == 1
    assert any(volume.glob("snapshots/*.npz"))
    copied = {file.name for file in volume.glob("cache/numba/*/*")}
    assert copied >= {file.name for file in built_kernels.glob("*/*")}
    assert not any(path.stat().st_mode & 0o077 for path in volume.iterdir())
