from tests.docs.pages import blocks


def test_the_worked_example_runs_and_its_assertions_hold():
    code = "".join(blocks("label-life.md", "python"))
    assert code.count("assert ") >= 5
    exec(code, {})
