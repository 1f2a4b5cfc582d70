"""`streamer explain`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamer.cli.options import Cases, Json
from streamer.cli.output import print_json, print_table, say
from streamer.errors import UsageError

if TYPE_CHECKING:
    from streamer.api.use_cases import Explanation

_SHOWN_CHARACTERS = 500


def explain(
    cases: Cases,
    text: Annotated[str | None, typer.Argument(help="Any text, for today's model.")] = None,
    id: Annotated[
        str | None, typer.Option("--id", help="A stored message: why it got its verdict then.")
    ] = None,
    community: Annotated[
        str | None, typer.Option(help="By this community's norms and rules.")
    ] = None,
    author: Annotated[str | None, typer.Option(help="As this author's message.")] = None,
    as_json: Json = False,
) -> None:
    """Show the verdict on a text and the words that weighed most, or why a message got its own."""
    from streamer.api.appeals import NOT_STORED, look_up
    from streamer.events import Message
    from streamer.intake.reader import incoming

    if id is None and text is not None:
        message = Message(id="explain", text=text, author=author, community=community)
        (print_json if as_json else _show_text)(cases.explain(incoming(message)))
    elif id is None or (text, community, author) != (None, None, None):
        raise UsageError("give a text to explain, or else --id alone")
    elif found := look_up(cases.store, id):
        (print_json if as_json else _show_stored)(found)
    else:
        raise UsageError(NOT_STORED)


def _show_text(why: "Explanation") -> None:
    from streamer.decisions.explain import strength
    from streamer.task import label_text
    from streamer.verdict import label_of

    label = label_text(label_of(why) or None)
    say(f"{label}: score {why['score']:.3f}, {why['action']} (model {why['model_version']})")
    if not why["ready"]:
        say("The model is not ready: it has too few labels.")
    if "rules" in why:
        say(f"Rules that match: {', '.join(why['rules'])}")
    if why["approved"]:
        say("A person has labelled this exact text normal, so the model allows it at any score.")
    for remark in why["reasons"][len(why["weights"]) :]:
        say(remark)
    say(f"Read as: {why['normalised']}")
    print_table(["model", "score"], why["models"].items())
    if not why["weights"]:
        return say(f"No word weighs for {label}.")
    words = [(word, strength(weight)) for word, weight in why["weights"].items()]
    return print_table(["word", f"points to {label}"], words)


def _show_stored(found: dict[str, Any]) -> None:
    from streamer.task import label_text

    for message in found["messages"]:
        by = "".join(
            f", {name} {message[name]}" for name in ("author", "community") if message[name]
        )
        say(f"Revision {message['revision']}, judged at {message['timestamp']}{by}")
        # On one line, so that a text cannot pass for the lines below it.
        text = " ".join(message["text"].split())
        say(f"  Text: {text[:_SHOWN_CHARACTERS]}{'…' * (len(text) > _SHOWN_CHARACTERS)}")
        for sentence in message["why"]:
            say(f"  {sentence}")
        if message["unanswered_audit"]:
            say("  It is an unanswered audit. A person's next label answers it.")
    if not found["messages"]:
        say("The message has expired, or was never stored. Its labels keep its text.")
    rows = [
        [
            row["timestamp"],
            row["revision"],
            label_text(row.get("labels", row.get("label"))),
            row["moderator"],
            row["status"],
            row["verdict"] and "{action}, score {score}".format(**row["verdict"]),
            row["text"][:50],
        ]
        for row in found["labels"]
    ]
    if rows:
        print_table(["labelled at", "revision", "label", "by", "status", "verdict", "text"], rows)
