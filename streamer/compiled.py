"""The one way that kernels are compiled."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Codes = NDArray[np.uint32]


def _source_digest(marker: bytes = b"") -> str:
    """A hash of the package's modules that contain `marker`."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    sources = [source for file in files if marker in (source := file.read_bytes())]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


# Taken as the code is loaded, since an upgrade may change the files under a running process.
SOURCE_DIGEST, _KERNELS_DIGEST = _source_digest(), _source_digest(b"@kernel")

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """No fast-math: workers on different processors must add in the same order."""
    import numba  # Here, since commands that score nothing use this module's types.

    # numba checks only a kernel's own file for changes, though it inlines kernels from other
    # files. It names the cache's files after this, in whichever folder it finds for them.
    function.__qualname__ += f"_{_KERNELS_DIGEST}"
    jit = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return cast(F, jit(cache=True))
    except RuntimeError:  # No folder is writable, so each start compiles.
        return cast(F, jit())


def kernel_part(function: F) -> F:
    """For a function that only kernels call, and that makes no array.

    It compiles in half the time of a kernel. It also counts no references to its arrays, which
    would cost more than the work of a short function.
    """
    from numba.extending import register_jitable

    return cast(F, register_jitable(_nrt=False, error_model="numpy")(function))


def compiled_for(function: F, *arguments: object) -> F:
    """A kernel's code for arguments of these types. A call to it skips numba's check of their
    types, which can take a microsecond, and so must never be given any others."""
    import numba

    return cast(F, cast(Any, function).compile(tuple(map(numba.typeof, arguments))))
