"""What the fork server loads once, for all the worker processes."""

import gc

import tests.service.processes
import tests.support.kernels  # noqa: F401
from streamer.kafka import confluent, kafka_python  # noqa: F401

# A garbage collection in a forked process would otherwise copy all of this memory.
gc.freeze()
