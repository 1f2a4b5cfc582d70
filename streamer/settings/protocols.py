"""The protocols of other filters, which `streamer review` also speaks."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamer.settings.section import Port, Section

# One class may be written without its list.
Classes = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]


class PerspectiveSettings(Section):
    attributes: dict[str, Classes] = Field(
        {}, description="The class or classes that serve each attribute, beyond the defaults"
    )


class ModerationsSettings(Section):
    categories: dict[str, Classes] = Field(
        {}, description="The class or classes that serve each category, beyond the defaults"
    )
    remember: bool = Field(False, description="Store each input as a message")


class SpamdSettings(Section):
    port: Port | None = Field(None, description="Serve spamd on this port of 127.0.0.1")
    socket: Annotated[Path, AfterValidator(Path.expanduser)] | None = Field(
        None, description="Or on this Unix socket, for its owner and group"
    )
    remember: bool = Field(False, description="Store each mail that is checked")
    tell: bool = Field(False, description="Let anyone who can connect give labels, with their mail")

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if self.port is not None and self.socket:
            raise ValueError("give a port or a socket, not both")
        return self
