"""OpenAI's moderations, with OpenAI's own client."""

import openai
import pytest
from openai.types.moderation import Categories

from streamer.errors import UsageError
from streamer.store.review import search
from streamer.web.protocols.moderations import CATEGORIES
from tests.rules.serving import add_rule
from tests.web.rig import ABUSE, HAM, NO_AUDITS, SPAM, everything_stored


@pytest.fixture
def connect(rig):
    def connect(key=None):
        client = openai.OpenAI(
            base_url=f"{rig.url}/v1",
            api_key=key or rig.token("chat", "client"),
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )
        return rig.enter_context(client).moderations

    return connect


def judged(result):
    scores = result.category_scores.model_dump(by_alias=True)
    found = result.categories.model_dump(by_alias=True)
    applied = result.category_applied_input_types.model_dump(by_alias=True)
    assert all((scores[c] is None) == (found[c] is None) == (not applied[c]) for c in CATEGORIES)
    return {name: found[name] for name in CATEGORIES if found[name] is not None}


def test_the_categories_are_the_clients():
    assert {f.alias or name for name, f in Categories.model_fields.items()} == set(CATEGORIES)


def test_the_client_gets_a_flagged_and_a_normal_result_and_nothing_is_stored(rig, connect):
    rig.start(*ABUSE, broker=False)
    moderations = connect()
    (alone,) = moderations.create(input=HAM).results
    before = everything_stored(rig.store)
    answer = moderations.create(input=[SPAM, HAM, ""], model="omni-moderation-latest")
    bad, good, empty = answer.results
    assert [(r.flagged, judged(r)) for r in answer.results] == [
        (True, {"harassment": True}),
        (False, {"harassment": False}),
        (False, {}),
    ]
    assert bad.category_scores.harassment > 0.9 > 0.1 > good.category_scores.harassment > 0
    assert (good, empty.category_scores.hate) == (alone, None)
    assert answer.id.startswith("modr-") and answer.model.startswith("streamer-")
    parts = [{"type": "text", "text": text} for text in ("hello", SPAM)]
    assert [result.flagged for result in moderations.create(input=parts).results] == [True]
    assert everything_stored(rig.store) == before


def test_a_class_with_no_category_and_a_rule_flag_and_doubt_does_not(rig, connect):
    policy = NO_AUDITS | {"review_budget": 1}
    rig.start(broker=False, policy=policy, moderations={"remember": True})
    add_rule(rig.store, "phrase", "pedals", "review")
    add_rule(rig.store, "phrase", "thanks", shadow=True)
    words = SPAM.split()
    mixed = (
        f"{' '.join(words[:n])} thanks for the help with the thread" for n in range(len(words))
    )
    tried = rig.score(**{str(n): text for n, text in enumerate(mixed)})
    doubt = next(v["id"] for v in tried if (v["label"], v["action"]) == ("ham", "review"))
    texts = [SPAM, HAM, search.by_id(rig.store, doubt).messages[0].text]
    results = connect().create(input=texts).results
    assert [(r.flagged, judged(r)) for r in results] == [(True, {}), (True, {}), (False, {})]
    assert search.by_id(rig.store, results[1].streamer_id).messages[0].text == HAM


def test_a_setting_maps_a_category(rig, connect):
    categories = {"illicit_violent": "abuse", "harassment": []}
    rig.start(*ABUSE, broker=False, moderations={"categories": categories})
    assert judged(connect().create(input=SPAM).results[0]) == {"illicit/violent": True}


def test_a_misspelt_category_stops_the_server_at_its_start(rig):
    with pytest.raises(UsageError, match="may name only: harassment"):
        rig.start(broker=False, moderations={"categories": {"harrasment": "spam"}})


def test_a_model_with_no_labels_judges_no_category(rig, connect):
    rig.start(None, broker=False, moderations={"categories": {"illicit": "spam"}})
    (result,) = connect().create(input=SPAM).results
    assert (result.flagged, judged(result)) == (False, {})


def test_bad_requests_raise_the_clients_own_errors(rig, connect):
    rig.start(*ABUSE, broker=False, web={"port": 0, "rate_limit": 6})
    with pytest.raises(openai.AuthenticationError) as raised:
        connect("guess").create(input=HAM)
    assert raised.value.code == "invalid_api_key"
    moderations = connect()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    cases = [([{"type": "text", "text": HAM}, image], "no images")]
    cases += [(given, "`input` takes") for given in ([], None, [HAM, 3], [{"type": "text"}])]
    for given, cause in cases:
        with pytest.raises(openai.BadRequestError, match=cause):
            moderations.create(input=given)
    with pytest.raises(openai.RateLimitError) as raised:
        for _ in range(100):
            moderations.create(input=HAM)
    assert 0 < int(raised.value.response.headers["retry-after"]) <= 10
