"""`streamer backtest`."""

from typing import TYPE_CHECKING, Annotated

import orjson
import typer

from streamer.cli import output
from streamer.cli.model import change_lines
from streamer.cli.options import Json, ReadingCases
from streamer.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from bootstrap.backtest.comparison import Basis, Comparison, Figure
    from bootstrap.backtest.run import Backtest

_MOST_CLASSES_SHOWN = 10
_HEADINGS = {"better": "Better", "worse": "Worse", "unclear": "Not shown to differ"}
_SAMPLES = {"audits": "the audits", "feedback": "moderators' labels", "seed": "the seed"}


def backtest(
    cases: ReadingCases,
    changes: Annotated[
        list[str], typer.Argument(metavar="KEY=VALUE...", help="Such as model.learning_rate=0.3.")
    ],
    as_json: Json = False,
) -> None:
    """Replay the store's labels under its settings and under others. It changes nothing."""
    from bootstrap.backtest import run

    done = run.backtest(cases.store, cases.settings.policy, changes, output)
    if as_json:
        return print_json(orjson.loads(orjson.dumps(done, lambda row: row._asdict())))
    for line in change_lines(done.changes):
        say(line)
    if done.communities:
        say(f"The figures are for {', '.join(done.communities)} only.")
    if done.in_shadow:
        say("Nothing is blocked in shadow. The figures are for what would be blocked without it.")
    for basis, comparison in done.bases.items():
        _show(basis, comparison)
    say(f"\n{_conclusion(done)}\n")
    return _how_to_apply(done)


def _show(basis: "Basis", found: "Comparison") -> None:
    if basis == "audits":
        about = f"Audits: {found.labels:,} answers, weighted to {found.stands_for:,} messages."
    elif basis == "seed":
        about = f"Seed: {found.labels:,} held-out texts, which may be unlike your traffic."
    elif found.is_fair:
        about = f"Moderators' labels: {found.labels:,} texts, a fair sample by model.fair_feedback."
    else:
        about = (
            f"Moderators' labels, without audits: {found.labels:,} texts. They chose what to "
            "label, so this is a biased sample, and its figures are not the traffic's."
        )
    say(f"\n{about} The verdicts differ on {found.disagreements:,}.")
    are_many = len({figure.label for figure in found.figures} - {None}) > _MOST_CLASSES_SHOWN
    rows = [_row(f) for f in found.figures if f.is_clear or not (are_many and f.label)]
    headers = "of labels", "current (count)", "proposed (count)", "change in points (95%)"
    print_table(["", *headers, ""], rows)
    if are_many:
        say("--json has each class's figures.")
    for reason in found.withheld:
        say(f"Where there are only counts: {reason}.")


def _row(figure: "Figure") -> list[object]:
    """Each rate, if there is one, and in brackets the count of labels behind it."""
    pairs = (figure.current, figure.current_count), (figure.proposed, figure.proposed_count)
    both = [f"{'-' if rate is None else f'{rate:.2%}'} ({count:,})" for rate, count in pairs]
    if figure.difference is None or figure.interval is None:
        return [figure.title, figure.rows, *both, None, ""]
    points = [100 * value for value in (figure.difference, *figure.interval)]
    change = "{:+.2f} ({:+.2f} to {:+.2f})".format(*points)
    return [figure.title, figure.rows, *both, change, figure.finding]


def _conclusion(done: "Backtest") -> str:
    if basis := done.decided_by:
        if not done.bases[basis].disagreements:
            return f"On {_SAMPLES[basis]}, no verdict differs."
        if not done.clear:
            return f"On {_SAMPLES[basis]}, the difference is not clear: it may be chance."
        return f"On {_SAMPLES[basis]}, the difference is clear. {_findings(done.bases[basis])}"
    sentence = (
        "The difference is not clear: no fair sample supports a rate. Answer more audits, on "
        "harmless messages too, and try again."
    )
    if (biased := done.bases.get("feedback")) and biased.has_rates:
        return f"{sentence} The biased labels give only a hint. {_findings(biased)}"
    return sentence


def _findings(found: "Comparison") -> str:
    told = [figure for figure in found.figures if figure.is_clear or not figure.label]
    return " ".join(
        f"{heading}: {', '.join(titles)}."
        for finding, heading in _HEADINGS.items()
        if (titles := [figure.title for figure in told if figure.finding == finding])
    )


def _how_to_apply(done: "Backtest") -> None:
    say(
        "Nothing was changed. To apply it, put each line under its heading in every worker's "
        "streamer.toml, and restart:"
    )
    for line in done.toml:
        say(f"  {line}")
    for key, entry in done.reverted.items():
        say(
            f"Workers ignore that {key} since a revert, so also run "
            f"`streamer model revert {entry} --only model.{key}`."
        )
    if done.evidence_lapses:
        say("Audits must then earn blocking afresh. `streamer model revert` goes back.")
