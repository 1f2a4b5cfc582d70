"""A bare text as a message. Neither HTTP protocol gives it an id or an author."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from streamer.api.records import id_from_content
from streamer.errors import Forbidden, Unreadable
from streamer.events import storable
from streamer.intake.reader import Incoming
from streamer.settings import describe
from streamer.store.review.tokens import Token
from streamer.text.document import Document
from streamer.web.callers import parse

Model = TypeVar("Model", bound=BaseModel)


def read_request(kind: type[Model], body: bytes) -> Model:
    if not isinstance(fields := parse(body), dict):
        raise Unreadable("the body must be a JSON object")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise Unreadable(storable(describe(error)[:1000])) from None


def as_message(text: str, caller: Token, community: str | None = None) -> Incoming:
    """Its id comes from its text, so that a later label on that text finds it. A token that is
    limited to one community need not name it."""
    if scope := caller.communities:
        community = community or (scope[0] if len(scope) == 1 else None)
        if community not in scope:
            raise Forbidden(f"with this token, a request must be for one of: {', '.join(scope)}")
    text = storable(text)
    id = id_from_content({"text": text, "community": community})
    return Incoming(id, Document(text, "", community))
