"""Printing what the batch commands measured."""

from typing import Any

from bootstrap.summary import Table, class_table, overall
from streamer.cli.output import cell, console, say, table


def show_table(shown: Table) -> None:
    """In a narrow terminal, drops the padding and prints the notes below, so nothing is cut."""
    if shown.caption:
        say(shown.caption)
    out, rendered, notes = console(), table(shown.headers, shown.rows), []
    if out.measure(rendered, options=out.options.update_width(10_000)).maximum > out.width:
        if shown.headers[-1] == "notes":
            notes = [f"{cell(row[0])}: {cell(row[-1])}" for row in shown.rows if row[-1]]
            rendered = table(shown.headers[:-1], [row[:-1] for row in shown.rows])
        rendered.padding, rendered.show_edge = 0, False
        for at, column in enumerate(rendered.columns):
            column.no_wrap, column.overflow = at > 0, "fold"
        notes.append("")
    out.print(rendered)
    for line in notes:
        say(line)


def show_summary(summary: dict[str, Any]) -> None:
    show_table(class_table(summary))
    say(", ".join(f"{name} {value:.4f}" for name, value in overall(summary).items()))
    if summary.get("auc") is not None:
        say("AUC alone: " + ", ".join(f"{n} {m['auc']:.4f}" for n, m in summary["models"].items()))
