import json
from pathlib import Path

import pytest

from tests.cli.conftest import lines
from tests.rules.serving import LINE, raid
from tests.store.rig import HAM, SPAM


def verdicts(streamer, *messages):
    return [json.loads(line) for line in streamer("score", stdin=lines(*messages)).out.splitlines()]


def listed(streamer, *flags):
    return {
        r["name"]: r for r in json.loads(streamer("rules", "list", "--json", *flags).out)["rules"]
    }


def test_rules_and_raids_work_on_an_empty_store_and_in_score(streamer):
    assert (
        "an empty one was made"
        in streamer("rules", "add", "--phrase", "scum", "--action", "block").err
    )
    streamer("rules", "add", "--domain", "evil.example", "--community", "a")
    sent = [
        {"text": "5cum"},
        {"text": "scumble"},
        *({"text": "evil.example", "community": c} for c in "ab"),
    ]
    said = verdicts(streamer, *sent, *raid(5))
    assert [(v["action"], v.get("rules")) for v in said[:4]] == [
        ("block", ["phrase:scum"]), ("allow", None),
        ("review", ["domain:evil.example"]), ("allow", None),
    ]  # fmt: skip
    assert (said[-1]["action"], said[-1]["campaign"]["authors"], said[-1]["ready"]) == (
        "review",
        5,
        False,
    )
    assert "Rules that match: phrase:scum" in streamer("explain", f"{LINE} scum").out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_list_goes_in_and_comes_out_however_it_was_saved(streamer, encoding, newline):
    Path("words.txt").write_text("# ours\n\n scum \n#scam\nété\nscum\n", encoding, newline=newline)
    assert streamer("rules", "import", "words.txt", "--kind", "phrase").code == 0
    assert streamer("rules", "export", "words").out == "scum\n#scam\nété\n"


def test_a_list_with_bad_lines_changes_nothing_and_names_them(streamer):
    arguments = "rules", "import", "-", "--kind", "domain", "--name", "bad"
    streamer(*arguments, stdin="a.example # ours\n")
    refused = streamer(*arguments, stdin="b.example\nnot a domain\nc.example/path\n")
    assert (refused.code, "line 2" in refused.err, "line 3" in refused.err) == (2, True, True)
    Path("old.txt").write_bytes(b"one\ncaf\xe9\n")
    assert (
        "line 2 is not UTF-8" in streamer("rules", "import", "old.txt", "--kind", "phrase").refusal
    )
    assert streamer("rules", "export", "--kind", "domain").out == "a.example\n"


def test_a_list_is_changed_by_name_or_by_entry_and_every_change_is_logged(streamer):
    name = "--name", "bad"
    streamer(
        "rules", "import", "-", "--kind", "domain", *name, "--shadow", stdin="a.example\nb.example"
    )
    assert "in shadow" in streamer("rules", "add", "--domain", "c.example", *name).refusal
    streamer("rules", "change", "bad", "--live", "--action", "block", "--expires", "2h")
    streamer("rules", "add", "--domain", "c.example", *name, "--action", "block")
    streamer("rules", "remove", "--domain", "https://A.example/")
    rule = listed(streamer)["bad"]
    assert (rule["entries"], rule["action"], rule["shadow"]) == (2, "block", False)
    assert rule["expires_at"] and rule["changed_by"].startswith("cli:")
    assert "block until" in streamer("rules", "list").out
    streamer("rules", "remove", "bad")
    changes = json.loads(streamer("rules", "history", "--json").out)["changes"]
    assert [c["what"].split()[0] for c in changes] == [
        "removed",
        "removed",
        "added",
        "set",
        "added",
    ]
    assert listed(streamer) == {}


def test_a_list_that_is_refreshed_keeps_its_action_and_may_be_a_hosts_file_or_one_column(streamer):
    Path("bad.txt").write_text("127.0.0.1 localhost\n::1 localhost\n0.0.0.0\ta.example\n")
    streamer("rules", "import", "bad.txt", "--kind", "domain", "--action", "block", "--shadow")
    assert streamer("rules", "export", "bad").out == "a.example\n"
    Path("bad.csv").write_text('"b.example",\n\nc.example,high\n')
    assert (
        "line 3 has several" in streamer("rules", "import", "bad.csv", "--kind", "domain").refusal
    )
    Path("bad.csv").write_text('"b.example",\n\nc.example\n')
    streamer("rules", "import", "bad.csv", "--kind", "domain")
    rule = listed(streamer)["bad"]
    assert (rule["entries"], rule["action"], rule["shadow"]) == (2, "block", True)


def test_one_name_can_serve_in_several_communities(streamer):
    for community in "ab":
        streamer("rules", "add", "--phrase", "scum", "--community", community)
    assert "which community" in streamer("rules", "remove", "phrase:scum").refusal
    streamer("rules", "remove", "phrase:scum", "--community", "a")
    assert (listed(streamer, "--community", "a"), listed(streamer)["phrase:scum"]["community"]) == (
        {},
        "b",
    )


def test_a_rule_is_tried_on_stored_messages_and_is_not_added(streamer, seeded):
    import streamer as library

    with library.open(seeded) as opened:
        for verdict, label in zip(
            opened.score([SPAM, f"no prize. {HAM}", HAM]), ("spam", "ham"), strict=False
        ):
            opened.feedback(verdict, label)
    found = json.loads(streamer("rules", "test", "--phrase", "prize", "--json").out)
    assert (found["messages"], found["hits"], found["precision"]) == (3, 2, 0.5)
    assert [example["label"] for example in found["examples"]] == ["ham", "spam"]
    assert "matches 2 of the 3" in streamer("rules", "test", "--regex", "pri.e").out
    assert listed(streamer) == {}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add"], "--phrase"),
        (["add", "--phrase", "a", "--phrase", "b"], "--name"),
        (["add", "--phrase", "a", "--domain", "b.example", "--name", "n"], "one kind"),
        (["add", "--phrase", "a", "--name", "a:b"], "name starts"),
        (["add", "--phrase", "a", "--expires", "2001-01-01"], "expiry"),
        (["add", "--regex", "("], "missing )"),
        (["remove", "nothing"], "no rule is named"),
        (["export", "nothing"], "no such rule"),
        (["change", "nothing"], "say what"),
        (["test"], "--file"),
        (["import", "-", "--kind", "phrase", "--name", "n"], "no phrase"),
    ],
)
def test_bad_use_gets_a_plain_message(streamer, seeded, arguments, cause):
    assert cause in streamer("rules", *arguments).refusal


def test_a_community_goes_through_seeds_feedback_export_undo_and_evaluate(streamer):
    rows = [
        {"text": f"you noob {n}{'x' * n}", "label": label, "community": name}
        for n in range(40)
        for name, label in (("kids", "spam"), ("arena", "ham"))
    ]
    Path("rows.jsonl").write_text(lines(*rows))
    assert streamer("evaluate", "rows.jsonl", "--predictions", "out.jsonl").code == 0
    last = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()[-2:]]
    assert [(v["community"], v["label"]) for v in last] == [("kids", "spam"), ("arena", "ham")]
    assert streamer("bootstrap", "rows.jsonl").code == 0
    streamer("feedback", stdin=lines({"id": 1, "text": HAM, "label": "ham", "community": "kids"}))
    exported = streamer("labels", "export", "--community", "kids").out.splitlines()
    assert [json.loads(line)["community"] for line in exported] == ["kids"] * 41
    assert "41 labels undone" in streamer("labels", "undo", "--community", "kids", "--yes").out


def test_a_token_is_limited_to_the_communities_that_it_names(streamer, seeded):
    streamer("tokens", "create", "ann", "--role", "admin", "--community", "a", "--community", "b")
    (token,) = json.loads(streamer("tokens", "list", "--json").out)
    assert (token["role"], token["communities"]) == ("admin", ["a", "b"])
    assert "takes a name" in streamer("tokens", "create", "bob", "--community", " ").refusal
