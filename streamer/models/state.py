"""What a model has learnt, as plain arrays for a snapshot. Nothing is pickled."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

# Its values are arrays, bytes, or what JSON can hold, and may nest. Tuples come back as lists.
State = dict[str, Any]


def to_arrays(state: State) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: np.ndarray | bytes) -> State:
        name = str(len(arrays))
        if isinstance(value, bytes):
            arrays[name] = np.frombuffer(value, np.uint8)
            return {"$bytes": name}
        arrays[name] = value
        return {"$array": name}

    outline = json.dumps(state, default=set_aside)
    return arrays | {"outline": np.frombuffer(outline.encode(), np.uint8)}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> State:
    def put_back(value: State) -> Any:
        if "$bytes" in value:
            return arrays[value["$bytes"]].tobytes()
        return arrays[value["$array"]].copy() if "$array" in value else value

    state: State = json.loads(arrays["outline"].tobytes(), object_hook=put_back)
    return state


def dump_sparse(table: np.ndarray) -> State:
    """For a large table that is mostly zeros."""
    places = table.view(f"u{table.itemsize}").ravel().nonzero()[0].astype(np.uint32)
    return {"places": places, "values": table.ravel()[places]}


def restore_sparse(table: np.ndarray, state: State) -> None:
    table.ravel()[state["places"]] = state["values"]
