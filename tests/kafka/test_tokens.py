"""Getting and renewing tokens, without a broker."""

import ssl
import traceback
from pathlib import Path

import pytest

from streamer.errors import Unavailable, UsageError
from streamer.kafka.token_sources import ASSUMED_LIFETIME, request_token
from streamer.kafka.tokens import Tokens
from streamer.settings import OAuthSettings
from tests.kafka.helpers import certify, logged, side_by_side
from tests.support.kafka_helpers import wait_until
from tests.support.kafka_oauth import TokenEndpoint, jwt


@pytest.fixture
def endpoint():
    with TokenEndpoint() as endpoint:
        yield endpoint


def tokens_from(**settings):
    return Tokens(OAuthSettings(**settings), timeout=30)


def outcome(tokens):
    try:
        return tokens.current()
    except (Unavailable, UsageError) as problem:
        return type(problem)


def test_all_clients_share_one_request(endpoint):
    tokens = tokens_from(**endpoint.settings(audience="cluster"))
    assert side_by_side(*[tokens.current] * 8) == endpoint.issued * 8
    form = {"grant_type": "client_credentials", "scope": "kafka", "audience": "cluster"}
    assert endpoint.forms == [form]


@pytest.mark.parametrize(
    ("given", "life"),
    [({"expires_in": 60}, 60), ({"expires_in": "60"}, 60), ({}, ASSUMED_LIFETIME)],
)
def test_the_life_of_a_token_that_is_no_jwt(endpoint, given, life):
    endpoint.answer = 200, {"access_token": "opaque.token"} | given
    oauth = OAuthSettings(**endpoint.settings())
    assert request_token(oauth, 30, now=1000) == ("opaque.token", 1000 + life)


@pytest.mark.parametrize(
    ("answer", "kind", "said"),
    [
        ((400, {"error": "invalid_scope"}), UsageError, r"refused the client \(invalid_scope"),
        ((403, {"error": "no horse"}), UsageError, r"refused the client \(HTTP 403"),
        ((404, b"no horse"), UsageError, "check kafka.oauth.token_url"),
        ((200, b"<html>"), UsageError, "gave no token"),
        ((200, ["horse"]), UsageError, "gave no token"),
        ((200, {"access_token": "two\x01horse"}), UsageError, "gave no token"),
        ((200, {"access_token": jwt(-5)}), Unavailable, "has expired"),
        ((429, {}), Unavailable, "HTTP 429"),
        ((503, b"no horse"), Unavailable, "HTTP 503"),
    ],
    ids=range(9),
)
def test_an_answer_without_a_token_is_a_refusal_or_an_outage(endpoint, answer, kind, said):
    endpoint.answer = answer
    with pytest.raises(kind, match=said) as raised:
        tokens_from(**endpoint.settings()).current()
    assert "horse" not in "".join(traceback.format_exception(raised.value))


def test_a_closed_port_is_an_outage():
    with TokenEndpoint() as gone:
        tokens = tokens_from(**gone.settings())
    with pytest.raises(Unavailable, match=r"endpoint at 127\.0\.0\.1 does not answer"):
        tokens.current()


@pytest.mark.parametrize(
    ("status", "kind"), [(503, Unavailable), (404, Unavailable), (401, UsageError)]
)
def test_a_token_that_cannot_be_renewed_serves_until_it_expires(endpoint, caplog, status, kind):
    endpoint.life = 6
    tokens = tokens_from(**endpoint.settings())
    first = tokens.current()
    endpoint.answer = status, {}
    wait_until(lambda: outcome(tokens) != first)
    assert outcome(tokens) is kind
    (warning,) = logged(caplog, "WARNING")
    assert "serves until it expires" in warning
    endpoint.answer = None
    wait_until(lambda: outcome(tokens) in endpoint.issued[1:])


def test_the_endpoints_certificate_is_checked(tmp_path):
    certify(tmp_path, "endpoint", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("endpoint.pem", "endpoint.key")
    with TokenEndpoint(tls) as endpoint:
        for file, said in [(None, "not trusted"), ("absent.pem", "cannot load")]:
            with pytest.raises(UsageError, match=f"{said}.* kafka.oauth.ca_file"):
                tokens_from(**endpoint.settings(ca_file=file)).current()
        assert not endpoint.forms
        trusting = tokens_from(**endpoint.settings(ca_file="endpoint.pem"))
        assert [trusting.current()] == endpoint.issued


def test_a_token_file_must_be_there_at_the_start_and_is_waited_for_later():
    file = Path("token")
    with pytest.raises(UsageError, match="token_file: the file cannot be read"):
        tokens_from(token_file=file).current()
    file.write_text(f"Bearer {jwt(60)}")
    with pytest.raises(UsageError, match="token and nothing else"):
        tokens_from(token_file=file).current()

    file.write_text("opaque\r\n", encoding="utf-8-sig")
    tokens = tokens_from(token_file=file)
    assert tokens.current() == "opaque"
    file.write_text(brief := jwt(6))
    wait_until(lambda: tokens.current() == brief)
    file.unlink()
    wait_until(lambda: outcome(tokens) is Unavailable)
    file.write_text(renewed := jwt(60))
    wait_until(lambda: outcome(tokens) == renewed)
