import json
import tomllib

import numpy as np
import pytest

from bootstrap.backtest.proposal import Setup, as_toml, differences, proposed_setup
from bootstrap.backtest.run import backtest
from streamer.cli import output
from streamer.errors import UsageError
from streamer.quality.paired import paired_difference
from streamer.settings import ModelSettings, PolicySettings, Settings
from streamer.store import policies
from streamer.store.labels.seeds import add_seeds
from streamer.task import Task
from tests.store.rig import SAMPLE, SMALL, Rig, seeds
from tests.store.test_copying import rows_of

DEFAULTS = Setup(ModelSettings(), PolicySettings())
FLAG_ALL, SEEDS, TRAFFIC = "model.threshold=0.000001", SAMPLE[:100], SAMPLE[100:]


@pytest.fixture
def local():
    """The store that the commands use."""
    made = Rig(Settings())
    with made.store:
        yield made


def tried(rig, *changes):
    return backtest(rig.store, PolicySettings(), changes, output)


def label_traffic(rig, rows, audit=False, only=lambda verdict: True, **fields):
    served = rig.serve([{k: row[k] for k in row if k != "label"} for row in rows], audit).verdicts
    chosen = [row for row, verdict in zip(rows, served, strict=True) if only(json.loads(verdict))]
    rig.deliver(*(rig.record(row["id"], row["label"], audit=audit, **fields) for row in chosen))


def figures(comparison):
    return {(f.label, f.name) if f.label else f.name: f for f in comparison.figures}


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("model.learning_rate=0.3", 0.3),
        ("model.threshold = .7", 0.7),
        ("model.threshold=best_f1", "best_f1"),
        ("model.fair_feedback=true", True),
        ("model.stemming='english'", "english"),
        ("model.enabled=logistic", ("logistic",)),
        ("model.features=[words, bigrams]", ("words", "bigrams")),
        ('model.stop_words=["a,b", "é", "1"]', ("a,b", "é", "1")),
        ("model.normalise=", ()),
        ("model.class_weights=spam=2,not ham:0.5", {"spam": 2, "not ham": 0.5}),
        ('model.class_weights={"spam": 2}', {"spam": 2}),
        ("model.class_weights.spam=2", {"spam": 2}),
        ("policy.block_threshold=0.9", 0.9),
        ("policy.communities.chess.org.threshold=0.4", 0.4),
    ],
)
def test_a_value_is_read_as_typed_and_its_line_of_toml_applies_it(typed, value):
    proposed = proposed_setup(DEFAULTS, [typed])
    (change,) = (changes := differences(DEFAULTS, proposed)).values()
    assert change.after == value
    applied = Settings(**tomllib.loads("\n".join(["[kafka]", *as_toml(changes)])))
    assert (applied.model.over(DEFAULTS.model), applied.policy) == proposed


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("kafka.group=a", "cannot backtest kafka.group"),
        ("policy.review_budget=0.1", "cannot backtest policy.review_budget"),
        ("policy.communities.a.shadow=true", "cannot backtest policy.communities.a.shadow"),
        ("model.learning=1", "cannot backtest model.learning"),
        ("model.loss", "is not KEY=VALUE"),
        ("model.learning_rate=nan", "learning_rate: "),
        ("model.ngram_min=5", "ngram_min is above ngram_max"),
        ("model.class_weights=spam", "cannot read the value of model.class_weights"),
        ("model.class_weights=eggs=2", "may name only: ham, spam"),
        ("model.loss=log model.loss=hinge", "given twice"),
        ("model.learning_rate=0.6", "the store's settings already"),
        ("model.learning_rate=0.3", "nothing to measure by"),
    ],
)
def test_what_cannot_be_tried_is_refused_by_name(streamer, local, typed, said):
    assert said in streamer("backtest", *typed.split()).refusal


def test_no_text_is_judged_after_it_was_learnt(local):
    """The labels are random, so only a model that had seen them could do better than chance."""
    draw = np.random.default_rng(0)
    rows = [
        {"id": n, "text": draw.bytes(20).hex(" ", 4), "label": str(draw.choice(["ham", "spam"]))}
        for n in range(400)
    ]
    local.seed([row | {"id": None} for row in rows[:200]])
    label_traffic(local, rows + [row | {"id": f"copy {row['id']}"} for row in rows])
    for comparison in tried(local, "model.learning_rate=2").bases.values():
        hits, false = (f.proposed_count / f.rows for f in comparison.figures)
        assert comparison.labels == 200 and abs(hits - false) < 0.2


def test_a_seed_alone_shows_a_clear_difference_and_how_to_apply_it(streamer, local):
    local.seed(SAMPLE)
    said = streamer("backtest", FLAG_ALL).out
    assert "On the seed, the difference is clear." in said and "Worse: false positives" in said
    assert "  [model]\n  threshold = 1e-06\n" in said and "earn blocking afresh" in said
    assert "is not clear" in streamer("backtest", "model.learning_rate=0.3").out
    assert "no verdict differs" in streamer("backtest", "model.learning_rate=0.6001").out
    facts = streamer("backtest", FLAG_ALL, "--json").json
    recall, false = facts["bases"]["seed"]["figures"]
    assert (facts["clear"], facts["decided_by"], recall["proposed"]) == (True, "seed", 1)
    assert 0 < false["interval"][0] < false["difference"] < false["interval"][1]


@pytest.mark.parametrize("mark", ["automatic", "bulk"])
def test_some_labels_are_learnt_but_are_no_measure(local, mark):
    starter = [(id, example._replace(starter=True)) for id, example in seeds(SEEDS)]
    add_seeds(local.store, starter, local.store.head().generation.task, SMALL, local.now)
    label_traffic(local, TRAFFIC, **{mark: True})
    with pytest.raises(UsageError, match="nothing to measure by"):
        tried(local, FLAG_ALL)


@pytest.mark.parametrize("stray", [0, 0.3], ids=["only flagged", "mostly flagged"])
def test_labels_on_what_was_flagged_give_counts_and_no_rate(streamer, local, stray):
    draw = np.random.default_rng(0)
    local.seed([r for r in SEEDS if r["label"] == "spam"][:15] + SEEDS[:25])
    label_traffic(local, TRAFFIC, only=lambda v: v["label"] == "spam" or draw.random() < stray)
    done = tried(local, FLAG_ALL)
    feedback = done.bases["feedback"]
    assert not (done.clear or done.decided_by or feedback.is_fair)
    assert any("flagged" in reason or "normal" in reason for reason in feedback.withheld)
    recall, false = feedback.figures
    assert recall.proposed_count and recall.proposed is false.proposed is recall.interval is None
    assert "biased sample" in streamer("backtest", FLAG_ALL).out


def test_unbiased_looking_labels_decide_only_if_they_are_declared_fair(streamer, local):
    label_traffic(local, SAMPLE)
    assert "only a hint. " in streamer("backtest", FLAG_ALL).out
    local.store.configure(None, ModelSettings(fair_feedback=True), local.now)
    assert tried(local, FLAG_ALL).decided_by == "feedback"


def test_audits_are_weighted_to_the_traffic_and_decide(local):
    local.seed(SEEDS)
    label_traffic(local, TRAFFIC, audit=True)
    local.serve([{"id": n, "text": "thanks for the help with the thread"} for n in range(1000)])
    done = tried(local, FLAG_ALL)
    assert (done.decided_by, done.clear) == ("audits", True)
    audits = done.bases["audits"]
    assert (audits.labels, audits.stands_for) == (len(TRAFFIC), len(TRAFFIC) + 1000)


def test_a_communitys_policy_is_measured_there_against_the_workers_own(local):
    local.seed(SEEDS)
    rows = [row | {"community": "ab"[at % 2]} for at, row in enumerate(TRAFFIC)]
    label_traffic(local, rows, audit=True)
    policies.adopt(local.store.db, PolicySettings(block_threshold=0.5))
    own = "policy.communities.{}.{}".format
    done = tried(local, own("b", "threshold=0.000001"), own("b", "block_threshold=1"))
    (audits,) = done.bases.values()
    assert (done.communities, audits.labels, done.evidence_lapses) == (
        ("b",),
        len(rows) // 2,
        False,
    )
    found = figures(audits)
    assert found["false positives"].finding == found["recall of blocks"].finding == "worse"
    with pytest.raises(UsageError, match="no labels by people in c,"):
        tried(local, own("c", "threshold=0.1"))


@pytest.mark.parametrize(
    ("task", "label"),
    [
        (Task.of(["ham", "spam", "rare"], "ham"), str),
        (Task.of(["ham", "spam", "rare"], "ham", "ordinal"), str),
        (Task.of(["ham", "spam", "rare"], None), str),
        (
            Task.of(["spam", "rare"], None, "multilabel"),
            lambda x: {"spam": x == "spam", "rare": False},
        ),
    ],
    ids=["multiclass", "ordinal", "routing", "multilabel"],
)
def test_every_kind_of_task(streamer, local, task, label):
    rows = seeds([row | {"label": label(row["label"])} for row in SAMPLE])
    add_seeds(local.store, rows, task, SMALL, local.now)
    change = FLAG_ALL if task.flags else "model.class_weights=spam=1000,ham=0.001"
    found = figures(tried(local, change).bases["seed"])
    assert found["accuracy"].finding == "worse" and ("recall" in found) == task.flags
    assert found["spam", "recall"].current and found["spam", "false positives"].interval
    assert found["rare", "recall"].current is found["rare", "false positives"].current is None
    assert "false positives for spam" in streamer("backtest", change).out


def test_a_pretrained_model_is_tried_without_storing_a_vector(local, tiny_model, encoded_texts):
    local.seed(SEEDS)
    before = rows_of(local.store)
    assert "model.pretrained_revision" in tried(local, f"model.pretrained={tiny_model}").changes
    assert len(encoded_texts) == len(SEEDS) and rows_of(local.store) == before


def test_the_interval_covers_the_true_difference_under_unequal_sampling():
    draw, held = np.random.default_rng(0), []
    strata, weights = np.repeat([0, 1], 200), np.repeat([1.0, 20.0], 200)
    # By stratum, the shares of gains, losses, ties, and messages that the rate is not about.
    shares = np.array([[0.02, 0.1, 0.78, 0.1], [0.03, 0.01, 0.06, 0.9]])
    gains, losses, ties, _ = np.array([1, 20]) @ shares
    for _ in range(200):
        cell = np.concatenate([draw.choice(4, 200, p=each) for each in shares])
        low, high = paired_difference(cell == 1, cell == 0, cell < 3, weights, strata).interval
        held.append(low <= (gains - losses) / (gains + losses + ties) <= high)
    assert 0.92 <= np.mean(held) < 0.99


def test_the_intervals_of_many_classes_are_wider():
    current, proposed, ones = np.arange(100) < 10, np.arange(100) < 16, np.ones(100)
    rows = current, proposed, ones > 0, ones, ones
    assert (
        paired_difference(*rows, family=20).interval[0] < 0 < paired_difference(*rows).interval[0]
    )


@pytest.mark.parametrize("shadow", [False, True])
def test_false_blocks_are_clear_against_a_model_that_blocks_nothing(local, shadow):
    local.seed(SEEDS)
    label_traffic(local, TRAFFIC, audit=True)
    policies.adopt(local.store.db, PolicySettings(shadow=shadow))
    done = tried(local, "policy.block_threshold=0.5")
    found = figures(done.bases["audits"])
    assert done.in_shadow == shadow
    assert list(found) == ["recall of blocks", "false positives of blocks"]
    assert [(f.current, f.finding) for f in found.values()] == [(0, "better"), (0, "worse")]
