"""Each platform's own events as messages, one file for each platform.

A preset's text is plain text with two conventions. A link is `[label](url)`, or its address has a
line of its own. A quote is lines that start with `> `, and a blank line follows it.
"""

from collections.abc import Callable
from typing import NamedTuple

from streamer.intake.presets import debezium, discord, discourse, matrix, slack, telegram
from streamer.intake.presets.fields import Event, Reading
from streamer.settings import Preset


class Platform(NamedTuple):
    # Adds the fields inside the envelope to the event's own. Paths see the result too.
    unwrap: Callable[[Event], Event]
    # Takes that and the record's key. Returns None for an event that is no message.
    read: Callable[[Event, bytes | None], Reading | None]


PLATFORMS: dict[Preset, Platform] = {
    "discord": Platform(discord.unwrap, discord.read),
    "slack": Platform(slack.unwrap, slack.read),
    "telegram": Platform(telegram.unwrap, telegram.read),
    "matrix": Platform(lambda event: event, matrix.read),
    "discourse": Platform(discourse.unwrap, discourse.read),
    "debezium": Platform(debezium.unwrap, debezium.read),
}
