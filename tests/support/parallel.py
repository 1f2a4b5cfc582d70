"""A pytest plugin that runs the whole suite in parallel, and chosen tests in one process."""

import gc
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.kafka_server import ApacheKafka, can_run_kafka

# Many tests mostly wait for a broker or a timeout, so one process a core would leave it idle.
PROCESSES_PER_CORE, MOST_PROCESSES = 3, 8
# These folders have the longest files. Started last, they would run on after all the others.
FIRST_FOLDERS = ["stack", "demo", "service", "kafka", "web", "docs"]
SHARED_BROKER = pytest.StashKey[str]()


def pytest_xdist_auto_num_workers(config):
    # Tests cannot share a PostgreSQL server: an erasure waits for open writes in all its databases.
    if config.option.file_or_dir or config.option.keyword or os.environ.get("TEST_POSTGRES_URL"):
        return 0
    return min(PROCESSES_PER_CORE * os.cpu_count(), MOST_PROCESSES)


def pytest_xdist_setupnodes(config):
    """Do once what each process would otherwise do for itself."""

    def run_module(*arguments):
        # If the code is broken, the tests will say how.
        command = [sys.executable, "-m", *arguments]
        subprocess.run(command, cwd=config.rootpath, capture_output=True)

    stack = ExitStack()
    config.add_cleanup(stack.close)
    with ThreadPoolExecutor() as pool:
        # These fill numba's cache of kernels and Python's cache of bytecode.
        pool.submit(run_module, "tests.support.kernels")
        pool.submit(run_module, "pytest", "--collect-only")
        if can_run_kafka() and not os.environ.get("TEST_KAFKA_SERVERS"):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamer-kafka-"))
            config.stash[SHARED_BROKER] = stack.enter_context(ApacheKafka(Path(folder))).servers


def pytest_configure_node(node):
    node.workerinput["shared_broker"] = node.config.stash.get(SHARED_BROKER, None)


def shared_broker(config):
    """The address of the broker that the processes of a parallel run share, or None."""
    return getattr(config, "workerinput", {}).get("shared_broker")


def pytest_collection_modifyitems(items):
    rank = {folder: number for number, folder in enumerate(FIRST_FOLDERS)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from walking the imported libraries again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
