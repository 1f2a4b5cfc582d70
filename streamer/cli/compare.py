"""`streamer compare`."""

from dataclasses import asdict
from typing import Annotated, Literal

import typer

from streamer.cli import output
from streamer.cli.corpus_flags import CorpusFlags, Files, Pretrained, Report
from streamer.cli.destinations import check_report
from streamer.cli.options import Json, settings_with


def compare(
    files: Files,
    hints: CorpusFlags,
    test: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Test on this, and split nothing off.")
    ] = None,
    test_share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="The share of rows split off to test on.")
    ] = 0.4,
    seed: Annotated[int, typer.Option(min=0, help="Another number gives another split.")] = 0,
    features: Annotated[
        Literal["words", "characters", "both"], typer.Option(help="What the models read.")
    ] = "both",
    vocabulary: Annotated[
        int, typer.Option(min=1, metavar="N", help="Batch models keep the N most frequent terms.")
    ] = 50_000,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Also try the mix with each setting changed.")
    ] = False,
    pretrained: Pretrained = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Set the online models beside batch models, on one split."""
    from bootstrap.compare.run import Options, compare_files
    from bootstrap.compare.tables import tables
    from streamer.cli.summaries import show_table

    options = Options(test or [], test_share, seed, features, vocabulary, ablate)
    check_report(report, files + options.test_files)
    settings = settings_with(None, model={"pretrained": pretrained})
    comparison = compare_files(files, hints, settings, options, report, output)
    if as_json:
        output.print_json(asdict(comparison) | {"task": comparison.task.model_dump()})
    else:
        for table in tables(comparison):
            show_table(table)
