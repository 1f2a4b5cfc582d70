"""Run the sections that the command line names, and print each as a Markdown table."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

# A section yields its header and then its rows.
Section = Callable[[], Iterable[Sequence[object]]]


def run(sections: Mapping[str, Section]) -> None:
    chosen = sys.argv[1:] or list(sections)
    if set(chosen) - set(sections):
        sys.exit(f"the sections are: {', '.join(sections)}")
    for name in chosen:
        print(f"\n## {name}\n")
        print_table(sections[name]())


def print_table(rows: Iterable[Sequence[object]]) -> None:
    for number, row in enumerate(rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")
