"""Gets one OAuth token: from a token endpoint by client credentials, or from a file."""

import base64
import json
import math
import re
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

from streamer.errors import Unavailable, UsageError
from streamer.settings import OAuthSettings
from streamer.settings.files import ValueFile

ASSUMED_LIFETIME = 300  # seconds, if the endpoint gives none
_REFUSED = {400, 401, 403}
_BUSY = {408, 425, 429}
_TOKEN = re.compile(r"[!-~]+")


class NoToken(UsageError):
    """At the start this means a wrong setting. Once tokens have come, it means an outage."""


def read_token(oauth: OAuthSettings) -> tuple[str, float]:
    """The token, and when it expires."""
    try:
        token = ValueFile("kafka.oauth.token_file", str(oauth.token_file)).read().strip()
    except UsageError as problem:
        raise NoToken(str(problem)) from None
    if not _TOKEN.fullmatch(token):
        raise NoToken("bad setting: kafka.oauth.token_file must hold the token and nothing else")
    return token, _expiry_claim(token)


def request_token(oauth: OAuthSettings, timeout: float, now: float) -> tuple[str, float]:
    """The token, and when it expires."""
    assert oauth.token_url
    endpoint = f"the token endpoint at {oauth.token_url.host}"
    status, answer = _post(oauth, endpoint, timeout)
    if status >= 500 or status in _BUSY:
        raise Unavailable(f"{endpoint} cannot serve (HTTP {status})")
    if status in _REFUSED:
        # Only the standard's codes are quoted: free text may repeat the secret.
        code = re.fullmatch(
            r"(invalid|unauthorized|unsupported|access)_[a-z_]+", str(answer.get("error"))
        )
        raise UsageError(
            f"{endpoint} refused the client ({code[0] if code else f'HTTP {status}'}); "
            "check kafka.oauth.client_id, client_secret, scope and audience"
        )
    token = answer.get("access_token")
    if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        raise NoToken(f"{endpoint} gave no token (HTTP {status}); check kafka.oauth.token_url")
    expiry = _expiry_claim(token)
    with suppress(KeyError, TypeError, ValueError):
        expiry = min(expiry, now + float(answer["expires_in"]))
    return token, expiry if math.isfinite(expiry) else now + ASSUMED_LIFETIME


def _post(oauth: OAuthSettings, endpoint: str, timeout: float) -> tuple[int, dict[str, Any]]:
    import httpx  # It is slow to load, and most workers never need it.

    assert oauth.client_id and oauth.client_secret
    try:
        authorities = ssl.create_default_context(cafile=oauth.ca_file)
    except OSError as error:
        raise UsageError(f"bad setting: cannot load kafka.oauth.ca_file: {error}") from None
    form = {"grant_type": "client_credentials", "scope": oauth.scope, "audience": oauth.audience}
    try:
        response = httpx.post(
            str(oauth.token_url),
            data={name: value for name, value in form.items() if value},
            # RFC 6749 has both parts form-encoded.
            auth=(quote_plus(oauth.client_id), quote_plus(oauth.client_secret.get_secret_value())),
            headers={"Accept": "application/json"},
            verify=authorities,
            timeout=timeout,
        )
    except httpx.RequestError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise NoToken(
                f"{endpoint} has a certificate that is not trusted or names another host; "
                "check kafka.oauth.ca_file and token_url"
            ) from None
        raise Unavailable(f"{endpoint} does not answer ({error})") from None
    with suppress(TypeError, ValueError):
        return response.status_code, dict(response.json())
    return response.status_code, {}


def _expiry_claim(token: str) -> float:
    """A JWT's `exp`, unverified: the broker verifies. Infinite for any other token."""
    with suppress(LookupError, TypeError, ValueError):
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    return math.inf
