"""Perspective, with Google's own client."""

import json
import logging

import httplib2
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError

from streamer.errors import UsageError
from streamer.store.review import search
from streamer.task import Task
from streamer.task_changes import with_class_renamed, without_class
from streamer.web.protocols.attributes import Attributes
from tests.web.rig import ABUSE, HAM, SPAM, TAGS, everything_stored

NOVEL = "zorblat quux frobnicates the wibbling snark"


@pytest.fixture
def connect(rig):
    def connect(key=None):
        service = discovery.build(
            "commentanalyzer",
            "v1alpha1",
            developerKey=key or rig.token("coral", "client"),
            discoveryServiceUrl=f"{rig.url}/$discovery/rest?version=v1alpha1",
            static_discovery=False,
            http=httplib2.Http(proxy_info=None),
        )
        return rig.enter_context(service).comments()

    return connect


def analyze(comments, text, *names, **more):
    wanted = {name: {} for name in names or ["TOXICITY"]}
    body = {"comment": {"text": text}, "requestedAttributes": wanted} | more
    return comments.analyze(body=body).execute()


def score(comments, text, name="TOXICITY", **more):
    return analyze(comments, text, name, **more)["attributeScores"][name]["summaryScore"]["value"]


def suggest(comments, text, more=(), **values):
    scores = {name: {"summaryScore": {"value": value}} for name, value in values.items()}
    body = {"comment": {"text": text}, "attributeScores": scores} | dict(more)
    return comments.suggestscore(body=body).execute()


def refusal(call, *arguments, **more):
    with pytest.raises(HttpError) as raised:
        call(*arguments, **more)
    error = json.loads(raised.value.content)["error"]
    assert error["code"] == raised.value.status_code
    return f"{error['code']} {error['status']}: {error['message']}"


def labels(rig):
    return [json.loads(row.truth) for row in search.history(rig.store)[0]][::-1]


def test_the_client_gets_a_flagged_and_a_normal_score(rig, connect):
    rig.start(*ABUSE, broker=False)
    comments = connect()
    answer = analyze(comments, f"{SPAM} 😀", languages=["en"], clientToken="c1")
    summary = answer["attributeScores"]["TOXICITY"]["summaryScore"]
    assert summary["value"] > 0.9 > 0.1 > score(comments, HAM)
    assert answer == {
        "attributeScores": {
            "TOXICITY": {
                "summaryScore": {"value": summary["value"], "type": "PROBABILITY"},
                "spanScores": [{"begin": 0, "end": len(SPAM) + 3, "score": summary}],
            }
        },
        "languages": ["en"],
        "clientToken": "c1",
    }
    assert score(comments, HAM) == rig.score(own=HAM)[0]["scores"]["abuse"]
    high = {"TOXICITY": {"scoreThreshold": 0.5}}
    assert analyze(comments, HAM, requestedAttributes=high)["attributeScores"] == {}
    page = {"text": f"<p><b>{SPAM}</b></p>", "type": "HTML"}
    assert score(comments, "", comment=page) == score(comments, SPAM)


def test_a_suggested_score_teaches_the_model_and_shows_in_history_as_coral_sends_it(rig, connect):
    rig.start(*ABUSE, broker=False)
    comments = connect()
    before = score(comments, NOVEL)
    sent = {"communityId": "Coral:https://news.example", "clientToken": "comment:7"}
    sent |= {"languages": ["en"], "context": {"entries": [{"text": "{}"}]}}
    answer = suggest(comments, NOVEL, sent, TOXICITY=1)
    assert answer == {"clientToken": "comment:7", "requestedLanguages": ["en"]}
    assert before < 0.5 < score(comments, NOVEL)
    history = rig.moderator("one").open("/history").text("#labels")
    assert history.startswith("abuse by api:coral stands") and NOVEL in history
    # It found the comment that was scored, and so counts against the verdict that was given.
    (row,) = search.history(rig.store)[0]
    assert json.loads(row.served)[1] == before and row.served_at
    suggest(comments, NOVEL, sent, TOXICITY=0)
    assert score(comments, NOVEL) < 0.5
    assert [row.status for row in search.history(rig.store)[0]] == ["stands", "replaced"]


def test_do_not_store_changes_no_row(rig, connect):
    rig.start(*ABUSE, broker=False, policy={"audit_flagged": 1})
    comments = connect()
    score(comments, HAM, doNotStore=True)
    before = everything_stored(rig.store)
    assert score(comments, SPAM, doNotStore=True) == score(comments, SPAM, do_not_store=True)
    assert "donotstore: unknown key" in refusal(score, comments, SPAM, donotstore=True)
    assert everything_stored(rig.store) == before
    score(comments, SPAM, doNotStore=None)
    assert [message.text for message in search.by_text(rig.store, "prize").messages] == [SPAM]


def test_what_the_task_does_not_judge_is_refused_or_dropped(rig, connect):
    rig.start(broker=False)
    comments = connect()
    assert refusal(score, comments, SPAM).startswith(
        "400 INVALID_ARGUMENT: the attribute 'TOXICITY'"
    )
    assert "'HAM' is not judged" in refusal(score, comments, SPAM, "HAM")
    assert "not judged" in refusal(suggest, comments, SPAM, SPAM=1, THREAT=1)
    assert (rig.store.counts()[0], labels(rig)) == (0, [])
    kept = analyze(comments, SPAM, "SPAM", "THREAT", dropUnsupportedAttributes=True)
    assert list(kept["attributeScores"]) == ["SPAM"]


def test_a_model_with_no_labels_gives_no_score(rig, connect):
    rig.start(None, broker=False)
    assert "503 UNAVAILABLE: the model has too few" in refusal(score, connect(), SPAM, "SPAM")


def test_bad_requests_get_googles_errors_and_the_key_reaches_no_log(rig, connect, caplog):
    rig.start(*ABUSE, broker=False, web={"port": 0, "rate_limits": {"Slow": 1}})
    key = rig.token("coral", "client")
    comments, slow = connect(key), connect(rig.token("slow", "client"))
    with caplog.at_level(logging.DEBUG, "uvicorn"), caplog.at_level(logging.DEBUG, "streamer"):
        assert "401 UNAUTHENTICATED" in refusal(score, connect("guess"), SPAM)
        assert "must not be empty" in refusal(score, comments, " ")
        assert "requestedAttributes" in refusal(score, comments, SPAM, requestedAttributes={})
        raw = {"TOXICITY": {"scoreType": "RAW"}}
        assert "scoreType" in refusal(score, comments, SPAM, requestedAttributes=raw)
        assert "less than or equal to 1" in refusal(suggest, comments, SPAM, TOXICITY=80)
        assert score(slow, SPAM) and "429 RESOURCE_EXHAUSTED" in refusal(score, slow, SPAM)
        for path in ("/v1alpha1/comments:analyze", "/v1alpha1/comments:other"):
            for method in ("GET", "POST"):
                answer = rig.client().request(method, f"{path}?key={key}", content=b"{")
                assert answer.json()["error"]["code"] == answer.status_code in (400, 404)
    servers = [r.getMessage() for r in caplog.records if not r.name.startswith(("http", "google"))]
    assert key not in "".join(servers)
    assert score(comments, "half an emoji \ud83d", clientToken="\ud83d") >= 0


@pytest.mark.parametrize(
    ("headers", "root"),
    [
        ({"host": "mod.example"}, "https://mod.example/"),
        ({"host": "mod.example:8443", "x-forwarded-proto": "https"}, "https://mod.example:8443/"),
        ({"host": "streamer:8080"}, "http://streamer:8080/"),
    ],
)
def test_discovery_sends_the_key_back_the_way_it_came(rig, headers, root):
    document = rig.start(broker=False).client().get("/$discovery/rest", headers=headers).json()
    assert document["rootUrl"] == root


def test_a_limited_token_stays_in_its_community(rig, connect):
    rig.start(*ABUSE, broker=False)
    comments = connect(rig.token("site", "client", ("a",)))
    score(comments, NOVEL), suggest(comments, NOVEL, TOXICITY=1)
    assert search.history(rig.store)[0][0].community == "a"
    assert "403 PERMISSION_DENIED" in refusal(score, comments, HAM, communityId="b")
    assert "403" in refusal(suggest, comments, HAM, {"communityId": "b"}, TOXICITY=1)


def test_with_several_labels_a_suggestion_leaves_the_others_unknown(rig, connect):
    rig.start(*TAGS, broker=False, perspective={"attributes": {"toxicity": ["insult", "Threat"]}})
    comments, (verdict,) = connect(), rig.score(own=SPAM)
    assert score(comments, SPAM) == max(verdict["scores"][name] for name in ("insult", "threat"))
    suggest(comments, "one", TOXICITY=0), suggest(comments, "two", TOXICITY=1, SPAM=0.2)
    assert labels(rig) == [{"insult": False, "threat": False}, {"insult": True, "spam": False}]


def test_in_an_ordinal_task_an_attribute_covers_the_worse_classes(rig, connect):
    task = Task(kind="ordinal", classes=("ok", "toxic", "severe_toxicity"), normal="ok")
    rig.start(task, lambda row: task.classes[2 * (row["label"] == "spam")], broker=False)
    comments = connect()
    assert score(comments, SPAM) >= score(comments, SPAM, "SEVERE_TOXICITY") > 0.9
    suggest(comments, "one", TOXICITY=1, SEVERE_TOXICITY=0.6)
    suggest(comments, "two", TOXICITY=1, SEVERE_TOXICITY=0)
    assert labels(rig) == ["severe_toxicity", "toxic"]


def test_a_mapping_to_no_class_stops_the_server_at_its_start(rig):
    with pytest.raises(UsageError, match="TOXICITY can be served only by: spam"):
        rig.start(broker=False, perspective={"attributes": {"TOXICITY": "sapm"}})


def test_an_attribute_follows_its_class_through_a_rename_and_not_into_a_merge():
    task = Task.of(["ok", "abuse", "threat", "spam"], "ok")
    task = without_class(with_class_renamed(task, "abuse", "rude"), "threat", "spam")
    (served := Attributes(task, {"THREAT": ["threat"]})).check("perspective.attributes")
    assert [served.classes_of(name) for name in ("TOXICITY", "THREAT")] == [["rude"], []]
