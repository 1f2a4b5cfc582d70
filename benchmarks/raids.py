"""Real chat with made-up raids in it, which the raid benchmarks and a test share.

`irc` is taken to have no raid. Each raid is one `sms` or `youtube` spam text, posted by fresh
accounts that vary it as raiders do. The variations are synthetic.
"""

import json
import random
import string
from contextlib import ExitStack
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

from benchmarks import corpora
from streamer.api.use_cases import UseCases
from streamer.events import epoch_seconds
from streamer.library.messages import read_message
from streamer.store.messages.message_index import messages_where
from streamer.store.store import Store

_LOOKALIKES = str.maketrans("aeopcx", "аеорсх")
_SWAPS = str.maketrans("oieas", "01345")
_EMOJI = "🔥💯🎁😂👀🚀"


def chat():
    return [
        {"id": line["id"], "text": line["text"], "author": line["author"]}
        | {"timestamp": epoch_seconds(line["timestamp"])}
        for line in corpora.lines("irc")
    ]


def _filler(chance, words):
    return chance.choice(
        [
            " ".join(chance.sample(words, chance.randint(1, 3))),
            "".join(chance.choices(string.ascii_lowercase + string.digits, k=8)),
            str(chance.randrange(10**6)),
            "".join(chance.choices(_EMOJI, k=3)),
        ]
    )


def _disguised(chance, word):
    return chance.choice(
        [
            word.upper(),
            word.translate(_SWAPS),
            word.translate(_LOOKALIKES),
            "\u200b".join(word),
            chance.choice(" .-").join(word),
            word + word[-1] * 3,
            word[1:],
        ]
    )


def varied(chance, text, names, words):
    """A quarter of its words are disguised, and it gets fillers and up to three mentions."""
    parts = [_disguised(chance, w) if chance.random() < 0.25 else w for w in text.split()]
    for _ in range(chance.randint(1, 2)):
        parts.insert(
            chance.choice([0, len(parts), chance.randint(0, len(parts))]), _filler(chance, words)
        )
    for name in chance.sample(names, chance.randint(0, 3)):
        mention = chance.choice([f"@{name}", f"{name}:", f"<@{chance.getrandbits(60)}>"])
        parts.insert(chance.choice([0, len(parts)]), mention)
    return " ".join(parts)


def chat_with_raids(seed, raids=30, size=100, letters=(30, 200)):
    """In order of arrival. A raid's messages have its number in `raid`, and take two minutes."""
    chance, lines = random.Random(seed), chat()
    names = sorted({line["author"] for line in lines})
    words = sorted({w for line in lines for w in line["text"].split() if w.isalpha()})
    spam = [l for name in ("sms", "youtube") for l in corpora.lines(name) if l["label"] == "spam"]  # noqa: E741
    texts = {s["text"] for s in spam if letters[0] <= sum(map(str.isalpha, s["text"])) < letters[1]}
    placed = list(enumerate(lines))
    for raid, text in enumerate(chance.sample(sorted(texts), raids)):
        place = chance.randrange(len(lines))
        start = lines[place]["timestamp"]
        for nth, delay in enumerate(sorted(chance.uniform(0, 120) for _ in range(size))):
            while (
                place + 1 < len(lines) and start <= lines[place + 1]["timestamp"] <= start + delay
            ):
                place += 1
            message = {"id": f"raid {raid}: {nth}", "text": varied(chance, text, names, words)}
            message |= {"author": f"raider {raid}-{nth}", "timestamp": start + delay, "raid": raid}
            placed.append((place + (nth + 1) / (size + 1), message))
    return [message for _, message in sorted(placed, key=lambda pair: pair[0])]


class Result(NamedTuple):
    on_arrival: float  # the share of the raids' messages whose verdict had a campaign
    in_the_end: float  # the share that a campaign's queue item holds
    real_lines_taken: int
    items: int


def play(messages, settings):
    """Two workers share a store with no model. Authors are split between them, as by partitions,
    and each takes what has come in the last second of the chat's time."""
    with ExitStack() as stack:
        stores = [stack.enter_context(Store(settings)) for _ in range(2)]
        workers, marked = [UseCases(store, settings) for store in stores], set()
        for _, second in groupby(messages, key=lambda message: int(message["timestamp"])):
            second = list(second)
            for number, worker in enumerate(workers):
                if own := [m for m in second if crc32(m["author"].encode()) % 2 == number]:
                    verdicts = map(json.loads, worker.serve(list(map(read_message, own))))
                    marked |= {verdict["id"] for verdict in verdicts if "campaign" in verdict}
        with stores[0].db.read() as connection:
            members = {m.id: m.campaign for m in messages_where(connection) if m.campaign}
    raiders = {message["id"] for message in messages if "raid" in message}
    shares = (len(raiders & set(ids)) / max(1, len(raiders)) for ids in (marked, members))
    return Result(*shares, len(members.keys() - raiders), len(set(members.values())))
