"""Many arrays as one argument of a function under `@kernel`.

numba spends about 0.1 µs on each array that a call passes in. A bundle is unpacked once.
"""

from typing import Any

from numba.core import types
from numba.experimental import structref

from streamer.compiled import kernel


@structref.register
class _BundleType(types.StructRef):  # type: ignore[misc, name-defined]
    pass


class Bundle(structref.StructRefProxy):  # type: ignore[misc]
    """In a kernel, `contents` is the tuple that it was made of. Its arrays are not copies."""

    contents: Any


structref.define_proxy(Bundle, _BundleType, ["contents"])


@kernel
def bundle(contents: tuple[Any, ...]) -> Bundle:
    return Bundle(contents)
