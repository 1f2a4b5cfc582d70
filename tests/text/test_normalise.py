import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.settings import ModelSettings
from streamer.text.document import Document
from streamer.text.features import Featuriser
from streamer.text.folded import fold
from streamer.text.normalise import DISGUISES
from streamer.text.survey import MAX_CHARACTERS

featurise = Featuriser(ModelSettings())


def normalised(text, **settings):
    return Featuriser(ModelSettings(**settings)).normalised([text])[0]


def disguises(text):
    return featurise([Document(text)]).style[0, DISGUISES]


@pytest.mark.parametrize(
    "disguised",
    [
        "cheap m0rtgage today",
        "chеap mоrtgаge today",
        "che\u200bap mort\u2060gage today",
        "cheap m o r t g a g e today",
        "cheap m.o.r.t.g.a.g.e today",
        "cheap m👏o👏r👏t👏g👏a👏g👏e today",
        "cheap 𝐦𝐨𝐫𝐭𝐠𝐚𝐠𝐞 today",
        "cheap mo\u0301\u0316\u0334rtga\u0300\u0317\u0335ge today",
    ],
)
def test_a_disguise_is_undone_and_counted(disguised):
    assert normalised(disguised) == "cheap mortgage today"
    assert disguises(disguised) > 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CHEAP Mortgage", "cheap mortgage"),
        ("ｃｈｅａｐ", "cheap"),
        ("soooooo good!!!!!", "soo good!!"),
        ("a \t\n b", "a b"),
        ("call 555 1234 for €25", "call 000 0000 for $00"),
        ("see https://www.Shop.example/a?b=c now", "see <link> shop.example now"),
        ("http://bank.example@evil.example/login", "<link> evil.example"),
        ("write to someone@mail.example", "write to <address> mail.example"),
        ("ดูที่https://a.example/xขอบคุณ", "ดูที่<link> a.exampleขอบคุณ"),
        ("选A或B或C或D", "选a或b或c或d"),
        ("I❤u❤a❤lot", "i❤u❤a❤lot"),
        ("\1\2", ""),
        ("", ""),
    ],
)
def test_plain_forms(text, expected):
    assert normalised(text) == expected


@pytest.mark.parametrize(
    "honest",
    [
        "Привет, как дела? Я купил новый iPhone вчера",
        "он сказал ok и ушёл",
        "مرحباً بكم في المنتدى",
        "می\u200cخواهم به خانه\u200cام بروم",
        "मैं कल बाज़ार जाऊँगा क्\u200dष",
        "今天天气很好，我们去公园吧",
        "오늘 날씨가 좋네요",
        "Καλημέρα σε όλους",
        "Tôi rất thích món phở này",
        "👨\u200d👩\u200d👧 ❤\ufe0f 👍🏽",
        "🎉 🎉 🎉 🎉 🎉 🎉 🎉",
        "月・火・水・木・金・土・日",
        "Ну а я и с вами, а ты и я в игре",
        "встретимся в Zoomе, пришла SMSка",
        "Привiт, як справи? Дякую, всi добре",
        "10 kΩ 5 µF 3 μm ΔT TNFα",
        "the U.S.S.R. had no mp3 players",
    ],
)
def test_honest_writing_is_no_disguise(honest):
    assert disguises(honest) == 0


def test_honest_words_keep_their_letters():
    assert normalised("Сорока и оса в iPhone") == "сорока и оса в iphone"
    assert normalised("а у вас Xbox?") == "а у вас xbox?"
    assert normalised("с к и д к и тут") == "скидки тут"
    assert normalised("Tôi thích phở, déjà vu") == "tôi thích phở, déjà vu"


@pytest.mark.parametrize("padding", ["and so on ", " ", "\u200b", "-"])
def test_padding_cannot_push_the_start_or_the_end_out(padding):
    text = normalised(f"opening words {padding * 20_000} closing words")
    assert text.startswith("opening words")
    assert text.endswith("closing words")


@pytest.mark.parametrize("padding", [" ", "\u200b", " \u200b", "\1"])
def test_what_cannot_be_seen_cannot_hide_the_middle(padding):
    assert normalised(f"{padding * 600_000}middle words{padding * 600_000}") == "middle words"


@pytest.mark.parametrize("piece", ["\u0301\uff9e", "\ufdfa", "ab "])
def test_a_huge_text_is_cut_before_it_can_cost_much(piece):
    assert len(fold(piece * 1_000_000).text) <= MAX_CHARACTERS


def test_stemming_and_stop_words_are_settings():
    text = "The winners are winning"
    assert normalised(text) == "the winners are winning"
    assert normalised(text, stemming="english", stop_words=("the", "are")) == "winner win"


def test_a_step_can_be_left_out():
    assert normalised("M0RTGAGE", normalise=("case",)) == "m0rtgage"


AWKWARD = st.text(st.sampled_from([*"aw.:/@$0 -", "\u0301", "\u200b", "о", "中", "\ud800"]))


@given(st.lists(st.text() | AWKWARD, min_size=1, max_size=6))
def test_any_text_gives_finite_features_whatever_its_neighbours(texts):
    together = featurise([Document(text) for text in texts])
    assert np.isfinite(together.style).all()
    for row, text in enumerate(texts):
        alone = featurise([Document(text)])
        assert together.row(row).tolist() == alone.row(0).tolist()
        assert together.style[row].tolist() == alone.style[0].tolist()
