"""What the fork server loads once, for all the worker processes."""

import tests.service.processes  # noqa: F401
from streamer.kafka import confluent, kafka_python  # noqa: F401
from streamer.settings import ModelSettings
from streamer.task import DEFAULT_TASK
from streamer.training.model import Model

Model(DEFAULT_TASK, ModelSettings(hash_bits=10)).warm_up()
