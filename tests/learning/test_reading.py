"""Long texts, masked words and hidden links, and the reasons that tell of them."""

import numpy as np
import pytest

from benchmarks.accuracy.tricks import TRICKS
from streamer.decisions.explain import UNREAD, remarks
from streamer.decisions.judge import Judge
from streamer.settings import PolicySettings
from streamer.task import Task
from streamer.text.document import Document
from streamer.text.features import Featuriser
from streamer.text.survey import MAX_CHARACTERS
from streamer.training import spelling
from streamer.training.example import NO_SIGNALS
from streamer.training.passages import MIN_PENALTY
from streamer.web.cards import mark
from tests.learning.made import EXAMPLES, SEEDS, example, logits, reloaded, taught
from tests.store.rig import digests

SPAM = "WINNER! Claim your free prize now, click here to get your cash reward"
HAMS = [each.document.text for each in EXAMPLES if each.truth == "ham"]
PADDING = " ".join(HAMS[:20])


@pytest.fixture(scope="module")
def model():
    return taught(SEEDS)


def verdict(model, text, **policy):
    judge = Judge(PolicySettings(review_budget=0, **policy))
    return judge(model, "1.0", ["id"], [Document(text)], [NO_SIGNALS]).verdicts[0]


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 0), (1, 1), (100, 100)])
def test_padding_hides_nothing(model, before, after):
    padded = verdict(model, " ".join([*[PADDING] * before, SPAM, *[PADDING] * after]), reasons=True)
    assert padded["label"] == "spam"
    assert all(word in SPAM for word in padded["reasons"][:3])
    assert "free prize" in padded["reasons"][-1] and "One passage" in padded["reasons"][-1]
    assert verdict(model, " ".join([PADDING] * (before + after)))["label"] == "ham"


def test_a_passage_gives_its_own_class_in_a_task_with_several():
    task = Task.of(["ham", "spam", "abuse"], "ham", None)
    insults = [example(f"you stupid worthless idiot {n}", "abuse", seed=True) for n in HAMS[:30]]
    insults = [e._replace(document=Document(e.document.text[:35])) for e in insults]
    several = taught(sorted([*SEEDS, *insults]), task)
    texts = [f"{PADDING} {bad}" for bad in (SPAM, "You stupid worthless idiot")]
    assert [verdict(several, text)["label"] for text in texts] == ["spam", "abuse"]


def test_the_penalty_rises_until_honest_long_texts_pass():
    footer = [example(f"{text} {PADDING} {SPAM}", "ham") for text in HAMS[20:100]]
    model = taught([*SEEDS, *footer])
    assert model.passages.penalty > MIN_PENALTY
    assert verdict(model, f"{HAMS[101]} {PADDING} {SPAM}")["label"] == "ham"


def test_weight_on_the_trees_does_not_weaken_a_passage():
    model, margins = taught(SEEDS), []
    text, batch = model._batch([Document(f"{PADDING} {SPAM}")], None)
    for weights in ([1, 0, 0, 0, 0], [0.5, 0, 0.25, 0.25, 0]):
        model.mix.weights[0] = weights
        margins.append(model.passages.worst(text, batch.context).margins[0, 0])
    assert margins[1] == pytest.approx(margins[0])


def test_a_correction_holds_against_a_passage():
    model, text = taught(SEEDS), f"{PADDING} {PADDING} {SPAM}"
    assert verdict(model, text)["label"] == "spam"
    model.learn([example(text, "ham")])
    assert model.deciding_passage(Document(text))
    assert verdict(model, text.upper())["label"] == "ham"


def test_batches_and_snapshots_change_nothing_of_it():
    long = [example(" ".join(HAMS[at : at + 6]) + " fr*e pr*ze", "ham") for at in range(120)]
    labels = [each for pair in zip(long, EXAMPLES[100:], strict=False) for each in pair]
    at_once, singly = taught([*SEEDS[:100], *labels]), taught(SEEDS[:100])
    for at, each in enumerate(labels):
        singly = reloaded(singly) if at % 70 == 0 else singly
        singly.learn([each])
    assert at_once.passages.dump()["_normal_margins"].any()
    assert digests(singly) == digests(at_once)
    assert logits(singly, long) == logits(at_once, long)


def test_past_the_limit_the_verdict_says_what_went_unread(model):
    assert "reasons" not in verdict(model, "ok " * (MAX_CHARACTERS // 3))
    said = verdict(model, "ok, " * (MAX_CHARACTERS // 4 + 250))
    assert said["reasons"] == [UNREAD.format(MAX_CHARACTERS // 2, 1000)]


@pytest.mark.parametrize(
    ("masked", "read"),
    [
        ("fr*e cl**m", "free claim"),
        ("Cl#!m fr_e cl\\*\\*m", "claim free claim"),
        ("cl*a*im cl**aim", "claim claim"),
        ("*free* **claim your**", "free claim your"),
        ("zq*zq a*b hi!how a* z*****t", "zq*zq a*b hi!how a* z**t"),
        ("C**** y***", "claim your"),
        ("**cl*im** *fr*e* ***your pr*ze***", "claim free your prize"),
        ("**y*** pr*ze**", "your prize"),
        ("**claim\nyo**", "**claim yo**"),
        ("**claim\n\nyo**", "**claim your"),
        ("y＊＊＊ y*u `x`", "your you x"),
        ("ǝǝɹɟ ɹnoʎ ɯᴉɐlɔ", "claim your free"),
        ("ɔlɐᴉɯ ʎonɹ ɟɹǝǝ", "claim your free"),
        ("ᴄʟᴀɪʀ", "clair"),
        ("ρɾιȥα for Clair", "prize for clair"),
        ("y*u", "you"),
        ("`y*u` x.yo_r", "y*u x.yo_r"),
    ],
)
def test_a_masked_word_is_the_commonest_that_fits(model, masked, read):
    assert model.featurise.normalised([masked]) == [read]


@pytest.mark.parametrize(
    "marked", ["*{}*", "**{}**", "***{}***", "(**{}**)", "**so *{}***", "***so** {}*"]
)
def test_stars_that_close_an_emphasis_are_no_mask(model, marked):
    short = {word for text in HAMS for word in text.lower().split() if word.isalpha()}
    plain = [marked.format(f"it is {word}") for word in short if len(word) <= 4]
    text = model.featurise.normalise(list(map(Document, plain)))
    assert not text.disguised
    assert text.texts(text.whole) == Featuriser(model.settings).normalised(plain)


@pytest.mark.parametrize(
    ("text", "word"),
    [("**claim yo**", "yo**"), ("`x = y*u + 1`", "y*u"), ("claim_to_win", "claim_to_win")],
)
def test_no_reason_tells_of_a_disguise_that_was_not_there(model, text, word):
    assert remarks(model, Document(f"free prize {text}"), {}, NO_SIGNALS, [word]) == []


def test_a_star_after_a_known_word_is_no_mask(model):
    assert model.featurise.normalised(["you* your**** fre*"]) == ["you* your** free"]


@pytest.mark.parametrize(("said", "copies"), [(1, 1), (5, 1), (1, 5)])
def test_a_word_of_one_message_cannot_be_fished_out(said, copies):
    texts = ["my password is qwzhunter " * said] * copies
    model = taught([*(example(text, "spam", seed=True) for text in texts), *SEEDS])
    assert model.featurise.normalised(["qwz#u#ter"]) == ["qwz#u#ter"]


def test_copies_count_once_though_a_rival_for_the_slot_comes_between():
    secret, rival = example("my password is qwzhunter", "spam"), example("abcdefzso", "ham")
    model = taught([e._replace(seed=True) for e in [secret, rival] * 4] + SEEDS)
    assert model.featurise.normalised(["qwz#u#ter"]) == ["qwz#u#ter"]


@pytest.mark.parametrize(
    "disguised", ["qwz#u#ter", TRICKS["font of Greek and Cyrillic"]("qwzhuntir")]
)
@pytest.mark.parametrize(
    ("used_in", "shown_in"),
    [("aa", "a"), ("ab", ["a", "b", "c", None]), (["a", None], ["a", "b", "c", None])],
)
def test_a_word_of_one_community_is_shown_in_no_other(disguised, used_in, shown_in):
    documents = [
        Document(f"{verb} qwzhunter", "", c)
        for verb, c in zip(["ask", "pay"], used_in, strict=True)
    ]
    labels = [example("", "spam", seed=True)._replace(document=each) for each in documents]
    model = reloaded(taught([*labels, *SEEDS]))

    def is_shown(community):
        document = Document(f"{SPAM} {disguised}", "", community)
        told = remarks(model, document, {}, NO_SIGNALS, [disguised])
        (read,) = model.featurise.normalised([disguised], community)
        assert any("qwzhunter" in remark for remark in told) == (read == "qwzhunter")
        return read == "qwzhunter"

    assert list(filter(is_shown, ["a", "b", "c", None])) == list(shown_in)
    together = model.featurise.normalise([Document(disguised, "", name) for name in "cba"])
    assert [read == "qwzhunter" for read in together.texts(together.whole)] == [
        name in shown_in for name in "cba"
    ]


def test_a_long_run_of_masks_is_not_searched(model, monkeypatch):
    monkeypatch.setattr(spelling, "_MASKED", None)
    assert model.speller(None).unmasked("a#" * 16_000 + "a/") == "a#" * 16_000 + "a/"


def test_a_link_inside_a_word_counts_against_a_text_and_never_for_it():
    hosts = {"spam": "zorvex-pay", "ham": "kindly-notes"}
    labels = [example(f"{n} https://{hosts[t]}.example", t) for n in range(15) for t in hosts]
    model = taught([*SEEDS, *labels])
    texts = [f"see you at l[u](https://{host}.example)nch" for host in hosts.values()]
    bad, good, plain = model.assess(list(map(Document, [*texts, "see you at l**u**nch"]))).mixed
    assert bad > plain + 1 and np.allclose(good, plain, atol=0.2)


@pytest.mark.parametrize(
    ("trick", "disguise"),
    [
        ("small capitals", "small capitals"),
        ("font of Thai and Hebrew", "a look-alike font"),
        ("regional indicators", "letters in boxes"),
        ("upside down", "upside down"),
        ("right-to-left override", "written backwards"),
        ("masked words", "masked letters"),
        ("spoiler bars inside words", "markup inside a word"),
        ("Markdown links inside words", "markup inside a word"),
    ],
)
def test_reasons_name_the_word_as_written_and_its_disguise(model, trick, disguise):
    text, written = TRICKS[trick]("claim your prize"), TRICKS[trick]("claim").strip("\u202c\u202e")
    reasons = verdict(model, text, reasons=True)["reasons"]
    assert written in reasons
    assert f'"{written}" was read as "claim" ({disguise}).' in reasons


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("cla1m", 'was read as "claim" (digits or signs for letters).'),
        ("c l a i m", 'was read as "claim" (spaced letters).'),
        ("c.l.a.i.m", 'was read as "claim" (spaced letters).'),
        ("c👏l👏a👏i👏m", 'was read as "claim" (spaced letters).'),
        ("ᶜˡᵃⁱᵐ", 'was read as "claim" (decorative letters).'),
        ("cl**a**im", 'was read as "claim" (markup inside a word).'),
        ("cl&#97;im", 'was read as "claim" (markup inside a word).'),
        ("cl＊im", 'was read as "claim" (masked letters).'),
        ("匚ㄥ卂丨爪", 'was read as "claim" (a look-alike font).'),
        ("cláím", 'was also read in plain letters, as "claim".'),
        ("https://%70rize.example", "leads to https://prize.example."),
    ],
)
def test_reasons_tell_of_digits_spacing_and_links(model, written, told):
    assert (
        f'"{written}" {told}' in verdict(model, f"get your free {written}", reasons=True)["reasons"]
    )


def test_each_word_has_its_own_disguise_named_and_a_plain_one_none(model):
    words = ["Your", "**cash**", "ϝɾҽҽ", "🅿🆁🅸🆉🅴", "ᴄʟᴀɪᴍ", "nоw"]
    told = remarks(model, Document(" ".join([*words, SPAM])), {}, NO_SIGNALS, words)
    assert told == [
        '"ϝɾҽҽ" was read as "free" (a look-alike font).',
        '"🅿🆁🅸🆉🅴" was read as "prize" (letters in boxes).',
        '"ᴄʟᴀɪᴍ" was read as "claim" (small capitals).',
        '"nоw" was read as "now" (look-alike letters).',
    ]


@pytest.mark.parametrize("start", ["", "你", "你是", "你就是"])
def test_a_chinese_word_is_found_at_any_offset(start):
    around = "天地山水风云花草日月星光"
    labels = [example(f"{a}傻逼{b}", "spam") for a in around for b in around[:2]]
    model, text = taught([*SEEDS, *labels]), f"{start}傻逼吧"
    assert verdict(model, text, reasons=True)["reasons"][0] == "傻逼"
    pieces = mark(text, ["傻逼", "逼吧"])
    assert [p.text for p in pieces if p.marked] == ["傻逼吧"]
    assert "".join(piece.text for piece in pieces) == text
