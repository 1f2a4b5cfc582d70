"""Messages, feedback and dead letters, as they are on the topics."""

import math
import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from streamer.task import Given

# The communities that someone may see or has chosen to. None is everything, even what has none.
Scope = tuple[str, ...] | None

MAX_ID_LENGTH = 1000
CLOCK_SKEW_SECONDS = 60.0

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MAIL_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+")
_EPOCH = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})?")
# A date such as 20260102 or 202601020304. Read as epoch time it would be decades off.
_DATE_IN_DIGITS = re.compile(r"((?:19|20)[0-9]{6})([0-9]{4}|[0-9]{6})?")
_LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def storable(text: str) -> str:
    """Replaces lone surrogates with U+FFFD and removes NULs, since databases refuse both."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = _SURROGATE.sub("\ufffd", text)
    return text.replace("\0", "")


def as_name(value: object) -> str:
    """An id as a string. What a database cannot hold is escaped, so that ids stay distinct."""
    if isinstance(value, str):
        if value.isprintable():
            return value
        return value.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")
    if type(value) is int:
        return str(value)
    raise ValueError("must be a string or a whole number")


def as_optional_name(value: object) -> str | None:
    """An author, channel or community. A bad one becomes None, so the message is still judged."""
    if type(value) is str and value.isprintable():
        return value[:MAX_ID_LENGTH] or None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, str) or type(value) is int:
        return as_name(value)[:MAX_ID_LENGTH] or None
    return None


def canonical(author: str) -> str:
    """Lower-case a mail address. Other names keep their case, which may tell two people apart."""
    return author.lower() if "@" in author and _MAIL_ADDRESS.fullmatch(author) else author


def in_scope(community: str | None, scope: Collection[str] | None) -> bool:
    return scope is None or community in scope


def epoch_seconds(value: object) -> float | None:
    """The time that ISO text or an epoch number stands for, or None if it stands for none."""
    if type(value) is int and value >= 0:
        # No date has 9 to 11 digits, or 13, and nearly all epoch times do.
        is_epoch = 10**8 <= value < 10**11 or 10**12 <= value < 10**13
        if is_epoch or value >= 10**14 or not _DATE_IN_DIGITS.fullmatch(str(value)):
            return _in_seconds(value)
        value = str(value)
    if isinstance(value, str):
        try:
            text = value.strip().upper()
            if digits := _DATE_IN_DIGITS.fullmatch(text):
                text = f"{digits[1]}T{digits[2] or '00'}"
            value = float(text) if _EPOCH.fullmatch(text) else datetime.fromisoformat(text)
        except ValueError:
            return None
    if isinstance(value, datetime):
        seconds = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        return seconds if 0 <= seconds < _LAST_SECOND else None
    if isinstance(value, int | float) and not isinstance(value, bool) and value >= 0:
        return _in_seconds(value)
    return None


def seconds_in(span: str) -> float | None:
    """The length of a span such as 30m, 2h or 7d, or None if it is no such span."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd])", span.strip().lower())
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[found[2]] if found else None


def _in_seconds(epoch: float) -> float | None:
    # 10**11 is the year 5138 in seconds and 1973 in milliseconds, so the size tells the unit.
    for per_second, limit in ((1, 10**11), (10**3, 10**14), (10**6, 10**17), (10**9, 10**20)):
        if epoch < limit:
            return epoch / per_second
    return None


def believable(stated: float, latest: float) -> float:
    """The stated time, or `latest` if it is later than that by more than clock skew explains."""
    return stated if stated <= latest + CLOCK_SKEW_SECONDS else latest


def _as_text(value: object) -> object:
    if type(value) is int or (isinstance(value, float) and math.isfinite(value)):
        return str(value)
    return storable(value) if isinstance(value, str) else value


def _as_label(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    return _as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _as_labels(value: object) -> object:
    if isinstance(value, dict):
        return {_as_label(name): present for name, present in value.items()}
    return [_as_label(name) for name in value] if isinstance(value, list) else value


# A validator's second argument is the type that the published JSON Schemas give for the field.
_Short = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
_Filled = Annotated[_Short, Field(min_length=1)]
Name = Annotated[_Short, BeforeValidator(as_name, _Short | int)]
_Id = Annotated[_Filled, BeforeValidator(as_name, _Filled | int)]
_OptionalName = Annotated[str | None, BeforeValidator(as_optional_name, str | int | None)]
_Text = Annotated[str | None, BeforeValidator(_as_text)]


class Content(BaseModel):
    """The fields that a message and feedback on it share."""

    id: _Id
    text: _Text = None
    email: _Text = Field(None, description="A raw RFC 5322 message")
    email_base64: _Text = Field(None, description="The same, in base64")
    author: _OptionalName = None
    channel: _OptionalName = None
    community: _OptionalName = Field(None, description="Whose norms, settings and rules apply")
    timestamp: AwareDatetime | None = Field(None, description="ISO text or an epoch number")

    @field_validator("timestamp", mode="before", json_schema_input_type=datetime | float | None)
    @classmethod
    def _read_the_time(cls, value: object) -> datetime | None:
        seconds = epoch_seconds(value)
        if seconds is not None:
            return datetime.fromtimestamp(seconds, UTC)
        # A message's bad time is ignored. A label's is refused: it decides which label wins.
        if issubclass(cls, Feedback) and value not in (None, ""):
            raise ValueError("must be ISO 8601 text or an epoch number, from 1970 on")
        return None

    @property
    def has_body(self) -> bool:
        return not (self.text is None and self.email is None and self.email_base64 is None)


class Message(Content):
    """Something to judge: an id, and text, email or email_base64."""

    @model_validator(mode="after")
    def _has_a_body(self) -> Self:
        if not self.has_body:
            raise ValueError("a message needs `text`, `email` or `email_base64`")
        return self


class Feedback(Content):
    """A label for a message, or a user's report. A label with its own text needs no join."""

    label: Annotated[str | None, BeforeValidator(_as_label, str | float | bool | None)] = Field(
        None, description="null retracts the label"
    )
    labels: Annotated[list[str] | dict[str, bool] | None, BeforeValidator(_as_labels)] = Field(
        None, description="Multi-label: a list is the whole truth, a map leaves the rest unknown"
    )
    moderator: Name | None = None
    revision: int | None = Field(None, ge=1, le=2**31 - 1)
    audit: bool = Field(False, description="This answers a verdict that said `audit: true`")
    learn: bool = Field(True, description="false counts the label in the metrics only")
    automatic: bool = Field(False, description="A machine's label: it never overrides a person's")
    report: bool = Field(False, description="A user's complaint, in place of a label")
    reporter: Name | None = Field(None, description="Who complained; else `moderator`")
    bulk: bool = Field(False, description="One of many alike: it is left out of the metrics")
    within: list[Name] | None = Field(
        None, description="It applies only if its message is in one of these communities"
    )
    _date_in_digits: int | None = None

    @field_validator("audit", "learn", "automatic", "report", "bulk", mode="before")
    @classmethod
    def _null_is_the_default(cls, value: Any, info: ValidationInfo) -> Any:
        return cls.model_fields[str(info.field_name)].default if value is None else value

    @model_validator(mode="after")
    def _has_a_label(self) -> Self:
        if self.report and self.given is not None:
            raise ValueError("a `report` teaches nothing, and so takes no label: send one of them")
        if not (self.report or self.model_fields_set & {"label", "labels"}):
            raise ValueError("feedback needs `label` or `labels` (null retracts), or `report`")
        if self.label is not None and self.labels is not None:
            raise ValueError("feedback takes `label` or `labels`, not both")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _keep_the_digits(cls, fields: Any, validate: Callable[[Any], Self]) -> Self:
        """Remember a date in digits as it was written, for `stamp_as_epoch`."""
        feedback = validate(fields)
        stamp = fields.get("timestamp") if isinstance(fields, dict) else None
        if isinstance(stamp, str | int) and _DATE_IN_DIGITS.fullmatch(str(stamp).strip()):
            feedback._date_in_digits = int(stamp)
        return feedback

    @property
    def stamp_as_epoch(self) -> float | None:
        """The time for fingerprints. Those that 0.1 stored took a date in digits as epoch time."""
        digits = self._date_in_digits
        return _in_seconds(digits) if digits else epoch_seconds(self.timestamp)

    def as_record(self) -> bytes:
        """As a topic would carry it."""
        return self.model_dump_json(exclude_unset=True).encode()

    @property
    def given(self) -> Given | None:
        return self.label if self.labels is None else self.labels

    @property
    def reported_by(self) -> str:
        """Reports with no name all count as one reporter's."""
        return self.reporter or self.moderator or ""


class DeadLetter(BaseModel):
    """A record that could not be used, with where it came from and why."""

    reason: str
    topic: str
    partition: int
    offset: int
    key_base64: str | None
    value_base64: str
    size: int = Field(description="The length in bytes of the whole value")
    truncated: bool = Field(description="The key or value was cut so that this record fits")
