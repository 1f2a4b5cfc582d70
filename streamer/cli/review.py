"""`streamer review` and `streamer tokens ...`."""

import time
from typing import Annotated, Literal

import typer

from streamer.cli.options import Cases, Json, Servers, State, settings_with
from streamer.cli.output import answer, log_to_stderr, note, print_json, print_table, say
from streamer.cli.stopping import stop_on_signals
from streamer.errors import UsageError
from streamer.times import iso_time

tokens_app = typer.Typer(help="Tokens for moderators and API clients.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The moderator's or the client's name.")]


def review(
    port: Annotated[int | None, typer.Option(help="0 picks a free one.  [default: 8080]")] = None,
    host: Annotated[str | None, typer.Option(help="Where to listen.  [default: 127.0.0.1]")] = None,
    spamd_port: Annotated[int | None, typer.Option(help="Serve spamd too, on 127.0.0.1.")] = None,
    servers: Servers = None,
    no_kafka: Annotated[
        bool, typer.Option("--no-kafka", help="Put labels straight into the store.")
    ] = False,
    state: State = None,
) -> None:
    """Serve the review page and the HTTP APIs, and spamd if asked."""
    stop = stop_on_signals()
    web = {"host": host, "port": port, "kafka": False if no_kafka else None}
    settings = settings_with(state, kafka={"servers": servers}, web=web, spamd={"port": spamd_port})

    from streamer.web.server import serve_review

    log_to_stderr()
    with serve_review(settings) as served:
        say(f"Review page: {served.url}")
        say(f"API docs: {served.url}/docs")
        if served.spamd:
            say(f"spamd: {served.spamd}")
        if served.first_token:
            say(f"Sign in with this token, which is shown only once: {served.first_token}")
        else:
            say("Sign in with your token. `streamer tokens create NAME` makes another.")
        topic = f"topic {settings.topics.feedback} at {settings.kafka.servers}"
        say(f"Labels go to {topic if settings.web.kafka else 'the store'}.")
        if served.deletes_messages:
            days, appeals = settings.retention.days, settings.retention.appeal_days
            longer = f", or {appeals:g} if they may be appealed" if appeals else ""
            say(f"Messages are kept for {days:g} days{longer}.")
        else:
            say("Old messages are deleted only while a worker runs.")
        if settings.web.host not in ("127.0.0.1", "::1", "localhost"):
            note("This is plain HTTP. If other machines can reach it, put a TLS proxy in front.")
        stop.wait()


@tokens_app.command()
def create(
    cases: Cases,
    name: Name,
    role: Annotated[
        Literal["moderator", "admin", "client"],
        typer.Option(help="An admin may change rules too. A client cannot read messages."),
    ] = "moderator",
    community: Annotated[
        list[str] | None, typer.Option(help="Limit it to this community. Repeat it for several.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a token and print it. Only its hash is kept."""
    from streamer.events import as_optional_name
    from streamer.store.review import tokens

    names = [as_optional_name(each.strip()) for each in community or ()]
    if None in names:
        raise UsageError("--community takes a name, as messages give it")
    scope = tuple(dict.fromkeys(filter(None, names))) or None
    secret = tokens.create(cases.store, name, role, time.time(), scope)
    if as_json:
        return print_json(
            {"name": name.strip(), "role": role, "communities": scope, "token": secret}
        )
    where = f" in {', '.join(scope)}" if scope else ""
    note(f"A token for {name}, as {role}{where}, shown only once:")
    return say(secret)


@tokens_app.command("list")
def list_tokens(cases: Cases, as_json: Json = False) -> None:
    """Show who has a token, and whose was revoked."""
    from streamer.store.review import tokens

    found = tokens.every(cases.store)
    rows = [
        (
            t.name,
            t.role,
            iso_time(t.created_at),
            t.revoked_at and iso_time(t.revoked_at),
            t.communities,
        )
        for t in found
    ]
    if as_json:
        return print_json([dict(zip(tokens.Token._fields, row, strict=True)) for row in rows])
    return print_table(
        ["name", "role", "created", "revoked", "communities"],
        ((*row[:-1], ", ".join(row[-1] or ["all"])) for row in rows),
    )


@tokens_app.command()
def revoke(cases: Cases, name: Name, as_json: Json = False) -> None:
    """End a token and its sessions at once. Its labels stay."""
    from streamer.store.review import tokens

    tokens.revoke(cases.store, name, time.time())
    answer(as_json, {"revoked": name}, f"Revoked the token of {name}.")
