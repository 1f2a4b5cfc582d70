"""Exceptions, named for what the caller must do about them."""


class UsageError(Exception):
    """A person must change something. Commands print the message and exit with 2."""


class Unreadable(Exception):
    """One record or row is bad: set it aside with this reason, and go on."""


class Unavailable(Exception):
    """The broker or the database cannot serve now: nothing was lost, so try again."""


class Forbidden(Exception):
    """A token that is limited to some communities has reached outside them: refuse the request."""
