"""Where each platform's events keep a message's fields, as JMESPaths."""

from typing import NamedTuple

from streamer.settings import Preset


class Platform(NamedTuple):
    """How to read one platform's events. Every value is a JMESPath."""

    inside: str  # finds the message in its envelope; the other paths then see its fields too
    only: str  # true for the events that are messages
    paths: dict[str, str]  # by the name of the message's field
    private: str | None = None  # true for what is skipped without `input.private_messages`


def _one_of(path: str, *values: str) -> str:
    return "(" + " || ".join(f"{path} == {value}" for value in values) + ")"


_SLACK_SUBTYPES = _one_of(
    "not_null(message.subtype, subtype)",
    "`null`", "'message_changed'", "'bot_message'", "'me_message'", "'thread_broadcast'",
    "'file_share'",
)  # fmt: skip
_MATRIX_EDIT = (
    """content."m.relates_to".rel_type == 'm.replace' && content."m.new_content".body != `null`"""
)

PLATFORMS: dict[Preset, Platform] = {
    "discord": Platform(
        inside="d",
        # Types 0, 19, 20 and 23: a plain message, a reply, and the answers to two kinds of command.
        only=_one_of("t", "'MESSAGE_CREATE'", "'MESSAGE_UPDATE'", "`null`")
        + " && content != `null` && "
        + _one_of("type", "`0`", "`19`", "`20`", "`23`", "`null`"),
        paths={
            "id": "id",
            "text": "[content, message_snapshots[].message.content, "
            "embeds[?type == 'rich'].[title, description][]][]",
            "author": "author.id",
            "channel": "channel_id",
            "community": "guild_id",
            "timestamp": "edited_timestamp || timestamp",
        },
    ),
    "slack": Platform(
        inside="payload.event || event",
        only=f"type == 'message' && {_SLACK_SUBTYPES} && subtype != 'message_replied'",
        paths={
            "id": "[channel, message.ts || ts]",
            "text": "not_null(message.text, text, '')",
            "author": "message.user || message.bot_id || user || bot_id",
            "channel": "channel",
            # The envelope names the workspace. In a shared channel, `team` is the sender's.
            "community": "payload.team_id || team_id || message.team || team",
            "timestamp": "ts",
        },
    ),
    "telegram": Platform(
        inside="message || edited_message || channel_post || edited_channel_post"
        " || business_message || edited_business_message",
        only="message_id != `null` && not_null(text, caption, poll.question) != `null`",
        paths={
            "id": "[chat.id, message_id]",
            # Include the URLs, since a link's visible text need not show its address.
            "text": "[text, caption, poll.question, poll.options[].text, entities[].url, "
            "caption_entities[].url][]",
            # Posts made in a chat's name all have the same placeholder in `from`.
            "author": "sender_chat.id || from.id",
            "channel": "chat.id",
            "community": "chat.id",
            "timestamp": "edit_date || date",
        },
    ),
    "matrix": Platform(
        inside="`null`",
        only=f"type == 'm.room.message' && (content.body != `null` || {_MATRIX_EDIT})",
        paths={
            # Anyone can send an edit that names another's event, and clients ignore it. The
            # sender is part of the id, so that such an edit cannot get the original blocked.
            "id": f'[sender, ({_MATRIX_EDIT} && content."m.relates_to".event_id) || event_id]',
            "text": f'(({_MATRIX_EDIT} && content."m.new_content") || content).body',
            "author": "sender",
            "channel": "room_id",
            "community": "room_id",
            # No timestamp: the sender's own server sets it, and could spread a raid over days.
        },
    ),
    "discourse": Platform(
        inside="post",
        # Post types 2 to 4 are moderators' notices and whispers. A like also carries its post.
        only="not_null(raw, cooked) != `null` && !like && !deleted_at && !user_deleted && "
        + _one_of("post_type", "`1`", "`null`"),
        paths={
            "id": "id",
            "text": "[[{title: topic_title, number: post_number}][?number == `1`].title, "
            "not_null(raw, cooked)][]",
            "author": "user_id || username",
            "channel": "topic_id",
            "community": "category_id",
            "timestamp": "updated_at || created_at",
        },
        private="topic_archetype == 'private_message'",
    ),
    "debezium": Platform(
        inside="payload",
        only=_one_of("op", "'c'", "'u'", "'r'"),
        paths={
            "id": "after.id",
            "text": "not_null(after.text, after.body, after.content, after.message)",
            "author": "after.author || after.author_id || after.user_id",
            "channel": "after.channel || after.channel_id",
            "community": "after.community || after.community_id",
            "timestamp": "source.ts_ms || ts_ms",
        },
    ),
}

# What Debezium sends for a long PostgreSQL value that an update left as it was.
UNCHANGED_TEXT = "__debezium_unavailable_value"
