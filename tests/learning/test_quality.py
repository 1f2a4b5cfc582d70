import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from streamer.quality.figures import audit_quality, labelled_quality
from streamer.quality.outcomes import Outcome, Traffic
from streamer.task import DEFAULT_TASK, Task
from streamer.verdict import Served

THREE = Task(kind="multiclass", classes=("a", "b", "c"), normal="a")


def outcome(said, truth, chance=None, action="review", score=0.98):
    return Outcome(Served(said, score, action, {}, chance), truth)


@given(st.lists(st.tuples(*[st.sampled_from(THREE.classes)] * 2), min_size=1, max_size=30))
def test_figures_equal_scikit_learns(pairs):
    # With every audit answered, nothing is withheld.
    answers, passed = [outcome(*pair) for pair in pairs], [said for said, _ in pairs].count("a")
    traffic = Traffic(len(pairs) - passed, passed, len(pairs), passed)
    ours = audit_quality(answers, THREE, traffic).models["ensemble"]
    said, true = zip(*pairs, strict=True)
    each = precision_recall_fscore_support(true, said, labels=THREE.classes, zero_division=np.nan)
    for figures, expected in zip(ours.classes.values(), np.transpose(each), strict=True):
        assert np.array(figures[:4], float) == pytest.approx(expected, nan_ok=True)
    for mean in ("macro", "micro"):
        expected = precision_recall_fscore_support(true, said, average=mean, zero_division=0)
        assert getattr(ours, mean)[:3] == pytest.approx(expected[:3])


def test_answers_stand_for_their_stratums_traffic():
    answers = [outcome("spam", "spam", 0.1)] * 9 + [outcome("spam", "ham", 0.1)]
    answers += [outcome("ham", "ham", 0.01)] * 19 + [outcome("ham", "spam", 0.01)]
    quality = audit_quality(
        answers, DEFAULT_TASK, Traffic(flagged=100, other=4000, audits=50, other_audits=35)
    )
    spam = quality.models["ensemble"].classes["spam"]
    assert (spam.precision, spam.recall) == pytest.approx((0.9, 90 / (90 + 200)))
    assert spam.recall_interval[0] < spam.recall < spam.recall_interval[1]
    assert quality.response_rate == 0.6


def test_recall_is_absent_until_an_unflagged_audit_is_answered():
    quality = audit_quality([outcome("spam", "spam", 0.1)], DEFAULT_TASK, Traffic(10, 100, 2, 1))
    spam = quality.models["ensemble"].classes["spam"]
    assert (spam.precision, spam.recall) == (1, None)


def test_intervals_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        answers = [outcome("spam", "spam" if d < 0.8 else "ham", 0.1) for d in random.random(100)]
        answers += [outcome("ham", "spam" if d < 0.04 else "ham", 0.01) for d in random.random(100)]
        quality = audit_quality(answers, DEFAULT_TASK, Traffic(1000, 10_000, 200, 100))
        spam = quality.models["ensemble"].classes["spam"]
        ends = zip((0.8, 800 / 1200), (spam.precision_interval, spam.recall_interval), strict=True)
        covered.append([low <= truth <= high for truth, (low, high) in ends])
    assert (np.mean(covered, axis=0) >= 0.9).all()


def test_blocks_have_their_own_precision():
    outcomes = [outcome("spam", "spam", action="block"), outcome("spam", "ham")]
    assert labelled_quality(outcomes, DEFAULT_TASK, Traffic()).block_precision == 1
    assert labelled_quality(outcomes[1:], DEFAULT_TASK, Traffic()).block_precision is None


def test_an_unknown_label_counts_neither_way():
    task = Task(kind="multilabel", classes=("a", "b"))
    outcomes = [outcome(["a", "b"], {"a": True}), outcome([], {"a": False, "b": False})]
    classes = labelled_quality(outcomes, task, Traffic()).models["ensemble"].classes
    assert (classes["a"].precision, classes["b"].precision) == (1, None)


def cells(hits=0, false_alarms=0, misses=0, passes=0):
    flagged = [outcome("spam", "spam", 0.1, "block")] * hits
    flagged += [outcome("spam", "ham", 0.1, "block")] * false_alarms
    return (
        flagged + [outcome("ham", "spam", 0.01)] * misses + [outcome("ham", "ham", 0.01)] * passes
    )


def present(quality):
    """The names of the verdict's figures that are given."""
    verdict = quality.models["ensemble"]
    named = verdict.classes | {"macro": verdict.macro, "micro": verdict.micro}
    found = {
        f"{name} {figure}"
        for name, figures in named.items()
        for figure in ("precision", "recall", "f1")
        if getattr(figures, figure) is not None
    }
    return found | ({"blocks"} if quality.block_precision is not None else set())


ASKED = Traffic(flagged=1000, other=9000, audits=190, other_audits=90)


@pytest.mark.parametrize("strays", [0, 1])
def test_where_moderators_only_delete_there_is_no_precision(strays):
    labelled = labelled_quality(cells(hits=750, misses=150, passes=strays), DEFAULT_TASK, ASKED)
    audit = audit_quality(cells(hits=75, misses=2, passes=strays), DEFAULT_TASK, ASKED)
    assert (present(labelled), present(audit)) == ({"spam recall"}, set())
    assert all("false alarms would not show" in each.withheld[0] for each in (labelled, audit))
    assert labelled.models["ensemble"].classes["spam"].precision_interval is None


def test_where_moderators_only_approve_there_is_no_figure_for_misses():
    labelled = labelled_quality(cells(false_alarms=25, passes=80), DEFAULT_TASK, ASKED)
    audit = audit_quality(cells(false_alarms=25, passes=80), DEFAULT_TASK, ASKED)
    assert (present(labelled), present(audit)) == ({"ham recall"}, set())


def test_where_only_flagged_messages_are_labelled_there_is_no_recall():
    for measure in (labelled_quality, audit_quality):
        quality = measure(cells(hits=97, false_alarms=3), DEFAULT_TASK, ASKED)
        assert present(quality) == {"spam precision", "blocks"}


def test_a_perfect_precision_is_given_when_it_could_have_been_lower():
    for answers in (cells(hits=100, passes=90), cells(hits=50, passes=40, misses=1)):
        quality = audit_quality(answers, DEFAULT_TASK, ASKED)
        assert not quality.withheld and quality.models["ensemble"].classes["spam"].precision == 1


def test_a_routing_task_whose_labels_name_one_class_has_no_precision():
    task = Task(kind="multiclass", classes=("a", "b", "c"))
    quality = labelled_quality([outcome("a", "a"), outcome("b", "a")], task, Traffic(other=9))
    assert present(quality) == {"a recall"}


@pytest.mark.parametrize("measure", [labelled_quality, audit_quality])
def test_a_few_appeals_do_not_bring_a_false_precision_back(measure):
    def precision(hits, false_alarms):
        flagged = [outcome("spam", "spam", 0.1, score=0.8)] * hits
        quality = measure(flagged + cells(0, false_alarms, 2, 15), DEFAULT_TASK, ASKED)
        return quality.models["ensemble"].classes["spam"].precision

    assert (precision(78, 3), precision(40, 10)) == (None, 0.8)
