"""What audits prove about blocking."""

import numpy as np
import pytest

from benchmarks.accuracy.blocking import audits_only, blocked
from benchmarks.corpora import stream
from streamer.quality.evidence import AUDITS_KEPT, GRACE_SECONDS, Audit, BlockingAudit, Evidence
from streamer.quality.sequential import answers_to_prove
from streamer.settings import PolicySettings

POLICY = PolicySettings()
LATER = 10 * GRACE_SECONDS


def audits(answers, score=0.9995, label="spam", odds=0.05, start=0, earned=None):
    """One for each letter: right, wrong, skipped, or `-` for unanswered."""
    return [
        Audit(
            BlockingAudit(hash((label, number)), label, score, 1.0, earned),
            number,
            asked_at=0.0,
            flagged_odds=odds,
            skipped=answer == "s",
            answered_at=0.0 if answer in "rw" else None,
            abusive=answer == "r",
        )
        for number, answer in enumerate(answers, start)
    ]


def earned(asked, now=LATER, policy=POLICY):
    return Evidence(asked, policy, now).earned


def needed(asked):
    return Evidence(asked, POLICY, LATER).answers_needed("spam")


@pytest.mark.parametrize("so_far", ["r", "r" * 50, "r" * 30 + "wr", "w" * 300])
@pytest.mark.parametrize("odds", [0.05, 0.4])
def test_it_takes_as_many_more_answers_as_it_says(so_far, odds):
    more = needed(audits(so_far, odds=odds))
    assert not earned(audits(so_far + "r" * (more - 1), odds=odds))
    assert earned(audits(so_far + "r" * more, odds=odds))


def test_the_more_traffic_is_flagged_the_more_the_false_positive_budget_asks():
    counts = [needed(audits("r", odds=odds)) for odds in (0.01, 0.1, 0.4, 4, 1000)]
    assert counts[0] == counts[1] < counts[2] < counts[3] and counts[4] is None


@pytest.mark.parametrize("rate", [0.05, 0.07])
def test_a_precision_that_is_too_low_seldom_passes_however_often_one_looks(rate):
    random, tolerance = np.random.default_rng(0), np.full(3000, 0.05)
    proofs = [answers_to_prove(random.random(3000) < rate, tolerance, 0.05) for _ in range(400)]
    assert sum(proof is not None for proof in proofs) <= 20


def test_only_thresholds_that_are_precise_enough_are_earned():
    high, low = audits("r" * 600), audits("rrrw" * 150, score=0.92, start=600)
    mixed = [audit for pair in zip(high, low, strict=True) for audit in pair]
    assert earned(mixed) == {"spam": 0.95}


@pytest.mark.parametrize("mark", "-s")
def test_audits_that_are_passed_over_count_as_mistakes(mark):
    """As when moderators only delete, at a precision of 0.87."""
    assert not earned(audits(("r" * 7 + mark) * 500))
    assert not earned(audits(("r" * 7 + mark) * 500), now=0.0)


def test_a_quiet_weekend_passes_nothing_over():
    assert earned(audits("r" * 200 + "-" * 200), now=1e6)


def test_answers_a_little_out_of_order_do_not_switch_blocking_off():
    asked = audits("r" * 200 + "-" * 20 + "r")
    assert earned(asked, now=GRACE_SECONDS - 1) and not earned(asked, now=GRACE_SECONDS + 1)


def test_copies_of_a_text_count_once():
    copies = [a._replace(candidate=a.candidate._replace(text_hash=1)) for a in audits("r" * 1000)]
    assert not earned(copies)


def test_evidence_is_by_class():
    assert set(earned(audits("r" * 300) + audits("r" * 9, label="threat", start=300))) == {"spam"}


def test_blocking_ends_when_precision_falls_and_must_then_be_earned_again():
    good, bad = "r" * 300, "rrrrrrw" * 10
    assert earned(audits(good + "w")) and not earned(audits(good + bad))
    assert not earned(audits(good + bad + "r" * 50))
    assert earned(audits(good + bad + "r" * 600))


def test_blocking_does_not_flap_at_a_good_precision():
    answers = "".join(np.where(np.random.default_rng(0).random(4000) < 0.015, "w", "r"))
    states = [bool(earned(audits(answers[:count]))) for count in range(0, 4000, 40)]
    assert states == sorted(states) and states[-1]


def test_a_proof_outlasts_the_audits_that_gave_it():
    late = {"answers": "r" * 20, "start": AUDITS_KEPT}
    assert earned(audits(**late, earned=0.99)) == {"spam": 0.99}
    assert not earned(audits(**late))


@pytest.mark.parametrize(("name", "most"), [("sms", 400), ("enron1", 900)])
def test_answering_every_audit_earns_blocking(corpora, name, most):
    answers, blocks, precision, false_positive_rate = blocked(audits_only(stream(name)))
    assert answers <= most and blocks > 100
    assert precision >= 0.95 and false_positive_rate <= 0.005


def test_an_audit_that_was_looked_up_and_answered_early_passes_no_other_over():
    def tally(answers, looked_up):
        asked = [a._replace(looked_up=a.number in looked_up) for a in audits(answers)]
        return tuple(Evidence(asked, POLICY, LATER).tally("spam"))

    assert tally("r--w", looked_up=()) == (1, 1, 2)
    assert tally("r--w", looked_up={3}) == (1, 1, 0)
    # Seeking out spam proves nothing, until the queue has come that far.
    assert tally("r--r", looked_up={3}) == (1, 0, 0)
    assert tally("r--rr", looked_up={3}) == (3, 0, 2)
    assert tally("rrrr", looked_up={0, 1, 2, 3}) == (4, 0, 0)
