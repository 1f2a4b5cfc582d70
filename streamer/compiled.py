"""The one way that kernels are compiled."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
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
    # numba checks only a kernel's own file for changes, though it inlines kernels from other
    # files. It names the cache's files after this, in whichever folder it finds for them.
    function.__qualname__ += f"_{_KERNELS_DIGEST}"
    jit = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return cast(F, jit(cache=True))
    except RuntimeError:  # No folder is writable, so each start compiles.
        return cast(F, jit())


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, table: Any, row: Any) -> Any:
    """In a kernel: ask for a table's row to be brought into the cache, and do not wait for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        address = builder.gep(builder.bitcast(array.data, ir.IntType(8).as_pointer()), [offset])
        to_read, keep_close, is_data = map(ir.IntType(32), (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[ir.IntType(32)] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, to_read, keep_close, is_data])

    return numba.void(table, numba.uint64), emit
