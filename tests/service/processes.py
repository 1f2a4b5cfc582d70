"""`streamer run` as a real process."""

import re
from pathlib import Path

from tests.service.rig import WorkerEndpoints
from tests.support.kafka_helpers import unique, wait_until
from tests.support.processes import StreamerProcess


def environment(settings):
    env = {"STREAMER_STATE": str(settings.state)}
    if settings.store:
        env["STREAMER_STORE"] = settings.store.get_secret_value()
    for section in ("kafka", "topics", "model", "metrics"):
        env[f"STREAMER_{section.upper()}"] = getattr(settings, section).model_dump_json(
            exclude_unset=True
        )
    return env


class WorkerProcess(WorkerEndpoints):
    def __init__(self, settings):
        self._log, self._ended = Path(f"{unique('worker')}.log").absolute(), False
        self._process = StreamerProcess(["run"], environment(settings), self._log)
        self.pid = self._process.pid

    @property
    def log(self):
        return self._log.read_text()

    @property
    def url(self):
        self.check()
        found = re.search(r"metrics at (\S+)/metrics", self.log)
        return found and found[1]

    @property
    def running(self):
        return self._process.poll() is None

    def check(self):
        assert self._ended or self.running, self.log

    def kill(self):
        self.check()
        self._ended = True
        self._process.kill()
        self._process.wait()

    def stop(self):
        """SIGTERM, which must end it cleanly."""
        if not self._ended:
            self._ended = True
            self._process.terminate()
            try:
                wait_until(lambda: not self.running)
            finally:
                self._process.kill()
            assert self._process.wait() == 0, self.log
