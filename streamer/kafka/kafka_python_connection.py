"""Configuring and connecting kafka-python's three clients."""

import json
import logging
import re
import ssl
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from streamer.errors import Unavailable, UsageError
from streamer.kafka import problems
from streamer.settings import KafkaSettings

# It logs every retry as an error, and at debug level passwords and whole records.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)

DEFAULTS = (
    KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
)
EMBEDDED_API_VERSION = (2, 3)


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    """Keeps the reason for a failed connection, which the client itself only logs."""

    last_error: Exception | None = None

    def get_connection(self, node_id: Any, *args: Any, **kwargs: Any) -> Any:
        is_new = node_id not in self._conns
        connection = super().get_connection(node_id, *args, **kwargs)
        if is_new:
            self.last_error = None if self.bootstrapped else self.last_error
            connection.close_future.add_errback(self._failed)
        return connection

    async def _build_transport(self, *args: Any, **kwargs: Any) -> Any:
        transport = await super()._build_transport(*args, **kwargs)
        receive = transport._sock_recv

        def receive_last_words() -> tuple[bytes, Exception | None]:
            # The client drops a reply that arrives with the hang-up, as a refused login does.
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = receive_last_words
        return transport

    def _failed(self, error: Exception) -> None:
        if not problems.connection_advice(self.last_error):
            self.last_error = error
        hopeless = isinstance(error, errors.KafkaProtocolError) or (
            problems.connection_advice(error) and len(self.cluster.bootstrap_brokers()) == 1
        )
        if hopeless and not self.bootstrapped:
            self.closed = True  # ends the bootstrap's retries


class Connector:
    def __init__(self, kafka: KafkaSettings) -> None:
        if unknown := sorted(set(kafka.options) - set(DEFAULTS)):
            raise UsageError(f"kafka.options: kafka-python has no option {', '.join(unknown)}")
        self.kafka = kafka
        self._options = {name: _typed(name, value) for name, value in kafka.options.items()}
        self._common = {
            "bootstrap_servers": [server.strip() for server in kafka.servers.split(",")],
            "client_id": "streamer",
            "security_protocol": kafka.security_protocol,
            "sasl_mechanism": kafka.sasl_mechanism if kafka.password else None,
            "sasl_plain_username": kafka.username,
            "sasl_plain_password": kafka.password and kafka.password.get_secret_value(),
            "ssl_context": self._tls() if kafka.security_protocol.endswith("SSL") else None,
            "reconnect_backoff_max_ms": 1000,
            "metrics_enabled": False,
        }

    def connect(self, kind: Any, config: dict[str, Any], timeout: float) -> tuple[Any, _Manager]:
        config = self._common | {"bootstrap_timeout_ms": timeout * 1000} | config | self._options
        config = {name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG}
        networks = []

        def network(**settings: Any) -> Any:
            net = NetworkSelector(**settings)
            networks.append(KafkaNetClient(net, _Manager(net, **settings)))
            return networks[0]

        try:
            return kind(**config, kafka_client=network), networks[0]._manager
        except (errors.KafkaError, OSError, ValueError, TypeError, RuntimeError) as error:
            cause = networks[0]._manager.last_error if networks else None
            for each in networks:  # a failed constructor leaves its thread running
                each.close()
            if isinstance(cause, errors.KafkaProtocolError) and "api_version" not in config:
                # The embedded broker garbles its answer to the newest ApiVersions request.
                config["api_version"] = EMBEDDED_API_VERSION
                return self.connect(kind, config, timeout)
            if isinstance(error, errors.RetriableError | errors.KafkaTimeoutError) or cause:
                raise self.explained(cause or error) from None
            raise UsageError(f"bad Kafka setting: {problems.scrubbed(self.kafka, error)}") from None

    def explained(self, error: object) -> UsageError | Unavailable:
        refusal = problems.connection_refusal(self.kafka, error)
        return refusal or problems.unavailable(self.kafka, error)

    def _tls(self) -> ssl.SSLContext:
        """Loaded here, as the client would take an unreadable file for an outage."""
        option, kafka = self._options.get, self.kafka
        try:
            context = ssl.create_default_context(cafile=option("ssl_cafile", kafka.ca_file))
            context.check_hostname = option("ssl_check_hostname", True)
            if certificate := option("ssl_certfile", kafka.cert_file):
                key = option("ssl_keyfile", kafka.key_file)
                context.load_cert_chain(certificate, key, str(option("ssl_password", "")))
            if revoked := option("ssl_crlfile"):
                context.load_verify_locations(revoked)
                context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
            if ciphers := option("ssl_ciphers"):
                context.set_ciphers(ciphers)
        except OSError as error:
            raise UsageError(
                f"bad Kafka setting: cannot load kafka.ca_file, cert_file or key_file: {error}"
            ) from None
        return context


def error_code(error: Exception | str) -> int:
    """The protocol's code, which some errors carry only in their text."""
    quoted = re.search(r"\[Error (\d+)\]", str(error))
    return int(quoted[1]) if quoted else 0


def _typed(name: str, value: Any) -> Any:
    """Environment variables give strings, and the client converts nothing."""
    default = DEFAULTS[name]
    is_flag = isinstance(default, bool)
    if name == "api_version":
        parts = value.split(".") if isinstance(value, str) else value
        try:
            return tuple(map(int, parts))
        except (ValueError, TypeError):
            raise UsageError('kafka.options: api_version must look like "3.9"') from None
    if not (isinstance(default, int | float) or name.endswith("_bytes")):
        return value
    try:
        value = json.loads(value.lower()) if isinstance(value, str) else value
    except ValueError:
        value = None
    if not isinstance(value, bool if is_flag else int | float):
        raise UsageError(
            f"kafka.options: {name} must be {'true or false' if is_flag else 'a number'}"
        )
    return value
