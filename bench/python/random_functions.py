"""Each function of the package, beside what a user of PyTorch or of NumPy would write for it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from random_cases import ITEM_BYTES

import upsweep

Array = Any  # of either library
Arguments = tuple[Any, ...]


class Function(NamedTuple):
    """The three calls take the same arguments, which are made of a case's tensor and its axis."""

    ours: Callable[..., Any]
    torch: Callable[..., Any] | None
    numpy: Callable[..., Any] | None
    dtypes: Sequence[str] = tuple(ITEM_BYTES)
    arguments: Callable[[Array, int], Arguments] = lambda x, axis: (x, axis)
    needs_weights: bool = False
    takes_a_vector: bool = False


def random_values(count: int, dtype: str, device: str, *, of_weights: bool) -> Array:
    kind = getattr(torch, dtype)
    if kind.is_floating_point:
        values = torch.empty(count, dtype=kind, device=device)
        return values.uniform_(0.5, 1.5) if of_weights else values.normal_()
    return torch.randint(2 if dtype == "bool" else 256, (count,), dtype=kind, device=device)


# Arguments.


def _alone(x: Array, _: int) -> Arguments:
    return (x,)


def _with_mask(x: Array, _: int) -> Arguments:
    return x, torch.randint(2, x.shape, dtype=torch.bool)


def _with_offsets(x: Array, _: int) -> Arguments:
    """Of segments of 16 items on average. None is empty, which NumPy's reduceat would get wrong."""
    cuts = torch.nonzero(torch.rand(len(x) - 1) < 1 / 16)[:, 0] + 1
    return x, torch.cat([torch.tensor([0]), cuts, torch.tensor([len(x)])])


def _with_pieces(x: Array, axis: int) -> Arguments:
    offsets = _with_offsets(x, axis)[1]
    order = torch.randperm(len(offsets) - 1)
    return x, offsets[order], offsets.diff()[order]


def _entries(x: Array, _: int) -> Arguments:
    rows = len(x) // 16 + 1
    return torch.randint(rows, x.shape), torch.randint(rows, x.shape), x, rows


def _histogram(x: Array, _: int) -> Arguments:
    return x + 1, torch.linspace(0, 1, len(x) + 1, dtype=torch.float64), torch.rand(9, dtype=torch.float64)


# What the peers have no one function for.


def _torch_cdf(weights: Array, axis: int) -> Array:
    sums = weights.cumsum(axis)
    return sums / sums.narrow(axis, -1, 1)


def _numpy_cdf(weights: Array, axis: int) -> Array:
    sums = weights.cumsum(axis)
    return sums / sums.take([-1], axis)


def _sum_and_squares(x: Array, axis: int) -> Array:
    return x.sum(axis), (x * x).sum(axis)


def _softmax(x: Array, axis: int) -> Array:
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def _logsumexp(x: Array, axis: int) -> Array:
    peak = x.max(axis, keepdims=True)
    return peak + np.log(np.exp(x - peak).sum(axis, keepdims=True))


def _torch_sort_pairs(keys: Array, values: Array, axis: int) -> Array:
    ordered, order = torch.sort(keys, dim=axis, stable=True)
    return ordered, values.gather(axis, order)


def _numpy_sort_pairs(keys: Array, values: Array, axis: int) -> Array:
    order = keys.argsort(axis, stable=True)
    return np.take_along_axis(keys, order, axis), np.take_along_axis(values, order, axis)


def _segmented_cumsum(x: Array, offsets: Array) -> Array:
    sums = x.cumsum()
    return sums - np.repeat(sums[offsets[:-1]] - x[offsets[:-1]], np.diff(offsets))


def _quantiles(counts: Array, edges: Array, q: Array) -> Array:
    below = np.cumulative_sum(counts, include_initial=True)
    return np.interp(q * below[-1], below, edges)


def _equalize(image: Array) -> Array:
    at_most = np.bincount(image.ravel(), minlength=256).cumsum()
    darkest = at_most[image.min()]
    return ((at_most - darkest) * 255 // max(image.size - darkest, 1)).astype(np.uint8)[image]


def _pack(x: Array, starts: Array, sizes: Array) -> Array:
    offsets = np.cumulative_sum(sizes, include_initial=True)
    return x[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])], offsets


def _coo_to_csr(rows: Array, cols: Array, values: Array, n_rows: int) -> Array:
    order = rows.argsort(stable=True)
    return np.cumulative_sum(np.bincount(rows, minlength=n_rows), include_initial=True), cols[order], values[order]


def _quantize(xp: Any) -> Callable[[Array], Array]:
    def quantize(x: Array) -> Array:
        scale = xp.amax(abs(x), axis=-1, keepdims=True) / 127
        return xp.asarray((x / scale).round(), dtype=xp.int8), scale

    return quantize


def _dequantize(q: Array, scale: Array) -> Array:
    return q * scale


def _reduction(op: Any) -> Callable[[Array, int], Array]:
    return lambda x, axis: upsweep.reduce(x, op, axis=axis)


_NUMBERS = [dtype for dtype in ITEM_BYTES if dtype != "bool"]  # PyTorch has no argmax of bools
_LOGITS = ["float32", "bfloat16"]
_FLOATS = ["float32", "float64"]
_COUNTS = ["int32", "int64"]
_BITS = ["bool", "uint8", *_COUNTS]
_WIDE = [*_FLOATS, *_COUNTS]

ALONG_AN_AXIS = {
    "cumsum": Function(upsweep.cumsum, torch.cumsum, np.cumsum),
    "cumprod": Function(upsweep.cumprod, torch.cumprod, np.cumprod),
    "cummin": Function(upsweep.cummin, torch.cummin, np.minimum.accumulate),
    "cummax": Function(upsweep.cummax, torch.cummax, np.maximum.accumulate),
    "sum": Function(_reduction("sum"), torch.sum, np.sum),
    "prod": Function(_reduction("prod"), torch.prod, np.prod),
    "min": Function(_reduction("min"), torch.amin, np.min),
    "max": Function(_reduction("max"), torch.amax, np.max),
    "argmin": Function(upsweep.argmin, torch.argmin, np.argmin, _NUMBERS),
    "argmax": Function(upsweep.argmax, torch.argmax, np.argmax, _NUMBERS),
    "aminmax": Function(
        upsweep.aminmax, lambda x, axis: torch.aminmax(x, dim=axis), lambda x, axis: (x.min(axis), x.max(axis))
    ),
    "softmax": Function(upsweep.softmax, torch.softmax, _softmax, _LOGITS),
    "log_softmax": Function(upsweep.log_softmax, torch.log_softmax, lambda x, axis: x - _logsumexp(x, axis), _LOGITS),
    "logsumexp": Function(upsweep.logsumexp, torch.logsumexp, _logsumexp, _LOGITS),
    "cdf": Function(lambda x, axis: upsweep.cdf(x, axis=axis), _torch_cdf, _numpy_cdf, _FLOATS, needs_weights=True),
}
"""Those that the GPU runs too."""

FUNCTIONS = ALONG_AN_AXIS | {
    "or": Function(_reduction("or"), None, np.bitwise_or.reduce, _BITS),
    "and": Function(_reduction("and"), None, np.bitwise_and.reduce, _BITS),
    "xor": Function(_reduction("xor"), None, np.bitwise_xor.reduce, _BITS),
    "flat_max": Function(lambda x: upsweep.reduce(x, "max"), torch.max, np.max, arguments=_alone),
    "flat_argmax": Function(upsweep.argmax, torch.argmax, np.argmax, _NUMBERS, _alone),
    "reversed_scan": Function(
        lambda x, axis: upsweep.scan(x, axis=axis, reverse=True),
        lambda x, axis: x.flip(axis).cumsum(axis).flip(axis),
        lambda x, axis: np.flip(np.flip(x, axis).cumsum(axis), axis),
    ),
    "cumulative_sum": Function(
        lambda x, axis: upsweep.cumulative_sum(x, axis=axis, include_initial=True),
        None,
        lambda x, axis: np.cumulative_sum(x, axis=axis, include_initial=True),
        _WIDE,
    ),
    "cumulative_prod": Function(
        lambda x, axis: upsweep.cumulative_prod(x, axis=axis),
        torch.cumprod,
        lambda x, axis: np.cumulative_prod(x, axis=axis),
    ),
    "logcumsumexp": Function(upsweep.logcumsumexp, torch.logcumsumexp, np.logaddexp.accumulate, _LOGITS),
    "sum_and_squares": Function(upsweep.sum_and_squares, _sum_and_squares, _sum_and_squares, _WIDE),
    "linear_recurrence": Function(
        lambda a, b, axis: upsweep.linear_recurrence(a, b, axis=axis),
        None,
        None,
        [*_FLOATS, "bfloat16"],
        lambda x, axis: (torch.rand_like(x), x, axis),
    ),
    "segmented_scan": Function(
        lambda x, offsets: upsweep.segmented_scan(x, offsets=offsets),
        None,
        _segmented_cumsum,
        _WIDE,
        _with_offsets,
        takes_a_vector=True,
    ),
    "segmented_reduce": Function(
        lambda x, offsets: upsweep.segmented_reduce(x, offsets=offsets),
        None,
        lambda x, offsets: np.add.reduceat(x, offsets[:-1]),
        _WIDE,
        _with_offsets,
        takes_a_vector=True,
    ),
    "sort": Function(upsweep.sort, torch.sort, np.sort, _NUMBERS),
    "argsort": Function(
        upsweep.argsort,
        lambda x, axis: torch.argsort(x, dim=axis, stable=True),
        lambda x, axis: np.argsort(x, axis, stable=True),
        _NUMBERS,
    ),
    "sort_pairs": Function(
        upsweep.sort_pairs, _torch_sort_pairs, _numpy_sort_pairs, _NUMBERS, lambda x, axis: (x, x.clone(), axis)
    ),
    "unique": Function(upsweep.unique, torch.unique, np.unique, _NUMBERS, _alone),
    "unique_consecutive": Function(
        upsweep.unique_consecutive,
        torch.unique_consecutive,
        lambda x: x[np.concatenate([[True], x[1:] != x[:-1]])],
        arguments=_alone,
        takes_a_vector=True,
    ),
    "compact": Function(upsweep.compact, torch.masked_select, lambda x, mask: x[mask], arguments=_with_mask),
    "stable_partition": Function(
        upsweep.stable_partition,
        lambda x, mask: torch.cat([x[mask], x[~mask]]),
        lambda x, mask: np.concatenate([x[mask], x[~mask]]),
        arguments=_with_mask,
    ),
    "flatnonzero": Function(upsweep.flatnonzero, lambda x: x.flatten().nonzero(), np.flatnonzero, ["bool"], _alone),
    "histogram": Function(upsweep.histogram, torch.histogram, np.histogram, _FLOATS, lambda x, _: (x, 100)),
    "bincount": Function(
        upsweep.bincount, torch.bincount, np.bincount, ["uint8", *_COUNTS], _alone, takes_a_vector=True
    ),
    "histogram_quantiles": Function(
        upsweep.histogram_quantiles, None, _quantiles, ["int64"], _histogram, takes_a_vector=True
    ),
    "equalize": Function(upsweep.equalize, None, _equalize, ["uint8"], _alone),
    "offsets": Function(
        upsweep.offsets,
        None,
        lambda sizes: np.cumulative_sum(sizes, include_initial=True),
        _COUNTS,
        _alone,
        takes_a_vector=True,
    ),
    "pack": Function(upsweep.pack, None, _pack, _WIDE, _with_pieces, takes_a_vector=True),
    "coo_to_csr": Function(upsweep.coo_to_csr, None, _coo_to_csr, _FLOATS, _entries, takes_a_vector=True),
    "quantize": Function(upsweep.quantize, _quantize(torch), _quantize(np), _LOGITS, _alone),
    "dequantize": Function(
        upsweep.dequantize, _dequantize, _dequantize, ["float32"], lambda x, _: upsweep.quantize(x)[:2]
    ),
}
