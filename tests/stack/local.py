"""The compose file's commands and settings as local processes, with other ports and folders."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack

import httpx
import yaml

from tests.stack.files import HEALTH_CHECK, PROMETHEUS, services, tool
from tests.support.kafka_server import ApacheKafka, free_port
from tests.support.processes import StreamerProcess


class LocalStack(ExitStack):
    def __init__(self, folder, store, database):
        super().__init__()
        self._folder, self._services, self._database = folder, services(store), database
        self._ports = {port: str(free_port()) for port in ("9092", "19092", "9093", "8080")}
        self.processes = {}
        self.review_port = self._ports["8080"]
        self.worker_ports = [free_port() for _ in range(self._replicas())]
        self.prometheus = f"http://127.0.0.1:{free_port()}"

    def up(self):
        self._start_kafka()
        assert self.start("seed").wait() == 0, self.log("seed")
        for number, port in enumerate(self.worker_ports):
            self.start("worker", f"worker-{number}", STREAMER_METRICS__PORT=str(port))
        self.start("review")
        self.start("traffic")
        self._start_prometheus()

    def start(self, service, name=None, **more):
        definition = self._services[service]
        given = definition.get("environment", {})
        settings = {key: self._local(value) for key, value in given.items()}
        if settings.get("STREAMER_STORE"):
            settings["STREAMER_STORE"] = self._database
        arguments, name = list(map(self._local, definition["command"])), name or service
        return self._keep(name, StreamerProcess(arguments, settings | more, self._log_file(name)))

    def log(self, name):
        return self._log_file(name).read_text()

    def check(self):
        for name, process in self.processes.items():
            assert name == "seed" or process.poll() is None, self.log(name)

    def is_healthy(self, port):
        command, settings = [sys.executable, *HEALTH_CHECK[1:]], {"HEALTH_PORT": str(port)}
        done = subprocess.run(command, env=os.environ | settings, capture_output=True)
        return done.returncode == 0

    def _replicas(self):
        return int(self._services["worker"]["deploy"]["replicas"])

    def _local(self, value):
        value = re.sub(r"\b(1?909\d|8080)$|\b1?909\d(?=,)", lambda m: self._ports[m[0]], value)
        value = re.sub(r"0\.0\.0\.0|kafka(?=:)|(?<=//)(?=:)", "127.0.0.1", value)
        return value.replace("/var/lib", str(self._folder))

    def _start_kafka(self):
        properties = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): self._local(value)
            for name, value in self._services["kafka"]["environment"].items()
        }
        self.enter_context(ApacheKafka(self._folder / "broker", properties=properties))

    def _start_prometheus(self):
        config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
        config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{p}" for p in self.worker_ports]}]
        (self._folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=series",
            f"--web.listen-address={self.prometheus.removeprefix('http://')}",
        ]
        with self._log_file("prometheus").open("w") as log:
            command = [tool("prometheus"), *flags]
            server = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        self._keep("prometheus", server)

    def _log_file(self, name):
        return self._folder / f"{name}.log"

    def _keep(self, name, process):
        self.callback(process.wait)
        self.callback(process.kill)
        self.processes[name] = process
        return process


def get(url, **options):
    """None while nothing listens."""
    try:
        # All of it is plain HTTP. To verify, httpx would load every root certificate at each call.
        return httpx.get(url, trust_env=False, timeout=30, verify=False, **options)
    except httpx.ConnectError:
        return None


def query(prometheus, expression):
    """The values that a dashboard would draw."""
    for name, value in {"$job": "streamer", "$label": ".+", "$__rate_interval": "20s"}.items():
        expression = expression.replace(name, value)
    response = get(f"{prometheus}/api/v1/query", params={"query": expression})
    if response is None or response.status_code == 503:
        return []
    assert response.status_code == 200, response.text
    values = [series["value"][1] for series in response.json()["data"]["result"]]
    return [float(value) for value in values if value != "NaN"]
