"""Scans and reductions of a sequence that comes in chunks."""

import threading
from copy import deepcopy
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._float_mode import in_ieee_mode
from ._fold import OPERATORS, Fold, check_operator, plan
from ._libraries import Call, begin
from ._types import UINT8, Array, DType, DTypeLike, Number, Operator

_LEVELS = 64  # a frontier has a slot for each bit of the count
_FRONTIER_BYTES = _LEVELS * 16


class _State(NamedTuple):
    """Never changed once written, so copies share it, and only `feed` needs the lock."""

    size: int = 0
    fold: Fold | None = None  # that of the last chunk, with no items
    frontier: Array = None
    written: object = None  # the `Call.event` that follows the frontier's kernel


def _live_slots(frontier: Array, size: int, dtype: DType) -> bytes:
    """The frontier with zeros where no kernel has written. Kernels keep at least 32 bits of a value."""
    width = max(dtype.size, 4)
    slots = frontier[: _LEVELS * width].reshape(_LEVELS, width)
    return b"".join(slot.tobytes() if size >> i & 1 else bytes(width) for i, slot in enumerate(slots))


class _Stream:
    def __init__(self, op: Operator, initial: Number, dtype: DTypeLike, *, is_scan: bool) -> None:
        check_operator(begin(type(self).__name__), op)
        self._op, self._initial, self._dtype, self._is_scan = op, initial, dtype, is_scan
        self._state = _State()
        self._lock = threading.Lock()

    @property
    def count(self) -> int:
        """The number of items so far."""
        return self._state.size

    @in_ieee_mode
    def total(self) -> Array:
        """The reduction of the items so far."""
        state = self._state
        if state.fold is None:
            call, fold = self._plan("total", state, np.empty(0, float if "f" in OPERATORS[self._op].kinds else int))
        else:
            call, fold = self._begin("total", state, state.fold.items), state.fold
        out = call.empty((), fold.dtype)
        self._advance(call, state, fold, out, "total")
        return call.result(out)

    def _begin(self, method: str, state: _State, chunk: Array) -> Call:
        return begin(f"{type(self).__name__}.{method}", state.frontier, chunk)

    def _plan(self, method: str, state: _State, chunk: Array) -> tuple[Call, Fold]:
        call = self._begin(method, state, chunk)
        items = call.array("the chunk", chunk)
        call.require_values("it keeps its count of items on the host", items)
        call.refuse_gradient("the chunk", items)
        items = call.dense(call.flat(items))
        fixed = state.fold if state.size else None
        if fixed is not None and len(items) == 0:
            return call, fixed
        fold = plan(call, items, self._op, is_scan=self._is_scan, initial=self._initial, dtype=self._dtype)
        if fixed is not None and fold.dtype is not fixed.dtype:
            raise TypeError(
                call.says(f"the chunk sums to {fold.dtype}, but the earlier ones to {fixed.dtype}; give a dtype")
            )
        return call, fold

    def _advance(self, call: Call, state: _State, fold: Fold, out: Array, form: str) -> Array:
        """Returns the next frontier."""
        later = call.empty((_FRONTIER_BYTES,), UINT8)
        earlier = later if state.frontier is None else state.frontier
        with call.reading(earlier, state.written):
            call.run(_native.chunk, fold.items, out, self._op, form, fold.initial, state.size, earlier, later)
        return later

    @in_ieee_mode
    def _feed(self, chunk: Array, form: str) -> Array:
        with self._lock:
            state = self._state
            call, fold = self._plan("feed", state, chunk)
            size = len(fold.items)
            out = call.empty(() if form == "total" else (size,), fold.dtype)
            bare = fold._replace(items=call.empty((0,), fold.dtype))
            if size != 0 or form != "total":
                later = self._advance(call, state, fold, out, form)
            if size != 0:
                self._state = _State(state.size + size, bare, later, call.event())
            else:  # until items come, an empty chunk gives the total a dtype and a library
                self._state = state._replace(fold=bare)
            return out

    def __copy__(self) -> "_Stream":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _lock=threading.Lock())
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> "_Stream":
        twin = memo[id(self)] = self.__copy__()
        vars(twin).update(deepcopy(twin._settings(), memo))
        return twin

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(vars(self).items()) if name not in ("_state", "_lock")}

    @in_ieee_mode
    def __getstate__(self) -> dict[str, Any]:
        """It holds no array, since their pickles have spare bytes and addresses."""
        state, saved = self._state, self._settings()
        if getattr(self._initial, "shape", None) == ():
            saved["_initial"] = begin(type(self).__name__, self._initial).array("initial", self._initial).item()
        if state.fold is not None:
            call, slots = self._begin("__getstate__", state, state.fold.items), b""
            if state.size:
                with call.reading(state.frontier, state.written):
                    slots = _live_slots(call.to_host(state.frontier), state.size, state.fold.dtype)
            saved["_progress"] = call.xp.__name__, call.placement(), state.size, *state.fold[1:], slots
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        own = vars(self)
        own.update(saved, _lock=threading.Lock())
        # The first release pickled these three as they were.
        size, fold, frontier = own.pop("_count", 0), own.pop("_last", None), own.pop("_frontier", None)
        if "_progress" in own:
            library, placement, size, dtype, initial, slots = own.pop("_progress")
            call = begin(type(self).__name__, import_module(library).empty(0, **placement))
            fold = Fold(call.empty((0,), dtype), dtype, initial)
            frontier = call.from_host(np.array(bytearray(slots.ljust(_FRONTIER_BYTES, b"\0")))) if size else None
        self._state = _State(size, fold, frontier, begin(type(self).__name__, frontier).event())


class Scanner(_Stream):
    """Scans data that arrives in chunks of any sizes, with the same bits as one call. The options are as in `scan`.

    The first chunk with items fixes the dtype, the library and the device. A chunk that is refused changes nothing.
    Threads may share a scanner: their chunks are taken whole, one after another.

    A copy, by `copy.copy` or `copy.deepcopy`, goes on independently. The same arguments and items give the same
    pickle, wherever the chunks were cut. It loads onto the same device for PyTorch, the current one for CuPy, and the
    default one for JAX.

    On a GPU each call may be on another stream, and is ordered after the last `feed`. With CuPy, a call on another
    stream than that `feed` waits for its own stream.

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
        """Flattens the chunk, and returns its part of the scan."""
        return self._feed(chunk, self._form)


class Reducer(_Stream):
    """Reduces data that arrives in chunks. It follows the rules of `Scanner`, but keeps only the total.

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
        self._feed(chunk, "total")
