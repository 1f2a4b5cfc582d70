import logging
import traceback
from functools import partial

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from streamer.errors import Unavailable, UsageError
from streamer.kafka.clients import ensure_topics
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.settings import KafkaSettings
from tests.kafka.helpers import certify, changed, side_by_side, take, values
from tests.support.kafka_fixtures import missing
from tests.support.kafka_helpers import unique
from tests.support.kafka_server import ApacheKafka, can_run_kafka

PASSWORD = "correct-horse"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_PLAINTEXT", "BOTH": "SASL_SSL"}
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
USERS = ["admin", "worker", "reader"]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    if not can_run_kafka():
        missing("Apache Kafka needs Java and Maven")
    folder = tmp_path_factory.mktemp("secured")
    for authority in ("ca", "stranger"):
        certify(folder, authority, "-addext", "keyUsage=critical,keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify(folder, "broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify(folder, "client", *signed)
    keystore = folder / "keystore.pem"
    keystore.write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keystore,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin;User:CN=client",
    }
    modules = "org.apache.kafka.common.security"
    users = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
    for listener in ("sasl", "both"):
        properties[f"listener.name.{listener}.plain.sasl.jaas.config"] = (
            f"{modules}.plain.PlainLoginModule required {users};"
        )
    scram = []
    for mechanism in MECHANISMS[1:]:
        properties[f"listener.name.both.{mechanism.lower()}.sasl.jaas.config"] = (
            f"{modules}.scram.ScramLoginModule required;"
        )
        scram += ["--add-scram", f"{mechanism}=[name=admin,password={PASSWORD}]"]
    with ApacheKafka(folder, LISTENERS, properties, scram) as server:
        yield server


@pytest.fixture
def over(secured, client):
    def settings(listener, certificate=None, authority="ca", **changes):
        protocol = LISTENERS[listener]
        fields = {"servers": secured.addresses[listener], "security_protocol": protocol}
        if protocol.startswith("SASL"):
            fields |= {"username": "admin", "password": PASSWORD}
        if protocol.endswith("SSL") and authority:
            fields["ca_file"] = secured.folder / f"{authority}.pem"
        if certificate:
            fields["cert_file"] = secured.folder / f"{certificate}.pem"
            fields["key_file"] = secured.folder / f"{certificate}.key"
        return KafkaSettings(client=client, group=unique("group"), partitions=1, **fields | changes)

    return settings


@pytest.fixture
def grant(secured):
    admin = AdminClient({"bootstrap.servers": secured.servers, "log_level": 0})

    def allow(user, operation, kind, name):
        binding = AclBinding(
            ResourceType[kind], name, ResourcePatternType.LITERAL, f"User:{user}", "*",
            AclOperation[operation], AclPermissionType.ALLOW,
        )  # fmt: skip
        admin.create_acls([binding])[binding].result()
        # The broker applies metadata in order, so a later topic shows that the grant is in force.
        ensure_topics(KafkaSettings(servers=secured.servers, partitions=1), [unique("fence")])

    return allow


@pytest.mark.parametrize(
    ("listener", "changes"),
    [("TLS", {}), ("MUTUAL", {"certificate": "client"}), ("SASL", {})]
    + [("BOTH", {"sasl_mechanism": mechanism}) for mechanism in MECHANISMS],
    ids=["TLS", "mutual TLS", "SASL alone", *MECHANISMS],
)
def test_a_record_goes_round(over, listener, changes, new_inbox, new_outbox, caplog):
    caplog.set_level(logging.DEBUG)
    kafka = over(listener, **changes)
    (topic,) = ensure_topics(kafka, [unique("topic")])
    assert new_outbox(kafka).deliver(topic, [(None, b"private words")]) == {}
    assert values(take(new_inbox(kafka, topic), 1)) == [b"private words"]
    assert PASSWORD not in caplog.text
    assert "private words" not in caplog.text


REFUSALS = [
    ("SASL", {"password": "wrong-horse"}, "kafka.password"),
    ("BOTH", {"password": "wrong-horse", "sasl_mechanism": "SCRAM-SHA-512"}, "kafka.password"),
    ("SASL", {"sasl_mechanism": "SCRAM-SHA-256"}, "does not offer"),
    ("TLS", {"authority": "stranger"}, "not trusted"),
    ("TLS", {"authority": None}, "not trusted"),
    ("TLS", {"authority": "absent"}, "bad Kafka setting"),
    ("MUTUAL", {}, "kafka.cert_file"),
]


def test_a_failed_connection_says_why(over, new_inbox, caplog):
    """The attempts run side by side, since each may wait out a request's timeout."""
    caplog.set_level(logging.DEBUG)

    def create(kafka):
        ensure_topics(kafka, ["a"])

    def write(kafka):
        ConfirmingOutbox(kafka).deliver("a", [(None, b"x")])

    def read(kafka):
        take(new_inbox(kafka, "a"), 1)

    def check(attempt, kafka, kind, advice):
        with pytest.raises(kind, match=advice) as raised:
            attempt(kafka)
        assert "-horse" not in "".join(traceback.format_exception(raised.value))

    plaintext = changed(over("TLS"), security_protocol="PLAINTEXT", ca_file=None)
    cases = [
        (create, plaintext, Unavailable, "over PLAINTEXT"),
        (read, over("SASL", password="wrong-horse"), UsageError, "credentials"),
    ]
    for listener, changes, advice in REFUSALS:
        kafka = over(listener, **changes)
        cases += [(attempt, kafka, UsageError, advice) for attempt in (create, write)]
    side_by_side(*(partial(check, *case) for case in cases))
    assert "-horse" not in caplog.text


def test_each_missing_permission_is_named(over, grant, new_inbox, new_outbox):
    kafka, topic = over("SASL", username="worker"), unique("topic")
    with pytest.raises(UsageError, match=f"Describe permission on topics {topic}"):
        ensure_topics(kafka, [topic])
    grant("worker", "DESCRIBE", "TOPIC", topic)
    with pytest.raises(UsageError, match=f"{topic} do not exist.*Create permission"):
        ensure_topics(kafka, [topic])
    grant("worker", "CREATE", "TOPIC", topic)
    assert ensure_topics(kafka, [topic]) == [topic]

    grant("worker", "WRITE", "TOPIC", "another")
    outbox = new_outbox(kafka)
    with pytest.raises(UsageError, match=f"Write permission on topic {topic}"):
        outbox.deliver(topic, [(None, b"denied")])
    grant("worker", "WRITE", "TOPIC", topic)
    assert outbox.deliver(topic, [(None, b"allowed")]) == {}

    with pytest.raises(UsageError, match=f"Read permission on group {kafka.group}"):
        new_inbox(kafka, topic, store_id="a").check_group()
    for kind, name in [("GROUP", kafka.group), ("TOPIC", topic)]:
        inbox = new_inbox(kafka, topic)
        with pytest.raises(UsageError, match=f"Read permission on {kind.lower()} {name}"):
            take(inbox, 1)
        inbox.close()
        grant("worker", "READ", kind, name)
    inbox = new_inbox(kafka, topic, store_id="a")
    inbox.check_group()
    assert values(take(inbox, 1)) == [b"allowed"]


def test_a_user_who_may_write_nowhere_is_told(over, grant, new_outbox):
    (topic,) = ensure_topics(over("SASL"), [unique("topic")])
    grant("reader", "READ", "TOPIC", topic)
    with pytest.raises(UsageError, match=f"Write permission on topic {topic}"):
        new_outbox(over("SASL", username="reader")).deliver(topic, [(None, b"x")])
