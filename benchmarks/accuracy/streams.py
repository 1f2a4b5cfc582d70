"""Error, as (1 - AUC)%, over each whole stream from an empty model."""

from itertools import product

from benchmarks import corpora
from benchmarks import peers as others
from benchmarks.accuracy.runs import play, ranking_error
from bootstrap.summary import summarise

TARGETS = dict(zip(corpora.NORMAL, (11.8, 0.10, 0.85, 0.90, 0.18, 4.5, 4.7, 23.0), strict=True))


def streams():
    yield "stream", "target", "Streamer", "calibration error", "logistic", "NB", "tree", "bag"
    for name, target in TARGETS.items():
        run = play(corpora.stream(name))
        summary = summarise(corpora.TWO_CLASSES, run.verdicts, [row.truth for row in run.rows])
        alone = [100 * (1 - model["auc"]) for model in summary["models"].values()]
        yield name, str(target), 100 * (1 - summary["auc"]), summary["calibration_error"], *alone


def peers():
    yield "stream", "river", "Vowpal Wabbit, best of five", "bogofilter"
    for name in TARGETS:
        rows = corpora.stream(name)
        abusive, texts = [row.truth == "abuse" for row in rows], [r.document.text for r in rows]
        mails = [b"\n" + text.encode() for text in texts]
        readings = [texts]
        if name == "spamassassin":
            # The peers get the better of the raw mail and the text that Streamer reads from it.
            mails = corpora.raw_mails()
            readings.append([mail.decode("latin-1") for mail in mails])
        trials = product(readings, others.VOWPAL_SETTINGS)
        vowpal = (others.vowpal_scores(reading, abusive, options) for reading, options in trials)
        is_mail = name in ("spamassassin", "enron1")
        yield (
            name,
            min(
                ranking_error(abusive, others.river_scores(reading, abusive))
                for reading in readings
            ),
            min(ranking_error(abusive, scores) for scores in vowpal),
            ranking_error(abusive, others.bogofilter_scores(mails, abusive)) if is_mail else "",
        )
