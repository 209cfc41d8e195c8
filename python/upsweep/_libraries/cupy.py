"""CuPy: calls go on its current stream, and take memory from its pool."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import cupy

from .. import _native
from .._types import Array, DType, Shape
from .base import Shortcuts
from .numpy import NumPyLikeCall


def _is_exportable(array: Array) -> bool:
    """DLPack counts strides in items, and CuPy 14 divides a negative one as if it were unsigned."""
    return all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)


def _export(array: Array) -> object:
    return array.__dlpack__(stream=-1)  # no waiting: the kernel follows on the same stream


def _gpu() -> "_native.Gpu":
    return cupy.cuda.get_current_stream().ptr, lambda n: _export(cupy.empty(n, cupy.uint8)), False


def _stream_identity() -> tuple[int, int]:
    """One handle stands for the default stream of each thread."""
    handle = cupy.cuda.get_current_stream().ptr
    return handle, threading.get_ident() if handle == cupy.cuda.Stream.ptds.ptr else 0


class CuPyCall(NumPyLikeCall):
    library = "CuPy"
    xp: ClassVar = cupy

    def _locate(self, like: Array) -> None:
        # As in CuPy's own functions, so that the current stream and pool are the right ones.
        if like.device.id != (current := cupy.cuda.runtime.getDevice()):
            raise ValueError(self.says(f"an array is on cuda:{like.device.id}, but CuPy's device is cuda:{current}"))
        self.device = f"cuda:{current}"
        self.gpu = _gpu()

    def _accept(self, name: str, array: Array) -> Array:
        self._locate(array)
        return array if _is_exportable(array) else array.copy(order="C")

    def from_host(self, array: Array) -> Array:
        return cupy.asarray(array)

    def constant(self, array: Array) -> Array:
        return self.from_host(array) if array.ndim else cupy.full((), array.item(), array.dtype)

    def to_host(self, array: Array) -> Array:
        return array.get()

    def export(self, array: Array) -> object:
        return _export(array)

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return cupy.empty(shape, self.own_dtypes[dtype])

    def event(self) -> object:
        event = cupy.cuda.Event(disable_timing=True)
        event.record(cupy.cuda.get_current_stream())
        return event, _stream_identity()

    @contextmanager
    def reading(self, array: Array, written: Any) -> Iterator[None]:
        stream = cupy.cuda.get_current_stream()
        # While a graph is recording, the kernel refuses the call.
        crosses = written is not None and written[1] != _stream_identity() and not stream.is_capturing()
        if crosses:
            stream.wait_event(written[0])
        yield
        if crosses:
            stream.synchronize()  # the pool gives a freed block back to its own stream, and knows of no other

    def check_output(self, out: Array) -> None:
        if not isinstance(out, cupy.ndarray):
            raise TypeError(self.says(f"out is a {type(out).__name__}, but must be a CuPy array"))

    def writes_directly(self, out: Array, source: Array) -> bool:
        layouts = [(x.data.ptr, x.shape, x.strides, x.itemsize) for x in (out, source)]
        return _is_exportable(out) and (layouts[0] == layouts[1] or not cupy.may_share_memory(out, source))


def _is_plain(array: Array) -> bool:
    return bool(array.flags.c_contiguous and array.device.id == cupy.cuda.runtime.getDevice())


CALL = CuPyCall
_native.enrol(
    Shortcuts(
        cupy.ndarray,
        {dtype.name: own for dtype, own in CuPyCall.own_dtypes.items()},
        has_signed_sums=False,
        is_plain=_is_plain,
        empty=lambda _device, shape, _strides, dtype: cupy.empty(shape, dtype),
        dense=cupy.ascontiguousarray,
        to_dlpack=_export,
        gpu=lambda _device: _gpu(),
    )
)
