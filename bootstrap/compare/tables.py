"""A comparison as tables, for the terminal and the report alike."""

from bootstrap.compare.results import Ablation, Comparison, Family, Result
from bootstrap.summary import Table


def tables(comparison: Comparison) -> list[Table]:
    task, sole_class = comparison.task, comparison.task.sole_flagged_class
    figures = f"for {sole_class}" if sole_class else "means over the classes"
    area = "normal against the rest" if task.flags else "the mean of each class against the rest"
    online = (
        f"Trained on {comparison.train_rows:,} rows and tested on {comparison.test_rows:,}. "
        f"Precision, recall and F1 are {figures}, and AUC is {area}. "
        "Times are CPU seconds, with the features."
    )
    batch = "scikit-learn's models on the same rows. Training times include the grid."
    shown = [_models(comparison, "online", online), _models(comparison, "batch", batch)]
    return [*shown, _ablations(comparison.ablations)] if comparison.ablations else shown


def _models(comparison: Comparison, family: Family, caption: str) -> Table:
    fields = {header: header.lower() for header in ("accuracy", "precision", "recall", "F1", "AUC")}
    if comparison.task.is_multilabel:
        fields["micro-F1"] = "micro_f1"
    if comparison.task.is_ordinal:
        fields["mean error"] = "mean_error"
    rows = [
        [
            result.name,
            *(getattr(result, field) for field in fields.values()),
            *(s and f"{s:.2f}" for s in (result.train_seconds, result.score_seconds)),
            _notes(result),
        ]
        for result in comparison.models
        if result.family == family
    ]
    headers = [f"{family} model", *fields, "train s", "score s", "notes"]
    return Table(f"{family.capitalize()} models", caption, headers, rows)


def _notes(result: Result) -> str:
    if result.skipped:
        return f"skipped: {result.skipped}"
    chosen = (result.chosen or {}).items()
    notes = [f"{name} {value:g}" for name, value in chosen if isinstance(value, float)]
    if chosen and not notes:
        notes.append("a grid for each label")
    if result.subsampled:
        notes.append(f"subsampled to {result.train_rows:,} rows")
    return ", ".join(notes)


def _ablations(ablations: list[Ablation]) -> Table:
    rows: list[list[object]] = [
        [a.setting, a.change, a.f1, _signed(a.f1_change), a.auc, _signed(a.auc_change)]
        for a in ablations
    ]
    caption = (
        "The mix with one setting changed. A minus sign means that the change made it worse; "
        "small changes are noise, so try another --seed before acting on one."
    )
    return Table("Ablations", caption, ["setting", "change", "F1", "gain", "AUC", "gain"], rows)


def _signed(change: float | None) -> str | None:
    return None if change is None else f"{change:+z.4f}"
