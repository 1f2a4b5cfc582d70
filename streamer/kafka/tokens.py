"""Keeps an OAuth token fresh, for all the clients of a process and for both libraries."""

import threading
import time
from concurrent.futures import Future, wait
from functools import cache

from streamer.errors import Unavailable, UsageError
from streamer.kafka.driver import in_background, log
from streamer.kafka.token_sources import NoToken, read_token, request_token
from streamer.settings import KafkaSettings, OAuthSettings

RETRY_SECONDS = 1
# The clients ask on their own I/O threads, where a long wait would hold up the heartbeats.
RENEWAL_WAIT_SECONDS = 1
# The last tenth of a token's life, within these bounds, goes unused. A broker would refuse a token
# that expired on the way, or the next login if it came within a second, and so stop the worker.
LEAST_MARGIN_SECONDS, MOST_MARGIN_SECONDS = 2, 30


class Tokens:
    def __init__(self, oauth: OAuthSettings, timeout: float) -> None:
        self._oauth, self._timeout = oauth, timeout
        self._token = ""
        self._usable_until = self._renew_at = 0.0
        self._is_failing = False
        self._renewal: Future[None] | None = None
        self._lock = threading.Lock()

    def current(self) -> str:
        """A token that has not expired. Without one, raises why the last renewal failed."""
        with self._lock:
            patience = 0
            if self._renewal is None or (self._renewal.done() and time.time() >= self._renew_at):
                self._renewal, patience = in_background(self._renew), RENEWAL_WAIT_SECONDS
            renewal = self._renewal
        wait([renewal], patience)
        if time.time() >= self._usable_until and (problem := renewal.exception()):
            # Raising the one exception again and again would lengthen its traceback each time.
            raise problem.with_traceback(None)
        return self._token

    def _renew(self) -> None:
        try:
            self._replace_token(time.time())
        except (Unavailable, UsageError) as problem:
            self._renew_at = time.time() + RETRY_SECONDS
            if not self._is_failing and time.time() < self._usable_until:
                log.warning("the token was not renewed, and serves until it expires: %s", problem)
            self._is_failing = True
            if self._token and isinstance(problem, NoToken):
                raise Unavailable(str(problem)) from None
            raise
        self._is_failing = False

    def _replace_token(self, now: float) -> None:
        oauth = self._oauth
        if oauth.token_file:
            token, expiry = read_token(oauth)
        else:
            token, expiry = request_token(oauth, self._timeout, now)
        life = expiry - now
        usable_until = expiry - max(LEAST_MARGIN_SECONDS, min(life / 10, MOST_MARGIN_SECONDS))
        if usable_until <= time.time():
            source = "token_file" if oauth.token_file else "token_url"
            raise Unavailable(f"the token from kafka.oauth.{source} has expired, by this clock")
        self._token, self._usable_until = token, usable_until
        # Half of its life is left in which to ride out an outage. A file is read at every use.
        self._renew_at = now if oauth.token_file else (now + usable_until) / 2


_shared = cache(Tokens)


def tokens_for(kafka: KafkaSettings) -> Tokens | None:
    """None unless the mechanism is OAUTHBEARER."""
    return _shared(kafka.oauth, kafka.request_timeout) if kafka.uses_oauth else None
