"""Working through a table a part at a time, so that one mapped from a file may be larger than memory."""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

VALUES_PER_CHUNK = 1 << 20
MOST_HELD_VALUES, MOST_HELD_ROWS = 1 << 24, 1 << 20
READ_AHEAD = 1 << 21  # bytes that the system may map around a page that is touched
TYPICAL_VALUES = 1 << 22
GOLDEN_SECTION = (math.sqrt(5) - 1) / 2
STRIDES = 256  # that are tried


def held_rows(X: NDArray[Any]) -> int:
    """How many rows as wide as those of `X` may be in memory at once."""
    return min(max(MOST_HELD_VALUES // X.shape[1], 1), MOST_HELD_ROWS)


def is_long(X: NDArray[Any]) -> bool:
    return len(X) > held_rows(X)


def mapping(X: NDArray[Any]) -> np.memmap[Any, Any] | None:
    """The map of a file that `X` is a view of, unless that map keeps its changes in memory."""
    owner: Any = X
    while owner is not None and not (isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap)):
        owner = getattr(owner, "base", None)
    return owner if owner is not None and owner.mode != "c" else None


def chunks(X: NDArray[Any], most_rows: int = VALUES_PER_CHUNK) -> Iterator[slice]:
    """Row ranges small enough to work on in floating point. A file's pages are given back after each."""
    rows, mapped = min(max(VALUES_PER_CHUNK // X.shape[1], 1), most_rows), mapping(X)
    for start in range(0, len(X), rows):
        yield slice(start, start + rows)
        if mapped is not None:
            _release(mapped, X[start : start + rows])


def _release(mapped: Any, part: NDArray[Any]) -> None:
    if hasattr(mmap, "MADV_DONTNEED"):
        origin = byte_bounds(mapped)[0] - mapped.offset % mmap.ALLOCATIONGRANULARITY
        low, high = (address - origin for address in byte_bounds(part))
        low = max(low // READ_AHEAD - 1, 0) * READ_AHEAD
        mapped.base.madvise(mmap.MADV_DONTNEED, low, high - low + READ_AHEAD)


def gathered(X: NDArray[Any], rising: NDArray[np.int64]) -> Iterator[NDArray[Any]]:
    """The rows with those numbers, in pieces."""
    for part in chunks(X):
        first, last = np.searchsorted(rising, [part.start, part.stop])
        yield X[rising[first:last]]


def spread(rows: int, start: int, count: int) -> NDArray[np.int64]:
    """Part of an order that takes every row once in `rows` steps, sorted.

    Its stride is near the golden section of the table, so any part covers the table evenly, with no period of its own.
    """
    near = round(rows * GOLDEN_SECTION)
    strides = (stride for stride in range(near, near + STRIDES) if math.gcd(stride, rows) == 1)
    stride = min(strides, key=lambda stride: _clumping(stride, rows))
    return np.sort((start * stride % rows + np.arange(count) * stride) % rows)


def _clumping(stride: int, rows: int) -> int:
    """The largest term of their ratio's continued fraction, which bounds the ratio of the gaps between rows."""
    return max(rows // stride, _clumping(rows % stride, stride)) if stride else 0


def typical_rows(X: NDArray[Any]) -> NDArray[Any]:
    """All of them, or of a long table, enough to set a range by."""
    if not is_long(X):
        return X
    return np.concatenate(list(gathered(X, spread(len(X), 0, min(TYPICAL_VALUES // X.shape[1], held_rows(X))))))


def collected(pieces: Iterable[NDArray[Any]], on_disk: bool) -> NDArray[Any]:
    """One array of all the pieces' rows. On disk it is mapped from a temporary file, which goes when the array does."""
    if not on_disk:
        return np.concatenate(list(pieces))
    with tempfile.TemporaryFile() as file:
        for piece in pieces:
            file.write(np.ascontiguousarray(piece).data)
        file.flush()
        return np.asarray(np.memmap(file, piece.dtype)).reshape(-1, *piece.shape[1:])
