"""What the fork server loads once, for all the `streamer` processes."""

import gc

import streamer.kafka.confluent
import streamer.kafka.kafka_python
import streamer.service.worker  # noqa: F401
import tests.support.kernels
import tests.support.processes  # noqa: F401

# A garbage collection in a forked process would otherwise copy all of this memory.
gc.freeze()
