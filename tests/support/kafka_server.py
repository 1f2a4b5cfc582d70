"""Apache Kafka on loopback, from Maven's jars."""

import functools
import hashlib
import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.support.kafka_helpers import wait_until

POM = Path(__file__).with_name("pom.xml")
BUILD_CLASSPATH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
# Tuned for a short life: the quick compiler only, and no verifying of classes.
JAVA = [
    "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]  # fmt: skip
# A server may take seconds to open its port, and no other test may take the port meanwhile. So
# these are below the range that the system hands out, and each process starts 100 apart.
_PORTS = iter(range(10_000 + os.getpid() % 200 * 100, 32_768))


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("no port is free")


def can_run_kafka():
    return bool(shutil.which("java") and shutil.which("mvn"))


@functools.cache
def classpath():
    digest = hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    saved = Path.home() / ".cache" / "streamer-tests" / f"classpath-{digest}"
    if not saved.exists() or not all(Path(j).exists() for j in saved.read_text().split(os.pathsep)):
        saved.parent.mkdir(parents=True, exist_ok=True)
        fresh = saved.with_suffix(f".{os.getpid()}")
        _run(["mvn", "-B", "-q", "-f", POM, BUILD_CLASSPATH, f"-Dmdep.outputFile={fresh}"])
        fresh.replace(saved)
    return saved.read_text()


def _run(command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


class ApacheKafka:
    """`listeners` maps further listeners' names to protocols; `addresses` says where they are.
    Clients are sent to the `proxies` of the listeners that have one."""

    def __init__(self, folder, listeners=None, properties=None, format_arguments=(), proxies=None):
        self.folder = Path(folder)
        self._protocols = {"OPEN": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in self._protocols}
        self.servers = self.addresses["OPEN"]
        self._advertised = dict(self.addresses)
        for name, proxy in (proxies or {}).items():
            proxy.target, self._advertised[name] = self.addresses[name], proxy.address
        self._properties = properties or {}
        self._format_arguments = format_arguments
        self._file = self.folder / "server.properties"
        self._process = None

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self._file.write_text("".join(f"{k}={v}\n" for k, v in self._configuration().items()))
        storage = [*JAVA, "-cp", classpath(), "kafka.tools.StorageTool", "format"]
        _run([*storage, "-t", "c3RyZWFtZXItdGVzdHMtMQ", "-c", self._file, *self._format_arguments])
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        if self._process:
            return
        log = self.folder / "server.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*JAVA, "-cp", classpath(), "kafka.Kafka", self._file],
                stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            )  # fmt: skip
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)
        # A caller that brings its own listeners has none at `servers`.
        if "listeners" not in self._properties:
            wait_until(self._coordinates_groups)

    def _coordinates_groups(self):
        """It loads the groups' offsets only after it has started, and at first only when asked."""
        config = {"bootstrap.servers": self.servers, "group.id": "probe", "log_level": 0}
        with Consumer(config) as consumer, suppress(KafkaException):
            return consumer.committed([TopicPartition("probe", 0)], 30)

    def stop(self):
        """Shut down, keeping the data and the ports for the next `start`."""
        if self._process:
            self._process.terminate()
            self._process.wait(120)
            self._process = None

    def kill(self):
        """SIGKILL. It too keeps the data and the ports."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _configuration(self):
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "OPEN",
            "listeners": ",".join(map("://".join, self.addresses.items())),
            "advertised.listeners": ",".join(map("://".join, self._advertised.items())),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "log.dirs": self.folder / "data",
            "log.cleaner.dedupe.buffer.size": 2**21,
            "log.index.size.max.bytes": 2**20,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "auto.create.topics.enable": "false",
            "broker.heartbeat.interval.ms": 300,
            "broker.session.timeout.ms": 6000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 500,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **self._properties,
        }


@contextmanager
def kafka_cluster(folder, size):
    """Brokers with Kafka's own default replication, 1. The first is also the only controller."""
    first = ApacheKafka(folder / "1")
    nodes = [first]
    for number in range(2, size + 1):
        address = f"127.0.0.1:{free_port()}"
        properties = {
            "process.roles": "broker",
            "node.id": number,
            "controller.quorum.voters": f"1@{first.addresses['CONTROLLER']}",
            "listeners": f"OPEN://{address}",
            "advertised.listeners": f"OPEN://{address}",
        }
        nodes.append(ApacheKafka(folder / str(number), properties=properties))
        nodes[-1].servers = address
    with ExitStack() as stack:
        stack.enter_context(first)
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, nodes[1:]))
        yield nodes


@contextmanager
def replicated_cluster(folder, properties):
    """Three brokers that are all controllers, so that any one of them may fail."""
    ports = {number: (free_port(), free_port()) for number in (1, 2, 3)}
    shared = {
        "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{p}" for n, (_, p) in ports.items()),
        "offsets.topic.replication.factor": 3,
        "min.insync.replicas": 2,
        **properties,
    }
    nodes = []
    for number, (port, controller_port) in ports.items():
        address = f"127.0.0.1:{port}"
        own = {
            "node.id": number,
            "listeners": f"OPEN://{address},CONTROLLER://127.0.0.1:{controller_port}",
            "advertised.listeners": f"OPEN://{address}",
        }
        nodes.append(ApacheKafka(folder / str(number), properties=shared | own))
        nodes[-1].servers = address
    classpath()  # Threads that all ran Maven would write one file.
    with ExitStack() as stack:
        # None of them finishes starting until a second is up.
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, nodes))
        yield nodes
