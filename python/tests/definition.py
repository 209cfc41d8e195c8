"""The canonical order in plain NumPy, and comparisons bit for bit."""

import numpy as np

OPERATORS = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def prefixes(x, op=np.add, initial=None):
    """P(1) to P(n) along the first axis. The even ones are the prefixes of the pairs, and an odd one adds an item."""
    y = np.array(x)
    if len(x) > 1:
        y[1::2] = prefixes(op(x[:-1:2], x[1::2]), op, initial)
        y[2::2] = op(y[1:-1:2], x[2::2])
    if initial is not None:
        y[:1] = op(np.array(initial, x.dtype), x[:1])
    return y


def scan(x, op="sum", *, axis=0, exclusive=False, reverse=False, initial=None):
    lines = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    y = prefixes(lines, OPERATORS[op], initial)
    if exclusive:
        y = np.concatenate([np.full_like(y[:1], initial), y[:-1]])
    return np.moveaxis(y[:: -1 if reverse else 1], 0, axis)


def recurrence(a, b, initial=None):
    """Along the first axis, of real numbers."""

    def then(earlier, later):
        return np.stack([later[..., 0] * earlier[..., 0], later[..., 0] * earlier[..., 1] + later[..., 1]], -1)

    start = None if initial is None else np.stack(np.broadcast_arrays(1, initial), -1)
    return prefixes(np.stack(np.broadcast_arrays(a, b), -1), then, start)[..., 1]


def noise(shape, dtype=np.float32, seed=0):
    """Floats of mixed sizes, whose sums show their order, or integers of the whole range."""
    rng, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    if kind == "b":
        return np.array(rng.random(shape) < 0.5)
    if kind in "iu":
        return np.array(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    values = rng.standard_normal(shape) * 2.0 ** rng.integers(-4, 2, shape)
    return np.array(values + 1j * rng.standard_normal(shape) if kind == "c" else values, dtype)


def assert_same(found, expected):
    """The same shape, dtype and bits, but for those of a NaN."""
    found, expected = np.asarray(found), np.asarray(expected)
    np.testing.assert_array_equal(found, expected, strict=True)
    if found.dtype.kind in "fc":
        for part in np.real, np.imag:
            signs = [np.signbit(part(x)) | np.isnan(part(x)) for x in (found, expected)]
            np.testing.assert_array_equal(*signs)
