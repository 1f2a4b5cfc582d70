"""Put the page together, and write it."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from bootstrap.report import confusion
from bootstrap.report.charts import COLOURS, class_colours, draw_charts
from bootstrap.report.curves import curves, head_thresholds, thresholds
from bootstrap.report.data import ReportData
from bootstrap.report.mistakes import mistakes_by_cause
from bootstrap.report.words import top_words
from bootstrap.summary import Table, class_table, overall
from streamer.settings import PolicySettings

MANY_CLASSES = 12
# Controls and direction overrides would make a message read otherwise than it was written.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(
    path: Path,
    command: str,
    sources: Sequence[str],
    data: ReportData,
    policy: PolicySettings,
    tables: Sequence[Table] = (),
) -> None:
    task, predictions = data.model.task, data.predictions
    summary, lines = predictions.summary(), curves(predictions)
    marked, why_nothing_is_blocked = thresholds(data, policy)
    many = len(task.classes) > MANY_CLASSES
    if task.is_multilabel:
        matrix, confused = None, confusion.by_label(predictions, head_thresholds(data.model)[1:])
    else:
        matrix, confused = confusion.matrix(predictions), confusion.most_confused(predictions)
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["plain"] = _plain
    style = templates.get_template("report.css").render(colours=COLOURS)
    page = templates.get_template("report.html").render(
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        command=command,
        sources=[Path(source).name for source in sources],
        data=data,
        task=task,
        many=many,
        figures={"macro-F1": summary["macro"]["f1"]} | overall(summary),
        tables=tables,
        charts=draw_charts(data, lines, marked),
        legend=list(class_colours(lines)),
        why_nothing_is_blocked=why_nothing_is_blocked,
        classes=class_table(summary),
        matrix=matrix,
        confused=confused,
        top_words=top_words(data, 6 if many else 20),
        mistakes=mistakes_by_cause(data),
    )
    # The page quotes people's messages, so only its owner may read it.
    path.touch(0o600)
    path.chmod(0o600)
    path.write_text(page, encoding="utf-8")


def _plain(value: object, places: int = 3) -> str:
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:.{places}f}"
    return f"{value:,}" if isinstance(value, int) else _UNPRINTABLE.sub("\ufffd", str(value))
