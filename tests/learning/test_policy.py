import numpy as np

from streamer.decisions.audits import Auditor
from streamer.decisions.judge import Judge
from streamer.quality.outcomes import Traffic
from streamer.settings import PolicySettings
from streamer.training.example import NO_SIGNALS
from streamer.training.mixing import ReferenceScores
from tests.learning.made import EXAMPLES, SEEDS, UNSEEN, example, taught
from tests.support.verdicts import checked


def verdicts(model, examples=UNSEEN, draws=None, is_traffic=True, **settings):
    ids, documents = [str(each.key) for each in examples], [each.document for each in examples]
    policy, signals = PolicySettings(**settings), [NO_SIGNALS] * len(ids)
    audits = None if draws is None else (Auditor(policy, [], Traffic(), 0.0), draws)
    return Judge(policy)(model, "1.0", ids, documents, signals, audits, is_traffic).verdicts


def test_nothing_is_blocked_without_evidence_or_in_shadow():
    for policy in ({}, {"shadow": True, "block_threshold": 0.5}):
        flagged = [v for v in verdicts(taught(SEEDS), **policy) if v["label"] == "spam"]
        assert {verdict["action"] for verdict in flagged} == {"review"}


def test_a_fixed_threshold_asks_for_no_evidence():
    for verdict in verdicts(taught(SEEDS), block_threshold=0.9):
        assert (verdict["action"] == "block") == (verdict["score"] >= 0.9)


def test_uncertain_messages_get_review_within_the_budget():
    model = taught(SEEDS)
    model.mix.reference = ReferenceScores(np.full(100, 0.01), np.ones(100))
    words = [example(word, "ham") for each in UNSEEN for word in each.document.text.split()]
    scores = [verdict["score"] for verdict in verdicts(model, words)]
    for low, high, reviews in ((0.2, 0.5, 20), (0.0, 0.2, 0)):
        word = next(w for w, score in zip(words, scores, strict=True) if low < score < high)
        assert [v["action"] for v in verdicts(model, [word] * 1000)].count("review") == reviews
        (tried,) = verdicts(model, [word], is_traffic=False)
        assert tried["action"] == ("review" if reviews else "allow")


def test_a_model_that_is_not_ready_allows_everything():
    model = taught([each for each in EXAMPLES if each.truth == "spam"])
    said = {(v["ready"], v["action"], v["label"]) for v in verdicts(model, block_threshold=0.1)}
    assert said == {(False, "allow", "ham")}


def test_audits_are_asked_at_each_stratums_rate():
    model = taught(SEEDS)
    for draw, audited in ((0.005, {"ham", "spam"}), (0.05, {"spam"}), (0.5, set())):
        asked = verdicts(model, draws=np.full(len(UNSEEN), draw), block_threshold=0.9)
        assert {v["label"] for v in asked if v["audit"]} == audited


def test_verdicts_fit_the_contract_and_quote_the_text_only_when_asked():
    model = taught(SEEDS)
    assert all(checked(fields).get("reasons") is None for fields in verdicts(model))
    for fields, each in zip(verdicts(model, reasons=True), UNSEEN, strict=True):
        reasons = checked(fields).get("reasons")
        assert bool(reasons) == (fields["label"] == "spam")
        assert all(word in each.document.text for word in reasons or ())
