"""Offsets, and the packed and sparse arrays that they index."""

from dataclasses import dataclass

from . import _native
from ._compiling import DEPENDS_ON_DATA, compiled, compiled_if, never_compiled
from ._libraries import Call, begin
from ._primitives.base import Arrays, Blank, Primitive
from ._primitives.segments import SegmentLabels, Spread
from ._segments import segment_offsets
from ._types import INT64, UINT8, Array, DType, DTypeLike


@dataclass(unsafe_hash=True)
class Offsets(Primitive):
    dtype: DType
    axis = None

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return call.launch(_native.offsets, call.dense(inputs[0]), Blank((inputs[0].shape[0] + 1,), self.dtype))

    def refuses_data(self, *inputs: Array) -> bool:
        return True


@dataclass(unsafe_hash=True)
class CooToCsr(Primitive):
    n_rows: int
    axis = None
    inputs = "rows", "cols", "values"
    results = 3

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        rows, cols, values = map(call.dense, inputs)
        if cols.shape[0] >= 2**31:
            cols = call.convert(cols, INT64)
        indices, data = (Blank(tuple(x.shape), call.dtype(x)) for x in (cols, values))
        return call.launch(_native.csr, rows, cols, values, Blank((self.n_rows + 1,), indices.dtype), indices, data)

    def refuses_data(self, *inputs: Array) -> bool:
        return True


@compiled
def offsets(sizes: Array, *, dtype: DTypeLike = None) -> Array:
    """Where each of n pieces of these sizes starts, and where the last ends: n + 1 offsets, by default in int64.

    A negative size is refused, and so is a sum that overflows.

    >>> offsets([2, 0, 5])
    array([0, 2, 2, 7])
    """
    if (found := _native.try_offsets(sizes, dtype)) is not None:
        return found
    with begin("offsets", sizes) as call:
        result = call.index_dtype() if dtype is None else call.parse_dtype(dtype)
        if result.kind not in "iu" or result.size < 4:
            raise TypeError(call.says(f"dtype is {result}, but offsets are integers of 32 or 64 bits"))
        return call.apply(Offsets(result), call.vector("sizes", sizes, "biu"))[0]


def _total(call: Call, offsets: Array, size: int | None) -> int:
    if size is not None:
        return call.integer("size", size, 0)
    call.require_values(f"unless you give size, {DEPENDS_ON_DATA}", offsets)
    return call.integer("the last offset", offsets[-1].item(), 0)


@compiled_if(lambda options: options.get("size") is not None)
def offsets_to_labels(offsets: Array, *, size: int | None = None) -> Array:
    """The index of each item's segment. `size` is the last offset, which a compiled program must be told.

    >>> offsets_to_labels([0, 2, 2, 5])
    array([0, 0, 2, 2, 2])
    """
    with begin("offsets_to_labels", offsets) as call:
        offsets = segment_offsets(call, offsets)
        return call.apply(SegmentLabels(_total(call, offsets, size), call.index_dtype()), offsets)[0]


def _fault_of_counts(counts: list[int], size: int | None) -> str | None:
    for i, count in enumerate(counts):
        if count < 0:
            return f"counts[{i}] is {count}, but must not be negative"
    return None if size in (None, sum(counts)) else f"size is {size}, but the counts add up to {sum(counts)}"


@compiled_if(lambda options: options.get("size") is not None)
def run_length_decode(values: Array, counts: Array, *, axis: int = 0, size: int | None = None) -> Array:
    """Repeats each value, or each row along `axis`, as often as its count says. It undoes `unique_consecutive`.

    `size` is the sum of the counts, which a compiled program must be told.

    >>> run_length_decode([7, 8, 9], [2, 0, 3])
    array([7, 7, 9, 9, 9])
    """
    with begin("run_length_decode", values, counts) as call:
        values, axis = call.along(call.array("values", values), call.integer("axis", axis))
        counts = call.vector("counts", counts, "biu")
        if counts.shape[0] != values.shape[axis]:
            raise ValueError(
                call.says(f"counts has {counts.shape[0]} items, but values has {values.shape[axis]} along axis {axis}")
            )
        try:
            (places,) = call.apply(Offsets(call.index_dtype()), counts)
            positions = call.xp.broadcast_to(call.zeros((1,), UINT8), (_total(call, places, size),))
            return call.apply(Spread(axis - values.ndim, checks=size is not None), values, places, positions)[0]
        except ValueError:  # which speaks of sizes and offsets
            if call.has_values(counts) and (fault := _fault_of_counts(counts.tolist(), size)):
                raise ValueError(call.says(fault)) from None
            raise


@never_compiled
def pack(x: Array, starts: Array, sizes: Array) -> tuple[Array, Array]:
    """The pieces `x[starts[i]:starts[i] + sizes[i]]` of a vector end to end, and their offsets.

    >>> pack([10, 11, 12, 13], starts=[2, 0], sizes=[2, 1])
    (array([12, 13, 10]), array([0, 2, 3]))
    """
    if (found := _native.try_pack(x, starts, sizes)) is not None:
        return found
    with begin("pack", x, starts, sizes) as call:
        x, starts, sizes = call.vector("x", x), call.indices("starts", starts), call.vector("sizes", sizes, "biu")
        call.require_values(DEPENDS_ON_DATA, x, starts, sizes)
        call.refuse_gradient("x", x)
        (places,) = call.apply(Offsets(call.index_dtype()), sizes)
        if (total := int(places[-1])) > len(sizes) * len(x):
            raise ValueError(call.says(f"sizes add up to {total}, so a piece lies outside the {len(x)} items of x"))
        out = call.empty((total,), call.dtype(x))
        call.run(_native.pack, x, starts, sizes, out, places)
        return out, places


@compiled
def coo_to_csr(rows: Array, cols: Array, values: Array, n_rows: int) -> tuple[Array, Array, Array]:
    """Turns a sparse matrix from coordinates into compressed rows, and returns `(indptr, indices, data)`.

    A row's entries keep their order, and duplicates stay.

    >>> coo_to_csr([2, 0, 2], [1, 0, 0], [5.0, 6.0, 7.0], n_rows=3)
    (array([0, 1, 1, 3]), array([0, 1, 0]), array([6., 5., 7.]))
    """
    if (found := _native.try_csr(values, rows, cols, n_rows)) is not None:
        return found
    with begin("coo_to_csr", values, rows, cols) as call:
        rows, cols, values = call.indices("rows", rows), call.indices("cols", cols), call.vector("values", values)
        indptr, indices, data = call.apply(
            CooToCsr(call.integer("n_rows", n_rows, 0, _native.most_bins + 1)), rows, cols, values
        )
        return indptr, indices, data
