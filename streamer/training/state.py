"""A model as plain arrays, and back. Nothing here is pickled."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from streamer.models.forest import Flat
from streamer.models.kernels import MODEL_COUNT
from streamer.training.memory import TrainingRow
from streamer.training.model import Model, ReferenceScores
from streamer.training.text_set import TextSet

Arrays = Mapping[str, np.ndarray]


def dump(model: Model) -> dict[str, np.ndarray]:
    planner = model.planner
    pooled, reference = list(planner.pools), list(planner.reference)
    lessons = list(dict.fromkeys(pooled + reference))
    place = {lesson: index for index, lesson in enumerate(lessons)}
    native = [part.__getstate__() for part in (*model.drift.detectors, *model.forest.parts())]
    facts = {
        "labels": planner.labels,
        "sides": list(planner.sides.items()),
        "pooled": len(pooled),
        "reference": [place[lesson] for lesson in reference],
        "lessons": [
            (row.key, row.fingerprint, row.side, row.born, row.weight, row.audited, row.is_learnt)
            for row in lessons
        ],
        "drifts": model.drifts,
        "adapted": model.adapted,
        "seeding": model.seeding,
    }
    unlearnt = np.zeros((model.heads.count, MODEL_COUNT))
    arrays = {
        "facts": np.frombuffer(orjson.dumps(facts), np.uint8),
        "approved": model.approved.digests(),
        "rejected": model.rejected.digests(),
        "weights": model.mix.weights,
        "offsets": model.mix.offsets,
        "context": np.array([row.context for row in lessons]),
        "targets": np.array([row.targets for row in lessons]),
        "before": np.array([unlearnt if row.before is None else row.before for row in lessons]),
        **_joined("hashes", [row.hashes for row in lessons]),
        **_joined("native", [np.frombuffer(state, np.uint8) for state in native]),
        **{f"flat_{name}": value for name, value in model.flat._asdict().items()},
        **{f"reference_{name}": value for name, value in model.reference._asdict().items()},
    }
    for name, table in _tables(model).items():
        used = table.view(f"u{table.itemsize}").ravel().nonzero()[0].astype(np.uint32)
        arrays |= {f"{name}_at": used, name: table.ravel()[used]}
    return arrays


def restore(model: Model, arrays: Arrays) -> None:
    """Into a new model of the same task and settings."""
    facts, planner = orjson.loads(arrays["facts"].tobytes()), model.planner
    for name, table in _tables(model).items():
        table.ravel()[arrays[f"{name}_at"]] = arrays[name]
    parts = (*model.drift.detectors, *model.forest.parts())
    for part, state in zip(parts, _parted("native", arrays), strict=True):
        part.__setstate__(state.tobytes())
    model.mix = model.mix._replace(weights=arrays["weights"], offsets=arrays["offsets"])
    model.flat = Flat(*(arrays[f"flat_{name}"] for name in Flat._fields))
    model.reference = ReferenceScores(arrays["reference_scores"], arrays["reference_weights"])
    model.drifts, model.adapted, model.seeding = facts["drifts"], facts["adapted"], facts["seeding"]
    model.approved, model.rejected = TextSet(arrays["approved"]), TextSet(arrays["rejected"])
    planner.labels, planner.sides = facts["labels"], Counter(dict(facts["sides"]))
    lessons = _lessons(facts["lessons"], arrays)
    for lesson in lessons[: facts["pooled"]]:
        planner.pools.add(lesson)
    for index in facts["reference"]:
        planner.reference.add(lessons[index], withhold=not lessons[index].is_learnt)


def _tables(model: Model) -> dict[str, np.ndarray]:
    """Arrays of fixed size, which are mostly zeros."""
    return {
        "table": model.linear.table,
        "totals": model.linear.totals,
        "drift_unfinished": model.drift.unfinished,
        "drift_heaviest": model.drift.heaviest,
        "pushes": model.linear.pushes,
        "mistaken": model.linear.mistaken,
        "texts": model.planner.learnt_texts,
        "authors": model.reputations.counts,
    }


def _lessons(facts: list[list[Any]], arrays: Arrays) -> list[TrainingRow]:
    columns = _parted("hashes", arrays), arrays["context"], arrays["targets"], arrays["before"]
    lessons = []
    for fact, hashes, context, targets, before in zip(facts, *columns, strict=True):
        key, fingerprint, side, born, weight, audited, is_learnt = fact
        lesson = TrainingRow(key, fingerprint, side, hashes.copy(), context, targets, born, weight)
        lesson.audited, lesson.before = audited, before if is_learnt else None
        lessons.append(lesson)
    return lessons


def _joined(name: str, pieces: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    ends = np.cumsum([len(piece) for piece in pieces], dtype=np.int64)
    return {name: np.concatenate(pieces) if pieces else np.zeros(0), f"{name}_ends": ends}


def _parted(name: str, arrays: Arrays) -> list[np.ndarray]:
    return np.split(arrays[name], arrays[f"{name}_ends"])[:-1]
