"""Scans and reductions against the definition."""

import copy
import hashlib
import itertools
import pickle
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import definition
import upsweep as up
from definition import assert_same, noise
from strategies import FLOATS, INTEGERS, REALS, arrays_and_axes, cuts, native, vectors

flags = st.booleans()
initials = st.sampled_from([None, 3])


@given(arrays_and_axes(FLOATS), st.sampled_from(["sum", "prod", "min", "max"]), flags, flags, initials)
def test_floats_are_in_the_canonical_order(given, op, exclusive, reverse, initial):
    x, axis = given
    how = {"axis": axis, "exclusive": exclusive and initial is not None, "reverse": reverse, "initial": initial}
    with np.errstate(all="ignore"):
        assert_same(up.scan(x, op, **how), definition.scan(native(x), op, **how))


@given(arrays_and_axes(INTEGERS), st.sampled_from(list(definition.OPERATORS)), flags, flags)
def test_integers_wrap_in_the_dtype_asked_for(given, op, exclusive, reverse):
    x, axis = given
    how = {"axis": axis, "exclusive": exclusive, "reverse": reverse, "initial": 3}
    assert_same(up.scan(x, op, dtype=x.dtype.name, **how), definition.scan(native(x), op, **how))


@given(arrays_and_axes(["float16"]))
def test_halves_accumulate_in_float32(given):
    x, axis = given
    assert_same(up.scan(x, axis=axis), definition.scan(x.astype(np.float32), axis=axis).astype(np.float16))


@given(arrays_and_axes(least_extent=1), st.sampled_from(["sum", "prod"]), flags)
def test_a_reduction_is_the_last_value_of_the_scan(given, op, keepdims):
    x, axis = given
    last = up.scan(x, op, axis=axis).take([-1] if keepdims else -1, axis)
    assert_same(up.reduce(x, op, axis=axis, keepdims=keepdims), last)
    assert_same(up.reduce(x, op), up.scan(x, op)[-1])


@pytest.mark.parametrize(("op", "identity"), [("sum", 0), ("prod", 1), ("and", -1), ("or", 0), ("xor", 0)])
def test_an_exclusive_scan_and_an_empty_reduction_start_from_the_identity(op, identity):
    assert up.scan([5, 6], op, exclusive=True).tolist() == [identity, 5]
    assert up.reduce(np.zeros((2, 0), int), op, axis=1).tolist() == [identity] * 2


@pytest.mark.parametrize("op", ["min", "max"])
def test_an_extreme_of_no_items_needs_an_initial(op):
    for call in lambda: up.scan([1], op, exclusive=True), lambda: up.reduce([], op):
        with pytest.raises(ValueError, match="initial"):
            call()


@pytest.mark.parametrize(
    ("dtype", "initial"), [("int64", 0.5), ("uint64", -1), ("int64", 2**63), ("float32", 1e39), ("float64", 1j)]
)
def test_an_initial_that_would_be_changed_is_refused(dtype, initial):
    with pytest.raises(ValueError, match="cannot hold"):
        up.scan(np.ones(2, dtype), initial=initial)


def test_an_operator_must_exist_and_suit_the_dtype():
    with pytest.raises(ValueError, match="op is 'mean', but must be one of 'sum'"):
        up.scan([1], "mean")
    with pytest.raises(TypeError, match="'xor' is not defined for float64"):
        up.reduce([1.0], "xor")


def test_the_reference_digest():
    digest = "f3fa01f4b4db0018e5246e3a6cbcc973e006a5d15db8ba360d784c7a25f2ea66"
    x = (((np.arange(1_000_003) * 2654435761 % 2**32) / 2**32 - 0.25) / 3).astype(np.float32)
    assert hashlib.sha256(up.cumsum(x)).hexdigest() == digest


def test_a_running_sum_does_not_stall():
    assert up.cumsum(np.array([2**24] + [1] * 1000, np.float32))[-1] == 16778216
    assert up.cumsum(np.ones(3000, np.float16))[-1] == 3000


def test_infinities_have_no_stand_in():
    assert up.cummax([-np.inf, -np.inf]).tolist() == [-np.inf] * 2
    assert up.logcumsumexp([-np.inf, -np.inf, 0, 0]).tolist() == pytest.approx([-np.inf, -np.inf, 0, np.log(2)])
    assert up.logcumsumexp([np.inf, np.inf, 3]).tolist() == [np.inf] * 3


@given(arrays_and_axes(FLOATS))
def test_logcumsumexp(given):
    x, axis = given
    exact = np.logaddexp.accumulate(x.astype(float), axis)
    np.testing.assert_allclose(up.logcumsumexp(x, axis), exact, atol=1e-5, rtol=1e-5)


@given(arrays_and_axes(REALS, least_extent=1))
def test_extremes_and_their_indices(given):
    x, axis = given
    x_native, places = native(x), np.indices(x.shape)[axis]
    for ours, ufunc in (up.cummax, np.maximum), (up.cummin, np.minimum):
        running = ufunc.accumulate(x_native, axis)
        values, indices = ours(x, axis, return_indices=True)
        assert_same(ours(x, axis), running)
        assert_same(values, running)
        assert_same(indices, np.maximum.accumulate(np.where(x == running, places, 0), axis))
    for along in axis, None:
        assert_same(up.argmax(x, along), x.argmax(along))
        assert_same(up.argmin(x, along, keepdims=True), x.argmin(along, keepdims=True))
        assert_same(up.aminmax(x, along), (x_native.min(along), x_native.max(along)))


@given(arrays_and_axes(FLOATS, least_extent=1))
def test_sum_and_squares(given):
    x, axis = given
    expected = [definition.scan(native(terms), axis=axis).take(-1, axis) for terms in (x, x * x)]
    assert_same(up.sum_and_squares(x, axis), expected)


@given(vectors(FLOATS), st.data(), flags)
def test_chunks_may_be_cut_anywhere(x, data, exclusive):
    scanner, reducer = up.Scanner(exclusive=exclusive, initial=3), up.Reducer(initial=3)
    parts = []
    for start, end in itertools.pairwise(data.draw(cuts(len(x)))):
        parts.append(scanner.feed(x[start:end]))
        reducer.feed(x[start:end])
    assert_same(np.concatenate(parts), definition.scan(native(x), exclusive=exclusive, initial=3))
    assert scanner.count == reducer.count == len(x)
    assert scanner.total() == reducer.total() == up.reduce(x, initial=3)


def test_a_scanner_survives_a_refused_chunk_and_can_be_copied():
    x, scanner = noise(1000), up.Scanner()
    scanner.feed(x[:333])
    with pytest.raises(TypeError, match="earlier ones to float32"):
        scanner.feed(np.ones(3))
    for twin in copy.copy(scanner), pickle.loads(pickle.dumps(scanner)), scanner:
        assert_same(twin.feed(x[333:]), definition.scan(x)[333:])


def test_empty_chunks_give_the_total_their_dtype():
    reducer = up.Reducer("or", initial=2**60 + 1)
    reducer.feed(np.zeros(0, np.int64))
    assert_same(reducer.total(), np.int64(2**60 + 1))


@pytest.mark.parametrize(("op", "total"), [("sum", np.float64(0)), ("xor", np.int64(0)), ("and", np.int64(-1))])
def test_the_total_of_no_chunks(op, total):
    assert_same(up.Reducer(op).total(), total)


def test_the_identity_of_include_initial_is_not_applied():
    assert np.signbit(up.cumulative_sum([-0.0, 1], include_initial=True)).tolist() == [False, True, False]
    assert up.cumulative_prod([complex(np.inf)], include_initial=True).tolist() == [1, np.inf]


@pytest.mark.parametrize(("size", "releases"), [(2048, False), (2**20, True)])
def test_a_long_call_releases_the_gil(size, releases):
    x, gate, ran = np.zeros(size), threading.Lock(), []
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the other thread runs only if this one lets go
    try:
        with gate:
            other.start()
        assert any(up.cumsum(x, out=x) is x and ran for _ in range(2000)) == releases
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_change_no_bit():
    x = noise(2**20 + 3)
    expected = definition.scan(x)
    try:
        for threads in 1, 2, 64:
            up.set_num_threads(threads)
            assert 1 <= up.get_num_threads() <= threads
            with ThreadPoolExecutor(4) as callers:
                for y in callers.map(up.cumsum, [x] * 4):
                    assert_same(y, expected)
    finally:
        up.set_num_threads(None)
    with pytest.raises(ValueError, match="n is 0"):
        up.set_num_threads(0)


def test_the_type_of_op_names_the_library_s_operators():
    assert typing.get_args(up._types.Operator) == tuple(up._native.operators)


@pytest.mark.parametrize("op", up._native.operators)
@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "f2", "f8", "c8"])
def test_an_operator_takes_the_kinds_in_its_row(op, dtype):
    x = np.ones(3, dtype)
    if x.dtype.kind in up._native.operators[op][0]:
        assert_same(up.reduce(x, op, dtype=dtype), up.scan(x, op, dtype=dtype)[-1])
    else:
        with pytest.raises(TypeError, match="is not defined for"):
            up.scan(x, op, dtype=dtype)
