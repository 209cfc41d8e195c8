"""What is built on scans, against NumPy and SciPy."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import definition
import upsweep as up
from definition import assert_same, noise
from strategies import FLOATS, INTEGERS, REALS, arrays, arrays_and_axes, native, vectors


@given(arrays(least_dims=1), st.data())
def test_compaction(x, data):
    mask = noise(x.shape[: data.draw(st.integers(1, x.ndim))], bool)
    kept, others = native(x[mask]), native(x[~mask])
    assert_same(up.compact(x, mask), kept)
    both, count = up.stable_partition(x, mask)
    assert_same(both, np.concatenate([kept, others]))
    assert count == len(kept)
    assert_same(up.flatnonzero(mask), np.flatnonzero(mask))


@given(arrays(REALS))
def test_unique(x):
    x = native(x) if x.dtype.kind in "biu" else np.where(x < -1, np.nan, np.abs(x).round()).astype(x.dtype.name)
    for found, expected in zip(up.unique(x, return_counts=True), np.unique(x, return_counts=True), strict=True):
        assert_same(found, expected)
    values, counts = up.unique_consecutive(x, return_counts=True)
    assert_same(np.repeat(values, counts), x.ravel())
    assert (values[1:] != values[:-1]).all()


@pytest.mark.parametrize(
    ("dtype", "least", "end"), [("int32", 0, 1000), ("uint8", 3, 200), ("int32", -1, 9), ("uint32", 65000, 65537)]
)
def test_unique_of_many_small_integers(library, dtype, least, end):
    x = np.random.default_rng(0).integers(least, end, (300, 301)).astype(dtype)
    x[x % 7 == 5] = least
    for found, expected in zip(
        up.unique(library.put(x), return_counts=True), np.unique(x, return_counts=True), strict=True
    ):
        assert library.get(found).tolist() == expected.tolist()
    assert_same(library.get(up.unique(library.put(x.repeat(2))[::2])), np.unique(x))


@given(arrays_and_axes(REALS), st.booleans())
def test_sorts_are_stable(given, flattens):
    x, axis = given[0], None if flattens else given[1]
    order = np.argsort(x, axis, stable=True)
    assert_same(up.argsort(x, axis), order)
    assert_same(up.sort(x, axis), np.take_along_axis(native(x), order, axis))
    values = noise(x.shape, "complex128")
    assert_same(up.sort_pairs(x, values, axis)[1], np.take_along_axis(values, order, axis))
    lines, axis = (x.ravel(), 0) if flattens else (x, axis)
    backwards = np.flip(np.argsort(np.flip(lines, axis), axis, stable=True), axis)
    assert_same(up.argsort(lines, axis, descending=True), lines.shape[axis] - 1 - backwards)


@pytest.mark.parametrize("padding", [0, 5000])
def test_nans_sort_last_at_any_size(padding):
    order = up.argsort([2, -np.nan, -np.inf, np.nan, 1] + [0] * padding)
    assert order[order < 5].tolist() == [2, 4, 0, 1, 3]


@given(
    arrays([*INTEGERS, *FLOATS]),
    st.integers(1, 300) | st.sampled_from([[-1, 0, 0, 0.5, 100], [-np.inf, 3, np.inf], [0, 7]]),
    st.sampled_from([None, (-1, 1), (0.1, 100.3), (2, 2)]),
)
def test_histogram(x, bins, span):
    try:
        counts, edges = np.histogram(native(x), bins, span)
    except ValueError:
        counts, edges = np.histogram(native(x).astype(float), bins, span)
    found = up.histogram(x, bins, span)
    assert_same(found[0], counts)
    assert_same(found[1], edges)


@given(vectors(["bool", "uint8", "uint16"]), st.integers(0, 300))
def test_bincount(x, minlength):
    assert_same(up.bincount(x, minlength), np.bincount(native(x), minlength=minlength))


@given(arrays(["uint8", "uint16"], least_dims=2, least_extent=2))
def test_equalize(image):
    below = np.bincount(native(image).ravel()).cumsum()
    darkest, top = below[image.min()], np.iinfo(image.dtype).max
    levels = (2 * top * (below - darkest) + image.size - darkest) // max(2 * (image.size - darkest), 1)
    assert_same(up.equalize(image), native(image) if darkest == image.size else levels[image].astype(image.dtype.name))


def test_histogram_quantiles():
    counts, edges, q = np.arange(1, 9), np.arange(9) ** 2, np.linspace(0, 1, 12).reshape(3, 4)
    expected = np.interp(q * counts.sum(), np.cumulative_sum(counts, include_initial=True), edges)
    np.testing.assert_allclose(up.histogram_quantiles(counts, edges, q), expected)


@given(arrays_and_axes(FLOATS, least_extent=1))
def test_cdf(given):
    x, axis = given
    weights = np.maximum(x, 0)
    np.moveaxis(weights, axis, 0)[0] = 1
    sums = np.maximum.accumulate(np.where(weights > 0, definition.scan(weights, axis=axis), 0), axis)
    assert_same(up.cdf(weights, axis=axis, normalize=False), sums)
    assert_same(up.cdf(weights, axis=axis), sums / sums.take([-1], axis))


def test_offsets_that_pass_32_bits():
    sizes = np.array([2**30, 2**30, 0, 5], np.int32)
    assert_same(up.offsets(sizes), [0, 2**30, 2**31, 2**31, 2**31 + 5])
    with pytest.raises(ValueError, match="fit"):
        up.offsets(sizes, dtype=np.int32)


@given(vectors(), st.data())
def test_pack(x, data):
    spans = [sorted(span) for span in data.draw(st.lists(st.tuples(*[st.integers(0, len(x))] * 2), max_size=9))]
    sizes = [end - start for start, end in spans]
    packed, offsets = up.pack(x, [start for start, _ in spans], sizes)
    assert_same(packed, np.concatenate([native(x)[:0], *(native(x)[start:end] for start, end in spans)]))
    assert offsets.tolist() == [0, *np.cumsum(sizes)]


@given(st.integers(1, 60), st.integers(1, 60), st.sampled_from(["int32", "int64"]))
def test_coo_to_csr(n_rows, n_cols, index):
    rng = np.random.default_rng(n_rows)
    rows, cols = (rng.integers(0, n, 5 * n_cols, index) for n in (n_rows, n_cols))
    values = rng.integers(1, 99, len(rows))
    indptr, indices, data = up.coo_to_csr(rows, cols, values, n_rows)
    assert_same(data, values[np.argsort(rows, stable=True)])
    expected = scipy.sparse.coo_array((values, (rows, cols)), (n_rows, n_cols))
    assert_same(scipy.sparse.csr_array((data, indices, indptr), expected.shape).toarray(), expected.toarray())


@given(arrays_and_axes(FLOATS, least_extent=1), st.booleans())
def test_softmax(given, flattens):
    x, axis = given[0], None if flattens else given[1]
    for name in "softmax", "log_softmax", "logsumexp":
        found, expected = getattr(up, name)(x, axis), getattr(scipy.special, name)(x.astype(float), axis)
        assert (found.dtype.name, found.shape) == (x.dtype.name, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-6)


@given(arrays(["float32"], least_dims=1, least_extent=1), st.sampled_from([4, 8]), st.booleans(), st.booleans())
def test_quantisation_comes_back_within_half_a_step(x, bits, symmetric, in_groups):
    how, length = {"bits": bits, "group_size": 4 if in_groups else None}, x.shape[-1]
    q, scale, zero_point = up.quantize(x, symmetric=symmetric, **how)
    steps, zeros = (np.repeat(y, 4 if in_groups else length, -1)[..., :length] for y in (scale, zero_point))
    back = up.dequantize(q, scale, zero_point, length=length, **how)
    assert (np.abs(back - x) <= 0.5001 * steps).all()
    if bits == 8:
        assert_same(back, (q - zeros).astype(np.float32) * steps)
    if symmetric and not in_groups:
        assert_same(scale, np.abs(x).max(-1, keepdims=True) / (2 ** (bits - 1) - 1))


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (up.compact, ([1, 2], [True]), r"mask has the shape \(1,\)"),
        (up.sort_pairs, ([1, 2], [1]), r"values has the shape \(1,\)"),
        (up.histogram, ([1.0, np.nan],), "not finite"),
        (up.histogram, ([1], 0), "bins is 0"),
        (up.histogram, ([1], 2**31), "bins is 2147483648"),
        (up.coo_to_csr, ([0], [0], [1.0], 2**31), "n_rows is 2147483648"),
        (up.set_num_threads, (2**31,), "n is 2147483648"),
        (up.histogram, ([1], [0, 2, 1]), r"bins\[2\]"),
        (up.bincount, ([1, -1],), "is -1"),
        (up.bincount, ([2**40],), "is 1099511627776"),
        (up.cdf, ([1, -1],), "negative"),
        (up.cdf, ([0, 0],), "zero"),
        (up.offsets, ([1, -1],), "negative"),
        (up.pack, ([1, 2], [1], [2]), "outside"),
        (up.coo_to_csr, ([3], [0], [1.0], 3), "outside"),
        (up.quantize, ([np.inf],), "infinity"),
    ],
)
def test_bad_data_is_named(function, arguments, words):
    with pytest.raises(ValueError, match=f"upsweep.{function.__name__}: .*{words}"):
        function(*arguments)


@pytest.mark.parametrize(
    ("x", "span", "counts"),
    [
        (np.float16([-40000, 1, 40000]), None, [1, 0, 1, 1]),
        (np.float16([1, 60000]), (0, 80000), [1, 0, 0, 1]),
        (np.float32([2e6] * 3), None, [0] * 5 + [3] + [0] * 4),
        (np.float32([-3e38, 1, 3e38]), None, [1, 0, 1, 1]),
        (np.float64([-1e308, 1, 1e308]), None, [1, 0, 1, 1]),
        (np.float64([1e17] * 3), None, [0, 3, 0]),
        (np.int64([2**62, 2**62 + 1]), None, [0, 2, 0]),
    ],
)
def test_a_histogram_whose_edges_do_not_fit_the_dtype(x, span, counts):
    found, edges = up.histogram(x, len(counts), span)
    assert found.tolist() == counts
    assert edges.dtype == np.float64 and (edges[1:] > edges[:-1]).all()


def test_a_given_range_is_never_widened():
    with pytest.raises(ValueError, match="too narrow for 10 bins"):
        up.histogram([1.0], 10, (1, 1 + 2**-52))


@pytest.mark.parametrize("order", "CF")
def test_rows_are_selected_with_no_flag_for_each_item(order):
    x, mask = np.asarray(definition.noise((4096, 512), np.uint8), order=order), np.arange(4096) == 7
    tracemalloc.start()
    kept = up.compact(x, mask)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_same(kept, x[mask])
    assert peak < x.size / 16
    parted, count = up.stable_partition(x, mask)
    assert_same(parted, np.concatenate([x[mask], x[~mask]]))
    assert count == 1 and parted.flags.c_contiguous
