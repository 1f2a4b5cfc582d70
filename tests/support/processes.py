"""`streamer` commands as real processes, each forked from one that has done the slow imports."""

import multiprocessing
import os
import sys
from pathlib import Path
from unittest.mock import patch

from streamer.cli.main import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


class StreamerProcess:
    """Used like a `subprocess.Popen`. It adds `env` to the environment, and prints to `log`."""

    def __init__(self, arguments, env, log):
        log.write_text("")
        self._process = _FORKS.Process(target=_run, args=(arguments, os.environ | env, log))
        # The fork server finds what it preloads only through the environment.
        with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[2])):
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def _run(arguments, env, log):
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["streamer", *arguments]
    main()
