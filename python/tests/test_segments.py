"""Segments and recurrences against the definition."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import definition
import upsweep as up
from definition import assert_same, noise
from strategies import FLOATS, arrays_and_axes, cuts, native, vectors


@given(vectors(FLOATS), st.data(), st.sampled_from(["sum", "max"]), st.booleans())
def test_a_segment_gets_the_bits_that_it_would_get_alone(x, data, op, exclusive):
    offsets = data.draw(cuts(len(x)))
    pieces = np.split(native(x), offsets[1:-1])
    scans = np.concatenate([definition.scan(piece, op, exclusive=exclusive, initial=0.5) for piece in pieces])
    totals = np.array([definition.scan(p, op, initial=0.5)[-1] if len(p) else 0.5 for p in pieces], scans.dtype)
    keys = np.repeat(np.arange(len(pieces)), np.diff(offsets))
    for marks in {"offsets": offsets}, {"keys": keys}, {"flags": np.diff(keys, prepend=0) != 0}:
        kept = slice(None) if "offsets" in marks else np.diff(offsets) != 0
        assert_same(up.segmented_scan(x, op, exclusive=exclusive, initial=0.5, **marks), scans)
        assert_same(up.segmented_reduce(x, op, initial=0.5, **marks), totals[kept])


@pytest.mark.parametrize("function", [up.segmented_scan, up.segmented_reduce])
@pytest.mark.parametrize(
    ("marks", "error", "words"),
    [
        ({}, TypeError, "exactly one"),
        ({"flags": [1, 0, 0], "keys": [1, 1, 1]}, TypeError, "flags and keys"),
        ({"flags": [1, 0]}, ValueError, "flags has 2 items"),
        ({"offsets": []}, ValueError, "offsets is empty"),
        ({"offsets": [0.0, 3.0]}, TypeError, "integers"),
        ({"offsets": [1, 3]}, ValueError, "from 1 to 3"),
        ({"offsets": [0, 4]}, ValueError, "from 0 to 4"),
        ({"offsets": [0, 2, 1, 3]}, ValueError, "offsets"),
    ],
)
def test_bad_marks_are_refused(function, marks, error, words):
    with pytest.raises(error, match=words):
        function([5, 6, 7], **marks)


def test_the_minimum_of_an_empty_segment_needs_an_initial():
    with pytest.raises(ValueError, match="empty"):
        up.segmented_reduce([5, 6, 7], "min", offsets=[0, 0, 3])


@given(arrays_and_axes(FLOATS), st.sampled_from(["none", "number", "array"]), st.booleans(), st.booleans(), st.data())
def test_a_recurrence_is_in_the_canonical_order(given, start, shares_a, reverse, data):
    b, axis = given
    a = np.tanh(noise(b.shape[-1:] if shares_a else b.shape, b.dtype.name, seed=1))
    lines = [np.moveaxis(native(x), axis, 0) for x in np.broadcast_arrays(a, b)]
    initial = {"none": None, "number": 0.5, "array": noise(lines[1].shape[1:], a.dtype, seed=2)}[start]
    offsets = data.draw(st.none() | cuts(b.shape[axis]))
    step = -1 if reverse else 1
    pieces = [
        definition.recurrence(*(x[first:end][::step] for x in lines), initial)[::step]
        for first, end in itertools.pairwise(offsets or [0, b.shape[axis]])
    ]
    found = up.linear_recurrence(a, b, axis=axis, initial=initial, reverse=reverse, offsets=offsets)
    assert_same(found, np.moveaxis(np.concatenate(pieces), 0, axis))


def test_one_sequence_does_not_leak_into_the_next():
    assert up.linear_recurrence(1, [1, np.inf, 2, 3], offsets=[0, 2, 4]).tolist() == [1, np.inf, 2, 5]


@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        (0.5, np.float16([2, 2]), "float16"),
        (np.float32([0.5]), np.float16([2, 2]), "float32"),
        (0.5, [2, 2], "float64"),
        (0.5 + 0j, np.float32([2, 2]), "complex64"),
    ],
)
def test_a_recurrence_promotes_as_numpy_does(a, b, dtype):
    assert_same(up.linear_recurrence(a, b), np.array([2, 3], dtype))


def test_shapes_that_do_not_broadcast_are_refused():
    with pytest.raises(ValueError, match=r"a has the shape \(2,\) and b \(3,\)"):
        up.linear_recurrence([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match=r"initial has the shape \(3,\)"):
        up.linear_recurrence(1, np.ones((2, 3)), initial=np.ones(3))
