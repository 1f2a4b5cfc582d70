import numpy as np
import pytest

from benchmarks.accuracy.drift import BEFORE, STREAMS, bagged_run
from streamer.models.river_native import RiseDetector
from streamer.training.drift import DriftWatch, Sample
from streamer.verdict import Served
from tests.learning.made import EXAMPLES, SEEDS, example, logits, taught

OTHER = {"ham": "spam", "spam": "ham"}


def test_drift_is_a_rise_in_error_and_not_a_fall():
    def alarms(first, second):
        detector, draws = RiseDetector(), np.random.default_rng(0).random(4000)
        return sum(
            detector.rose(d < (first if at < 2000 else second)) for at, d in enumerate(draws)
        )

    assert (alarms(0.05, 0.4), alarms(0.4, 0.05), alarms(0.2, 0.2)) == (1, 0, 0)


def audited(seed, *phases, flagged_chance=0.1):
    """Whether each audited message is abusive, whether its verdict is wrong, and its weight.
    A phase is the share of abuse, the rate of misses and that of false alarms."""
    random = np.random.default_rng(seed)
    for share, misses, false_alarms in phases:
        abusive = random.random(100_000) < share
        wrong = random.random(100_000) < np.where(abusive, misses, false_alarms)
        chance = np.where(abusive != wrong, flagged_chance, 0.01)
        asked = random.random(100_000) < chance
        yield from zip(
            *(each[asked].tolist() for each in (abusive, wrong, 1 / chance)), strict=True
        )


def alarms(answers):
    watch = DriftWatch()
    for abusive, wrong, weight in answers:
        watch.add(Sample(abusive, weight), wrong)
    return len(watch.times)


@pytest.mark.parametrize(("misses", "false_alarms"), [(0.05, 0.05), (0.3, 0.01), (0.02, 0.1)])
def test_a_wave_of_spam_at_the_usual_error_is_no_drift(misses, false_alarms):
    phases = [(share, misses, false_alarms) for share in (0.03, 0.5, 0.03)]
    assert sum(alarms(audited(seed, *phases)) for seed in range(20)) == 0


def test_a_change_in_the_chance_of_an_audit_is_no_drift():
    usual = (0.2, 0.2, 0.05)
    assert not alarms(
        [*audited(0, usual), *audited(1, usual, flagged_chance=1), *audited(2, usual)]
    )


@pytest.mark.parametrize("worse", [(0.2, 0.6, 0.02), (0.2, 0.1, 0.15)])
def test_more_misses_or_more_false_alarms_are_drift(worse):
    assert all(alarms(audited(seed, (0.2, 0.1, 0.02), worse)) for seed in range(20))


def flipping(fair, served_label=None):
    """Labels that are right at first, and then say the opposite of texts that they resemble."""
    flipped = [example(f"{each.document.text}!", OTHER[each.truth]) for each in EXAMPLES]
    return [
        each._replace(served=Served(served_label or each.truth, 0.5, "allow", {}, 1.0), answer=fair)
        for each in EXAMPLES[100:] + flipped
    ]


@pytest.mark.parametrize("fair", [True, False])
def test_only_fair_labels_can_report_drift(fair):
    assert bool(taught(SEEDS[:100] + flipping(fair)).drifts) == fair


def test_an_answer_that_confirms_a_report_counts_towards_drift():
    labels = []
    for report in flipping(fair=False):
        labels += [report, report._replace(answer=True, replaces=report.truth)]
    assert taught(SEEDS[:100] + labels).drifts


def test_verdicts_that_undone_labels_spoilt_leave_no_trace_through_drift():
    answers = flipping(fair=True)[:230]
    spoilt = answers[:130] + [
        each._replace(served=each.served._replace(label=OTHER[each.truth]))
        for each in answers[130:]
    ]
    one, other = taught(SEEDS[:100] + answers), taught(SEEDS[:100] + spoilt)
    assert (logits(one), one.drifts) == (logits(other), other.drifts)


@pytest.mark.parametrize("name", STREAMS)
def test_the_bag_recovers_when_labels_flip(name):
    before, after, alarms = bagged_run(name, seed=0, flip=True)
    assert after > before - 0.05
    assert alarms
    assert min(alarms) >= BEFORE
