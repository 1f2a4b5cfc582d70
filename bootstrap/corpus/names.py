"""The usual names of columns."""

import re

TEXT = frozenset(
    {"text", "message", "body", "content", "comment", "comments", "commenttext", "tweet", "post"}
    | {"tweettext", "messagetext", "emailtext", "messagebody", "emailbody", "sms", "msg"}
    | {"sentence", "utterance", "review"}
)
MAIL = frozenset({"email", "emailbase64"})
LABEL = frozenset({"label", "labels"})
CLASS = frozenset({"class", "classlabel", "decision", "verdict"})
# These may instead name a forum's section, so they count only in a table of two columns.
TOPIC = frozenset({"category", "intent", "topic"})
TIME = ("timestamp", "date", "time")
# The other fields of a row, each with its column names in order of preference.
OPTIONAL = {
    "id": ("id", "messageid", "commentid", "tweetid", "postid"),
    "author": ("author", "authorid", "userid", "user", "username"),
    **{name: (name,) for name in ("subject", "traits", "automatic", "channel", "community", *TIME)},
}
NEVER_LABELS = MAIL.union(
    *OPTIONAL.values(), {"moderator", "revision", "audit", "learn", "source", "split", "index"}
)
KNOWN = TEXT | MAIL | LABEL | CLASS | {"target"}


def name_key(name: str | None) -> str:
    return re.sub(r"[\s_-]+", "", (name or "").casefold())


def is_known(name: str | None) -> bool:
    return name_key(name) in KNOWN or name_key(name) == "id"
