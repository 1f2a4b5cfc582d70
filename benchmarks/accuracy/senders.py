"""What the trees make of sender signals, on streams with authors.

`irc` is real chat, taken to be all normal. The abuse in it is synthetic: new accounts, which post
eight messages within a minute. Spammers post `youtube` spam, and flooders repeat one line of the
chat itself, which only their rate gives away.
"""

import random

from benchmarks import corpora
from benchmarks.accuracy.runs import play
from bootstrap.corpus import Row
from bootstrap.summary import summarise
from streamer.events import epoch_seconds
from streamer.text.document import Document

ACCOUNTS, BURST = 100, 8


def senders():
    yield "stream", "signals", "mix", "logistic", "tree", "bag", "recall", "false-positive rate"
    streams = {
        "spamassassin": corpora.stream("spamassassin"),
        "irc, with spammers": _chat_with(_spam),
        "irc, with flooders": _chat_with(_flood),
    }
    for name, rows in streams.items():
        yield name, "none", *_figures([row._replace(author=None) for row in rows])
        yield name, "earlier labels", *_figures([row._replace(timestamp=None) for row in rows])
        if rows[0].timestamp:
            yield name, "and rates", *_figures(rows)


def _figures(rows):
    """Errors as (1 - AUC)%. Labels come 20 messages late, as a burst is over before them."""
    run = play(rows, delay=20)
    summary = summarise(corpora.TWO_CLASSES, run.verdicts, [row.truth for row in rows])
    alone = (summary["models"][name] for name in ("logistic", "hoeffding_tree", "adwin_bagging"))
    errors = [100 * (1 - each["auc"]) for each in (summary, *alone)]
    return *errors, summary["classes"]["abuse"]["recall"], summary["false_positive_rate"]


def _chat_with(burst):
    chat = [
        _row(line["text"], "normal", line["author"], epoch_seconds(line["timestamp"]))
        for line in corpora.lines("irc")
    ]
    chance, rows = random.Random(0), list(enumerate(chat))
    for account, place in enumerate(chance.sample(range(len(chat)), ACCOUNTS)):
        for nth, text in enumerate(burst(chance, chat)):
            time = chat[place].timestamp + nth
            rows.append((place + nth / 4, _row(text, "abuse", f"account {account}", time)))
    return [row for _, row in sorted(rows, key=lambda placed: placed[0])]


def _spam(chance, _):
    spam = [row.document.text for row in corpora.stream("youtube") if row.truth == "abuse"]
    return chance.sample(spam, BURST)


def _flood(chance, chat):
    return [chance.choice(chat).document.text] * BURST


def _row(text, truth, author, time):
    return Row(None, Document(text), truth, author, "", timestamp=time)
