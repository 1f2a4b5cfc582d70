"""Flags that several commands share, and the settings and the store that they select."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from streamer.api.use_cases import UseCases
    from streamer.settings import Settings

Json = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
State = Annotated[Path | None, typer.Option(help="The state folder.  [default: ./streamer-state]")]
Servers = Annotated[str | None, typer.Option(help="Kafka brokers, separated by commas.")]


def settings_with(state: Path | None, **sections: dict[str, Any]) -> "Settings":
    """The settings, overridden by the flags that were given."""
    from streamer.settings import load_settings

    flags: dict[str, Any] = {"state": state} if state else {}
    for section, values in sections.items():
        if given := {name: value for name, value in values.items() if value is not None}:
            flags[section] = given
    return load_settings(**flags)


@contextmanager
def use_cases(state: Path | None, create: bool = False) -> Iterator["UseCases"]:
    from streamer.api.use_cases import UseCases
    from streamer.store.store import Store

    settings = settings_with(state)
    with Store(settings, create) as store:
        yield UseCases(store, settings)
