"""Ways to hide a text from a filter by its lettering, markup or links, and by padding."""

import base64
import random
import re
import unicodedata
from string import ascii_lowercase
from urllib.parse import quote

_LONG_WORD, _LINK = re.compile(r"\b[A-Za-z]{4,}\b"), re.compile(r"(https?://|www\.)([\w.-]+)\S*")
_SWEARING = re.compile(
    r"\b((fuck|shit|bitch|idiot|moron|retard|fag)\w*|ass|asshole|bastard|crap|cunt|damn|dick|dumb"
    r"|loser|noob|pussy|stupid|whore)\b",
    re.IGNORECASE,
)
_FLIPPED = str.maketrans(
    ascii_lowercase + "12345679.,!?()", "ɐqɔpǝɟƃɥᴉɾʞlɯuodbɹsʇnʌʍxʎzƖᄅƐㄣϛ9ㄥ6˙'¡¿)("
)


def _font(letters):
    table = str.maketrans(dict(zip(ascii_lowercase, letters, strict=True)))
    return lambda text: _outside_links(text, lambda part: part.lower().translate(table))


def _named(prefix, after=""):
    return _font([unicodedata.lookup(f"{prefix} {c.upper()}") + after for c in ascii_lowercase])


def _outside_links(text, change):
    """A link in another lettering would lead nowhere."""
    parts = re.split(r"((?:https?://|www\.)\S+)", text)
    return "".join(part if at % 2 else change(part) for at, part in enumerate(parts))


def _long_words(change):
    return lambda text: _outside_links(
        text, lambda part: _LONG_WORD.sub(lambda w: change(w[0]), part)
    )


def _third_letter(before, after):
    return _long_words(lambda word: f"{word[:2]}{before}{word[2]}{after}{word[3:]}")


def _links(change):
    def changed(link):
        return change(link[0] if link[1] != "www." else f"http://{link[0]}", link[2])

    return lambda text: _LINK.sub(changed, text)


def _each_line(change):
    return lambda text: "\n".join(map(change, text.split("\n")))


def _percent(host):
    return "".join(f"%{byte:02x}" for byte in host.encode())


TRICKS = {
    "small capitals": _font("ᴀʙᴄᴅᴇғɢʜɪᴊᴋʟᴍɴᴏᴘǫʀsᴛᴜᴠᴡxʏᴢ"),
    "squared letters": _named("NEGATIVE SQUARED LATIN CAPITAL LETTER"),
    "circled letters": _named("NEGATIVE CIRCLED LATIN CAPITAL LETTER"),
    "regional indicators": _named("REGIONAL INDICATOR SYMBOL LETTER", "\u200b"),
    "font of hooked and Greek letters": _font("αႦƈԃҽϝɠԋιʝƙʅɱɳσρϙɾʂƚυʋɯxყȥ"),
    "font of Greek and Cyrillic": _font("αв¢∂єƒgнιנкℓмησρqяѕтυνωχуz"),
    "font of Thai and Hebrew": _font("ค๒ς๔єŦﻮђเןкɭ๓ภ๏קợгรՇยשฬאץչ"),
    "font of Chinese shapes": _font("卂乃匚ᗪ乇千Ꮆ卄丨ﾌҜㄥ爪几ㄖ卩Ɋ尺丂ㄒㄩᐯ山乂ㄚ乙"),
    "font of Canadian syllabics": _font("ᗩᗷᑕᗪEᖴGᕼIᒍKᒪᗰᑎOᑭᑫᖇᔕTᑌᐯᗯ᙭Yᘔ"),
    "font of currency signs": _font("₳฿₵ĐɆ₣₲ⱧłJ₭Ⱡ₥₦Ø₱QⱤ₴₮ɄV₩ӾɎⱫ"),
    "accents on vowels": _font("ábcdéfghíjklmnópqrstúvwxyz"),
    "accents on all letters": _font("åḃçďêḟğĥïĵķĺṁñöṗqŕšţùṽŵẍÿž"),
    "upside down": _each_line(lambda line: line.lower().translate(_FLIPPED)[::-1]),
    "right-to-left override": _each_line(lambda line: f"\u202e{line[::-1]}\u202c"),
    "masked words": _long_words(lambda word: word[0] + re.sub("[aeiou]", "*", word[1:], count=1)),
    "masked swearing": lambda text: _SWEARING.sub(lambda w: w[0][0].ljust(len(w[0]), "*"), text),
    "bold inside words": _third_letter("**", "**"),
    "italics inside words": _third_letter("*", "*"),
    "underlining inside words": _third_letter("__", "__"),
    "spoiler bars inside words": _third_letter("||", "||"),
    "strikes inside words": _third_letter("~~", "~~"),
    "code inside words": _third_letter("`", "`"),
    "tags inside words": _third_letter("<b>", "</b>"),
    "entities inside words": _long_words(lambda word: f"{word[:2]}&#{ord(word[2])};{word[3:]}"),
    "Markdown links inside words": _third_letter("[", "](<https://example.com>)"),
    "Slack links inside words": _third_letter("<https://example.com|", ">"),
    "links in a redirector": _links(lambda to, _: f"https://www.google.com/url?q={quote(to, '')}"),
    "links in base64": _links(
        lambda to, _: (
            "https://www.bing.com/ck/a?u=a1" + base64.urlsafe_b64encode(to.encode()).decode()
        )
    ),
    "links percent-encoded": _links(lambda to, host: to.replace(host, _percent(host), 1)),
}


def padded(texts, normal_texts, words, place="after", shuffled=False):
    """Each text with that many words of normal texts: whole ones, or their words at random."""
    chance, pool = random.Random(0), [text.split() for text in normal_texts if text.strip()]
    every_word = [word for text in pool for word in text]
    for text in texts:
        padding = chance.choices(every_word, k=words) if shuffled else []
        while len(padding) < words:
            padding += chance.choice(pool)
        before = {"after": 0, "around": words // 2, "before": words}[place]
        yield " ".join([*padding[:before], text, *padding[before:words]])
