"""Scans and reductions of a sequence that comes in chunks."""

import numpy as np

from . import _native
from ._fold import KINDS, Fold, check_operator, plan
from ._libraries import Call, begin
from ._types import UINT8, Array, DTypeLike, Number, Operator

_FRONTIER_BYTES = 64 * 16  # a value of any type for each bit of the count


class _Stream:
    def __init__(self, op: Operator, initial: Number, dtype: DTypeLike, *, is_scan: bool) -> None:
        check_operator(begin(type(self).__name__), op)
        self._op, self._initial, self._dtype, self._is_scan = op, initial, dtype, is_scan
        self._count = 0
        self._frontier: Array = None  # never changed once written, so a copy of the object goes its own way
        self._last: Fold | None = None  # with no items

    @property
    def count(self) -> int:
        """The number of items so far."""
        return self._count

    def total(self) -> Array:
        """The reduction of the items so far."""
        if self._last is None:
            call, fold = self._plan("total", np.empty(0, float if "f" in KINDS[self._op] else int))
        else:
            call, fold = self._begin("total", self._last.items), self._last
        out = call.empty((), fold.dtype)
        self._advance(call, fold, out, "total")
        return call.result(out)

    def _begin(self, method: str, chunk: Array = None) -> Call:
        return begin(f"{type(self).__name__}.{method}", self._frontier, chunk)

    def _plan(self, method: str, chunk: Array) -> tuple[Call, Fold]:
        call = self._begin(method, chunk)
        items = call.dense(call.flat(call.array("the chunk", chunk)))
        fixed = self._last if self._count else None
        if fixed is not None and len(items) == 0:
            return call, fixed
        fold = plan(call, items, self._op, is_scan=self._is_scan, initial=self._initial, dtype=self._dtype)
        if fixed is not None and fold.dtype is not fixed.dtype:
            raise TypeError(
                call.says(f"the chunk sums to {fold.dtype}, but the earlier ones to {fixed.dtype}; give a dtype")
            )
        if len(items) == 0:
            self._last = fold  # until items come, it gives the total a dtype and a library
        return call, fold

    def _advance(self, call: Call, fold: Fold, out: Array, form: str) -> None:
        later = call.empty((_FRONTIER_BYTES,), UINT8)
        earlier = later if self._frontier is None else self._frontier
        call.run(_native.chunk, fold.items, out, self._op, form, fold.initial, self._count, earlier, later)
        if size := len(fold.items):
            self._count += size
            self._frontier = later
            self._last = fold._replace(items=call.empty((0,), fold.dtype))


class Scanner(_Stream):
    """One long scan of chunks of any sizes, with the bits of a single call. The arguments are those of `scan`.

    The first chunk with items fixes the dtype, the library and the device. One that is refused changes nothing.

    >>> running = Scanner("sum")
    >>> running.feed([1, 2]), running.feed([3])
    (array([1, 3]), array([6]))
    >>> running.count, running.total()
    (3, np.int64(6))
    """

    def __init__(
        self, op: Operator = "sum", *, exclusive: bool = False, initial: Number = None, dtype: DTypeLike = None
    ) -> None:
        super().__init__(op, initial, dtype, is_scan=True)
        self._form = "exclusive" if exclusive else "inclusive"

    def feed(self, chunk: Array) -> Array:
        """The flattened chunk's part of the scan."""
        call, fold = self._plan("feed", chunk)
        out = call.empty(fold.items.shape, fold.dtype)
        self._advance(call, fold, out, self._form)
        return out


class Reducer(_Stream):
    """As `Scanner`, for the total alone.

    >>> greatest = Reducer("max")
    >>> for chunk in [3, 9], [], [4]:
    ...     greatest.feed(chunk)
    >>> greatest.total()
    np.int64(9)
    """

    def __init__(self, op: Operator = "sum", *, initial: Number = None, dtype: DTypeLike = None) -> None:
        super().__init__(op, initial, dtype, is_scan=False)

    def feed(self, chunk: Array) -> None:
        """Adds the flattened chunk to the total."""
        call, fold = self._plan("feed", chunk)
        if len(fold.items) != 0:
            self._advance(call, fold, call.empty((), fold.dtype), "total")
