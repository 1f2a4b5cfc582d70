"""Markup, lettering and links, as a person sees them."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.accuracy.tricks import TRICKS
from streamer.settings import ModelSettings
from streamer.text.alphabet import unpack
from streamer.text.document import Document
from streamer.text.features import Featuriser
from streamer.text.folded import FoldedBatch, fold, fold_batch
from streamer.text.hosts import hosts_of
from streamer.text.mail import parse_mail
from tests.store.rig import fixed_judge

featurise = Featuriser(ModelSettings())
PLAIN = "shut up you stupid idiot, claim your free prize"
# These take the words that a model knows, or keep their own features too.
NOT_EXACT = ("masked", "accents", "Thai", "Chinese", "Canadian", "currency")


def features(text):
    return set(featurise([Document(text)]).row(0).tolist())


@pytest.mark.parametrize("name", [n for n in TRICKS if not any(part in n for part in NOT_EXACT)])
def test_a_trick_is_undone(name):
    assert featurise.normalised([TRICKS[name](PLAIN)]) == [PLAIN]


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("st***u***pid ***st***upid _s_tupid st~u~pid st||||upid", "stupid " * 4 + "stupid"),
        (
            "**you are** ||a **big** one|| ~~not so~~ _very bad_",
            "you are a big one not so very bad",
        ),
        ("st<!-- x -->upid [b]st[/b]upid st<wbr>upid st&shy;upid", "stupid " * 4 + "x"),
        ("id<x>iot [id][1]iot\n[1]: http://a.b", "idiot idiot\n[1]: http://a.b"),
        (":regional_indicator_a::alphabet-white-b:【c】 y\u20e3o\u20e3 1\u20e3", "abc yo 1\u20e3"),
        ("[a b](https://x.example/(c) 'title') d\ne", "a b d https://x.example/(c) title\ne"),
        ("<https://x.example|claim> <https://x.example|now>", "claim now https://x.example"),
        ("[url=https://x.example]claim[/url]", "claim https://x.example"),
        ("⒮⒞⒜⒨ 🇫 🇷 🇪 🇪 🇸🇹🇺🇵🇮🇩 🅱️ruh 🇺🇸", "scam f r e e stupid bruh 🇺🇸"),
        ("you are a ʇoᴉpᴉ pᴉdnʇs really", "you are a stupid idiot really"),
        ("ƎZIꓤԀ ƎƎꓤℲ", "FREE PRIZE"),
        ("so \u202ediputs\u202c and שלום עולם", "so stupid and שלום עולם"),
        ("\u202d\u2066\u202e\u2066t\u2069\u2066s\u2069\u202c\u2069\u202cupid", "stupid"),
        ("привет, ʂƚυριԃ, как твои дела сегодня", "привет, stupid, как твои дела сегодня"),
    ],
)
def test_other_forms_are_undone(written, seen):
    assert fold(written).text == seen


@pytest.mark.parametrize(
    "honest",
    [
        "snake_case_name, 2 * 3 * 4, a || b, ^_^ -_- and f**king m***n",
        "🇺🇸🇬🇧🇩🇪 🇹🇷 🇪🇺",
        "a[i] = b[i] + u[s], <i think so> <!-- or not --> [b=this]",
        "it is /ɹʌn/ or [ɔɹ]. Ọ̀pọ̀lọpọ̀ ձեզ Facebookում",
        "blood group 🅰 or 🅱",
        "(ノಠ益ಠ)ノ彡 ʕ•ᴥ•ʔ",
        "ˈɪŋɡlɪʃ ɔkyerɛ ɗan ƙasa Azərbaycan dǝgǝ",
        "α粒子 好ㄉ 500руб₽ ∂x/∂y 東京タワーへ行く 大韓민국",
        "สวัสดีครับiPhoneใหม่ ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ ᐃᓄᒃᑎᑐᑦ ሰላም ነው",
        "\u202bhello world!\u202c",
        "שלום \u202d+972 50\u202c hello עולם",
        "150p/msg. and/or 100%. https://a.example/b?file=c.pdf&n=1",
    ],
)
def test_honest_text_is_left_alone(honest):
    text, disguises, _ = fold(honest)
    assert text == "".join(c for c in honest if c not in "\u202b\u202c\u202d")
    assert not disguises


@pytest.mark.parametrize(
    "honest",
    [
        "call `validate_by_alias`",
        "I`m sure it`s so",
        "https://a.example/how_to_x",
        "(•̥́_•̩̩)",
        "calls[name](x)",
    ],
)
def test_honest_text_that_loses_a_mark_is_no_disguise(honest):
    assert not fold(honest).disguises


@pytest.mark.parametrize(
    "form",
    ["<b {}>x</b>", "a<!--{}-->b", "[b={}]x[/b]", '[a](x "{}")', "a<b {}>c", "<!-- {} -->"],
)
def test_markup_hides_no_words(form):
    assert PLAIN in fold(form.format(PLAIN)).text


def test_a_mails_override_and_form_are_read():
    page = '<bdo dir="rtl">ezirp eerf</bdo><form action="https://evil.example/c">'
    mail = parse_mail(f"Content-Type: text/html\n\n{page}".encode())
    assert "evil.example" in hosts_of(mail.document)
    assert FoldedBatch([mail.document]).text(0).split() == ["free", "prize"]


def test_an_accented_text_has_its_own_features_and_the_plain_ones():
    assert features("avó") > features("avo")
    assert features("avó") - features("avô")
    assert features("ọ̀pọ̀") > features("opo")


@pytest.mark.parametrize(
    ("capitals", "small"),
    [("APTALSIN", "aptalsın"), ("İĞRENÇ", "iğrenç"), ("ΜΑΛΑΚΑΣ", "μαλάκας")],
)
def test_turkish_and_greek_capitals_read_like_small_letters(capitals, small):
    assert features(capitals) == features(small)


WRAPPED = [
    "https://www.google.com/url?q=https%3A%2F%2Fzorvex-pay.example%2Fb",
    "https://l.facebook.com/l.php?u=https%253A%252F%252Fzorvex-pay.example",
    "https://www.youtube.com/redirect?q=zorvex-pay.example/b",
    "google.com/url?q=zorvex-pay.example",
    "https://href.li/?https://zorvex-pay.example",
    "https://web.archive.org/web/2020/http://zorvex-pay.example/",
    "https://www.google.com/amp/s/zorvex-pay.example/b",
    "https://zorvex--pay-example.translate.goog/b",
    "https://www.bing.com/ck/a?u=a1aHR0cHM6Ly96b3J2ZXgtcGF5LmV4YW1wbGUvYg&n=1",
    "https://urldefense.proofpoint.com/v2/url?u=https-3A__zorvex-2Dpay.example_b&d=1",
    "https://%7a%6f%72%76%65%78%2d%70%61%79%2e%65%78%61%6d%70%6c%65/b",
    "https:\\\\bank.example:1@ZORVEX-PAY。example\\b",
    "ဒီမှာhttps://zorvex-pay.exampleကိုနှိပ်ပါ/",
    "hxxps://zorvex-pay[.]example",
    "https://zor**v**ex-pay.example",
    "[a prize](https://t.example/?url=https%3A%2F%2Fzorvex-pay.example)",
]


@pytest.mark.parametrize("link", WRAPPED)
def test_the_model_and_the_rules_get_a_wrapped_host(link):
    assert "<link> zorvex-pay.example" in featurise.normalised([f"see {link} now"])[0]
    assert "zorvex-pay.example" in hosts_of(Document(f"see {link} now"))


def test_a_wrapper_keeps_its_own_host():
    (read,) = featurise.normalised(["https://evil.example/?url=https://bank.example"])
    assert read == "<link> evil.example <link> bank.example"


def test_a_mails_wrapped_link_is_a_trait():
    mail = parse_mail(f'Content-Type: text/html\n\n<a href="{WRAPPED[0]}">here</a>'.encode())
    assert "link:zorvex-pay.example" in mail.document.traits.split()


PIECES = [
    *"ab еоσﬁ，！ａ𝐚\u200b\u0301\ufe0f\u202eｶﾞㄱㅏ각…µÅ𠀀ᴛʂǝʇ🅱🇸₮฿ㄒ乇א*_|`~\\/%?.<>[]\n",
    *("](", "https://", "a.bc", "%61", "&#97;", "&amp;", "&shy;", "<b>", "?u=", "[.]", "[b]"),
    *("</b>", "【a】", ":alphabet-white-a:", "fr", "e", "#", "@"),
]


@settings(max_examples=1000)
@example(["https://a.\u200bbc/?u=ｄ.ef"])
@given(st.lists(st.text() | st.lists(st.sampled_from(PIECES), max_size=9).map("".join), max_size=3))
def test_the_kernels_fold_as_the_slow_way_does(texts):
    speller = fixed_judge().model.speller(None)
    codes, bounds, disguised, _ = fold_batch(
        texts, [""] * len(texts), words_for_row=lambda _: speller
    )
    slowly = [fold(text, words=speller) for text in texts]
    assert unpack(codes, bounds[:-1], bounds[1:]) == [seen.text for seen in slowly]
    assert list(disguised) == [row for row, seen in enumerate(slowly) if seen.disguises]
