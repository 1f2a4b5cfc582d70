"""Each kind of content that a preset reads, with the text that it gives. None means skipped.

The words w1, w2 and so on each stand in one field.
"""

from tests.intake.events import URL, debezium, discord, discourse, matrix, slack, telegram


def words(count):
    return "\n".join(f"w{n}" for n in range(1, count + 1))


def posted(**fields):
    return discord("MESSAGE_CREATE", **{"content": ""} | fields)


EMBED = {
    "author": {"name": "w1", "url": "w2", "icon_url": "no"}, "title": "w3", "url": "w4",
    "description": "w5", "fields": [{"name": "w6", "value": "w7"}],
    "image": {"url": "no", "description": "w8"}, "footer": {"text": "w9"},
}  # fmt: skip
COMPONENTS = [
    {"type": 9, "components": [{"content": "w1"}], "accessory": {"label": "w2", "url": "w3"}},
    {"type": 12, "items": [{"media": {"url": "no"}, "description": "w4"}]},
    {"placeholder": "w5", "options": [{"label": "w6", "description": "w7", "value": "no"}]},
    {"type": 13, "name": "w8", "file": {"url": "no"}},
    {"type": 25, "groups": [{"label": "w9", "components": [{"label": "w10", "custom_id": "no"}]}]},
]
POLL = {"question": {"text": "w1"}, "answers": [{"poll_media": {"text": "w2"}}]}
ATTACHMENTS = [
    {"filename": "IMAGE.PNG", "title": "image", "description": "w1"},
    {"filename": "voice", "content_type": "audio/ogg"},
    {"filename": "w2", "title": "w3", "content_type": "application/pdf"},
]
DISCORD = {
    "embed": (posted(embeds=[EMBED]), words(9)),
    "components": (posted(components=[{"type": 17, "components": COMPONENTS}]), words(10)),
    "forwarded poll": (posted(message_snapshots=[{"message": {"poll": POLL}}]), words(2)),
    "no content field": (discord("MESSAGE_CREATE", poll=POLL), words(2)),
    "files": (posted(attachments=ATTACHMENTS, sticker_items=[{"name": "w4"}]), words(4)),
    "thread": (posted(type=18, content="w1"), words(1)),
    "link preview": (posted(content=URL, embeds=[{"type": "article", "title": "no"}]), URL),
    "reply": (posted(content="> a\n**b**", referenced_message={"content": "no"}), "> a\n**b**"),
}


def plain(text):
    return {"type": "plain_text", "text": text}


def run(text, **style):
    return {"type": "text", "text": text, "style": style}


def part(kind, *elements):
    return {"type": f"rich_text_{kind}", "elements": list(elements)}


def rich(*parts):
    return [{"type": "rich_text", "block_id": "no", "elements": list(parts)}]


BLOCKS = [
    {"type": "header", "text": plain("w1")},
    {"type": "section", "fields": [plain("w2")], "accessory": {"text": plain("w3"), "url": "w4"}},
    {"type": "image", "title": plain("a.gif"), "alt_text": "w5", "image_url": "no"},
    {"type": "actions", "elements": [{"options": [{"text": plain("w6"), "value": "no"}]}]},
    {"type": "table", "rows": [[{"text": "w7"}, *rich(part("section", run("w8")))]]},
    {"type": "card", "title": plain("w9"), "body": plain("w10"), "icon": {"name": "no"}},
    {"type": "video", "title_url": "w11", "description": plain("w12"), "thumbnail_url": "no"},
    {"type": "data_visualization", "chart": {"series": [{"name": "w13", "data": []}]}},
    {"type": "container", "child_blocks": [{"type": "markdown", "text": "w14"}]},
]
LEGACY = {
    "pretext": "w1", "author_name": "w2", "title": "w3", "text": "w4", "color": "no",
    "fields": [{"title": "w5", "value": "w6"}], "footer": "w9", "fallback": "w3: w4",
    "actions": [{"name": "no", "text": "w7", "url": "w8", "value": "no"}],
}  # fmt: skip
SHARED = {
    "is_msg_unfurl": True, "author_name": "Bo", "footer": "Posted in #general", "from_url": "no",
    "text": "*w1*\nw2", "fallback": "[May 1st, 2026 9:00 AM] bo: *w1*\nw2",
    "message_blocks": [{"message": {"blocks": rich(part("section", run("w1\nw2")))}}],
}  # fmt: skip
MENTIONS = part(
    "section",
    {"type": "broadcast", "range": "here"}, run(" "), {"type": "channel", "channel_id": "C2"},
    run(" "), {"type": "emoji", "name": "wave", "skin_tone": 2}, run(" a & "),
    {"type": "link", "url": f"{URL}?a&b", "text": "b"},
)  # fmt: skip
FILES = [
    {"name": "IMG 1.jpg", "title": "IMG 1", "mimetype": "image/jpeg", "alt_txt": "w1"},
    {"name": "image.png", "title": "w2"},
    {"name": "w3", "title": "w3", "mimetype": "text/plain", "preview": "w4"},
]
SLACK = {
    "entities once": (slack(text="&amp;lt; &lt;@U1&gt; &quot;"), "&lt; <@U1> &quot;"),
    "mentions": (
        slack(text="<@U1> <#C2|news> <#C3|> <!here> <!subteam^S1|@ops> <!date^1^{date}|May 1>"),
        "@U1 #news #C3 @here @ops May 1",
    ),
    "links": (slack(text=f"<{URL}> <{URL}|a] b>"), f"{URL} a] b\n{URL}\n"),
    "quote": (slack(text="&gt;a\n&gt; b\nc &gt; d"), "> a\n> b\n\nc > d"),
    "quote to the end": (slack(text="a\n&gt;&gt;&gt;b\nc"), "a\n> b\n> c\n"),
    "styled word": (
        slack(text="*fr*ee", blocks=rich(part("section", run("fr", bold=True), run("ee")))),
        "free",
    ),
    "rich mentions": (
        slack(
            text=f"<!here> <#C2|news> :wave::skin-tone-2: a &amp; <{URL}?a&amp;b|b>",
            blocks=rich(MENTIONS),
        ),
        f"@here #news :wave::skin-tone-2: a & [b]({URL}?a&b)",
    ),
    "rich quote, list and code": (
        slack(
            text="&gt; w1\n1. w2\n    ◦ w3\n```w4```",
            blocks=rich(
                part("quote", run("w1")),
                part("list", part("section", run("w2")), part("section", run("w3"))),
                part("preformatted", run("w4")),
            ),
        ),
        "> w1\n\nw2\nw3\nw4",
    ),
    "blocks": (slack(text="This content can't be displayed.", blocks=BLOCKS), words(14)),
    "attachment": (slack(attachments=[LEGACY]), words(9)),
    "other fallback": (slack(attachments=[{"text": "w1", "fallback": "w2"}]), words(2)),
    "title link": (slack(attachments=[{"title": "a", "title_link": URL}]), f"[a]({URL})"),
    "shared": (slack(text="look", attachments=[SHARED]), "look\n> w1\n> w2\n"),
    "link preview": (slack(text=f"<{URL}>", attachments=[{"from_url": URL, "text": "no"}]), URL),
    "false preview": (slack(text="w1", attachments=[{"from_url": URL, "text": "w2"}]), words(2)),
    "files": (slack(subtype="file_share", text="", files=FILES), words(4)),
    "remote file": (slack(subtype="file_share", text="", files=[{"external_url": URL}]), URL),
    "edit": (
        slack(
            subtype="message_changed",
            message={"text": "w1", "attachments": [{"text": "w2"}]},
            previous_message={"text": "no"},
        ),
        words(2),
    ),
}


def sent(**fields):
    return telegram("message", **fields)


def span(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


BUTTONS = [
    [{"text": "w1", "web_app": {"url": "w2"}}, {"text": "w3", "login_url": {"url": "w4"}}],
    [{"text": "w5", "copy_text": {"text": "w6"}, "callback_data": "no"}],
]
QUIZ = {
    "question": "w1", "description": "w2", "description_entities": [{"url": "w3"}],
    "options": [{"text": "w4", "media": {"link": {"url": "w5"}}}], "explanation": "w6",
}  # fmt: skip
RICH_BLOCKS = [
    {"type": "heading", "text": ["fr", {"type": "bold", "text": ["e", "e"]}]},
    {"type": "paragraph", "text": {"type": "url", "text": "a", "url": URL}},
    {"type": "blockquote", "blocks": [{"type": "paragraph", "text": "b"}]},
    {"type": "list", "items": [{"label": "1.", "blocks": [{"text": "w1"}]}]},
    {"type": "table", "cells": [[{"text": "w2"}]], "caption": "w3"},
    {"type": "details", "summary": "w4", "blocks": [{"expression": "w5"}]},
    {"type": "photo", "photo": [{"file_id": "no"}], "caption": {"text": "w6", "credit": "w7"}},
    {"type": "buttons", "buttons": [{"text": ["w8"], "url": "w9"}]},
]
VCARD = "BEGIN:VCARD\r\nFN:w1 w2\r\nTEL;CELL:w3\r\nitem1.U\r\n RL:w4\r\nPHOTO:no\r\nEND:VCARD"
TELEGRAM = {
    "buttons": (sent(reply_markup={"inline_keyboard": BUTTONS}), words(6)),
    "quiz": (sent(poll=QUIZ), words(6)),
    "rich message": (
        sent(rich_message={"blocks": RICH_BLOCKS}),
        f"free\n[a]({URL})\n> b\n\n{words(9)}",
    ),
    "contact": (
        sent(contact={"first_name": "w1", "last_name": "w2", "phone_number": "w3", "vcard": VCARD}),
        words(4),
    ),
    "venue": (sent(venue={"title": "w1", "address": "w2", "foursquare_id": "no"}), words(2)),
    "invoice": (sent(invoice={"title": "w1", "description": "w2", "currency": "no"}), words(2)),
    "game": (sent(game={"title": "w1", "text": "w2", "description": "w3"}), words(3)),
    "giveaway": (sent(giveaway={"prize_description": "w1", "chats": [{"title": "no"}]}), "w1"),
    "gift": (sent(unique_gift={"gift": {"name": "no"}, "text": "w1"}), "w1"),
    "added task": (sent(checklist_tasks_added={"tasks": [{"text": "w1"}]}), "w1"),
    "added option": (sent(poll_option_added={"option_text": "w1", "poll_message": QUIZ}), "w1"),
    "topic": (sent(forum_topic_created={"name": "w1"}), "w1"),
    "paid media": (sent(paid_media={"star_count": 5}, caption="w1"), "w1"),
    "song": (sent(audio={"title": "w1", "performer": "w2", "file_name": "no"}), words(2)),
    "document": (sent(caption="w1", document={"file_name": "w2"}), words(2)),
    "picture as a file": (sent(document={"file_name": "a.png"}), None),
    "sticker": (sent(sticker={"emoji": "x", "set_name": "no"}), None),
    "pinned": (sent(pinned_message={"text": "no"}), None),
    "reply": (sent(text="w1", reply_to_message={"text": "no"}), "w1"),
    "forward": (sent(text="w1", forward_origin={"chat": {"title": "no"}}), "w1"),
    "preview of its link": (sent(text=f"a {URL}", link_preview_options={"url": URL}), f"a {URL}"),
    "outside reply": (
        sent(text="w2", external_reply={"chat": {"title": "no"}, "venue": {"title": "w1"}}),
        "> w1\n\nw2",
    ),
    "quote after an emoji": (
        sent(
            caption="😀\nw1\nw2\nw3",
            caption_entities=[
                span("text_link", 3, 2, url=URL),
                span("expandable_blockquote", 3, 5),
                span("text_link", 9, 2, url="w4"),
            ],
        ),
        f"😀\n> w1\n> w2\n> {URL}\n\nw3\nw4",
    ),
    "guest": (telegram("guest_message", text="w1", guest_query_id="g"), "w1"),
}


def said(body, html=None, kind="m.text", **fields):
    formatted = {"format": "org.matrix.custom.html", "formatted_body": html} if html else {}
    return matrix("$1", {"msgtype": kind, "body": body} | formatted | fields)


def replying(html):
    return (
        '<mx-reply><blockquote><a href="https://matrix.to/#/!r:x/$0?via=x">In reply to</a> '
        f'<a href="https://matrix.to/#/@b:x">@b:x</a><br />{html}</blockquote></mx-reply>'
    )


def edit(new, **outer):
    relation = {"rel_type": "m.replace", "event_id": "$1"}
    return matrix("$2", outer | {"m.new_content": new, "m.relates_to": relation})


def stable(text):
    return {"m.text": [{"body": text}]}


TEXT = "org.matrix.msc1767.text"
UNSTABLE_POLL = {
    TEXT: "w1\n1. w2",
    "org.matrix.msc3381.poll.start": {"question": {TEXT: "w1"}, "answers": [{TEXT: "w2"}]},
}
STABLE_POLL = stable("w3") | {"m.poll": {"question": stable("w1"), "answers": [stable("w2")]}}
MATRIX = {
    "styled word": (said("fr**ee** &", "fr<b>ee</b> &amp;"), "free &"),
    "link": (said(f"a [b]({URL}) c", f'a <a href="{URL}">b</a> c'), f"a b c\n{URL}"),
    "bare link": (said(URL, f"<a href={URL}>{URL}</a>"), URL),
    "mention": (
        said("[Bo](https://matrix.to/#/@b:x): hi", '<a href="https://matrix.to/#/@b:x">Bo</a>: hi'),
        "Bo: hi",
    ),
    "list and code": (
        said("1. a\n2. b\n```py\nc\n```", "<ol><li>a<li>b</ol><pre><code>c</code></pre>"),
        "a\nb\nc",
    ),
    "styles hide nothing": (
        said("", '<style>p{}</style><p hidden style="display:none">w1</p><title>w2</title>'),
        "p{}\nw1\nw2",
    ),
    "alt text": (
        said("", '<img alt="w1" src="no"><img alt="a.png"><span data-mx-spoiler="w3">w2</span>'),
        "w1 w2\nw3",
    ),
    "other order": (said("free prize", "prize free"), "prize free\nfree prize"),
    "quoted in one only": (said("w1", "<blockquote>w1</blockquote>"), "> w1\n\nw1"),
    "reply": (
        said(f"> <@b:x> [a]({URL})\n> b\n\nc", replying(f'<a href="{URL}">a</a><br>b') + "c"),
        f"> a\n> b\n> {URL}\n\nc",
    ),
    "plain reply to an emote": (said("> * <@b:x> waves\nhi"), "> waves\n\nhi"),
    "reply to an image": (
        said("> <@b:x> sent an image.\n\nhi", replying("sent an image.") + "hi"),
        "hi",
    ),
    "image": (said("Screenshot at 9.png", kind="m.image"), ""),
    "named image": (said("scan", kind="m.image", filename="scan"), ""),
    "described image": (said("w1", kind="m.image"), "w1"),
    "caption": (said("w2", "<b>w1</b>", "m.video", filename="a.mp4"), words(2)),
    "file": (said("w1", kind="m.file", filename="w2"), words(2)),
    "file alone": (said("a.pdf", kind="m.file"), "a.pdf"),
    "picture as a file": (said("a", kind="m.file", info={"mimetype": "image/png"}), ""),
    "sticker's file": (matrix("$1", {"body": "cat.webp"}, "m.sticker"), ""),
    "location": (
        said("w1", kind="m.location", **{"org.matrix.msc3488.location": {"description": "w2"}}),
        words(2),
    ),
    "unstable poll": (matrix("$1", UNSTABLE_POLL, "org.matrix.msc3381.poll.start"), words(2)),
    "stable poll": (matrix("$1", STABLE_POLL, "m.poll.start"), words(3)),
    "vote": (matrix("$1", {"m.selections": ["a"]}, "m.poll.response"), None),
    "extensible": (
        matrix(
            "$1",
            {
                "m.text": [{"mimetype": "text/html", "body": "<i>w1</i>"}, {"body": "w1"}],
                TEXT: "w2",
            },
            "m.message",
        ),
        words(2),
    ),
    "extensible image": (
        matrix(
            "$1",
            stable("a.png") | {"m.file": {"name": "a.png"}, "m.caption": stable("w1")},
            "m.image",
        ),
        "w1",
    ),
    "formatted edit": (edit({"body": "w2", "formatted_body": "w1"}, body=" * w2"), words(2)),
    "edit with another fallback": (edit({"body": "w1"}, body="* w2"), words(2)),
}

COOKED = (
    '<aside class="quote no-group" data-username="b"><div class="title">\n'
    '<div class="quote-controls"></div><img alt="" src="/b.png"> b:</div>\n'
    f'<blockquote><p><a href="{URL}">a</a></p></blockquote></aside>\n'
    '<p><a class="mention" href="/u/c">@c</a> &lt;3 <img title=":x:" alt=":x:"></p>'
    '<div class="meta"><span class="filename">image</span></div>'
)
UPLOADS = [{"original_filename": "a.png"}, {"original_filename": "w2"}]
DISCOURSE = {
    "cooked": (discourse(cooked=COOKED), f"> a\n> {URL}\n\n@c <3 :x:"),
    "bare aside": (discourse(cooked='<aside class="quote">a</aside>b'), "> a\n\nb"),
    "raw": (discourse(raw="**a**", cooked="<b>a</b>"), "**a**"),
    "chat": (
        {"chat_message": {"message": {"id": 1, "message": "w1", "uploads": UPLOADS}}},
        words(2),
    ),
}

DEBEZIUM = {
    "mixed case": (debezium("c", {"Id": 1, "Message": "w1"}), "w1"),
    "first column is NULL": (debezium("c", {"id": 1, "text": None, "body": "w1"}), "w1"),
    "empty": (debezium("c", {"id": 1, "body": ""}), ""),
    "NULL": (debezium("u", {"ID": 1, "BODY": None}), None),
    "document": ({"payload": debezium("r", '{"_id": 1, "body": "w1"}')}, "w1"),
    "flattened": ({"schema": {}, "payload": {"id": 1, "body": "w1", "__deleted": "false"}}, "w1"),
    "flattened, with no mark": ({"id": 1, "body": "w1", "payload": {"a": 1}}, "w1"),
    "flattened delete": ({"id": 1, "body": "no", "__op": "d"}, None),
    "rewritten delete": ({"id": 1, "body": "no", "__deleted": "true"}, None),
    "flattened NULL": ({"id": 1, "body": None, "__op": "u"}, None),
    "heartbeat": ({"ts_ms": 1}, None),
    "logical message": ({"op": "m", "message": {"content": "no"}}, None),
}

PRESETS = {
    "discord": DISCORD, "slack": SLACK, "telegram": TELEGRAM, "matrix": MATRIX,
    "discourse": DISCOURSE, "debezium": DEBEZIUM,
}  # fmt: skip
SHAPES = {
    f"{preset}: {name}": (preset, *shape)
    for preset, shapes in PRESETS.items()
    for name, shape in shapes.items()
}
