"""The four functions that can replace NumPy's, and the arrays that NumPy's users have."""

import itertools
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import definition
import upsweep as up
from definition import assert_same, noise
from strategies import LAYOUTS, NUMBERS, arrays

NAMES = ["cumsum", "cumprod", "cumulative_sum", "cumulative_prod"]


def outcome(library, name, *arguments, **options):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return getattr(library, name)(*arguments, **options)
        except Exception as error:
            return error


def assert_alike(name, *arguments, make_out=lambda: None, **options):
    outs = make_out(), make_out()
    ours, theirs = (outcome(xp, name, *arguments, out=out, **options) for xp, out in zip((up, np), outs, strict=True))
    assert type(ours) is type(theirs), (ours, theirs)
    if not isinstance(theirs, Exception):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert outs[0] is None or ours is outs[0]


def exact(x):
    """Turns the items into -1, 0 and 1, on which every order agrees."""
    if x.flags.writeable and x.dtype.kind in "fc":
        x[...] = np.sign(x.real) * (np.abs(x) > 0.01)
    return x


@given(
    st.sampled_from(NAMES),
    arrays().map(exact).filter(lambda x: x.flags.writeable or x.dtype.kind in "biu"),
    st.none() | st.integers(-4, 3),
    st.booleans(),
)
def test_any_array_and_axis(name, x, axis, include_initial):
    assert_alike(name, x, axis=axis, **({"include_initial": include_initial} if "_" in name else {}))


@pytest.mark.parametrize("name", NAMES)
def test_every_pair_of_dtypes(name):
    for given_type, other in itertools.product(NUMBERS, repeat=2):
        x = np.array([1.5, 2.5, 3, 0, 1]).astype(given_type)
        assert_alike(name, x, dtype=other)
        assert_alike(name, x, make_out=lambda other=other: np.zeros(5, other))
        assert_alike(name, x, dtype="int32", make_out=lambda other=other: np.zeros(5, other))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("x", [3, 2.5, True, [], [[]], [[1, 2], [3, 4]], (1.5, 2), range(4), [[1], [2, 3]]], ids=repr)
def test_lists_and_scalars(name, x):
    for axis in None, 0, -1, 1:
        assert_alike(name, x, axis=axis)


@pytest.mark.parametrize(
    "options",
    [
        {"axis": 1.0},
        {"axis": "0"},
        {"axis": True},
        {"axis": np.int8(0)},
        {"dtype": "no such type"},
        {"dtype": float},
        {"make_out": lambda: [0, 0, 0]},
        {"make_out": lambda: np.zeros(4)},
        {"make_out": lambda: np.zeros((1, 3))},
    ],
)
def test_the_types_of_exceptions(options):
    assert_alike("cumsum", np.arange(3.0), **options)


def test_a_read_only_out_is_refused():  # NumPy 2.2 writes to it
    with pytest.raises(ValueError, match="out is read-only"):
        up.cumsum(np.arange(3.0), out=LAYOUTS["read-only"](np.zeros(3)))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "read-only"])
@pytest.mark.parametrize("axis", [0, 1])
def test_out_in_any_layout_and_in_place(layout, axis):
    x = noise((33, 70))
    expected = definition.scan(x, axis=axis)
    out, both = LAYOUTS[layout](np.zeros_like(x)), LAYOUTS[layout](x.copy())
    assert_same(up.cumsum(x, axis, out=out).astype(x.dtype), expected)
    assert_same(up.cumsum(both, axis, out=both).astype(x.dtype), expected)


@pytest.mark.parametrize("views", [np.s_[1:, :-1], np.s_[:-1, 1:], np.s_[:, ::-1], np.s_[::2, 1::2], np.s_[:50, ::2]])
def test_out_may_overlap_the_input(views):
    x = noise(100)
    expected = definition.scan(x[views[0]])
    assert_same(up.cumsum(x[views[0]], out=x[views[1]]), expected)


def test_memory_maps(tmp_path):
    x = noise(5000)
    np.save(tmp_path / "x.npy", x)
    out = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", x.dtype, x.shape)
    assert up.cumsum(np.load(tmp_path / "x.npy", mmap_mode="r"), out=out) is out
    assert_same(np.load(tmp_path / "y.npy"), definition.scan(x))


@pytest.mark.parametrize(
    ("x", "named"),
    [
        (np.array([1, None]), "object"),
        (np.array(["a"]), "<U1"),
        (np.zeros(2, "m8[s]"), "timedelta64"),
        (np.zeros(2, np.longdouble), np.dtype(np.longdouble).name),
        (np.zeros(2, "i4,i4"), "f0"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        ([2**70], "object"),
        (None, "object"),
    ],
)
@pytest.mark.parametrize("function", [up.cumsum, up.reduce, up.sort, up.softmax, up.histogram])
def test_what_is_unsupported_is_named(function, x, named):
    with pytest.raises(TypeError, match=f"upsweep.{function.__name__}: .*{named}"):
        function(x)


def test_a_blocked_pytorch_is_left_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert up.flatnonzero([0, 3]).tolist() == [1]


def test_a_bool_is_any_byte_that_is_not_zero():
    assert_same(up.cumsum(np.array([2, 0, 255], np.uint8).view(bool)), [1, 1, 2])


def test_an_axis_is_one_of_at_most_16():
    x = np.arange(2**17).reshape((2,) * 17).transpose(np.random.default_rng(0).permutation(17))
    assert_alike("cumsum", x)
    assert_alike("cumsum", x[0], axis=9)
    with pytest.raises(ValueError, match=r"upsweep\.cumsum: x has 17 dimensions, but the limit is 16"):
        up.cumsum(x, 9)


@pytest.mark.parametrize("zero", [-0.0, complex(-0.0, 0.0), complex(0.0, -0.0)])
def test_the_comparison_of_these_tests_tells_the_zeros_apart(zero):
    with pytest.raises(AssertionError):
        assert_same([zero], [type(zero)()])


def test_bools_that_share_bytes_may_be_any_byte():
    windows = np.lib.stride_tricks.sliding_window_view(np.uint8([1, 0, 1, 1, 255]).view(bool), 3)
    assert up.reduce(windows[::-1, ::-1], axis=1).tolist() == [3, 2, 2]
