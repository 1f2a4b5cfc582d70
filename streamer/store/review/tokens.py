"""Named tokens and the browser sessions opened with them. Only hashes are stored."""

import hashlib
import re
import secrets
import time
from typing import Any, Literal, NamedTuple

import orjson
from sqlalchemy import Connection, Row, select

from streamer.errors import UsageError
from streamer.events import Scope
from streamer.store.packing import pack
from streamer.store.schema import sessions, tokens
from streamer.store.store import Store

# An admin is a moderator who may also change rules.
Role = Literal["moderator", "admin", "client"]

FIRST_NAME = "moderator"
SESSION_SECONDS = 12 * 3600
# A server may take a token to be live for this long after it began to look it up.
TRUSTED_SECONDS = 0.25

# A name has no colon, since a colon marks the labels that an API client passes on.
_NAME = re.compile(r"\w[\w .@'-]{0,63}")
_LIVE = tokens.c.revoked_at.is_(None)


class Token(NamedTuple):
    name: str
    role: Role
    created_at: float
    revoked_at: float | None
    communities: Scope


_TOKENS = select(*tokens.c[Token._fields])


def create(store: Store, name: str, role: Role, now: float, communities: Scope = None) -> str:
    """Returns the secret, which cannot be had again."""
    name = name.strip()
    if not _NAME.fullmatch(name):
        raise UsageError(
            "a token's name starts with a letter or digit, and has up to 64 of them, "
            "spaces and . @ ' _ -"
        )
    with store.db.write() as connection:
        if _named(connection, name):
            raise UsageError(f"{name} has a token already: revoke it first")
        return _issue(connection, name, role, now, communities)


def create_first(store: Store, now: float) -> str | None:
    """A moderator's token, unless the store has ever had one."""
    with store.db.write() as connection:
        if connection.execute(_TOKENS.where(tokens.c.role != "client")).first():
            return None
        name = f"first {FIRST_NAME}" if _named(connection, FIRST_NAME) else FIRST_NAME
        return _issue(connection, name, "moderator", now, None)


def revoke(store: Store, name: str, now: float) -> None:
    """Returns once no server will admit it."""
    with store.db.write() as connection:
        digest = _named(connection, name.strip())
        if digest is None:
            raise UsageError(f"no token in use is named {name}: see `streamer tokens list`")
        connection.execute(tokens.update().where(tokens.c.digest == digest).values(revoked_at=now))
    time.sleep(TRUSTED_SECONDS)


def every(store: Store) -> list[Token]:
    return list(map(_token, store.db.rows(_TOKENS.order_by(tokens.c.created_at))))


def of_secret(store: Store, secret: str) -> Token | None:
    query = _TOKENS.where(_LIVE, tokens.c.digest == _digest(secret))
    return next(map(_token, store.db.rows(query)), None)


def open_session(store: Store, secret: str, now: float) -> str:
    session = secrets.token_urlsafe(32)
    row = {
        "digest": _digest(session),
        "token": _digest(secret),
        "expires_at": now + SESSION_SECONDS,
    }
    store.db.execute(
        sessions.delete().where(sessions.c.expires_at <= now), sessions.insert().values(row)
    )
    return session


def of_session(store: Store, session: str, now: float) -> Token | None:
    query = _TOKENS.where(
        _LIVE,
        tokens.c.digest == sessions.c.token,
        sessions.c.digest == _digest(session),
        sessions.c.expires_at > now,
    )
    return next(map(_token, store.db.rows(query)), None)


def close_session(store: Store, session: str) -> None:
    store.db.execute(sessions.delete().where(sessions.c.digest == _digest(session)))


def _issue(connection: Connection, name: str, role: Role, now: float, communities: Scope) -> str:
    secret = f"streamer_{secrets.token_hex(24)}"
    row = {"digest": _digest(secret), "name": name, "role": role, "created_at": now}
    connection.execute(tokens.insert().values(**row, communities=communities and pack(communities)))
    return secret


def _token(row: Row[Any]) -> Token:
    communities = row.communities and tuple(orjson.loads(row.communities))
    return Token(row.name, row.role, row.created_at, row.revoked_at, communities)


def _named(connection: Connection, name: str) -> str | None:
    live = connection.execute(select(tokens.c.digest, tokens.c.name).where(_LIVE)).all()
    return next((row.digest for row in live if row.name.casefold() == name.casefold()), None)


def _digest(secret: str) -> str:
    # The secrets are random and long, so a slow hash would add nothing.
    return hashlib.sha256(secret.strip().encode()).hexdigest()
