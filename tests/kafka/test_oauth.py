"""OAUTHBEARER against Apache Kafka, which here ends a session when its token expires."""

import json
import logging
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from streamer.errors import Unavailable, UsageError
from streamer.kafka.clients import ensure_topics
from streamer.settings import KafkaSettings
from tests.kafka.helpers import CLIENTS, for_each_client, logged, side_by_side, take, values
from tests.support.kafka_fixtures import missing
from tests.support.kafka_helpers import produce, read_json, unique, wait_until
from tests.support.kafka_oauth import SCOPE, SECRET, TokenEndpoint, jwt
from tests.support.kafka_proxy import Proxy
from tests.support.kafka_server import ApacheKafka, can_run_kafka
from tests.support.processes import StreamerProcess

LOGIN_MODULE = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
SHORT_LIFE = 10


@pytest.fixture(scope="module")
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture(scope="module")
def server(tmp_path_factory, proxy):
    if not can_run_kafka():
        missing("Apache Kafka needs Java and Maven")
    properties = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "connections.max.reauth.ms": 3_600_000,
        "listener.name.oauth.oauthbearer.sasl.jaas.config": f"{LOGIN_MODULE} required "
        f'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="{SCOPE}";',
    }
    folder, listeners = tmp_path_factory.mktemp("oauth"), {"OAUTH": "SASL_PLAINTEXT"}
    with ApacheKafka(folder, listeners, properties, proxies={"OAUTH": proxy}) as server:
        yield server


@pytest.fixture
def over(server, proxy):
    def settings(client, **oauth):
        sasl = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "OAUTHBEARER"}
        own = {"client": client, "group": unique("group"), "partitions": 1, "oauth": oauth}
        return KafkaSettings(servers=proxy.address, **sasl, **own)

    return settings


@pytest.fixture
def circuit(new_inbox, new_outbox):
    """Gives an inbox, and a function that sends a record round with the same clients each time."""

    def connect(kafka):
        (topic,) = ensure_topics(kafka, [unique("topic")])
        inbox, outbox = new_inbox(kafka, topic), new_outbox(kafka)

        def go_round():
            value = unique("value").encode()
            assert outbox.deliver(topic, [(None, value)]) == {}
            while value not in values(records := take(inbox, 1)):
                continue
            inbox.commit(records)
            return True

        return inbox, go_round

    return connect


def unless_unavailable(call):
    with suppress(Unavailable):
        return call()


def logins(proxy, token):
    return [frame for frame in list(proxy.sent) if f"auth=Bearer {token}".encode() in frame]


def test_tokens_are_renewed_and_no_client_notices(over, circuit, proxy, caplog):
    caplog.set_level(logging.DEBUG)
    extensions = {"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}

    def check(client):
        with TokenEndpoint() as endpoint:
            endpoint.life = SHORT_LIFE
            inbox, go_round = circuit(over(client, **endpoint.settings(extensions=extensions)))
            # By the fourth token the first has expired.
            wait_until(lambda: go_round() and len(endpoint.issued) >= 4)
            inbox.close()
        used = [token for token in endpoint.issued if logins(proxy, token)]
        assert len(used) > 1
        for frame in (frame for token in used for frame in logins(proxy, token)):
            assert b"\x01logicalCluster=lkc-1\x01identityPoolId=pool-2\x01" in frame
        assert not any(secret in caplog.text for secret in (SECRET, *endpoint.issued))

    for_each_client(check)
    assert not any("still trying" in line for line in logged(caplog, "WARNING"))


def test_a_token_file_is_followed_as_it_is_replaced(over, circuit, proxy):
    def check(client):
        file = Path(client).absolute()
        file.write_text(f"{jwt(SHORT_LIFE * 2)}\n")
        inbox, go_round = circuit(over(client, token_file=file))
        go_round()
        file.with_suffix(".new").write_text(renewed := jwt(3600))
        file.with_suffix(".new").replace(file)
        # The admin client, the producer and the consumer.
        wait_until(lambda: go_round() and len(logins(proxy, renewed)) >= 3)
        assert go_round() and inbox.connected

    for_each_client(check)


@pytest.mark.slow
def test_an_endpoint_that_is_down_past_the_tokens_life_is_an_outage(over, circuit):
    def check(client):
        with TokenEndpoint() as endpoint:
            kafka = over(client, **endpoint.settings())
            endpoint.life, endpoint.answer = SHORT_LIFE, (503, {})
            with pytest.raises(Unavailable, match="token endpoint"):
                ensure_topics(kafka, ["a"])
            endpoint.answer = None
            wait_until(lambda: unless_unavailable(partial(ensure_topics, kafka, [unique("topic")])))
            inbox, go_round = circuit(kafka)
            go_round()

            endpoint.answer = 503, {}
            wait_until(lambda: not inbox.poll(10, 0.1) and not inbox.connected)
            assert not unless_unavailable(go_round)
            assert inbox.poll(10, 1) == []
            endpoint.answer = None
            wait_until(lambda: unless_unavailable(go_round))
            inbox.close()

    for_each_client(check)


def test_a_refusal_says_why(over, new_inbox, new_outbox):
    attempts = [
        lambda kafka: ensure_topics(kafka, ["a"]),
        lambda kafka: new_outbox(kafka).deliver("a", [(None, b"x")]),
        lambda kafka: take(new_inbox(kafka, "a"), 1),
    ]

    def check(attempt, kafka, advice):
        with pytest.raises(UsageError, match=advice) as raised:
            attempt(kafka)
        printed = "".join(traceback.format_exception(raised.value))
        assert not any(secret in printed for secret in ("horse", *endpoint.issued))

    Path("token").write_text("wrong-horse")
    with TokenEndpoint() as endpoint:
        refusals = [
            (endpoint.settings(client_secret="wrong-horse"), "invalid_client.*client_secret"),
            (endpoint.settings(scope="other"), "refused the token"),
            ({"token_file": Path("token").absolute()}, "refused the token"),
            ({"token_file": Path("absent").absolute()}, "kafka.oauth.token_file"),
        ]
        side_by_side(
            *(
                partial(check, attempt, over(client, **oauth), advice)
                for attempt in attempts
                for client in CLIENTS
                for oauth, advice in refusals
            )
        )


@pytest.mark.slow
def test_a_worker_waits_for_the_endpoint_and_exits_once_its_client_is_revoked(
    over, server, client, topics
):
    Path("secret").write_text(f"{SECRET}\n")
    log, plain = Path("log").absolute(), KafkaSettings(servers=server.servers)
    with TokenEndpoint() as endpoint:
        endpoint.life, endpoint.answer = SHORT_LIFE, (503, {})
        kafka = over(client, **endpoint.settings()).model_dump(mode="json", exclude_none=True)
        del kafka["oauth"]["client_secret"]
        env = {
            "STREAMER_KAFKA": json.dumps(kafka),
            "STREAMER_KAFKA__OAUTH__CLIENT_SECRET_FILE": str(Path("secret").absolute()),
            "STREAMER_TOPICS": topics.model_dump_json(),
            "STREAMER_STATE": str(Path("state").absolute()),
        }
        worker = StreamerProcess(["run", "--metrics-port", "0"], env, log)
        try:
            wait_until(lambda: "HTTP 503); nothing is lost" in log.read_text())
            endpoint.answer = None
            wait_until(lambda: "created topics" in log.read_text())
            produce(plain, topics.messages, [{"id": "a", "text": "hello"}])
            wait_until(lambda: read_json(plain, topics.verdicts))
            endpoint.answer = 401, {"error": "invalid_client"}
            wait_until(lambda: worker.poll() is not None)
        finally:
            worker.kill()
    assert worker.wait() == 2
    assert "refused the client (invalid_client)" in log.read_text().splitlines()[-1]
    assert not any(secret in log.read_text() for secret in ("horse", *endpoint.issued))
