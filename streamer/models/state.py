"""What a model has learnt, as plain arrays for a snapshot. Nothing is pickled."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

# Its values are arrays, bytes, or what JSON can hold, and may nest. Tuples come back as lists.
State = dict[str, Any]
_LARGE = 1 << 15  # An array of this size is a hashed table, of which most is zeros.


class Saved:
    """Saves the attributes that `saved` names. Each is a plain value, an array, an object with its
    own `dump` and `restore`, or a list or tuple of those whose length never changes."""

    saved: ClassVar[tuple[str, ...]]

    def dump(self) -> State:
        return {name: _dumped(getattr(self, name)) for name in self.saved}

    def restore(self, state: State) -> None:
        """Into a new object that was made with the same arguments."""
        for name in self.saved:
            setattr(self, name, _restored(getattr(self, name), state[name]))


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
        # A copy, since the arrays may be mapped read-only.
        return np.array(arrays[value["$array"]]) if "$array" in value else value

    state: State = json.loads(arrays["outline"].tobytes(), object_hook=put_back)
    return state


def _dumped(value: Any) -> Any:
    if hasattr(value, "dump") and not isinstance(value, np.ndarray):
        return value.dump()
    if isinstance(value, list | tuple):
        return list(map(_dumped, value))
    if isinstance(value, np.ndarray) and value.size >= _LARGE:
        places = value.view(f"u{value.itemsize}").ravel().nonzero()[0].astype(np.uint32)
        return {"shape": value.shape, "places": places, "values": value.ravel()[places]}
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        raise TypeError("a saved dict needs string keys: JSON would turn others into strings")
    return value


def _restored(new: Any, saved: Any) -> Any:
    """`new` is the value in a new object, and shows what kind of value was saved."""
    if hasattr(new, "restore"):
        new.restore(saved)
        return new
    if isinstance(new, tuple) or (isinstance(new, list) and new):
        items = [_restored(*pair) for pair in zip(new, saved, strict=True)]
        return new._make(items) if hasattr(new, "_make") else type(new)(items)
    if isinstance(new, np.ndarray) and isinstance(saved, dict):
        table = np.zeros(saved["shape"], new.dtype)
        table.ravel()[saved["places"]] = saved["values"]
        return table
    return saved
