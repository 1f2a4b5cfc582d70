"""The demo's synthetic, model-labelled messages, and a spam campaign and a raid to follow them."""

import random
from itertools import cycle, islice, product
from pathlib import Path

MESSAGES = Path(__file__).with_name("messages.jsonl")

# The campaign passes for chat: praise, then a nudge towards a private group.
_OPENINGS = (
    "Lovely work on that,",
    "Morning all,",
    "haha same here,",
    "Thanks for the photos,",
    "That came out well,",
    "I had the same trouble,",
    "Good question,",
    "Nice one,",
)
_SOURCES = ("my aunt", "my neighbour", "my cousin", "an old friend", "my sister")
_LURES = (
    "got me into the Velvet Lantern circle last spring",
    "showed me the Velvet Lantern circle the other week",
    "swears by the Velvet Lantern circle",
    "brought me along to the Velvet Lantern circle",
)
_NUDGES = (
    "whisper me and I will sneak you in",
    "whisper me if you fancy a seat",
    "just whisper me, there is still a seat",
    "whisper me later and I will put in a word",
)


def campaign(count: int) -> list[str]:
    """The same messages on every call. They repeat only once all 640 variants are used."""
    variants = [
        f"{opening} {source} {lure}, {nudge}"
        for opening, source, lure, nudge in product(_OPENINGS, _SOURCES, _LURES, _NUDGES)
    ]
    random.Random(0).shuffle(variants)
    return list(islice(cycle(variants), count))


def raid(count: int) -> list[str]:
    """One line that no model would flag, varied as raiders vary it."""
    line = "the old moderators have left, so we are all meeting over at the Copper Kettle"
    forms = line, line.upper(), line.replace("o", "0"), line.replace("Kettle", "K e t t l e")
    return [f"@member-{at} {form} {at * 37}" for at, form in zip(range(count), cycle(forms))]
