"""Calls that the tests of PyTorch and of JAX share."""

import hashlib

import numpy as np

import upsweep as up
from definition import noise

X, LINE = noise((5, 40)), noise(40)
KEYS = np.abs(LINE * 3).astype(np.int32)
OFFSETS = np.int32([0, 0, 7, 30, 30, 40])


def quantized(x):
    codes = up.quantize(x, bits=4, symmetric=False, group_size=8)
    return *codes, *up.quantize(x), up.dequantize(*codes, bits=4, group_size=8, length=x.shape[-1])


def grouped(x, labels):
    groups = up.Groups(labels, 99)
    sums = up.group_reduce(x, labels, size=99, axis=1), up.histogram(x[0], 3, (-1, 2), weights=x[1])[0]
    return *sums, up.group_reduce(x.T, groups, "max", initial=0), up.group_scan(x, labels, axis=1), groups.order


def segments_of_rows(x, offsets):
    totals = up.segmented_reduce(x, offsets=offsets, axis=1)
    return (
        up.run_length_decode(totals, offsets[1:] - offsets[:-1], axis=1, size=40),
        up.segmented_scan(x.T, keys=x[0] > 0, reverse=True),
        up.segmented_softmax(x.T, offsets),
        up.offsets_to_labels(offsets, size=40),
        up.reduce(x[None], axis=(0, 2), skip_nan=True),
    )


# Every function whose results' shapes do not depend on the data, and its arguments.
STATIC = {
    "scans": (lambda x: (up.cumsum(x), up.cumprod(x, 0), up.cummax(x, 1), up.logcumsumexp(x, -1)), X),
    "options": (
        lambda x: (up.scan(x.T, "min", axis=0, exclusive=True, reverse=True, initial=2), up.scan(x > 0, "xor")),
        X,
    ),
    "initial": (lambda x, h: (up.scan(x, initial=h), up.segmented_scan(x, flags=x > 1, initial=h)), LINE, X[0, 0]),
    "complete": (lambda x: (up.cumulative_sum(x, axis=1, include_initial=True), up.cumulative_prod(x[0])), X),
    "halves": (lambda x, h: (up.cumsum(x, dtype=h.dtype), up.cumsum(h), up.softmax(h)), X, X.astype(np.float16)),
    "reduce": (lambda x: (up.reduce(x), up.reduce(x.T, "max"), up.reduce(x, axis=0, keepdims=True)), X),
    "two": (lambda x: (*up.cummin(x, 1, return_indices=True), *up.aminmax(x), *up.sum_and_squares(x, 1)), X),
    "indices": (lambda x: (up.argmax(x, 0), up.argmin(x)), X),
    "offsets": (lambda x, o: (up.segmented_scan(x, offsets=o), up.segmented_reduce(x, offsets=o)), LINE, OFFSETS),
    "keys": (lambda x, k: (up.segmented_scan(x, "max", keys=k),), LINE, KEYS),
    "groups": (grouped, X, KEYS),
    "rows": (segments_of_rows, X, OFFSETS),
    "recurrence": (lambda a, b: (up.linear_recurrence(a, b, axis=0, initial=b[0]),), np.tanh(LINE), X),
    "packed": (lambda b, o: (up.linear_recurrence(0.9, b, offsets=o, reverse=True, initial=2),), X, OFFSETS),
    "selective": (
        lambda x, a, b: (
            up.selective_scan(x, abs(x), a, b, b),
            *up.selective_scan(x, x, a, a, b, None, x, None, True, True),
        ),
        X[None],
        -abs(X[:, :3]),
        X[None, :3],
    ),
    "softmax": (lambda x: (up.softmax(x, 0), up.log_softmax(x), up.logsumexp(x)), X),
    "sort": (lambda x: (up.sort(x), up.argsort(x, 0), *up.sort_pairs(x, -x, None, descending=True)), X),
    "topk": (lambda x: (*up.topk(x, 3), *up.topk(x, 2, 0, largest=False)), X),
    "searchsorted": (
        lambda t, x: (up.searchsorted(t[0], x), up.searchsorted(t, x, side="right")),
        np.sort(X),
        X[:, :7],
    ),
    "sample": (
        lambda x, u, k: (up.sample(x, u, top_k=k, top_p=0.9), up.sample(x, 0.25, temperature=u, min_p=0.1)),
        X,
        np.float32([0, 0.1, 0.2, 0.3, 0.4]),
        np.int32([1, 5, 9, 40, 99]),
    ),
    "histogram": (lambda x, e: (*up.histogram(x, 7, (-1, 2)), up.histogram(x, e)[0]), X, np.float32([-1, 0, 2])),
    "no-range": (lambda x, k: (*up.histogram(x, 5), *up.histogram(k)), X, KEYS),
    "quantiles": (
        lambda k, e, q: (up.histogram_quantiles(k, e, q),),
        np.int32([1, 3]),
        np.float32([0, 10, 40]),
        np.float32([0.3]),
    ),
    "equalize": (lambda x: (up.equalize(x),), noise((5, 6), np.uint8)),
    "cdf": (lambda x: (up.cdf(abs(x), axis=1),), X),
    "sparse": (lambda x, k: (up.offsets(k), *up.coo_to_csr(k, k, x, 99)), LINE, KEYS),
    "quantize": (quantized, X[:, :39]),
}

DYNAMIC = {
    "compact": lambda x: up.compact(x, x > 0),
    "stable_partition": lambda x: up.stable_partition(x, x > 0),
    "flatnonzero": up.flatnonzero,
    "unique": up.unique,
    "unique_consecutive": up.unique_consecutive,
    "bincount": lambda x: up.bincount(x > 0),
    "pack": lambda x: up.pack(x, up.argsort(x), x > 0),
    "segmented_reduce": lambda x: up.segmented_reduce(x, keys=x),
}


def batch_of(x):
    """Three members, which differ unless they are integers with a meaning of their own."""
    return np.stack([x, x * np.float32(0.5).astype(x.dtype), x * 2] if x.dtype.kind == "f" else [x] * 3)


# A function of these offsets and of arrays of the shapes that follow it.
CUTS = np.int32([0, 0, 3, 4, 4, 7])


def _folds(op):
    return {
        f"scan-{op}": (lambda _, x: up.scan(x, op, axis=0), (7, 2)),
        f"scan-{op}-all": (lambda _, x, h: up.scan(x, op, axis=1, exclusive=True, reverse=True, initial=h), (2, 7), ()),
        f"reduce-{op}": (lambda _, x, h: up.reduce(x, op, axis=0, initial=h) * up.reduce(x, op), (7, 2), ()),
        f"segments-{op}": (lambda o, x: up.segmented_scan(x, op, offsets=o, exclusive=True, initial=0.125), (7,)),
        f"totals-{op}": (lambda o, x, h: up.segmented_reduce(x, op, offsets=o, initial=h), (7,), ()),
    }


DIFFERENTIABLE = {
    **{name: case for op in ("sum", "prod", "max", "logsumexp") for name, case in _folds(op).items()},
    "minima": (lambda _, x: up.cummin(x, 0, return_indices=True)[0] * up.reduce(x, "min", initial=0.01), (7, 2)),
    "flags": (
        lambda _, x, h: up.segmented_scan(x, "prod", flags=x > 0, initial=h) + up.segmented_scan(x, keys=x > 0),
        (7,),
        (),
    ),
    "complete": (
        lambda _, x: up.cumulative_prod(x, axis=0, include_initial=True)
        * up.cumulative_sum(x, axis=0, include_initial=True),
        (7, 2),
    ),
    "two": (lambda _, x: sum(up.aminmax(x, 0)) * sum(up.sum_and_squares(x, 0)), (7, 2)),
    "softmax": (lambda _, x: up.softmax(x, 0), (7, 2)),
    "log_softmax": (lambda _, x: up.log_softmax(x), (2, 7)),
    "logsumexp": (lambda _, x: up.logsumexp(x, 0), (7, 2)),
    "sort": (lambda _, x, y: up.sort(x, 0) * sum(up.sort_pairs(y, x, 0, descending=True)), (7, 2), (7, 2)),
    "topk": (lambda _, x: up.topk(x, 3, 0)[0] * up.topk(x[:3], 1, largest=False)[0], (7, 2)),
    "recurrence": (lambda _, a, b: up.linear_recurrence(a, b), (2, 7), (2, 7)),
    "recurrence-numbers": (lambda _, b: up.linear_recurrence(0.9, b, initial=2), (7,)),
    "recurrence-shared": (lambda _, a, b, h: up.linear_recurrence(a, b, axis=1, initial=h), (3,), (2, 7, 3), (2, 3)),
    "recurrence-outer": (lambda _, a, b, h: up.linear_recurrence(a, b, initial=h, reverse=True), (2, 1), (7,), ()),
    "recurrence-packed": (lambda o, a, b: up.linear_recurrence(a, b, offsets=o, initial=0.5), (7,), (2, 7)),
    "recurrence-all": (
        lambda o, a, b, h: up.linear_recurrence(a, b, axis=0, initial=h, offsets=o, reverse=True),
        (7, 2),
        (7, 2),
        (2,),
    ),
}
COMPLEX = [name for name in DIFFERENTIABLE if name.startswith("recurrence") or {"sum", "prod"} & {*name.split("-")}]


def points(dtype, *shapes):
    """Far enough from ties for finite differences."""
    return [
        noise(shape, dtype, seed + 3) / np.array(2, dtype) if shape else np.array(0.1875, dtype)
        for seed, shape in enumerate(shapes)
    ]


# The cases that are one call. In the others, a framework's own arithmetic takes part.
SINGLE = [
    name
    for name in DIFFERENTIABLE
    if not name.startswith(("reduce", "minima", "flags", "complete", "two", "sort", "topk"))
]

# test_groups.py has more of these, and their digest. The offsets serve as labels.
DIFFERENTIABLE["groups"] = (lambda o, x: up.group_reduce(x, o, size=8), (6, 2))

# Of their gradients and then their tangents in float32, with `weights_like` for the directions.
DIGEST = "0672c37b05f12ade1d9333fb270ddaf52cb86d3b7732881c38373c192d482991"


def digest(arrays):
    return hashlib.sha256(b"".join((np.asarray(x) + np.float32(0)).tobytes() for x in arrays)).hexdigest()


def weights_like(shape):
    return noise(tuple(shape), np.float32, 9)
