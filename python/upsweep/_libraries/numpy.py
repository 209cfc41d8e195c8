"""NumPy, and what CuPy has in common with it."""

from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._types import ALL, BFLOAT16, FLOAT64, Array, DType, DTypeLike, Shape
from .base import Call


def _greatest_byte(bools: Array) -> int:
    """Or a bound of it. Broadcast and overlapping items can far outnumber the bytes, and then each is read once."""
    items = bools.view(np.uint8)
    if not items.flags.forc:
        items = items[tuple(slice(None, None if stride else 1, -1 if stride < 0 else 1) for stride in items.strides)]
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(items.shape, items.strides, strict=True))
        items = as_strided(items, (span,), (1,)) if span < items.size else items
    return int(items.max(initial=0))


def _is_exportable(array: Array) -> bool:
    """DLPack has one byte order, and counts strides in items."""
    flags = array.flags
    whole_items = flags.forc or all(stride % array.itemsize == 0 for stride in array.strides)
    return bool(flags.aligned and whole_items and array.dtype.isnative)


class NumPyLikeCall(Call):
    own_dtypes: ClassVar = {dtype: np.dtype(dtype.name) for dtype in ALL if dtype is not BFLOAT16}
    dtypes: ClassVar = {order: dtype for dtype, own in own_dtypes.items() for order in (own, own.newbyteorder())}

    def convert(self, array: Array, dtype: DType) -> Array:
        return array.astype(self.own_dtypes[dtype], copy=False)

    def cast(self, array: Array, dtype: DType) -> Array:
        return self.convert(array, dtype)  # in any layout

    def dense(self, array: Array) -> Array:
        return array if array.flags.c_contiguous else array.copy(order="C")

    def flat_in_any_order(self, array: Array) -> Array:
        ordered = array.transpose(sorted(range(array.ndim), key=lambda i: -array.strides[i]))
        return self.flat(ordered) if ordered.flags.c_contiguous else array

    def parse_dtype(self, dtype: DTypeLike) -> DType:
        if (found := self.dtypes.get(self.numpy_dtype(dtype))) is None:
            raise self.unsupported(f"dtype is {np.dtype(dtype)}")
        return found

    def float_dtype(self) -> DType:
        return FLOAT64


class NumPyCall(NumPyLikeCall):
    library = "NumPy"
    xp: ClassVar = np

    def _locate(self, like: Array) -> None:
        pass

    def _accept(self, name: str, array: Array) -> Array:
        if type(array) is not np.ndarray:
            self.refuse_masked(name, array)
            array = np.asarray(array)
        if array.dtype in self.dtypes and not _is_exportable(array):
            return array.astype(array.dtype.newbyteorder("="), order="C")
        return array

    def true_is_one(self, bools: Array) -> Array:
        return np.asarray(super().true_is_one(bools)) if _greatest_byte(bools) > 1 else bools

    def from_host(self, array: Array) -> Array:
        return array

    def to_host(self, array: Array) -> Array:
        return array

    def export(self, array: Array) -> object:
        return array

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return np.empty(shape, self.own_dtypes[dtype])

    def empty_like(self, array: Array, shape: Shape, dtype: DType) -> Array:
        return np.empty(shape, self.own_dtypes[dtype], "F" if array.flags.fnc else "C")

    def take_rows(self, array: Array, indices: Array) -> Array:
        # `take` is the faster, but copies all of an array that is not contiguous.
        return array.take(indices, 0) if array.flags.c_contiguous else super().take_rows(array, indices)

    def check_output(self, out: Array) -> None:
        if not isinstance(out, np.ndarray):
            raise TypeError(self.says(f"out is a {type(out).__name__}, but must be a NumPy array"))
        self.refuse_masked("out", out)
        if not out.flags.writeable:
            raise ValueError(self.says("out is read-only"))

    def writes_directly(self, out: Array, source: Array) -> bool:
        if not _is_exportable(out):
            return False
        if not np.may_share_memory(out, source):
            return True
        layouts = [(x.ctypes.data, x.shape, x.strides, x.itemsize) for x in (out, source)]
        return layouts[0] == layouts[1]

    def result(self, array: Array) -> Array:
        return array if array.ndim else array[()]
