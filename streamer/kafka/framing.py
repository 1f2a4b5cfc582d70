"""The two steps that kafka-python takes slowly for each record that it sends."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from kafka.record.util import encode_varint

from streamer.compiled import Bytes, Ints, kernel
from streamer.kafka.driver import KeyValue


def route(records: Sequence[KeyValue], partitions: int) -> dict[int, list[int]]:
    """The records' indexes by partition, chosen as the Java client does."""
    keys = [key or b"" for key, _ in records]
    packed, ends = np.frombuffer(b"".join(keys), np.uint8), np.cumsum(list(map(len, keys)))
    chosen = ((_murmur2(packed, ends) & 0x7FFFFFFF) % partitions).tolist()
    routes, keyless = defaultdict(list), random.randrange(partitions)
    for index, (key, _) in enumerate(records):
        routes[keyless if key is None else chosen[index]].append(index)
    return routes


def framed(records: Iterable[KeyValue], room: int) -> list[bytes]:
    """The first records of a batch in Kafka's format 2, all with the batch's time and no headers:
    as many as fit in this many bytes, and at least one."""
    frames: list[bytes] = []
    for offset, (key, value) in enumerate(records):
        key_size = _varint(-1 if key is None else len(key))
        fields = b"\0\0", _varint(offset), key_size, key or b"", _varint(len(value)), value, b"\0"
        body = b"".join(fields)
        room -= len(frame := _varint(len(body)) + body)
        if room < 0 and frames:
            break
        frames.append(frame)
    return frames


@lru_cache(1 << 14)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


@kernel
def _murmur2(packed: Bytes, ends: Ints) -> Ints:
    """Of each key. Products wrap around, and only their low 32 bits are used."""
    factor, low = 0x5BD1E995, 0xFFFFFFFF
    hashes, start = np.empty(len(ends), np.int64), 0
    for row, end in enumerate(ends):
        state, word = 0x9747B28C ^ (end - start), np.int64(0)
        for at in range(end - start):
            word |= np.int64(packed[start + at]) << 8 * (at % 4)
            if at % 4 == 3:
                word = word * factor & low
                state, word = (state * factor ^ (word ^ word >> 24) * factor) & low, np.int64(0)
        if (end - start) % 4:
            state = (state ^ word) * factor & low
        state = (state ^ state >> 13) * factor & low
        hashes[row], start = state ^ state >> 15, end
    return hashes
