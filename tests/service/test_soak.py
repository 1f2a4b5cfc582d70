"""A short form of `python -m benchmarks.soak`, and proof that each of its checks can fail."""

import json
import random
import time
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.soak import models
from benchmarks.soak.checks import CHECKS, Outcome, failures
from benchmarks.soak.faults import KILL, KINDS, LONG_FREEZE, SESSION_SECONDS, SHORT_FREEZE, plan
from benchmarks.soak.report import counts
from benchmarks.soak.run import soak
from benchmarks.soak.traffic import Label, Message, story
from streamer.intake.reader import Reader
from streamer.service.model_manager import current_model
from streamer.service.scoring import ScoringService
from streamer.settings import Settings
from streamer.store.labels.submission import Source
from streamer.store.snapshots import Snapshots
from tests.service.rig import Rig
from tests.support.kafka_fixtures import missing
from tests.support.kafka_server import can_run_kafka
from tests.support.postgres import binaries


def failed(outcome):
    return {name: cases for name, cases in failures(outcome).items() if cases}


@pytest.mark.slow
def test_kills_and_freezes_of_workers_and_brokers_lose_nothing(tmp_path):
    if not (can_run_kafka() and binaries()):
        missing("the soak needs Java, Maven and PostgreSQL")
    outcome = soak(tmp_path, faults=8, seed=1)
    assert failed(outcome) == {}
    assert outcome.broker_faults == {KILL: 1, LONG_FREEZE: 1}
    assert outcome.worker_faults == dict.fromkeys(KINDS, 2)
    assert outcome.log and outcome.rescored


def test_the_seed_decides_the_faults():
    planned = plan(202, 4, seed=1)
    assert planned == plan(202, 4, seed=1) != plan(202, 4, seed=2)
    assert [len(series) for series in planned] == [51, 51, 50, 50]
    assert Counter(fault.kind for fault in planned[0]) == dict.fromkeys(KINDS, 17)
    freezes = {(f.kind, f.seconds > SESSION_SECONDS) for f in planned[0] if f.kind != KILL}
    assert freezes == {(SHORT_FREEZE, False), (LONG_FREEZE, True)}


def without_kafka(state, stories, seed=0):
    """The soak's traffic through one worker's code, with labels early, late and delivered again."""
    chance, start = random.Random(seed), int(time.time() - 60) * 1000
    records = [record for number in range(stories) for record in story(f"m{number}", chance)]
    records = [record._replace(at=start + number) for number, record in enumerate(records)]
    labels = [record for record in records if isinstance(record, Label)]
    messages = [record for record in records if isinstance(record, Message)]
    arrivals = [(message.at, message) for message in messages]
    arrivals += [(label.at + chance.uniform(-20, 20), label) for label in labels * 2]
    with Rig(Settings(state=state, model={"hash_bits": 16})) as rig:
        rig.seed()
        store, policy, reader = rig.store, rig.settings.policy, Reader(rig.settings.input)
        scoring, replayer, verdicts = ScoringService(store, policy), current_model(store, state), []
        for _, record in sorted(arrivals, key=lambda arrival: arrival[0]):
            value, sent = json.dumps(record.as_json()).encode(), record.at / 1000
            if isinstance(record, Label):
                source = Source("feedback", 0, record.at - start, sent, None, value)
                arrival = *reader.feedback(value, None), source
                scoring.take_labels(replayer, [arrival], time.time())
            else:
                batch = [reader.message(value, None)]
                _, stored = scoring.serve(replayer, batch, [sent], time.time())
                verdicts += map(json.loads, stored.verdicts)
            replayer.advance()
        replayer.save(Snapshots(state))
        return Outcome(
            messages=messages,
            labels=labels,
            verdicts=verdicts,
            dead_letters=[],
            log=rig.feedback_rows(),
            exits=[],
            rescored=models.rescored(store, policy, messages, verdicts),
            models=[models.saved_and_rebuilt(store, state)],
        )


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return without_kafka(tmp_path_factory.mktemp("state"), stories=60)


def test_a_sound_outcome_passes_and_has_every_kind_of_label(sound):
    assert failed(sound) == {}
    assert all(count for name, count in counts(sound).items() if name.startswith("Labels"))


def edit_without_verdict(outcome):
    edit = next(verdict for verdict in outcome.verdicts if verdict["revision"] == 2)
    return {"verdicts": [verdict for verdict in outcome.verdicts if verdict is not edit]}


def with_first_verdict(**changes):
    return lambda outcome: {"verdicts": [*outcome.verdicts, outcome.verdicts[0] | changes]}


def with_row(chosen, change):
    """Changes the first row of the log that is `chosen`."""

    def doctor(outcome):
        first = next(row for row in outcome.log if chosen(row))
        return {"log": [change(outcome, row) if row is first else row for row in outcome.log]}

    return doctor


def on_the_text_before(outcome, row):
    return replace(row, text=outcome.revisions[row.message_id][0].text, revision=1)


def learnt_again(outcome):
    standing = next(row for row in outcome.log if row.status == "stands")
    return {"log": [*outcome.log, replace(standing, moderator="another")]}


def other_score(outcome):
    key, verdict = next(iter(outcome.rescored.items()))
    return {"rescored": outcome.rescored | {key: verdict | {"score": verdict["score"] + 0.001}}}


def one_weight_changed(outcome):
    ((saved, rebuilt),) = outcome.models
    name = max((n for n in saved if saved[n].dtype.kind == "f"), key=lambda n: saved[n].size)
    weights = saved[name].copy()
    weights.flat[0] += 1
    return {"models": [(saved, rebuilt), (saved | {name: weights}, rebuilt)]}


DOCTORED = [
    ("Verdicts missing", lambda outcome: {"verdicts": outcome.verdicts[1:]}),
    ("Verdicts missing", edit_without_verdict),
    ("Verdicts on a revision that was never sent", with_first_verdict(revision=9)),
    ("Verdicts that changed when published again", with_first_verdict(action="block")),
    ("Labels lost", lambda outcome: {"log": outcome.log[1:]}),
    ("Labels logged twice", lambda outcome: {"log": [*outcome.log, outcome.log[0]]}),
    ("Labels learnt twice", learnt_again),
    ("Labels on the wrong text", with_row(lambda row: row.revision > 1, on_the_text_before)),
    (
        "Texts on which the wrong label stands",
        with_row(lambda row: row.status == "replaced", lambda _, r: replace(r, superseded_at=None)),
    ),
    ("Scores unlike those of a model rebuilt from the log", other_score),
    ("Final models unlike one rebuilt from the log", one_weight_changed),
    ("Final models unlike one rebuilt from the log", lambda o: {"models": [({}, o.models[0][1])]}),
    ("Dead letters", lambda _: {"dead_letters": [{"reason": "not JSON"}]}),
    ("Workers that exited by themselves", lambda _: {"exits": ["Traceback"]}),
]


@pytest.mark.parametrize(("check", "doctor"), DOCTORED, ids=[check for check, _ in DOCTORED])
def test_a_check_finds_its_one_fault(sound, check, doctor):
    assert len(failures(replace(sound, **doctor(sound)))[check]) == 1


def test_every_check_is_shown_to_fail():
    assert {check for check, _ in DOCTORED} == set(CHECKS)
