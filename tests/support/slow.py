"""A pytest plugin that leaves the tests marked `slow` out of a plain `pytest`."""


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def leaves_out_slow(config):
    """Tests that were asked for, by path, -k or -m, always run."""
    option = config.option
    return not (option.slow or option.file_or_dir or option.keyword or option.markexpr)


def pytest_collection_modifyitems(config, items):
    if leaves_out_slow(config):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_terminal_summary(terminalreporter, config):
    if leaves_out_slow(config):
        terminalreporter.write_line(
            "The longest tests were left out. `pytest --slow` runs them too."
        )
