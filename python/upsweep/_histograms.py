"""Histograms, and cumulative distributions."""

import math
import sys

import numpy as np

from . import _native
from ._libraries import Call, begin
from ._map_reduce import map_reduce
from ._types import BFLOAT16, BOOL, FLOAT32, FLOAT64, INT64, UINT8, UINT16, Array

_TOO_MANY_BINS = _native.most_bins + 1
_MOST_SMALL_INTEGERS = 1 << 16
_LEAST_ITEMS_TO_GUESS = 1024  # for fewer, to search the edges takes less time than to learn that they are even


def _extremes(call: Call, vector: Array) -> list[float]:
    found = _native.try_two_results(vector, "range", None, False) or map_reduce(call, vector, "range")
    return [extreme.item() for extreme in found]


def _numpy_edges(call: Call, extremes: Array, bins: int, span: tuple[float, float] | None) -> Array:
    """None if their dtype cannot hold them, or tell them apart."""
    try:
        with np.errstate(all="ignore"):
            edges = np.histogram_bin_edges(extremes, bins, span)
    except ValueError as error:
        if "Too many bins" in str(error):
            return None
        raise ValueError(call.says(str(error))) from None
    return edges if np.isfinite(edges).all() else None


def _wide_edges(call: Call, extremes: list[float], bins: int, span: tuple[float, float] | None) -> Array:
    """In float64. If that too is not fine enough, the items' range grows until the edges differ."""
    low, high = map(float, extremes if span is None else span)
    if math.isinf(high - low):
        return np.linspace(low / 4, high / 4, bins + 1) * 4
    edges = _numpy_edges(call, np.empty(0), bins, (low, high))
    if edges is None and (span is None or low == high):
        margin, most = bins * math.ulp(max(-low, high)), sys.float_info.max
        edges = _numpy_edges(call, np.empty(0), bins, (max(low - 2 * margin, -most), min(high + 2 * margin, most)))
    if edges is None:
        raise ValueError(call.says(f"range is {span}, which is too narrow for {bins} bins in float64"))
    return edges


def _even_edges(call: Call, x: Array, bins: int, span: tuple[float, float] | None) -> tuple[Array, float, float]:
    """The edges, and their ends if rounding has left them even enough for the kernel to guess a bin."""
    for end in () if span is None else span:
        call.refuse_masked("range", end)
    extremes = _extremes(call, x) if span is None and len(x) != 0 else []
    stand_in = {BOOL: UINT8, BFLOAT16: FLOAT32}.get(call.dtype(x), call.dtype(x))
    edges = _numpy_edges(call, np.array(extremes, stand_in.name), bins, span)
    if edges is None:
        return call.constant(_wide_edges(call, extremes or [0, 1], bins, span)), 0.0, 0.0
    if len(x) < _LEAST_ITEMS_TO_GUESS:
        return call.constant(edges), 0.0, 0.0
    low, high = float(edges[0]), float(edges[-1])
    allowed = 2 * max(-low, high) * float(np.finfo(stand_in.name if stand_in.kind == "f" else float).eps)
    is_even = np.abs(edges - np.linspace(low, high, bins + 1)).max() <= allowed
    return call.constant(edges), *((low, high) if is_even else (0.0, 0.0))


def _given_edges(call: Call, name: str, edges: Array) -> Array:
    edges = call.vector(name, edges, "biuf")
    if not 2 <= len(edges) <= _TOO_MANY_BINS:
        raise ValueError(call.says(f"{name} has {len(edges)} edges, but must have from 2 to {_TOO_MANY_BINS}"))
    on_host = call.to_host(edges)
    if not (in_order := on_host[1:] >= on_host[:-1]).all():
        raise ValueError(call.says(f"{name}[{in_order.argmin() + 1}] is not at least the edge before it"))
    return edges


def histogram(x: Array, bins: int | Array = 10, range: tuple[float, float] | None = None) -> tuple[Array, Array]:
    """The counts and the edges of `numpy.histogram`. `bins` is a number of even bins over `range`, or their edges.

    Where the dtype of `x` cannot hold even edges or tell them apart, they are float64.

    >>> histogram(np.arange(10), bins=4, range=(0, 10))
    (array([3, 2, 3, 2]), array([ 0. ,  2.5,  5. ,  7.5, 10. ]))
    """
    if (counts := _native.try_histogram(x, bins)) is not None:
        return counts, bins
    with begin("histogram", x, bins) as call:
        x = call.dense(call.flat(call.flat_in_any_order(call.array("x", x, "biuf"))))
        if np.ndim(bins) == 0:
            edges, low, high = _even_edges(call, x, call.integer("bins", bins, 1, _TOO_MANY_BINS), range)
        else:
            edges, low, high = _given_edges(call, "bins", bins), 0.0, 0.0
        counts = call.empty((len(edges) - 1,), INT64)
        call.run(_native.histogram, x, counts, edges, low, high)
        return call.result(counts), call.result(edges)


def bincount(x: Array, minlength: int = 0) -> Array:
    """How often each integer from 0 up occurs in the vector `x`, in at least `minlength` counts.

    >>> bincount([0, 3, 3], minlength=5)
    array([1, 0, 0, 2, 0])
    """
    if (found := _native.try_bincount(x, minlength)) is not None:
        return found
    with begin("bincount", x) as call:
        x = call.vector("x", x, "biu")
        length = call.integer("minlength", minlength, 0, _TOO_MANY_BINS)
        if len(x) != 0:
            least, greatest = map(int, _extremes(call, x))
            call.integer("the least item of x", least, 0)
            length = max(length, call.integer("the greatest item of x", greatest, below=_TOO_MANY_BINS - 1) + 1)
        counts = call.empty((length,), INT64)
        call.run(_native.bincount, x, counts)
        return call.result(counts)


def count_small_integers(call: Call, x: Array) -> Array:
    """As `bincount` of all the items, or None unless that is much faster than a sort."""
    size = math.prod(x.shape)
    if call.dtype(x).kind not in "iu" or size < _MOST_SMALL_INTEGERS:
        return None
    x = call.flat(x)
    least, greatest = map(int, _extremes(call, x))
    if least < 0 or greatest >= _MOST_SMALL_INTEGERS:
        return None
    counts = call.empty((greatest + 1,), INT64)
    call.run(_native.bincount, x, counts)
    return counts


def histogram_quantiles(counts: Array, edges: Array, q: Array) -> Array:
    """For each fraction in `q`, the least point with so much of a histogram below it, if each bin is filled evenly.

    >>> histogram_quantiles([1, 3], [0, 10, 40], [0.25, 0.5])
    array([10., 20.])
    """
    if (found := _native.try_quantiles(counts, edges, q)) is not None:
        return found
    with begin("histogram_quantiles", counts, edges, q) as call:
        counts = call.cast(call.vector("counts", counts, "iu"), INT64)
        edges, q = call.vector("edges", edges, "biuf"), call.dense(call.cast(call.array("q", q, "biuf"), FLOAT64))
        out = call.empty(q.shape, FLOAT64)
        call.run(_native.quantiles, counts, edges, q, out)
        return call.result(out)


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
        out = call.empty(image.shape, call.dtype(image))
        call.run(_native.equalize, call.dense(image), out)
        return out


def cdf(weights: Array, *, axis: int | None = None, normalize: bool = True) -> Array:
    """The running sum of weights, made never to decrease and to be flat at every zero, and divided by its last value.

    So the first item above a draw from [0, 1) exists, and its weight is not zero. Halves give float32. A weight that
    is negative or not finite is refused, and so is a line of zeros.

    >>> cdf([1, 0, 3])
    array([0.25, 0.25, 1.  ])
    """
    if (found := _native.try_cdf(weights, axis, normalize)) is not None:
        return found
    with begin("cdf", weights) as call:
        weights, axis = call.along(call.array("weights", weights, "biuf"), axis)
        given = call.dtype(weights)
        out = call.empty(weights.shape, (given if given.kind == "f" else call.float_dtype()).accumulator)
        call.run(_native.cdf, call.dense(weights), out, axis, bool(normalize))
        return out
