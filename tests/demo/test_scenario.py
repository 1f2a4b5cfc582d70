from itertools import islice

from bootstrap.corpus import Corpus, Row
from bootstrap.demo.scenario import corpus_scenario, sample_scenario
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document


def test_the_sample_posts_nothing_that_was_seeded_and_the_campaign_starts_half_way():
    scenario = sample_scenario()
    posted = {post.text for post in scenario.posts + scenario.spare}
    assert not posted & {row.document.text for row in scenario.seeds}
    assert [post.campaign for post in scenario.posts].index(True) == len(scenario.posts) // 2


def test_endless_traffic_leaves_a_few_messages_for_people():
    posts = list(islice(sample_scenario().endless(), 1000))
    assert sum(not post.moderated for post in posts) == 40


def test_a_long_sorted_mail_corpus_is_mixed_cut_and_seeded_as_it_is_posted():
    rows = [
        Row(None, Document(f"{n} {'long ' * 3000}end", "from:x"), label, None, "")
        for label in DEFAULT_TASK.classes
        for n in range(50)
    ]
    scenario = corpus_scenario(Corpus(rows, DEFAULT_TASK, [], []))
    assert {row.truth for row in scenario.seeds} == {post.truth for post in scenario.posts}
    assert {row.document.traits for row in scenario.seeds} == {""}
    assert all(len(post.text) < 10_100 and post.text.endswith("end") for post in scenario.posts)
