"""Configures and connects kafka-python's three clients, and translates their errors."""

import logging
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import TypeAdapter, ValidationError

from streamer.errors import Unavailable, UsageError
from streamer.kafka import config, problems
from streamer.kafka import kafka_python_internals as internals
from streamer.kafka.driver import Status
from streamer.kafka.tokens import Tokens, tokens_for
from streamer.settings import KafkaSettings

# The library logs every retry as an error, and at debug level passwords and whole records.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)

DEFAULTS = (
    KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
)
EMBEDDED_API_VERSION = (2, 3)
OWN_LIMITS = {
    "request_timeout_ms": 30_000,
    "socket_connection_setup_timeout_ms": 10_000,
    "socket_connection_setup_timeout_max_ms": 30_000,
}


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """The library asks at each login, and logs in again before a broker ends the session."""

    def __init__(self, tokens: Tokens, extensions: dict[str, str]) -> None:
        self._tokens, self._extensions = tokens, extensions

    def token(self) -> str:
        try:
            return self._tokens.current()
        except (Unavailable, UsageError) as problem:
            # The library retries only errors of its own. The next `connect` raises the cause.
            raise errors.KafkaConnectionError(str(problem)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions


def request_ms(kafka: KafkaSettings) -> int:
    return int(kafka.request_timeout * 1000)


def status_of(error: Exception | str) -> Status:
    """Some of the library's errors carry the protocol's code only in their text."""
    quoted = re.search(r"\[Error (\d+)\]", str(error))
    return Status(int(quoted[1]) if quoted else -1, str(error))


@contextmanager
def translated(
    kafka: KafkaSettings,
    topics: Sequence[str] = (),
    permission: str = "Read",
    passing: type[Exception] = OSError,
) -> Iterator[None]:
    """`passing` is a further kind of error that means an outage."""
    try:
        yield
    except errors.IncompatibleBrokerVersion as error:
        raise UsageError(f"the Kafka broker is too old: {error}") from None
    except (errors.CorruptRecordError, errors.UnsupportedCodecError) as error:
        raise UsageError(f"cannot read topic {' or '.join(topics)}: {error}") from None
    except (errors.CommitFailedError, errors.RebalanceInProgressError):
        raise Unavailable("the group is rebalancing") from None
    except (errors.KafkaError, OSError, passing) as error:
        named = [topic for topic in topics if repr(topic) in str(error)]
        raise problems.explain(kafka, status_of(error), named or topics, permission) from None


def connect(kafka: KafkaSettings, kind: Any, defaults: dict[str, Any]) -> Any:
    wanted = configuration(kafka, defaults)
    if tokens := tokens_for(kafka):
        tokens.current()
        wanted["sasl_oauth_token_provider"] = _TokenProvider(tokens, kafka.oauth.extensions)
    try:
        return internals.open_client(kind, wanted)
    except internals.ConnectionFailed as failure:
        (cause,) = failure.args
        if isinstance(cause, errors.KafkaProtocolError) and "api_version" not in wanted:
            # The embedded broker garbles its answer to the newest ApiVersions request.
            return connect(kafka, kind, defaults | {"api_version": EMBEDDED_API_VERSION})
        raise problems.explain(kafka, status_of(cause)) from None
    except (errors.KafkaError, OSError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"bad Kafka setting: {problems.scrubbed(kafka, error)}") from None


def configuration(kafka: KafkaSettings, defaults: dict[str, Any]) -> dict[str, Any]:
    options = {name: _typed(name, value) for name, value in kafka.options.items()}
    shared = config.connection(kafka) | {
        "bootstrap.servers": [server.strip() for server in kafka.servers.split(",")],
        "sasl_plain_username": kafka.username,
        "sasl_plain_password": kafka.password and kafka.password.get_secret_value(),
        "ssl_context": _tls(kafka, options) if kafka.security_protocol.endswith("SSL") else None,
        "bootstrap_timeout_ms": request_ms(kafka),
        "metrics_enabled": False,
        **config.raised_limits(kafka, OWN_LIMITS),
    }
    return {name.replace(".", "_"): value for name, value in (shared | defaults).items()} | options


def _typed(name: str, value: Any) -> Any:
    """Environment variables give strings, and the library converts nothing."""
    if name not in DEFAULTS:
        raise UsageError(f"kafka.options: kafka-python has no option {name}")
    kind: Any
    if name == "api_version":
        kind, expected = tuple[int, ...], 'a version such as "3.9"'
        value = value.split(".") if isinstance(value, str) else value
    elif isinstance(DEFAULTS[name], bool):
        kind, expected = bool, "true or false"
    elif isinstance(DEFAULTS[name], int | float) or name.endswith("_bytes"):
        kind, expected = int | float, "a number"
    else:
        return value
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError:
        raise UsageError(f"kafka.options: {name} must be {expected}") from None


def _tls(kafka: KafkaSettings, options: dict[str, Any]) -> ssl.SSLContext:
    """Built here, because the library would take an unreadable file for an outage."""
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_cafile", kafka.ca_file))
        context.check_hostname = options.get("ssl_check_hostname", True)
        if certificate := options.get("ssl_certfile", kafka.cert_file):
            key = options.get("ssl_keyfile", kafka.key_file)
            context.load_cert_chain(certificate, key, str(options.get("ssl_password", "")))
        if revoked := options.get("ssl_crlfile"):
            context.load_verify_locations(revoked)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        if ciphers := options.get("ssl_ciphers"):
            context.set_ciphers(ciphers)
    except OSError as error:
        raise UsageError(
            f"bad Kafka setting: cannot load kafka.ca_file, cert_file or key_file: {error}"
        ) from None
    return context
