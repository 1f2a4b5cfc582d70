"""Turns either client's errors into messages that say what to change, and hold no secrets."""

import re
from collections.abc import Sequence

from streamer.errors import Unavailable, UsageError
from streamer.kafka.driver import Status
from streamer.settings import KafkaSettings

# Error codes of the Kafka protocol, which both clients report.
NO_ERROR = 0
UNKNOWN_TOPIC = 3
GROUP_FORBIDDEN = 30
TOPIC_EXISTS = 36
BAD_REPLICATION = 38
UNKNOWN_GROUP = 69
# A user who may write to no topic at all is refused in the name of the cluster, with 31.
TOPIC_FORBIDDEN = {29, 31}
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
_REFUSED_LOGIN = (
    "refused the credentials; check kafka.username, kafka.password and kafka.sasl_mechanism"
)
_REFUSED_TOKEN = (
    "refused the token; check kafka.oauth against the issuer, audience and scope that it wants"
)
_CONNECTION_ADVICE = {
    r"certificate verify failed": "has a certificate that is not trusted or names another host; "
    "check kafka.ca_file and kafka.servers",
    r"alert (bad certificate|certificate|unknown ca|handshake failure)": "refused the TLS "
    "handshake; check kafka.cert_file and kafka.key_file",
    r"Unsupported ?SASL ?mechanism": "does not offer this kafka.sasl_mechanism",
    # A token is refused with a status in JSON.
    r'Authentication ?failed|authentication error: \{\s*"status"': _REFUSED_LOGIN,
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
    """Both clients retry these refusals for ever. Only the text tells them from an outage."""
    for pattern, advice in _CONNECTION_ADVICE.items():
        if re.search(pattern, str(problem).replace("_", " "), re.IGNORECASE):
            return advice
    return None


def explain(
    kafka: KafkaSettings, status: Status, topics: Sequence[str] = (), permission: str = "Read"
) -> UsageError | Unavailable:
    """`UsageError` if a person must change something, or `Unavailable` if waiting may help."""
    if advice := connection_advice(status.text):
        advice = _REFUSED_TOKEN if advice == _REFUSED_LOGIN and kafka.uses_oauth else advice
        return UsageError(f"Kafka at {kafka.servers} {advice}")
    if status.code in TOPIC_FORBIDDEN and topics:
        named = " or ".join(topics)
        return UsageError(f"Kafka denies the {permission} permission on topic {named}")
    if status.code == GROUP_FORBIDDEN:
        return UsageError(f"Kafka denies the Read permission on group {kafka.group}")
    if status.code in BAD_GROUP_SETTINGS:
        return UsageError(f"cannot join group {kafka.group}: {BAD_GROUP_SETTINGS[status.code]}")
    return Unavailable(
        f"Kafka at {kafka.servers} does not answer over {kafka.security_protocol} "
        f"({scrubbed(kafka, status.text)})"
    )


def why_refused(code: int, topic: str) -> str | None:
    """Why the topic refuses a record, or None if the record is not to blame."""
    if code in TOO_LARGE:
        return f"too large for topic {topic} (see its max.message.bytes)"
    if code in INVALID_RECORD:
        return f"invalid for topic {topic} (Kafka error {code}; a compacted topic needs keys)"
    return None
