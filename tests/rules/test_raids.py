"""Raids, as workers that share a store see them."""

import random

import numpy as np
import pytest
from sqlalchemy import event

from benchmarks.raids import chat_with_raids, play
from streamer.decisions.raids import RaidWindow, raid_candidates
from streamer.errors import Unavailable
from streamer.settings import PolicySettings, Settings
from streamer.store import erasing, schema
from streamer.store.messages import raids, recent
from streamer.store.messages.stored import unpack_signals
from streamer.store.review import campaigns, queue, search
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch
from tests.rules.serving import LINE, Worker, add_rule, raid
from tests.store.rig import DAY, SAMPLE, SPAM, START


def sizes(verdicts):
    return [(c["messages"], c["authors"]) if (c := v.get("campaign")) else None for v in verdicts]


def items(rig):
    """How many campaigns wait, and how many other messages."""
    return campaigns.waiting_campaigns(rig.store.db, None), queue.length(rig.store.db, 9999)


def waiting(rig, verdict):
    number = int(verdict["campaign"]["id"], 16)
    return sorted(message.id for message in campaigns.waiting(rig.store.db, number, None))


@pytest.mark.parametrize("batch", [1, 3, 8])
def test_the_fifth_author_makes_a_raid_across_workers_however_it_is_batched(open_rig, batch):
    workers, sent, verdicts = [Worker(open_rig()), Worker(open_rig())], raid(8), []
    for turn, start in enumerate(range(0, 8, batch)):
        verdicts += workers[turn % 2].serve(*sent[start : start + batch])
    assert [v["action"] for v in verdicts] == ["allow"] * 4 + ["review"] * 4
    assert sizes(verdicts) == [None] * 4 + [(n, n) for n in range(5, 9)]
    assert len({v["campaign"]["id"] for v in verdicts[4:]}) == 1
    assert {v["label"] for v in verdicts} == {"ham"}
    assert items(workers[0].rig) == (1, 0)
    assert waiting(workers[0].rig, verdicts[-1]) == [message["id"] for message in sent]


def test_a_worker_that_starts_later_joins_the_same_campaign(open_rig):
    first = Worker(open_rig()).serve(*raid(5))[-1]
    (later,) = Worker(open_rig()).serve(*raid(1, first=5))
    assert later["campaign"] == first["campaign"] | {"messages": 6, "authors": 6}


def test_a_flood_from_one_author_is_a_raid_but_edits_and_redeliveries_are_not(rig):
    worker, flood = Worker(rig), [message | {"author": "one"} for message in raid(10)]
    edits = [flood[0] | {"text": f"{LINE} {n}"} for n in range(12)]
    assert sizes(worker.serve(*edits, *flood[1:9], *flood[1:9])) == [None] * 28
    assert sizes(worker.serve(*flood[1:]))[-2:] == [None, (10, 1)]


def test_old_messages_that_come_again_make_no_second_raid(rig):
    worker = Worker(rig)
    worker.serve(*raid(4))
    rig.now += 1000
    assert sizes(worker.serve(*raid(5))) == [None] * 5


def test_the_window_is_in_the_messages_own_time_in_any_order(rig):
    def at(seconds, first):
        sent = raid(len(seconds), first=first)
        return [m | {"timestamp": START - DAY + s} for m, s in zip(sent, seconds, strict=True)]

    worker = Worker(rig)
    assert sizes(worker.serve(*at(range(0, 800, 80), 0))) == [None] * 10
    assert sizes(worker.serve(*at([5200, 5000, 5100, 5290, 5050], 10)))[-2:] == [None, (5, 5)]
    assert sizes(worker.serve(*at([5500, 6000], 20))) == [(6, 6), None]


@pytest.mark.parametrize(
    "text",
    [
        "gg", "Happy New Year, everyone!!! 🎉🎉 2027", "ha" * 40,
        "@someone_with_a_long_name thanks", "祝大家新年快乐", "", "https://gifs.example/view/funny-cat-{n}",
        "https://video.example/watch?v={n}abc lol",
    ],
)  # fmt: skip
def test_everyday_lines_and_different_links_are_no_raid(rig, text):
    sent = [message | {"text": text.format(n=n)} for n, message in enumerate(raid(60))]
    assert sizes(Worker(rig).serve(*sent)) == [None] * 60


@pytest.mark.parametrize(
    "text",
    [
        "https://scam.example/gift",
        "加我微信领取免费游戏礼包 {n}",
        LINE + " https://s{n}.scam.example/{n}",
    ],
)
def test_a_bare_link_or_a_short_chinese_line_can_be_one(rig, text):
    sent = [message | {"text": text.format(n=n)} for n, message in enumerate(raid(5))]
    assert sizes(Worker(rig).serve(*sent))[-1] == (5, 5)


def test_allowed_authors_and_messages_with_none_do_not_count(rig):
    add_rule(rig.store, "author", "raider 0", "allow")
    sent = *raid(4), *[{"text": LINE}] * 5, *raid(2, first=4), {"text": LINE, "author": "raider 0"}
    assert sizes(Worker(rig).serve(*sent)) == [None] * 10 + [(5, 5), None]


def test_the_numbers_are_settings(rig):
    assert sizes(Worker(rig, raids=False).serve(*raid(9))) == [None] * 9
    sent = raid(2, "good game all", first=10)
    assert sizes(Worker(rig, raid_authors=2, raid_letters=8).serve(*sent)) == [None, (2, 2)]
    flood = [message | {"author": "one"} for message in raid(100, first=20)]
    assert sizes(Worker(rig, raid_flood=100).serve(*flood))[-2:] == [None, (100, 1)]


def test_a_raid_asks_for_no_audits_is_no_traffic_and_lowers_no_block(rig):
    worker = Worker(rig, audit_flagged=1, audit_other=1, block_threshold=0.5)
    verdicts = worker.serve(*raid(20, SPAM))
    assert {(v["action"], v["audit"]) for v in verdicts} == {("block", False)}
    assert (items(rig), tuple(rig.store.traffic_since(0))) == ((1, 0), (0, 0, 0, 0))


def test_a_copy_that_a_person_has_labelled_does_not_wait_again(rig):
    worker = Worker(rig)
    worker.serve(*raid(4))
    rig.label("r0", "ham")
    assert waiting(rig, worker.serve(*raid(1, first=4))[0]) == ["r1", "r2", "r3", "r4"]


def test_two_campaigns_that_turn_out_alike_become_one(open_rig):
    rest = "quickly bring your friends and grab a bonus by midnight"
    rig, other = open_rig(), f"{LINE[-25:]} {rest}"
    one, two = Worker(rig), Worker(open_rig())
    one.serve(*raid(5)), two.serve(*raid(6, other, first=5))
    assert items(rig) == (2, 0)
    one.serve(*raid(1, f"{LINE} {rest}", first=11))
    verdicts = two.serve(*raid(1, first=12), *raid(1, other, first=13))
    assert (sizes(verdicts), items(rig)) == ([(13, 13), (14, 14)], (1, 0))
    assert len(waiting(rig, verdicts[0])) == 14


def test_a_batch_that_fails_to_be_stored_counts_only_when_it_comes_again(rig, monkeypatch):
    def fail(*_):
        raise Unavailable

    worker = Worker(rig)
    worker.serve(*raid(3))
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(recent, "insert", fail)
        worker.serve(*raid(3, first=3))
    verdicts = worker.serve(*raid(3, first=3))
    assert (sizes(verdicts), len(waiting(rig, verdicts[-1]))) == ([None, (5, 5), (6, 6)], 6)
    assert rig.count(schema.authors) == 6


def test_an_edit_can_start_a_second_campaign(rig):
    worker = Worker(rig)
    assert sizes(worker.serve(*raid(5), *raid(4, SPAM, first=5), *raid(1, SPAM, first=4)))[-1] == (
        5,
        5,
    )
    assert items(rig) == (2, 0)


def test_it_works_where_only_reviewed_messages_are_kept(open_rig):
    rig = open_rig(keep="reviewed")
    Worker(rig).serve(*raid(3))
    last = Worker(rig).serve(*raid(3, first=3))[-1]
    assert (sizes([last]), waiting(rig, last)) == ([(6, 6)], ["r3", "r4", "r5"])


def test_what_is_shared_is_bounded_expires_and_is_erased(open_rig, monkeypatch):
    monkeypatch.setattr(raids, "CAPACITY", 10)
    monkeypatch.setattr(raids, "_PRUNE_EVERY", 4)
    rig = open_rig()
    worker, other = Worker(rig), Worker(open_rig())
    for message in raid(40):
        worker.serve(message)
    assert rig.count(schema.sightings) <= 15
    erasing.erase(rig.store, None, "raider 39", rig.now)
    assert rig.store.db.values(
        schema.sightings.select().with_only_columns(schema.sightings.c.entries)
    ) == [b""]
    assert rig.count(schema.authors) == 39
    worker.serve(*raid(1, first=50))
    assert sizes(other.serve(*raid(1, first=51))) == [(42, 42)]
    rig.store.expire_messages(rig.now + 8 * DAY)
    assert rig.count(schema.campaigns) == 0


def test_an_authors_first_appearance_is_a_signal_that_workers_share(open_rig):
    def newness(rig, id, author):
        Worker(rig).serve({"id": id, "text": "hi", "author": author})
        return unpack_signals(search.by_id(rig.store, id).messages[0].signals)[-1]

    one, two = open_rig(), open_rig()
    first = newness(one, "a", "old")
    two.now += 3 * DAY
    assert newness(two, "b", "old") < 0.5 < first == newness(two, "c", "new")


def test_a_batch_takes_as_many_statements_for_many_campaigns_as_for_one(rig):
    def statements(campaigns):
        texts = ["".join(chance.choices("abcdefghijk", k=60)) for _ in range(campaigns)]
        sent = [{"text": text, "author": n} for n in range(6) for text in texts]
        worker.serve(*sent[: 2 * campaigns])
        run.clear()
        assert None not in sizes(worker.serve(*sent[2 * campaigns :]))[-campaigns:]
        return len(run)

    worker, chance, run = Worker(rig), random.Random(0), []
    event.listen(rig.store.db.engine, "before_cursor_execute", lambda *_: run.append(1))
    assert statements(1) >= statements(50)


def test_a_full_window_forgets_the_oldest_and_goes_on_finding_raids():
    def joined(texts):
        batch, count = FoldedBatch(list(map(Document, texts))), len(texts)
        keys = np.random.default_rng(count).integers(1, 2**62, count)
        seen = raid_candidates(batch, list(map(str, keys)), keys, [0] * count, {}, 24)
        return len(window.observe(seen.sightings, PolicySettings()).joined.slots)

    window, chance = RaidWindow(capacity=64), random.Random(0)
    noise = ["".join(chance.choices("abcdefghijk", k=60)) for _ in range(200)]
    assert [joined(texts) for texts in ([LINE] * 4, noise, [LINE] * 3, [LINE] * 2)] == [0, 0, 0, 5]


def test_sketches_estimate_the_jaccard_index_of_the_letters_4_grams():
    def grams(text):
        letters = [c for c in text.replace("l", "i") if c != " "]
        letters = "".join(c for at, c in enumerate(letters) if letters[at - 1 : at] != [c])
        return {letters[at : at + 4] for at in range(len(letters) - 3)}

    chance, errors = random.Random(0), []
    words = sorted(
        {
            w
            for row in SAMPLE
            for w in row["text"].split()
            if w.isalpha() and w.islower() and w.isascii()
        }
    )
    for kept in list(range(13)) * 10:
        one = chance.sample(words, 12)
        pair = " ".join(one), " ".join(one[:kept] + chance.sample(words, 12 - kept))
        (a, b), _ = FoldedBatch(list(map(Document, pair))).sketches(4)
        exact = len(grams(pair[0]) & grams(pair[1])) / len(grams(pair[0]) | grams(pair[1]))
        errors.append((a == b).mean() - exact)
    assert abs(np.mean(errors)) < 0.02
    assert np.std(errors) < 0.07


@pytest.mark.slow
def test_raids_in_real_chat_are_caught_and_the_chat_is_left_alone(corpora, tmp_path):
    result = play(chat_with_raids(seed=2), Settings(state=tmp_path / "state"))
    assert result.on_arrival >= 0.9
    assert result.real_lines_taken <= 0.001 * 11_612
