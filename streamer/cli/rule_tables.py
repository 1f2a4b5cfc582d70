"""Rules and their hits, as tables and as JSON."""

import time
from collections.abc import Sequence

from streamer.cli.output import console, print_json, print_table, say, table
from streamer.decisions.rules.rule import Rule
from streamer.store.rules.hits import Preview, Tally
from streamer.task import label_field, label_text
from streamer.times import iso_time


def show_rules(rules: Sequence[Rule], tallies: Sequence[Tally], as_json: bool) -> None:
    pairs = list(zip(rules, tallies, strict=True))
    if as_json:
        return print_json({"rules": [_described(*pair) for pair in pairs]})
    if not rules:
        return say("There are no rules. `streamer rules add` and `import` make them.")
    headers = [
        "name",
        "kind",
        "entries",
        "action",
        "community",
        "hits",
        "labelled",
        "precision",
        "by",
    ]
    made = table(headers, (_cells(*pair) for pair in pairs))
    # A name that is cut short could not be given to `rules remove`.
    made.columns[0].overflow = "fold"
    return console().print(made)


def show_preview(found: Preview, as_json: bool) -> None:
    hits, labels, precision = found.tally
    if as_json:
        examples = [
            {"id": m.id, "author": m.author, "community": m.community, "text": m.text}
            | {label_field(truth): truth}
            for m, truth in found.examples
        ]
        return print_json({"messages": found.read, **found.tally._asdict(), "examples": examples})
    say(f"It matches {hits:,} of the {found.read:,} stored messages.")
    if labels:
        counts = ", ".join(f"{count:,} {label}" for label, count in labels.items())
        say(
            f"People labelled {counts}"
            + ("." if precision is None else f": precision {precision:.3f}.")
        )
    elif hits:
        say("Nobody has labelled any of them, so its precision is not known.")
    rows = ((m.id, m.author, t and label_text(t), m.text[:80]) for m, t in found.examples)
    return print_table(["id", "author", "label", "text"], rows) if hits else None


def _described(rule: Rule, tally: Tally) -> dict[str, object]:
    facts = rule._asdict() | tally._asdict()
    del facts["number"]
    return facts | {
        "entries": len(rule.entries),
        "expires_at": None if rule.expires_at is None else iso_time(rule.expires_at),
        "changed_at": iso_time(rule.changed_at),
    }


def _cells(rule: Rule, tally: Tally) -> list[object]:
    action = f"{rule.action}{' (shadow)' * rule.shadow}"
    if rule.expires_at is not None:
        action += (
            " (expired)"
            if rule.is_expired(time.time())
            else f" until {iso_time(rule.expires_at)[:16]}"
        )
    figures = tally.hits, sum(tally.labels.values()), tally.precision
    return [
        rule.name,
        rule.kind,
        len(rule.entries),
        action,
        rule.community,
        *figures,
        rule.changed_by,
    ]
