"""What the queue offers beside flagged messages: reported ones, and those that would teach most."""

from streamer.decisions import teaching
from streamer.decisions.teaching import most_instructive
from streamer.store.labels import undoing
from streamer.text.document import Document
from tests.learning.made import EXAMPLES, SEEDS, UNSEEN, example, taught
from tests.support.kafka_helpers import unique, wait_until
from tests.web.rig import HAM, SAMPLE, SPAM


def test_a_ready_model_asks_about_unsure_texts_whose_new_words_are_common():
    model, new = taught(SEEDS), [f"quokka {word}" for word in ("fur", "den", "paw", "tail")]
    texts = [SPAM, HAM, "zyzzyva blorp", *new]
    assert texts[most_instructive(model, list(map(Document, texts)))] in new
    model.learn([example("gg", "ham")])
    assert most_instructive(model, [Document("gg"), Document(" ")]) is None


def test_a_model_that_is_not_ready_seeks_the_class_that_it_lacks():
    by_label = {name: [e for e in EXAMPLES if e.truth == name] for name in ("ham", "spam")}
    for plenty, lacking in (("ham", "spam"), ("spam", "ham")):
        model = taught(by_label[plenty][:30] + by_label[lacking][:4])
        assert UNSEEN[most_instructive(model, [e.document for e in UNSEEN])].truth == lacking


def test_an_empty_model_is_taught_from_the_queue_until_it_is_ready(rig):
    rig.start()
    undoing.set_undone(rig.store, undoing.Choice(), True, 0.0)
    rig.start_worker()
    wait_until(lambda: not rig.score(**{unique("probe"): ""})[0]["ready"])
    truths = {row["text"]: row["label"] for row in SAMPLE}
    assert {v["action"] for v in rig.score(**{r["id"]: r["text"] for r in SAMPLE})} == {"allow"}
    moderator, given = rig.moderator("a").open(), []
    assert "would teach it much" in moderator.text()
    while min(map(given.count, ("ham", "spam"))) < 10:
        given.append(truths[moderator.page.css_first("#message .lead").text()])
        moderator.submit("/label", label=given[-1])
    wait_until(lambda: rig.score(**{unique("probe"): SPAM})[0]["ready"])


def test_the_offers_end_when_labels_are_no_longer_few(rig, monkeypatch):
    moderator = rig.start().moderator("a")
    rig.score(m=HAM)
    assert "Nothing for you" in moderator.open().text()
    monkeypatch.setattr(teaching, "FEW_LABELS", len(SAMPLE) + 1)
    assert HAM in moderator.open().text()


def test_a_report_through_the_api_shows_with_its_count(rig):
    rig.start().start_worker()
    rig.score(m=HAM)
    sent = [{"id": "m", "report": True, "reporter": name} for name in ("u1", "u2", "u1")]
    rig.api.post("/v1/feedback", json=sent).raise_for_status()
    moderator = rig.moderator("a")
    wait_until(lambda: moderator.open().text("#reporters") == "reported by 2 users")


def test_try_it_says_when_no_word_is_known(rig):
    moderator = rig.start().moderator("a")
    for text, is_unknown in (("Zyzzyva quokka?", True), (HAM, False)):
        page = moderator.open("/try").submit("/try", text=text).text()
        assert ("none of this text's words" in page) == is_unknown
