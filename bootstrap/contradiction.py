"""Whether the model in use plainly contradicts new seed files, as when labels are swapped."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bootstrap.summary import auc
from streamer.compiled import Floats
from streamer.errors import UsageError
from streamer.store.labels.chain import pack_truth
from streamer.task import Truth, agrees, classes_in
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.training.planner import READY_LABELS

MOST_ROWS = 5000
# Swapped labels give an AUC far under 0.5. Rightly labelled messages of a new kind give about 0.5.
BACKWARDS_AUC = 1 / 3
# A label is ruled out if the model gives it under this share of an even chance: 0.1 of two classes.
RULED_OUT = 0.2


class Agreement(NamedTuple):
    rows: int
    share: float


def check_against_model(
    model: Model,
    examples: Sequence[Example],
    sources: Sequence[str],
    stored: Mapping[int, bytes],
    force: bool,
) -> Agreement | None:
    """Refuses a contradicted file, unless forced. `stored` has the labels of earlier seeds.
    A model that only a starter set has taught is no judge of real labels."""
    if not model.planner.has_enough_own_labels:
        return None
    files = defaultdict(list)
    for example, source in zip(examples, sources, strict=True):
        files[source].append(example)
    samples = {name: _sample(model, rows, stored) for name, rows in files.items()}
    together = sorted(row for sample in samples.values() for row in sample)[:MOST_ROWS]
    for name, sample in [*samples.items(), ("these files", together)]:
        if not force and (cause := _contradiction(model, sample)):
            raise UsageError(
                f"the model in use plainly contradicts {name}: {cause}. Nothing was stored. Check "
                "that the labels are not swapped, and that the right column was read. If the "
                "model is the one that is wrong, give --force"
            )
    return _agreement(model, together) if together else None


def _sample(model: Model, rows: Sequence[Example], stored: Mapping[int, bytes]) -> list[Example]:
    """The rows that would change the model, of the classes that it has learnt."""
    new = [row for row in rows if row.key not in stored]
    mended = [row for row in rows if row.key in stored and stored[row.key] != pack_truth(row.truth)]
    # The model has learnt the labels that a file mends, and so cannot judge a few such mends.
    if len(mended) * 2 > len(rows) - len(new):
        new = sorted(new + mended)
    task, counts = model.task, model.planner.standing
    learnt = {name for name in task.classes if counts[model.heads.pool(name, 0)] >= READY_LABELS}
    return [row for row in new if learnt.issuperset(classes_in(row.truth or []))][:MOST_ROWS]


def _contradiction(model: Model, rows: Sequence[Example]) -> str | None:
    if len(rows) < READY_LABELS:
        return None
    truths = [row.truth for row in rows if row.truth is not None]
    logits = model.assess([row.document for row in rows]).mixed
    chances = (
        dict(zip(model.task.classes, row, strict=True)) for row in model.heads.scores(logits)[1]
    )
    ruled_out = sum(map(_is_ruled_out, truths, chances))
    if ruled_out * 2 > len(rows):
        return f"it is sure of another label for {ruled_out:,} of {len(rows):,} rows"
    targets = np.array(list(map(model.heads.answers, truths)))
    flagged = np.array(list(map(model.task.is_flagged, truths)))
    for head, answers in zip(logits.T, targets.T, strict=True):
        # Two kinds of abuse that are swapped show only once the normal rows are left out.
        for among in (answers >= 0, (answers >= 0) & flagged):
            if (area := _backwards(head[among], answers[among] == 1)) is not None:
                return f"it ranks the rows the wrong way round (AUC {area:.2f}; chance gives 0.5)"
    return None


def _is_ruled_out(truth: Truth, chances: dict[str, float]) -> bool:
    if isinstance(truth, str):
        return bool(chances[truth] < RULED_OUT / len(chances))
    given = (chances[name] if yes else 1 - chances[name] for name, yes in truth.items())
    return bool(min(given) < RULED_OUT / 2)


def _backwards(scores: Floats, yes: np.ndarray) -> float | None:
    """The AUC, if it is low, and three standard errors under chance."""
    area = auc(scores, yes)
    if area is None:
        return None
    error = np.sqrt((len(yes) + 1) / (12 * yes.sum() * (~yes).sum()))
    return area if area < min(BACKWARDS_AUC, 0.5 - 3 * error) else None


def _agreement(model: Model, rows: Sequence[Example]) -> Agreement:
    said = model.decide(model.assess([row.document for row in rows]))
    pairs = zip(said, rows, strict=True)
    agreed = sum(row.truth is not None and agrees(label, row.truth) for label, row in pairs)
    return Agreement(len(rows), agreed / len(rows))
