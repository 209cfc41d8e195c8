"""Seeded shapes that are large enough for each of the CPU's ways to cut an array, against the definition."""

import numpy as np
import pytest

import definition
import upsweep as up
from definition import assert_same, noise

DTYPES = "bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "float16", "float32", "float64"


def draw(seed, dtypes):
    """An array of up to 2^19 items whose dimensions split that at random, in any layout, and one of its axes."""
    rng = np.random.default_rng(seed)
    bits = rng.dirichlet(np.ones(rng.integers(1, 5)) * 0.7) * rng.uniform(8, 19)
    shape = np.maximum(np.round(2**bits), 1).astype(int)
    steps = rng.choice([1, 2, -1], len(shape), p=[0.8, 0.1, 0.1])
    x = noise(shape * np.abs(steps), dtypes[seed % len(dtypes)], seed)[tuple(slice(None, None, s) for s in steps)]
    return x.transpose(rng.permutation(x.ndim)) if rng.random() < 0.3 else x, int(rng.integers(x.ndim)), rng


def accumulators(x, op):
    return x.astype(np.float32) if x.dtype == np.float16 else x.astype(x.sum().dtype) if op == "sum" else x


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("seed", range(100))
def test_scans_and_reductions(seed):
    x, axis, rng = draw(seed, DTYPES)
    op = rng.choice(["sum", "sum", "min", "max"] + ([] if x.dtype.kind == "f" else ["or", "and", "xor"])).item()
    initial = 1 if rng.random() < 0.3 else None
    found = up.scan(x, op, axis=axis, initial=initial)
    expected = definition.scan(accumulators(x, op), op, axis=axis, initial=initial).astype(found.dtype)
    assert_same(found, expected)
    assert_same(up.reduce(x, op, axis=axis, initial=initial), expected.take(-1, axis))
    for ours, numpys in (
        (up.argmin, np.argmin),
        (up.argmax, np.argmax),
        (up.aminmax, lambda *a: (np.min(*a), np.max(*a))),
    ):
        assert_same(ours(x, axis), numpys(x, axis))


@pytest.mark.parametrize("seed", range(40))
def test_recurrences(seed):
    b, axis, rng = draw(seed, ("float32", "float64"))
    a = np.tanh(9 * noise([extent if rng.random() < 0.7 else 1 for extent in b.shape], b.dtype, seed + 1))
    step = -1 if rng.random() < 0.3 else 1
    lines = [np.moveaxis(x, axis, 0)[::step] for x in np.broadcast_arrays(a, b)]
    initial = noise(lines[1].shape[1:], b.dtype) if rng.random() < 0.4 else None
    found = up.linear_recurrence(a, b, axis=axis, initial=initial, reverse=step < 0)
    assert_same(found, np.moveaxis(definition.recurrence(*lines, initial)[::step], 0, axis))


@pytest.mark.parametrize("seed", range(40))
def test_sorts_keep_the_order_of_zeros_and_nans(seed):
    x, axis, _ = draw(seed, DTYPES)
    if x.dtype.kind == "f":
        x = np.where(np.abs(x) > 4, np.copysign(np.nan, x), np.where(np.abs(x) < 0.01, x * 0, x)).astype(x.dtype)
    expected = np.take_along_axis(x, np.argsort(x, axis, stable=True), axis)
    assert up.sort(x, axis).tobytes() == expected.tobytes()
