"""What each kind of rule matches, with no store and no model."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.api.rules import written_rule
from streamer.decisions.rules import regexes
from streamer.decisions.rules.rulebook import RuleBook
from streamer.errors import Unreadable
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch
from streamer.text.mail import parse_mail


def rule(kind, entry, action="block", **more):
    return written_rule(kind, [entry], action, **more)


def rulings(rules, *texts, author=None, now=0.0):
    documents = [Document(text) if isinstance(text, str) else text for text in texts]
    found = RuleBook(rules, now).match(FoldedBatch(documents), [author] * len(texts), 24)
    return [found.get(row) for row in range(len(texts))]


def actions(rules, *texts, **more):
    return [ruling and ruling.action for ruling in rulings(rules, *texts, **more)]


def matches(kind, entry, text):
    # Between others, since a batch is searched as one string.
    return actions([rule(kind, entry)], "é one", text, "two") == [None, "block", None]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        *(
            ("scum", text)
            for text in [
                "scum", "You SCUM!", "you,scum", "the scum's here", "_scum_", "@scum", "$scum",
                "scuuuum", "SCUMMMM", "s c u m", "you are a s c u m", "s.c.u.m", "s - c - u - m",
                "5cum", "$cum", "sc.um", "sc**u**m", "sc🔥um", "s\u200bc\u200bum", "ѕсum",
                "ｓｃｕｍ", "𝐬𝐜𝐮𝐦", "s̶c̶u̶m̶", "sc\x01um", "你是scum吧",
                "pad " * 20_000 + "scum" + " pad" * 20_000,
            ]
        ),
        ("free money", "FREE   money!"), ("free money", "free-money"), ("free money", "fr33 m0ney"),
        ("free money", "free\nmoney"), ("free money", "f r e e  m o n e y"),
        ("free money", "free 🎁 money"), ("free money", "FREE✨MONEY"), ("ass", "you @ss"),
        ("scum", "y o u  s c u m  b a g"), ("free money", "g e t f r e e m o n e y n o w"),
        ("ass", "a$$"), ("ass", "asssss"), ("shit", "sh!t"), ("bad", "b@d"), ("don't", "Don’t"),
        ("c++", "I like C++."), ("f*ck", "oh F*CK"), ("$100", "win $100"), ("#scam", "a #scam"),
        ("傻逼", "你是傻逼吧"), ("傻逼", "傻 . 逼"), ("바보", "너는 바보야"), ("โง่", "คนโง่มาก"),
        ("дурак", "Ты ДУРАК"), ("дурак", "ты дурaк"), ("🖕", "hi🖕🖕"), ("1488", "so 1488!"),
        ("scum", "sᴄᴜᴍ"), ("scum", "🇸 🇨 🇺 🇲"), ("scum", "🆂🅲🆄🅼"), ("scum", "ʂƈυɱ"), ("scum", "ɯnɔs"),
        ("scum", "\u202emucs"), ("scum", "s[c](https://a.example)um"), ("scum", "s&#99;um"),
        ("free money", "fréé móney"), ("aptalsın", "APTALSIN"), ("μαλάκας", "ΜΑΛΑΚΑΣ"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_phrase_matches_through_disguises(phrase, text):
    assert matches("phrase", phrase, text)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("scum", "scumble"), ("scum", "pondscum"), ("scum", "5cumble"), ("ass", "as"),
        ("ass", "first class"), ("ass", "Galaxy A55"), ("god", "good"), ("good", "god"),
        ("hell", "he'll come"), ("penis", "the pen is red"), ("rapist", "therapist"),
        ("free money", "carefree money"), ("free money", "free of money"), ("us", "u s"),
        ("ass", "c l a s s"), ("ass", "a s s i s t"), ("scum", "a s.c.u.m.b.l.e"),
        ("c++", "plan c"), ("$100", "100 times"), ("#scam", "no scam"), ("1488", "14888"),
        ("ano", "feliz año"), ("hora", "att höra"), ("sik", "çok sık"), ("sık", "sik"),
        ("one scum", "scum"), ("scum two", "scum"), ("scum", ""),
    ],
)  # fmt: skip
def test_a_phrase_matches_only_whole_words(phrase, text):
    assert not matches("phrase", phrase, text)


WORDS = st.lists(st.sampled_from(["ab", "abb", "ba", "abc", "bab"]), min_size=1, max_size=3)


@given(st.lists(WORDS, min_size=1, max_size=4), st.lists(st.lists(WORDS, max_size=3), max_size=4))
def test_on_plain_words_the_kernel_agrees_with_a_regular_expression(phrases, messages):
    phrases = {" ".join(words) for words in phrases}
    texts = [", ".join(" ".join(words) for words in message) for message in messages]
    found = rulings([rule("phrase", phrase) for phrase in phrases], *texts)
    for text, ruling in zip(texts, found, strict=True):
        expected = {p for p in phrases if re.search(rf"\b{p.replace(' ', ',? ')}\b", text)}
        assert {r.entries[0] for r in (ruling.rules if ruling else [])} == expected


@given(st.text(), st.text(min_size=1, max_size=20))
def test_any_entry_is_refused_or_works_on_any_text(text, entry):
    for kind in ("phrase", "regex", "domain", "author"):
        try:
            made = rule(kind, entry, "allow")
        except Unreadable:
            continue
        (ruling,) = rulings([made], f"{text} {made.entries[0]} ", author=made.entries[0])
        assert ruling or kind in ("regex", "phrase")


@pytest.mark.parametrize(
    "text",
    [
        "evil.example", "see EVIL.Example.", "https://evil.example/x?y", "http://a.b.evil.example:80",
        "(www.evil.example)", "[here](https://evil.example)", "<https://evil.example|here>",
        "bob@evil.example", "https://good.example@evil.example", "wait...evil.example",
        "__evil.example__", "访问evil.example领取", "evil。example", "ｅｖｉｌ．example",
        "evil\u200b.example", "https://good.example/?to=https://evil.example", "http://%65vil.example",
        "evil[.]example", "good.example,evil.example", "evil.exampleㅋㅋ", "𠮷evil.example﨑",
        "https://a_b.evil.example", "x." * 500 + "evil.example",
    ],
    ids=lambda value: value[:40],
)  # fmt: skip
def test_a_domain_matches_its_subdomains_bare_or_linked(text):
    assert matches("domain", "evil.example", text)


@pytest.mark.parametrize(
    "text",
    [
        "notevil.example", "not-evil.example", "evil.example.org", "evil.examples", "evil example",
        "evil.example-shop.org", "https://evil.example@good.example", "еvil.example",
        "https://good.example/evil.example",
    ],
)  # fmt: skip
def test_a_domain_matches_no_look_alike(text):
    assert not matches("domain", "evil.example", text)


@pytest.mark.parametrize("entry", ["bücher.example", "xn--bcher-kva.example"])
@pytest.mark.parametrize("text", ["www.BÜCHER.example", "https://xn--bcher-kva.example/"])
def test_an_international_domain_matches_in_both_forms(entry, text):
    assert matches("domain", entry, text)


@pytest.mark.parametrize(
    "written",
    [
        "Evil.Example",
        " https://evil.example/ ",
        "*.evil.example",
        "evil[.]example",
        "||evil.example^",
    ],
)
def test_a_domain_is_taken_as_people_paste_it(written):
    assert rule("domain", written).entries == ("evil.example",)


def mail(body, sender="a@good.example"):
    return parse_mail(f"From: {sender}\nContent-Type: text/html\n\n{body}".encode()).document


def test_rules_read_a_whole_mail_with_its_links_and_its_sender():
    decoys = "".join(f'<a href="http://d{n}.example">x</a>' for n in range(100))
    link, padding = '<a href="https://a.evil.example/x">here</a>', "word " * 10_000
    for document in (mail(link), mail(decoys + link), mail("hi", "a@mail.evil.example")):
        assert matches("domain", "evil.example", document)
    assert matches("domain", "evil.example", Document(*mail(link)))  # as it is stored
    assert not matches("domain", "evil.example", mail(decoys))
    assert matches("phrase", "scum", mail(f"{padding} scum {padding}"))


def test_a_regex_reads_the_text_as_written_and_as_folded():
    for text in ("FREE 500 coins", "ｆｒｅｅ 5 coins", "fr\u200bee 5 coins"):
        assert matches("regex", r"^free \d+ coins$", text)
    assert matches("regex", r"\x{200b}", "a\u200bb")
    assert not matches("regex", r"^free \d+ coins$", "not free 5 coins")


def test_a_pattern_that_would_stall_a_backtracking_engine_is_answered():
    assert not matches("regex", "^(a+)+$", "a" * 5000 + "!")


@pytest.mark.parametrize(
    ("kind", "entry", "cause"),
    [
        ("regex", "(unclosed", "missing \\)"), ("regex", r"(a)\1", "backreferences"),
        ("regex", "x*", "every message"), ("regex", r"\pL{100}", "too large"),
        ("phrase", ":)", "no letter"), ("phrase", "scum*", "wildcards"),
        ("phrase", " ", "one line"), ("phrase", "a\nb", "one line"),
        ("author", "x" * 1001, "1,000"),
        ("domain", "discord.example/invite", "has a path"), ("domain", "localhost", "no domain"),
        ("domain", "two words.example", "no domain"), ("domain", "a..example", "no domain"),
    ],
)  # fmt: skip
def test_an_entry_that_could_not_work_is_refused_with_the_cause(kind, entry, cause):
    with pytest.raises(Unreadable, match=cause):
        rule(kind, entry)


def test_regexes_have_a_limit_together():
    with pytest.raises(Unreadable, match="together"):
        regexes.check_together([rf"{n}\pL{{5}}" for n in range(100)])


def test_an_author_is_matched_exactly_but_for_the_case_of_a_mail_address():
    rules = [rule("author", "Ann"), rule("author", "Bob@Example.org")]
    names = "Ann", "ann", "Anna", "BOB@example.org", None
    assert [actions(rules, "hi", author=name)[0] for name in names] == [
        "block", None, None, "block", None
    ]  # fmt: skip


def test_the_order_is_an_allowed_author_then_block_then_review():
    rules = [rule("phrase", "odd", "review"), rule("phrase", "scum"), rule("author", "s", "allow")]
    assert actions(rules, "odd", "odd scum") == ["review", "block"]
    assert actions(rules, "odd scum", author="s") == ["allow"]


def test_a_rule_in_shadow_is_named_and_decides_nothing():
    rules = [rule("author", "s", "allow", shadow=True), rule("phrase", "scum", shadow=True)]
    (ruling,) = rulings(rules, "scum", author="s")
    assert (ruling.rules, ruling.action, ruling.is_no_raid) == (rules, None, False)


def test_a_rule_keeps_to_its_community_and_its_time():
    rules = [rule("phrase", "scum", community="a", expires_at=10.0)]
    texts = [Document("scum", "", community) for community in ("a", "b", None)]
    assert actions(rules, *texts, now=9.0) == ["block", None, None]
    assert actions(rules, *texts, now=10.0) == [None] * 3


def test_an_allowed_phrase_or_domain_excepts_only_what_lies_inside_it():
    rules = [rule("phrase", "tit"), rule("phrase", "blue tit", "allow")]
    assert actions(rules, "a Blue  Tit", "blue tit, you tit") == [None, "block"]
    assert actions(rules, "blue tit " * 500 + "tit") == ["block"]
    assert actions([*rules, rule("phrase", "tit", "allow")], "tit") == ["block"]
    rules = [
        rule("domain", "host.example"),
        rule("domain", "docs.host.example", "allow"),
        rule("domain", "bad.docs.host.example"),
    ]
    texts = "a.docs.host.example", "docs.host.example host.example", "bad.docs.host.example"
    assert actions(rules, *texts) == [None, "block", "block"]


@pytest.mark.parametrize(
    ("kind", "entry", "text", "rest"),
    [
        ("phrase", "kill it", "just KIIILL it now", ["just", "now"]),
        ("phrase", "杀死", "请杀死进程", ["请", "进程"]),
        ("regex", r"!roll \d+", "!roll 20 you oaf", ["you", "oaf"]),
        ("domain", "ok.example", "see https://ok.example/a?b now", ["see", "now"]),
        ("domain", "ok.example", "ok.example,bad.example", ["ok.example,bad.example"]),
    ],
)
def test_what_is_allowed_is_taken_out_of_what_the_model_reads(kind, entry, text, rest):
    (ruling,) = rulings([rule(kind, entry, "allow")], text)
    assert ruling.remainder.text.split() == rest


def test_a_phrase_that_looks_like_markup_is_meant_as_it_stands():
    assert matches("phrase", "[spoiler]", "no [spoiler] here")
    assert not matches("phrase", "<font>", "anything")
