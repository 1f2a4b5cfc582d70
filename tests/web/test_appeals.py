"""Looking a message up, on its page and through the API."""

from streamer.store.review import search
from tests.support.kafka_helpers import wait_until
from tests.web.rig import ALL_AUDITS, HAM, SPAM


def test_only_a_moderator_in_its_community_can_ask_why(rig):
    rig.start(broker=False)
    id = "a/b?c d"
    verdict = rig.api.post("/v1/score", json={"id": id, "text": SPAM, "community": "a"}).json()

    def ask(client):
        return client.get("/v1/explain", params={"id": id})

    (message,) = ask(rig.client(rig.token("one", communities=("a",)))).json()["messages"]
    assert (message["verdict"], message["text"]) == (verdict, SPAM)
    others = rig.client(), rig.api, rig.client(rig.token("two", communities=("b",)))
    assert [ask(client).status_code for client in others] == [401, 403, 404]
    assert rig.moderator("three").open("/messages/1").text("#why p") == " ".join(message["why"])


def test_an_audit_is_shown_on_request_and_a_label_then_answers_it(rig):
    rig.start(policy=ALL_AUDITS).score(page=SPAM, api=HAM, found="plain words")
    one = rig.moderator("one").open("/messages/1")
    assert "score" not in one.text() and "answers it" in one.text("#why")
    assert "said spam" in one.submit("/messages/1/look-up").text("#why")
    assert "Its verdict is hidden" in one.open().text("#message")
    one.open("/messages/1").submit("/messages/1", label="ham")
    asked = rig.client(rig.token("two")).get("/v1/explain?id=api").json()
    assert asked["messages"][0]["unanswered_audit"]
    rig.api.post("/v1/feedback", json={"id": "api", "label": "ham"})
    one.open("/find", q="plain").submit("/find", label="ham", seq=3)
    rig.start_worker()
    wait_until(lambda: len(search.history(rig.store)[0]) == 3)
    answers = {row.message_id: row.answer for row in search.history(rig.store)[0]}
    assert answers == {"page": True, "api": True, "found": False}
    assert one.open().text(".lead") == "plain words"
