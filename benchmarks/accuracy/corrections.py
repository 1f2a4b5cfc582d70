"""Whether a correction takes effect, on the same text and on a campaign's other variants."""

import random

import numpy as np

from benchmarks import corpora
from benchmarks.accuracy.runs import labels_for, seeded
from bootstrap.sample import campaign
from streamer.store.keys import digest
from streamer.text.document import Document
from streamer.training.example import Example

# Synthetic, and model-labelled as one scam: the lines share an aim, and no template.
CONVERSATION = (
    "hey sorry is this still your number? we met at the wedding in june",
    "oh wrong person, but you seem kind. maybe fate wanted us to talk",
    "my uncle works in finance and he showed me something last year",
    "i don't usually tell people this but i made enough to quit my job",
    "do you ever think about what you'd do with a bit more put aside?",
    "it's easier to chat on my other app, can i add you there?",
    "good morning dear, did you sleep well? markets look lovely today",
    "you could start really small, i'd walk you through every step",
    "i trust you, that's the only reason i'm sharing my uncle's method",
    "just got back from yoga. checked my account and smiled all day",
    "don't mention it to your family yet, they wouldn't understand",
    "is this the florist's phone? my assistant must have saved it wrong",
    "we could travel together next spring once your savings have grown",
    "send me a screenshot when you've opened it and i'll check it for you",
    "my teacher says tonight is a rare window, i'd hate you to miss it",
    "i feel like i've known you for years. what do you do for work?",
    "the first time i tried i was scared too, now i do it every week",
    "how much could you spare without worrying? be honest with me",
    "i already put some in on your behalf because i believe in you",
    "sorry to bother you, i'm new in town and looking for friends",
)


def corrections():
    yield "stream", "corrections", "right at once", "right 20 corrections later"
    for name in ("insults", "dota"):
        rows = corpora.stream(name)
        model, mended, now, later = seeded(rows[:1000]), [], [], []
        for at, row in enumerate(rows[1000:]):
            if labels_for(model, [row.document.text]) == [row.truth]:
                continue
            model.learn([Example(digest(at), row.document, row.truth)])
            mended.append(row)
            for tally, old in ((now, row), *([(later, mended[-21])] if len(mended) > 20 else [])):
                tally.append(labels_for(model, [old.document.text]) == [old.truth])
        yield name, len(now), np.mean(now), np.mean(later)


def campaigns():
    yield "seed", "campaign", "flagged before", "after five labels", "worst of ten draws"
    for name in ("sms", "insults", "dota"):
        for kind, texts in (("templated", campaign(205)), ("conversational", list(CONVERSATION))):
            shares = []
            for draw in range(10):
                model = seeded(corpora.stream(name)[:5000])
                order = random.Random(draw).sample(texts, len(texts))
                before = labels_for(model, order[5:])
                model.learn([Example(digest(text), Document(text), "abuse") for text in order[:5]])
                after = labels_for(model, order[5:])
                shares.append([labels.count("abuse") / len(labels) for labels in (before, after)])
            yield name, kind, *np.mean(shares, axis=0), np.min(shares, axis=0)[1]
