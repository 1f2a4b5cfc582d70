import json

import pytest

from streamer.api.classes import remove_class, rename_class
from streamer.errors import UsageError
from streamer.intake.reader import Incoming
from streamer.service.model_manager import ModelManager, current_model
from streamer.service.scoring import ScoringService
from streamer.settings import ModelSettings, PolicySettings
from streamer.store import policies
from streamer.store.labels import outcomes
from streamer.store.labels.precedence import DERIVED
from streamer.store.labels.seeds import add_seeds
from streamer.store.schema import former_labels
from streamer.task import DEFAULT_TASK, Task, label_field, with_names
from streamer.task_changes import with_class_renamed
from streamer.text.document import Document
from streamer.verdict import current_verdict
from tests.store.rig import HAM, OTHER_HAM, OTHER_SPAM, SAMPLE, SMALL, SPAM, seeds
from tests.store.test_model_manager import NOVEL, catch_up, label_of, work_a_little

THREE = Task.of(["ham", "spam", "scam"], "ham")
ORDINAL = Task.of(["ham", "spam", "scam"], "ham", "ordinal")
ROUTING = Task.of(["ham", "spam", "scam"], None)
TAGS = Task.of(["spam", "scam", "rude"], None, "multilabel")


def rename(rig, old, new):
    return rename_class(rig.store, old, new, None)


def said(task, name, at):
    """A label for this class. Some of a multi-label task's leave classes unknown."""
    if task.is_multilabel:
        return {each: each == name for each in task.classes if at % 3 or each in (name, "spam")}
    return name if name in task.classes else "spam"


def seed(rig, task, names=None, into=None):
    rows = [
        row | {"label": "scam" if row["label"] == "spam" and at % 2 else row["label"]}
        for at, row in enumerate(SAMPLE[:120])
    ]
    rows = [
        row | {"label": with_names(said(task, row["label"], at), names or {})}
        for at, row in enumerate(rows)
    ]
    add_seeds(rig.store, seeds(rows), into or task, SMALL, rig.now)


def live(rig, task, names=None, into=None):
    """Seeds, corrections, a retraction and an undone label."""
    seed(rig, task, names, into)
    texts = {"a": SPAM, "b": OTHER_SPAM, "c": HAM, "d": NOVEL}
    given = "a spam, a scam, b scam, b ham, b spam, c ham, c scam, d scam"
    for at, (id, name) in enumerate(map(str.split, given.split(", "))):
        label = with_names(said(task, name, at), names or {})
        fields = {"label": None, label_field(label): label, "text": texts[id]}
        assert rig.label(id, **fields) in ("learnt", "repeated")
    rig.label("c", None)
    rig.undo(id="d")


def scores(rig):
    replayer = current_model(rig.store, rig.settings.state)
    batch = [Incoming(row["id"], Document(row["text"]), None) for row in SAMPLE[100:160]]
    verdicts = ScoringService(rig.store, PolicySettings()).preview(replayer, batch).verdicts
    assert replayer.model.ready
    return [(each["score"], *each["scores"].values()) for each in verdicts]


def derived(rig):
    return [[getattr(row, name) for name in ("truth", *DERIVED)] for row in rig.log()]


def serve(rig, replayer, id, text, **policy):
    rig.now += 1
    message = rig.reader.message(json.dumps({"id": id, "text": text}).encode())
    scoring = ScoringService(rig.store, PolicySettings(**policy))
    return json.loads(scoring.serve(replayer, [message], [rig.now], rig.now)[1].verdicts[0])


@pytest.mark.parametrize(
    ("task", "old", "new", "expected"),
    [
        (DEFAULT_TASK, "ham", "zero", Task.of(["zero", "spam"], "zero")),
        (THREE, "spam", "ads", Task.of(["ham", "ads", "scam"], "ham")),
        (TAGS, "spam", "ads", Task.of(["ads", "scam", "rude"], None, "multilabel")),
        (THREE, "scam", "spam", DEFAULT_TASK),
        (THREE, "spam", "ham", Task.of(["ham", "scam"], "ham")),
        (ROUTING, "ham", "scam", Task.of(["spam", "scam"], None)),
        (ORDINAL, "spam", "scam", Task.of(["ham", "scam"], "ham", "ordinal")),
        (TAGS, "scam", "spam", Task.of(["spam", "rude"], None, "multilabel")),
    ],
)
def test_the_store_is_as_if_the_labels_had_always_had_the_new_name(
    open_rig, task, old, new, expected
):
    rig, always = open_rig(), open_rig(other=True)
    live(rig, task)
    before = scores(rig)
    live(always, task, {old: new}, expected)
    change = rename(rig, old, new)
    assert change.task.model_copy(update={"former_names": ()}).model_dump() == expected.model_dump()
    assert change.merged or scores(rig) == before
    assert rig.undo(False, id="d") == always.undo(False, id="d") == 1
    assert derived(rig) == derived(always)
    assert scores(rig) == scores(always)


def test_feedback_under_an_old_name_counts_and_counts_once(rig):
    rig.send("a", SPAM)
    delivered, early = rig.record("a", "spam"), rig.record("b", "Spam")
    assert rig.fates(delivered, early) == ["learnt", "waiting"]
    rename(rig, "spam", "junk")
    rename(rig, "junk", "ads")
    assert rig.fates(delivered, early) == ["repeated", "repeated"]
    rig.send("b", OTHER_SPAM)
    assert rig.label("c", "junk", text=NOVEL) == "learnt"
    assert rig.label("c", "ads") == "repeated"
    assert [label for *_, label in rig.standing()] == ["ads"] * 3


def test_figures_and_audits_go_on_over_verdicts_that_stay_as_published(rig):
    rig.seed(SAMPLE)
    texts = {"a": SPAM, "b": HAM, "c": OTHER_SPAM, "d": OTHER_HAM}
    published = [rig.send(id, text, audit=True) for id, text in texts.items()]
    rig.label("a", "spam", audit=True)
    rig.label("b", "ham", audit=True)
    rename(rig, "spam", "junk")
    rename(rig, "ham", "fine")
    rig.label("c", "junk", audit=True)
    rig.label("d", "ham", audit=True)
    window = outcomes.window(rig.store, 100)
    for basis in (window.labelled, window.audit):
        pairs = [(each.served.label, each.truth) for each in basis.outcomes]
        assert pairs == [("junk", "junk"), ("fine", "fine")] * 2
        assert basis.outcomes[0].served.votes["logistic"] == "junk"
    assert [rig.send(id, text) for id, text in texts.items()] == published
    now = current_verdict(published[0], window.task)
    assert (now["label"], list(now["scores"])) == ("junk", ["fine", "junk"])


def test_a_worker_on_the_old_generation_goes_on_learning(rig):
    rig.seed(SAMPLE)
    manager = catch_up(ModelManager(rig.store, rig.settings.state))
    rename(rig, "spam", "junk")
    assert serve(rig, manager.serving, "m", NOVEL)["label"] == "ham"
    rig.label("m", "junk")
    work_a_little(manager)
    assert label_of(manager, NOVEL) == "spam"
    assert label_of(catch_up(manager), NOVEL) == "junk"


def test_an_old_generation_reads_a_label_that_moved(rig):
    rig.seed(SAMPLE)
    manager = catch_up(ModelManager(rig.store, rig.settings.state))
    rig.send("m", OTHER_HAM)
    edited_at = rig.now + 0.5
    rig.label("m", "spam")
    rig.send("m", NOVEL, sent=edited_at)
    assert rig.count(former_labels)
    rename(rig, "spam", "junk")
    work_a_little(manager)
    assert (label_of(manager, NOVEL), label_of(manager, OTHER_HAM)) == ("spam", "ham")
    assert rig.standing() == [("m", NOVEL, "junk")]


def test_evidence_outlives_a_rename_under_each_generations_names_but_not_a_merge(rig):
    rig.seed(SAMPLE)
    rig.store.add_class("scam", rig.now)
    old = current_model(rig.store, rig.settings.state)
    serve(rig, old, "a", SPAM, audit_flagged=1)
    rig.label("a", "spam", audit=True)
    assert rename(rig, "spam", "junk").evidence_kept
    new = current_model(rig.store, rig.settings.state)
    serve(rig, new, "b", OTHER_SPAM, audit_flagged=1)
    serve(rig, old, "c", f"{SPAM} {OTHER_SPAM}", audit_flagged=1)
    for replayer, name in ((old, "spam"), (new, "junk")):
        audits = rig.store.blocking_audits(replayer.generation.number)
        assert [audit.candidate.label for audit in audits] == [name] * 3
        assert audits[0].abusive
    assert not rename(rig, "scam", "junk").evidence_kept
    assert rig.store.blocking_audits(rig.store.head().generation.number) == []


def test_settings_under_old_names_hold_and_start_no_generation(rig):
    seed(rig, THREE)
    weights = ModelSettings(class_weights={"Spam": 3, "scam": 9})
    policy = PolicySettings(actions={"spam": "review", "scam": "allow"}, block_threshold=0)
    rig.store.configure(THREE, weights, rig.now)
    policies.adopt(rig.store.db, policy)
    rename(rig, "spam", "junk")
    rename(rig, "ham", "fine")
    task = rename(rig, "scam", "junk").task
    generation = rig.store.head().generation
    assert generation.settings.class_weights == {"junk": 3}
    assert rig.store.configure(THREE, weights, rig.now) == generation
    mended = Task.of(["fine", "junk"], "fine"), ModelSettings(class_weights={"junk": 3})
    assert rig.store.configure(*mended, rig.now) == generation
    policy.check_against(task)
    verdict = serve(rig, current_model(rig.store, rig.settings.state), "m", SPAM)
    assert (verdict["label"], verdict["action"]) == ("junk", "review")


def test_seeds_that_were_read_before_a_merge_are_refused(rig):
    seed(rig, THREE)
    rename(rig, "scam", "spam")
    with pytest.raises(UsageError, match="try again"):
        seed(rig, THREE)


def test_a_merge_is_not_done_if_the_classes_changed_while_it_asked(rig):
    seed(rig, THREE)
    with pytest.raises(UsageError, match="nothing was changed"):
        rename_class(rig.store, "scam", "spam", lambda _: rig.store.add_class("rude", rig.now))
    assert "scam" in rig.store.head().generation.task.classes


def test_a_name_can_go_back_and_a_merged_class_can_be_added_again(rig):
    seed(rig, THREE)
    before = derived(rig)
    for old, new in (("spam", "junk"), ("junk", "JUNK"), ("junk", "spam")):
        task = rename(rig, old, new).task
    assert (derived(rig), task.classes, task.spell("junk")) == (before, THREE.classes, "spam")
    assert rename(rig, "scam", "spam").task.spell("scam") == "spam"
    assert rig.store.add_class("Scam", rig.now).spell("scam") == "Scam"


def test_a_class_is_removed_only_once_no_label_has_it(rig):
    seed(rig, TAGS)
    rig.label("a", None, labels=["rude"], text=NOVEL)
    rig.label("early", None, labels=["rude"])
    with pytest.raises(UsageError, match=r"2 labels have it \(1 not yet logged\)"):
        remove_class(rig.store, "rude")
    rig.undo(since=0)
    task = remove_class(rig.store, "rude").task
    assert task.classes == ("spam", "scam") and task.includes(TAGS) and rig.model().ready
    assert rig.label("b", None, labels={"spam": True, "rude": False}, text=SPAM) == "learnt"
    assert rig.label("c", None, labels={"rude": True}, text=HAM) == "refused"
    with pytest.raises(UsageError, match=r"nothing was restored: .* 'rude', which was removed"):
        rig.undo(False, id="a")
    rig.store.add_class("rude", rig.now)
    assert rig.undo(False, id="a") == 1
    assert [label for *_, label in rig.standing()] == [
        {"spam": False, "scam": False, "rude": True},
        {"spam": True},
    ]


@pytest.mark.parametrize(
    ("task", "old", "new", "reason"),
    [
        (DEFAULT_TASK, "spam", "ham", "fewer than two classes"),
        (DEFAULT_TASK, "spam", "spam", "already"),
        (DEFAULT_TASK, "spam", " _", "must be named"),
        (DEFAULT_TASK, "junk", "spam", "no class 'junk'; the labels are: ham, spam"),
        (THREE, "ham", "spam", "it is the normal class"),
        (ORDINAL, "scam", "ham", "not neighbours in ham < spam < scam"),
        (with_class_renamed(THREE, "spam", "junk"), "scam", "spam", "a former name of 'junk'"),
        (with_class_renamed(THREE, "spam", "junk"), "spam", "ads", "it is now 'junk'"),
    ],
)
def test_what_makes_no_sense_is_refused(rig, task, old, new, reason):
    generation = rig.store.configure(task, SMALL, rig.now)
    with pytest.raises(UsageError, match=reason):
        rename(rig, old, new)
    assert rig.store.head().generation == generation


def test_a_store_of_the_first_release_is_renamed_whole(open_released):
    rig = open_released("streamer.db")
    rig.store.tidy(rig.now)
    before, counted = scores(rig), len(outcomes.window(rig.store, 1000).labelled.outcomes)
    rename(rig, "spam", "junk")
    assert scores(rig) == before
    assert len(outcomes.window(rig.store, 1000).labelled.outcomes) == counted > 0
