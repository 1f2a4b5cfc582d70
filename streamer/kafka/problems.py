"""The clients' errors, said in terms of what a person can change, and without secrets."""

import re
from collections.abc import Sequence

from streamer.errors import Unavailable, UsageError
from streamer.kafka.driver import Creation
from streamer.settings import KafkaSettings

# Error codes of the Kafka protocol, which both clients report.
UNKNOWN_TOPIC = 3
TOPIC_FORBIDDEN = 29
GROUP_FORBIDDEN = 30
CLUSTER_FORBIDDEN = 31
TOPIC_EXISTS = 36
BAD_REPLICATION = 38
UNKNOWN_GROUP = 69
TOO_LARGE = {10, 18}
INVALID_RECORD = {2, 32, 87}
BAD_TOPIC_REQUEST = {17, 37, 40, 44}
BAD_GROUP_SETTINGS = {
    23: "its members use other assignors or protocols; choose another kafka.group",
    24: "kafka.group is not a valid name",
    26: "kafka.session_timeout is outside the range that the broker allows",
    82: "another worker has the same group instance id",
}

_SECRET_OPTION = re.compile(r"password|passphrase|secret|token|jaas|key|url|config", re.IGNORECASE)
_CONNECTION_ADVICE = {
    r"certificate verify failed": "has a certificate that is not trusted or names another host; "
    "check kafka.ca_file and kafka.servers",
    r"alert (bad certificate|certificate|unknown ca|handshake failure)": "refused the TLS "
    "handshake; check kafka.cert_file and kafka.key_file",
    r"Unsupported ?SASL ?mechanism": "does not offer this kafka.sasl_mechanism",
    r"Authentication ?failed": "refused the credentials; "
    "check kafka.username, kafka.password and kafka.sasl_mechanism",
    r"Illegal ?SASL ?State|not valid in current SASL state": "does not use SASL on this port; "
    "check kafka.security_protocol",
}


def scrubbed(kafka: KafkaSettings, problem: object) -> str:
    secrets = [str(value) for name, value in kafka.options.items() if _SECRET_OPTION.search(name)]
    if kafka.password:
        secrets.append(kafka.password.get_secret_value())
    text = str(problem)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return " ".join(text.split())


def connection_advice(problem: object) -> str | None:
    """Both clients retry these for ever, and tell them from an outage only in words."""
    for pattern, advice in _CONNECTION_ADVICE.items():
        if re.search(pattern, str(problem).replace("_", " "), re.IGNORECASE):
            return advice
    return None


def connection_refusal(kafka: KafkaSettings, problem: object) -> UsageError | None:
    advice = connection_advice(problem)
    return UsageError(f"Kafka at {kafka.servers} {advice}") if advice else None


def unavailable(kafka: KafkaSettings, problem: object) -> Unavailable:
    return Unavailable(
        f"Kafka at {kafka.servers} does not answer over {kafka.security_protocol} "
        f"({scrubbed(kafka, problem)})"
    )


def creation_outcome(code: int, topic: str, reason: str) -> Creation | None:
    """None means a passing fault."""
    if code in BAD_TOPIC_REQUEST:
        raise UsageError(f"Kafka will not create {topic}: {reason}") from None
    outcomes: dict[int, Creation] = {
        0: "created",
        TOPIC_EXISTS: "present",
        TOPIC_FORBIDDEN: "forbidden",
        CLUSTER_FORBIDDEN: "forbidden",
        BAD_REPLICATION: "too_few_brokers",
    }
    return outcomes.get(code)


def reading_refusal(kafka: KafkaSettings, code: int, topics: Sequence[str]) -> UsageError | None:
    if code == TOPIC_FORBIDDEN:
        return UsageError(f"Kafka denies the Read permission on topic {' or '.join(topics)}")
    if code == GROUP_FORBIDDEN:
        return UsageError(f"Kafka denies the Read permission on group {kafka.group}")
    if code in BAD_GROUP_SETTINGS:
        return UsageError(f"cannot join group {kafka.group}: {BAD_GROUP_SETTINGS[code]}")
    return None


def writing_refusal(code: int, topic: str) -> UsageError | None:
    # A user who may write to no topic at all is refused a producer id, in the cluster's name.
    if code in (TOPIC_FORBIDDEN, CLUSTER_FORBIDDEN):
        return UsageError(f"Kafka denies the Write permission on topic {topic}")
    return None


def record_refusal(code: int, topic: str) -> str | None:
    if code in TOO_LARGE:
        return f"too large for topic {topic} (see its max.message.bytes)"
    if code in INVALID_RECORD:
        return f"invalid for topic {topic} (Kafka error {code}; a compacted topic needs keys)"
    return None


def refuse_fixed_options(kafka: KafkaSettings, fixed: set[str]) -> None:
    if names := sorted(name for name in kafka.options if name.removeprefix("topic.") in fixed):
        raise UsageError(
            f"kafka.options may not set {', '.join(names)}: safe delivery depends on it, "
            "or it has a setting of its own"
        )
