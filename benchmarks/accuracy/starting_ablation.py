"""What each constant of the starter sets and the second opinion is worth. No test file is used,
but these are the streams that the constants were chosen on."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import corpora
from benchmarks.accuracy import starting
from benchmarks.accuracy.ablation import set_constant
from benchmarks.accuracy.runs import error_of, f1_and_false_positives, play, ranking_error
from benchmarks.accuracy.second_opinion import ROWS
from benchmarks.vectors import TOXIC_BERT, read_by
from bootstrap.evaluate import Regime
from streamer.settings import PolicySettings

CHANGES = {
    "The defaults": {},
    "Hardly any shrinkage": {"models.discriminant.SHRINKAGE": 0.02},
    "The discriminant three times as sure": {"models.discriminant.SEPARATION": 12.0},
    "A classifier ignored until taught": {"models.discriminant.UNTAUGHT_OUTPUT": 0.0},
    "The second mix starts as the lead alone": {
        "training.second_opinion.LEAD_WEIGHT": 1.0,
        "training.second_opinion.INPUTS": {"vector": 0.0, "output": 0.0},
    },
    "Starter: `logistic` alone": {"training.starter.HASHED_WEIGHTS": {"logistic": 1.0}},
    "Starter: no intercept": {"training.starter.INTERCEPT": 0.0},
    "Starter: hashed models at full weight": {"training.starter.HALVING_SEPARATION": 1e9},
    "Starter: rows stay in replay": {"training.replay.STARTER_ROWS_DISPLACED": 0},
    "Starter: no fading after it": {"training.trainer.Trainer.fade": lambda _: None},
    "Starter: the intercept gives way as fast": {"training.starter.INTERCEPT_HALF_LIFE": 200},
}


def ablation():
    yield (
        "change", "with toxic-bert: insults", "offenseval", "spam starter: youtube", "irc flagged",
        "abuse starter and toxic-bert: offenseval", "abuse starter, then all labels: dota",
        "deletes and silence: false positives on insults",
    )  # fmt: skip
    with ProcessPoolExecutor(mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from pool.map(_measure, CHANGES)


def _measure(change):
    for path, value in CHANGES[change].items():
        set_constant(path, value)
    insults, youtube = corpora.stream("insults"), corpora.stream("youtube")
    offenseval, dota = (corpora.stream(name)[:ROWS] for name in ("offenseval", "dota"))
    from_empty = [
        error_of(rows, play(read_by(TOXIC_BERT, rows), TOXIC_BERT).verdicts)
        for rows in (insults, offenseval)
    ]
    spam, abuse = (
        ranking_error(*starting.judged(*case)[:2])
        for case in (("spam", None, youtube), ("abuse", TOXIC_BERT, offenseval))
    )
    chat = starting.judged("spam", None, starting.irc())[2].mean()
    starter, last = starting.starter_of("abuse", None), len(insults) // 5
    taught = error_of(dota, starting.play_after(dota, starter).verdicts)
    deletes = PolicySettings(silence_hours=24), Regime(feedback="positives", delay=starting.DELAY)
    served = starting.play_after(insults, starter, *deletes).served[-last:]
    _, false_positives = f1_and_false_positives(insults[-last:], [each.label for each in served])
    return change, *from_empty, spam, f"{chat:.1%}", abuse, taught, f"{false_positives:.1%}"
