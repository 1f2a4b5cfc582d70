"""Each step gives what kafka-python's own gives."""

from hypothesis import given
from hypothesis import strategies as st
from kafka.partitioner import murmur2
from kafka.record.default_records import DefaultRecordBatchBuilder

from streamer.kafka.framing import framed, route

KEYS = st.binary(max_size=40)


@given(st.lists(KEYS, min_size=1), st.integers(1, 1000))
def test_keys_go_to_the_partitions_that_the_library_chooses(keys, partitions):
    routes = route([(key, b"") for key in keys], partitions)
    found = {index: partition for partition, indexes in routes.items() for index in indexes}
    assert found == {at: (murmur2(key) & 0x7FFFFFFF) % partitions for at, key in enumerate(keys)}


@given(
    st.lists(st.tuples(st.none() | KEYS, st.integers(0, 300).map(bytes)), min_size=1, max_size=80),
    st.integers(0, 10_000),
)
def test_records_are_framed_as_the_library_frames_them(records, room):
    header = DefaultRecordBatchBuilder.header_size_in_bytes()
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, header + room)
    for offset, record in enumerate(records):
        if not builder.append(offset, 1000, *record, ()):
            break
    assert b"".join(framed(records, room)) == builder.build()[header:]
