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
# These may as well be the section of a forum, so they count only beside nothing but the text.
TOPIC = frozenset({"category", "intent", "topic"})
ID = ("id", "messageid", "commentid", "tweetid", "postid")
AUTHOR = ("author", "authorid", "userid", "user", "username")
NEVER_LABELS = frozenset(
    {*ID, *AUTHOR, *MAIL, "traits", "subject", "moderator", "timestamp", "date", "time", "channel"}
    | {"revision", "audit", "learn", "automatic", "source", "split", "index"}
)


def name_key(name: str | None) -> str:
    return re.sub(r"[\s_-]+", "", (name or "").casefold())


def is_known(name: str | None) -> bool:
    key = name_key(name)
    return key in TEXT or key in MAIL or key in LABEL or key in CLASS or key in ("id", "target")
