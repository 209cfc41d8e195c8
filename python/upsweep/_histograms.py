"""Histograms, and cumulative distributions."""

import math
from dataclasses import dataclass

import numpy as np

from . import _native
from ._compiling import DEPENDS_ON_DATA, compiled, never_compiled
from ._edges import Span, ends_if_even, even_edges
from ._fold import plan
from ._libraries import Call, begin
from ._map_reduce import extremes
from ._primitives.base import Arrays, Blank, Primitive
from ._primitives.groups import GroupFold
from ._primitives.linear import Differentiable
from ._primitives.scans import TwoResults
from ._types import FLOAT64, INT32, INT64, UINT8, UINT16, Array, DType, named

_TOO_MANY_BINS = _native.most_bins + 1
_MOST_SMALL_INTEGERS = 1 << 16
_LEAST_ITEMS_TO_GUESS = 1024  # for fewer, to search the edges takes less time than to learn that they are even


def _count(call: Call, x: Array, edges: Array, low: float = 0.0, high: float = 0.0) -> Arrays:
    return call.launch(
        _native.histogram, call.dense(x), Blank((edges.shape[0] - 1,), INT64), call.dense(edges), low, high
    )


def _count_evenly(call: Call, x: Array, known: list[float], bins: int, span: Span) -> Arrays:
    edges = even_edges(call, call.dtype(x), known, bins, span)
    ends = (
        ()
        if isinstance(size := x.shape[0], int) and size < _LEAST_ITEMS_TO_GUESS
        else ends_if_even(call.dtype(x), edges)
    )
    own = call.constant(edges)
    return *_count(call, x, own, *ends), own


@dataclass(unsafe_hash=True)
class Histogram(Primitive):
    axis = None
    inputs = "x", "edges"

    def check(self, call: Call, *inputs: Array) -> None:
        edges = call.to_host(inputs[1])
        if not (in_order := edges[1:] >= edges[:-1]).all():
            raise ValueError(call.says(f"bins[{in_order.argmin() + 1}] is not at least the edge before it"))

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return _count(call, *inputs)


@dataclass(unsafe_hash=True)
class BinLabels(Histogram):
    """Each item's bin, or the number of bins if it has none. The options are the ends of even edges, or zeros."""

    low: float = 0.0
    high: float = 0.0

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        x, edges = map(call.dense, inputs)
        return call.launch(_native.bin_labels, x, Blank(tuple(x.shape), INT32), edges, self.low, self.high)


@dataclass(unsafe_hash=True)
class EvenHistogram(Differentiable):
    """For items that the host cannot read yet. The dtype of the edges must not depend on them."""

    bins: int
    span: Span
    span_dtypes: tuple[str, ...]  # of ends that were NumPy's scalars, whose types count
    axis = None
    results = 2

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (x,), dtype = inputs, call.dtype(inputs[0])
        if self.span is not None or x.shape[0] == 0:
            ends = zip(self.span or (), self.span_dtypes, strict=True)
            span: Array = tuple(np.array(end, name)[()] if name else end for end, name in ends)
            return _count_evenly(call, x, [], self.bins, span or None)
        usual = even_edges(call, dtype, [], 1, None).dtype

        def between(*known: Array) -> Array:
            edges = even_edges(call, dtype, [end.item() for end in known], self.bins, None)
            if edges.dtype != usual:
                raise ValueError(call.says(f"these items need edges wider than {usual}; when tracing, give a range"))
            return edges

        edges = call.on_host(
            between, Blank((self.bins + 1,), named(usual.name)), *TwoResults("range", -1).compute(call, x)
        )
        return *_count(call, x, edges), edges

    def path(self, *arguments: object) -> None:
        return None


@dataclass(unsafe_hash=True)
class Quantiles(Primitive):
    axis = None
    inputs = "counts", "edges", "q"

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        counts, edges, q = inputs
        given = call.convert(counts, INT64), edges, call.convert(q, FLOAT64)
        return call.launch(_native.quantiles, *map(call.dense, given), Blank(tuple(q.shape), FLOAT64))

    def refuses_data(self, *inputs: Array) -> bool:
        return True


@dataclass(unsafe_hash=True)
class Equalize(Primitive):
    axis = None

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (image,) = inputs
        return call.launch(_native.equalize, call.dense(image), Blank(tuple(image.shape), call.dtype(image)))


@dataclass(unsafe_hash=True)
class Cdf(Primitive):
    axis: int
    normalize: bool
    dtype: DType

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (weights,) = inputs
        out = Blank(tuple(weights.shape), self.dtype)
        return call.launch(_native.cdf, call.dense(weights), out, weights.ndim + self.axis, self.normalize)

    def refuses_data(self, *inputs: Array) -> bool:
        return True


def _even_histogram(call: Call, x: Array, bins: int, span: Span) -> Arrays:
    for end in () if span is None else span:
        call.refuse_masked("range", end)
    if call.has_values(x):
        return _count_evenly(call, x, extremes(call, x) if span is None and len(x) != 0 else [], bins, span)
    even_edges(call, call.dtype(x), [], 1 if span is None else bins, span)  # which refuses a bad range
    ends: Array = None if span is None else tuple(np.asarray(end).item() for end in span)
    dtypes = tuple(
        end.dtype.name if isinstance(end, np.generic | np.ndarray) else "" for end in (() if span is None else span)
    )
    return call.apply(EvenHistogram(bins, ends, dtypes), x)


def _weights(call: Call, weights: Array, x: Array) -> Array:
    weights = call.array("weights", weights)
    if weights.shape != x.shape:
        raise ValueError(call.says(f"weights has the shape {tuple(weights.shape)}, but x has {tuple(x.shape)}"))
    return call.flat(weights)


def _sums(call: Call, weights: Array, labels: Array, size: int) -> Array:
    fold = plan(call, weights, "sum", is_scan=False, initial=None)
    return call.apply(GroupFold("sum", "total", -1, fold.dtype, size=size), fold.items, None, labels, None, None)[0]


def _sums_in_bins(call: Call, x: Array, weights: Array, edges: Array, *, are_even: bool) -> Array:
    bins = call.integer("the number of bins", int(edges.shape[0]) - 1, below=_native.most_bins)
    ends = ends_if_even(call.dtype(x), call.to_host(edges)) if are_even and call.has_values(edges) else ()
    return _sums(call, weights, call.apply(BinLabels(*ends), x, edges)[0], bins + 1)[:-1]


@compiled
def histogram(
    x: Array, bins: int | Array = 10, range: tuple[float, float] | None = None, *, weights: Array = None
) -> tuple[Array, Array]:
    """The counts and the edges of `numpy.histogram`. `bins` is a number of even bins over `range`, or their edges.

    Where the dtype of `x` cannot hold even edges or tell them apart, they are float64. With `weights` of the shape of
    `x`, a bin has the sum of its items' weights, as `group_reduce` would give it.

    >>> histogram(np.arange(10), bins=4, range=(0, 10))
    (array([3, 2, 3, 2]), array([ 0. ,  2.5,  5. ,  7.5, 10. ]))
    """
    if weights is None and (counts := _native.try_histogram(x, bins)) is not None:
        return counts, bins
    with begin("histogram", x, bins, weights) as call:
        x = call.array("x", x, "biuf")
        weights = None if weights is None else _weights(call, weights, x)
        x = call.flat(call.flat_in_any_order(x) if weights is None else x)
        if (bins.ndim if call.owns(bins) else np.ndim(bins)) == 0:  # type: ignore[union-attr]
            counts, edges = _even_histogram(call, x, call.integer("bins", bins, 1, _TOO_MANY_BINS), range)
            counts = counts if weights is None else _sums_in_bins(call, x, weights, edges, are_even=True)
            return call.result(counts), call.result(edges)
        edges = call.vector("bins", bins, "biuf")
        if not 2 <= edges.shape[0] <= _TOO_MANY_BINS:
            raise ValueError(call.says(f"bins has {len(edges)} edges, but must have from 2 to {_TOO_MANY_BINS}"))
        if weights is None:
            return call.apply(Histogram(), x, edges)[0], edges
        return _sums_in_bins(call, x, weights, edges, are_even=False), edges


@never_compiled
def bincount(x: Array, minlength: int = 0, *, weights: Array = None) -> Array:
    """How often each integer from 0 up occurs in the vector `x`, in at least `minlength` counts.

    With `weights`, it is their `group_reduce` by `x`, in the dtype of their sum.

    >>> bincount([0, 3, 3], minlength=5)
    array([1, 0, 0, 2, 0])
    >>> bincount([0, 3, 3], weights=[0.5, 1, 2])
    array([0.5, 0. , 0. , 3. ])
    """
    if weights is None and (found := _native.try_bincount(x, minlength)) is not None:
        return found
    with begin("bincount", x, weights) as call:
        x = call.vector("x", x, "biu")
        call.require_values(DEPENDS_ON_DATA, x)
        length = call.integer("minlength", minlength, 0, _TOO_MANY_BINS)
        if len(x) != 0:
            least, greatest = map(int, extremes(call, x))
            call.integer("the least item of x", least, 0)
            length = max(length, call.integer("the greatest item of x", greatest, below=_TOO_MANY_BINS - 1) + 1)
        if weights is not None:
            return _sums(
                call, _weights(call, weights, x), x if call.dtype(x).size >= 4 else call.cast(x, INT32), length
            )
        counts = call.empty((length,), INT64)
        call.run(_native.bincount, x, counts)
        return call.result(counts)


def count_small_integers(call: Call, x: Array) -> Array:
    """As `bincount` of all the items, or None unless that is much faster than a sort."""
    size = math.prod(x.shape)
    if call.dtype(x).kind not in "iu" or size < _MOST_SMALL_INTEGERS:
        return None
    x = call.flat(x)
    least, greatest = map(int, extremes(call, x))
    if least < 0 or greatest >= _MOST_SMALL_INTEGERS:
        return None
    counts = call.empty((greatest + 1,), INT64)
    call.run(_native.bincount, call.dense(x), counts)
    return counts


@compiled
def histogram_quantiles(counts: Array, edges: Array, q: Array) -> Array:
    """The quantiles `q` of a histogram, if each bin's items are spread evenly over it.

    Each is the least point that has that fraction of the items below it.

    >>> histogram_quantiles([1, 3], [0, 10, 40], [0.25, 0.5])
    array([10., 20.])
    """
    if (found := _native.try_quantiles(counts, edges, q)) is not None:
        return found
    with begin("histogram_quantiles", counts, edges, q) as call:
        counts, edges = call.vector("counts", counts, "iu"), call.vector("edges", edges, "biuf")
        return call.result(call.apply(Quantiles(), counts, edges, call.array("q", q, "biuf"))[0])


@compiled
def equalize(image: Array) -> Array:
    """Spreads the levels of a uint8 or uint16 image over the whole range, so that their histogram is about flat.

    >>> equalize(np.array([50, 50, 51, 52], np.uint8))
    array([  0,   0, 128, 255], dtype=uint8)
    """
    if (found := _native.try_equalize(image)) is not None:
        return found
    with begin("equalize", image) as call:
        image = call.array("image", image)
        if call.dtype(image) not in (UINT8, UINT16):
            raise TypeError(call.says(f"image has the dtype {call.dtype(image)}, but must have uint8 or uint16"))
        return call.apply(Equalize(), image)[0]


@compiled
def cdf(weights: Array, *, axis: int | None = None, normalize: bool = True) -> Array:
    """The cumulative distribution of weights: their running sum, divided by its last value if `normalize` is set.

    It never decreases, and is flat at every zero weight. So the first item above a draw from [0, 1) exists, and its
    weight is not zero. Halves give float32. A weight that is negative or not finite is refused, and so is a line of
    zeros.

    >>> cdf([1, 0, 3])
    array([0.25, 0.25, 1.  ])
    """
    if (found := _native.try_cdf(weights, axis, normalize)) is not None:
        return found
    with begin("cdf", weights) as call:
        weights, axis = call.along(call.array("weights", weights, "biuf"), axis)
        given = call.dtype(weights)
        dtype = (given if given.kind == "f" else call.float_dtype()).accumulator
        return call.apply(Cdf(axis - weights.ndim, bool(normalize), dtype), weights)[0]
