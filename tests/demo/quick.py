"""The `streamer` command with a demo that plays in about four seconds."""

from bootstrap.demo import player, scenario, traffic
from streamer.cli.main import main


def speed_up(set_attribute=setattr):
    set_attribute(scenario, "_LOWEST_RATE", 50.0)
    set_attribute(traffic, "LABEL_DELAY_SECONDS", 0.1)
    set_attribute(player, "TRICKLE_RATE", 20.0)


if __name__ == "__main__":
    speed_up()
    main()
