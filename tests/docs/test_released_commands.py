"""Today's command line accepts all that a released manual has shown."""

import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from streamer.cli.main import app

LINES = Path(__file__).with_name("released_commands.txt").read_text().splitlines()
STREAMER = get_command(app)


@pytest.mark.parametrize("line", [line for line in LINES if line and not line.startswith("#")])
def test_a_released_command_is_still_accepted(line):
    command, words = STREAMER, shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    # This checks the flags and their values, and runs nothing.
    assert command.make_context(command.name, words).args == []
