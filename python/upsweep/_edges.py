"""The even edges of a histogram, as NumPy makes them."""

import math
import sys

import numpy as np

from ._libraries import Call
from ._types import BFLOAT16, BOOL, FLOAT32, UINT8, Array, DType

Span = tuple[float, float] | None


def _stand_in(dtype: DType) -> DType:
    return {BOOL: UINT8, BFLOAT16: FLOAT32}.get(dtype, dtype)


def _numpy_edges(call: Call, extremes: Array, bins: int, span: Span) -> Array:
    """None if their dtype cannot hold them, or tell them apart."""
    try:
        with np.errstate(all="ignore"):
            edges = np.histogram_bin_edges(extremes, bins, span)
    except ValueError as error:
        if "Too many bins" in str(error):
            return None
        raise ValueError(call.says(str(error))) from None
    return edges if np.isfinite(edges).all() else None


def _wide_edges(call: Call, extremes: list[float], bins: int, span: Span) -> Array:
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


def even_edges(call: Call, dtype: DType, extremes: list[float], bins: int, span: Span) -> Array:
    """For items of that dtype, whose least and greatest are needed only without a span."""
    edges = _numpy_edges(call, np.array(extremes, _stand_in(dtype).name), bins, span)
    return _wide_edges(call, extremes or [0, 1], bins, span) if edges is None else edges


def ends_if_even(dtype: DType, edges: Array) -> tuple[float, float]:
    """The ends, if rounding has left the edges even enough for the kernel to guess a bin. Otherwise zeros."""
    low, high = float(edges[0]), float(edges[-1])
    rounded = _stand_in(dtype).name if dtype.kind == "f" else "float64"
    if edges.dtype != rounded or math.isinf(high - low):
        return 0.0, 0.0
    allowed = 2 * max(-low, high) * float(np.finfo(rounded).eps)
    return (low, high) if np.abs(edges - np.linspace(low, high, len(edges))).max() <= allowed else (0.0, 0.0)
