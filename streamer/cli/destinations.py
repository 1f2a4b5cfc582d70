"""Refuse an output path before the work, and not after it."""

import os
from pathlib import Path

from streamer.errors import UsageError


def check_destination(output: Path | None, sources: list[str]) -> None:
    if output is None:
        return
    # A source is PATH or LABEL=PATH.
    names = (name for source in sources for name in (source, source.partition("=")[2]) if name)
    places = [place for place in (output, *output.resolve().parents) if place.exists()]
    for source in (Path(os.path.expanduser(name)) for name in names):  # noqa: PTH111
        if os.path.exists(source) and any(map(source.samefile, places)):  # noqa: PTH110
            raise UsageError(f"{output} is among the files to read: name another for the output")
    folder = output.resolve().parent
    if output.is_dir():
        raise UsageError(f"cannot write {output}: it is a folder")
    if not (output.exists() or folder.is_dir()):
        raise UsageError(f"cannot write {output}: its folder does not exist")
    if not os.access(output if output.exists() else folder, os.W_OK):
        raise UsageError(f"cannot write {output}: permission denied")


def check_report(report: Path | None, sources: list[str]) -> None:
    check_destination(report, sources)
    # `--report a.csv b.csv`, with the report's name forgotten, must not overwrite a.csv.
    if report and report.exists() and report.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"the report would replace {report}: give it a name that ends in .html")


def check_predictions(predictions: Path | None, sources: list[str], report: Path | None) -> None:
    check_destination(predictions, sources)
    if report and predictions and report.resolve() == predictions.resolve():
        raise UsageError("--report and --predictions name the same file")
    if predictions and predictions.is_file():
        with predictions.open("rb") as file:
            first = file.readline(1 << 20)
        if first and b'"model_version"' not in first:
            raise UsageError(f"the verdicts would replace {predictions}, which holds other data")
