"""Each community's own norms, and its labels."""

import json
import random

import pytest

from benchmarks.accuracy.communities import NORMS, f1_with
from streamer.intake.reader import Reader
from streamer.settings import InputSettings
from streamer.store.labels import outcomes
from streamer.store.review import campaigns, queue
from streamer.store.review.current_labels import current_labels
from streamer.text.document import Document
from tests.learning.made import SEEDS, UNSEEN, example, said, taught
from tests.rules.serving import LINE, Worker, raid
from tests.store.rig import HAM, SPAM


def within(community, each):
    return each._replace(document=each.document._replace(community=community))


def test_two_communities_learn_opposite_norms_and_a_new_one_starts_with_everyones():
    chance = random.Random(0)
    talk = [
        f"{chance.choice(UNSEEN).document.text[:20]} you noob {chr(97 + n % 26)}" for n in range(60)
    ]
    labels = [
        within(name, example(text, truth, key=2 * at + (name == "kids")))
        for at, text in enumerate(talk)
        for name, truth in (("kids", "spam"), ("arena", "ham"))
    ]
    model, new = taught(SEEDS + labels), example("what a noob you are", None)
    assert said(model, [within("kids", new), within("arena", new)]) == ["spam", "ham"]
    assert said(model, [within("new", example(text, None)) for text in (SPAM, HAM)]) == [
        "spam",
        "ham",
    ]


def test_a_hold_and_an_approval_are_for_their_own_community():
    model = taught([*SEEDS, within("a", example(SPAM, "ham")), within("a", example("gg", "spam"))])
    assert [model.is_approved(Document(SPAM, "", name)) for name in ("a", "b", None)] == [
        True,
        False,
        False,
    ]
    assert said(model, [within(name, example("gg", None)) for name in "ab"]) == ["spam", "ham"]


def test_an_approval_with_no_community_holds_wherever_it_is_not_contradicted():
    model = taught([*SEEDS, example(SPAM, "ham"), within("b", example(SPAM, "spam", key=1))])
    assert [model.is_approved(Document(SPAM, "", name)) for name in "ab"] == [True, False]


@pytest.mark.slow
def test_norms_on_real_game_chat(corpora):
    two, four, forty = (f1_with(norms)[0] for norms in NORMS.values())
    assert min(two, four) >= 0.8
    assert forty >= f1_with(NORMS["forty alike"], pooled=True)[0] - 0.01


@pytest.mark.parametrize(
    ("settings", "event", "community"),
    [
        ({}, {"id": 1, "text": "", "community": 7}, "7"),
        ({}, {"id": 1, "email": "Subject: hi\n\n", "community": "a"}, "a"),
        ({}, {"id": 1, "text": "", "community": {"bad": 1}}, None),
        ({"paths": {"community": "channel"}}, {"id": 1, "text": "", "channel": "c"}, "c"),
        ({"preset": "discord"}, {"id": 1, "content": "", "guild_id": "g", "channel_id": "c"}, "g"),
        (
            {"preset": "discord", "paths": {"community": "channel"}},
            {"id": 1, "content": "", "guild_id": "g", "channel_id": "c"},
            "c",
        ),
        (
            {"preset": "slack"},
            {
                "team_id": "T1",
                "event": {"type": "message", "channel": "C", "ts": "1", "team": "T2"},
            },
            "T1",
        ),
        (
            {"preset": "telegram"},
            {"message": {"message_id": 1, "chat": {"id": -5}, "text": ""}},
            "-5",
        ),
        (
            {"preset": "matrix"},
            {
                "type": "m.room.message",
                "sender": "s",
                "event_id": "e",
                "room_id": "!r",
                "content": {"body": ""},
            },
            "!r",
        ),
        ({"preset": "discourse"}, {"post": {"id": 1, "raw": "", "category_id": 4}}, "4"),
    ],
)
def test_a_community_is_read_from_each_kind_of_record(settings, event, community):
    message = Reader(InputSettings(**settings)).message(json.dumps(event).encode())
    assert message.document.community == community


def test_a_label_takes_its_messages_community_and_the_figures_filter_by_it(rig):
    sent = [
        {"id": f"{name}{n}", "text": text, "community": name}
        for name in "ab"
        for n, text in enumerate((HAM, SPAM))
    ]
    assert [v["community"] for v in Worker(rig).serve(*sent)] == list("aabb")
    rig.label("a1", "ham", community="b"), rig.label("b1", "spam")
    rig.label("c1", "spam", text=SPAM, community="c")
    assert [row.community for row in rig.log()] == list("abc")
    assert rig.model().is_approved(Document(SPAM, "", "a"))
    assert rig.undo(scope=("a",)) == 1
    assert not rig.model().is_approved(Document(SPAM, "", "a"))


def test_a_communitys_figures_have_its_own_labels_and_traffic(rig, monkeypatch):
    monkeypatch.setattr(outcomes.time, "time", lambda: rig.now)
    Worker(rig).serve(*({"id": n, "text": SPAM, "community": "ab"[n > 0]} for n in range(4)))
    rig.label(0, "ham"), rig.label(1, "spam")
    for name, truth, flagged in (("a", "ham", 1), ("b", "spam", 3)):
        labelled = outcomes.window(rig.store, 9, (name,)).labelled
        assert ([o.truth for o in labelled.outcomes], labelled.traffic.flagged) == (
            [truth],
            flagged,
        )


@pytest.mark.parametrize("community", ["b", None])
def test_feedback_that_is_limited_to_communities_reaches_no_other(rig, community):
    limited = {"within": ["a"], "community": "a"}
    assert rig.label("late", "spam", **limited) == "waiting"
    assert rig.label("late", None, report=True, **limited) == "waiting"
    Worker(rig).serve(*({"id": id, "text": HAM, "community": community} for id in ("late", "now")))
    assert rig.label("now", "spam", **limited) == "refused"
    assert rig.label("now", "spam", text=HAM, **limited) == "refused"
    assert (rig.log(), queue.length(rig.store.db, 9)) == ([], 0)


def test_a_label_does_not_follow_an_id_into_another_community(rig):
    rig.send("m", HAM, community="a")
    rig.label("m", "spam", within=["a"])
    rig.send("m", SPAM, community="b", sent=rig.now - 0.5)
    assert [(row.text, row.community) for row in rig.log()] == [(HAM, "a")]


@pytest.mark.parametrize("community", ["b", None])
def test_a_limited_label_that_comes_first_says_nothing_of_anothers_message(rig, community):
    limited = {"within": ["a"], "community": "a"}
    rig.label("r0", "ham", text=LINE, **limited), rig.label("r1", "ham", text="bait", **limited)
    rig.label("r1", "spam", revision=1, **limited)
    worker = Worker(rig)
    worker.serve(*raid(2, community=community))
    number = int(worker.serve(*raid(3, first=2))[-1]["campaign"]["id"], 16)
    members = campaigns.waiting(rig.store.db, number, None)
    assert [label.truth for label in current_labels(rig.store.db, members).values()] == [None] * 5
    assert [row.text for row in rig.log() if row.message_id == "r1"] == ["bait"] * 2
