"""Flags that several commands share, and the settings and the store that they select."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from streamer.cli.writable import find_places_to_write

if TYPE_CHECKING:
    from streamer.api.use_cases import UseCases
    from streamer.settings import Settings

Json = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
State = Annotated[Path | None, typer.Option(help="The state folder.  [default: ./streamer-state]")]
Servers = Annotated[str | None, typer.Option(help="Kafka brokers, separated by commas.")]


class FromFlags(NamedTuple):
    """Like FastAPI's `Depends`. In place of a parameter with this annotation, a command takes the
    flags of `make`, and is called with what `make` yields."""

    make: Callable[..., AbstractContextManager[Any]]


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    flags: list[inspect.Parameter] = []
    makers = {}
    for name, parameter in inspect.signature(command).parameters.items():
        match getattr(parameter.annotation, "__metadata__", None):
            case [FromFlags(make)]:
                makers[name] = make
                flags += inspect.signature(make).parameters.values()
            case _:
                flags.append(parameter)

    @wraps(command)
    def run(**arguments: Any) -> None:
        find_places_to_write(lambda: settings_with(arguments.get("state")).state)
        with ExitStack() as stack:
            for name, make in makers.items():
                given = {flag: arguments.pop(flag) for flag in inspect.signature(make).parameters}
                arguments[name] = stack.enter_context(make(**given))
            command(**arguments)

    # Typer builds a command's flags from its signature and annotations.
    by_keyword = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]
    run.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def settings_with(state: Path | None, **sections: dict[str, Any]) -> "Settings":
    """The settings, overridden by the flags that were given."""
    from streamer.settings import load_settings

    flags: dict[str, Any] = {"state": state} if state else {}
    for section, values in sections.items():
        if given := {name: value for name, value in values.items() if value is not None}:
            flags[section] = given
    return load_settings(**flags)


def _use_cases(upgrade: bool) -> FromFlags:
    @contextmanager
    def make(state: State = None) -> Iterator["UseCases"]:
        from streamer.api.use_cases import UseCases
        from streamer.store.store import Store

        settings = settings_with(state)
        with Store(settings, create=False, upgrade=upgrade) as store:
            yield UseCases(store, settings)

    return FromFlags(make)


Cases = Annotated["UseCases", _use_cases(upgrade=True)]
# For a command that may be tried beside an older Streamer's workers, which an upgrade would stop.
ReadingCases = Annotated["UseCases", _use_cases(upgrade=False)]
