"""skip_nan, several axes, and out= of the functions that are not scans."""

import numpy as np
import pytest

import upsweep as up
from definition import assert_same, noise

STAND_INS = {"sum": 0, "prod": 1, "logsumexp": -np.inf}
LAYOUTS = [((70_001,), 0), ((40, 9000), 1), ((9000, 40), 0), ((300, 7), 1), ((5, 300, 3), 1), ((9, 1), 1), ((2, 0), 0)]


def with_nans(shape, dtype):
    x = 1 + noise(shape, dtype) / 64
    x[noise(shape, "u1", seed=1) < 100] = np.nan
    x[:2] = np.nan
    return x


@pytest.mark.parametrize("order", ["tree", "sequential"])
@pytest.mark.parametrize(
    ("op", "dtype"), [*((op, t) for op in STAND_INS for t in ("f2", "f4", "f8")), ("sum", "c8"), ("prod", "c16")]
)
def test_a_nan_counts_as_the_total_of_no_items(on, op, dtype, order):
    for shape, axis in LAYOUTS if order == "tree" else LAYOUTS[3:]:
        x = with_nans(shape, dtype)
        filled = np.where(np.isnan(x), np.array(STAND_INS[op], dtype), x)
        for function, options in (up.reduce, {}), (up.scan, {}), (up.scan, {"exclusive": True, "reverse": True}):
            found = on(function, x, op, axis=axis, skip_nan=True, order=order, **options)
            assert_same(found, function(filled, op, axis=axis, order=order, **options))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(("op", "peer"), [("min", np.fmin), ("max", np.fmax)])
def test_extremes_are_those_of_fmin_and_fmax(on, op, peer, dtype):
    for shape, axis in LAYOUTS:
        x = with_nans(shape, dtype) - 1 + np.array(2**-12, dtype)
        x[..., -1:] *= -np.inf
        expected = peer.accumulate(x, axis)
        assert_same(on(up.scan, x, op, axis=axis, skip_nan=True), expected)
        assert_same(on(up.scan, x, op, axis=axis, skip_nan=True, order="sequential"), expected)
        assert_same(on(up.scan, x, op, axis=axis, skip_nan=True, dtype="f8"), expected.astype("f8"))
        assert_same(on(up.reduce, x, op, axis=axis, skip_nan=True), peer.reduce(x, axis))
        assert_same(on(up.reduce, x, op, axis=axis, skip_nan=True, initial=0.5), peer.reduce(x, axis, initial=0.5))
        in_place = on(lambda x, axis=axis: up.scan(x, op, axis=axis, reverse=True, skip_nan=True, out=x), x.copy())
        assert_same(in_place, np.flip(peer.accumulate(np.flip(x, axis), axis), axis))
    x = with_nans((30, 40), dtype)
    assert_same(on(lambda x: up.reduce(x[::2, :30], op, skip_nan=True), x), peer.reduce(x[::2, :30], None))


def test_a_nan_that_the_operator_makes_stays(on):
    x = np.zeros((100_000, 16), np.float32)
    x[:2] = [[np.inf], [-np.inf]]
    assert np.isnan(on(up.reduce, x, axis=0, skip_nan=True)).all()
    assert np.isnan(on(up.scan, x, axis=0, skip_nan=True)[1:]).all()
    assert on(up.scan, np.int32([1, 2]), skip_nan=True).tolist() == [1, 3]
    assert on(up.scan, np.float32([1, np.nan]), skip_nan=True, dtype=int).tolist() == [1, 1]


@pytest.mark.parametrize("op", ["sum", "prod", "max", "logsumexp"])
def test_a_skipped_nan_has_no_gradient(device, op):
    torch = pytest.importorskip("torch")
    x = torch.tensor([torch.nan, 2, torch.nan, 3, 0.5], device=device, requires_grad=True)
    kept = x.detach()[[1, 3, 4]].requires_grad_()
    for function in up.reduce, lambda *x, **options: up.scan(*x, **options)[-2:].sum():
        (found,), (expected,) = (torch.autograd.grad(function(t, op, skip_nan=True), t) for t in (x, kept))
        torch.testing.assert_close(found[[1, 3, 4]], expected)
        assert found[[0, 2]].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("function", "items", "options", "expected"),
    [
        (up.reduce, [np.nan, -np.inf, np.nan], {}, [0, 1, 0]),
        (up.scan, [-np.inf, np.nan, np.nan], {}, [3, 0, 0]),
        (up.reduce, [1.0, 2.0], {"initial": np.nan}, [0, 1]),
        (up.scan, [1.0, 2.0, 3.0], {"initial": np.nan, "exclusive": True}, [1, 1, 0]),
    ],
)
def test_a_skipped_nan_neither_ties_nor_wins(device, function, items, options, expected):
    torch = pytest.importorskip("torch")
    for op, sign in ("max", 1), ("min", -1):
        x = torch.tensor(items, device=device, requires_grad=True)
        function(x * sign, op, skip_nan=True, **options).sum().backward()
        assert (x.grad * sign).tolist() == expected


@pytest.mark.parametrize("order", ["tree", "sequential"])
@pytest.mark.parametrize("axes", [(0, 2), (2, 0), (-1, 1), (1,), (0, 1, 2, 3), (), (1, 3)])
def test_several_axes_are_flattened_in_c_order(on, axes, order):
    x = noise((5, 6, 7, 8))
    gone = sorted(axis % 4 for axis in axes)
    kept = [axis for axis in range(4) if axis not in gone]
    rows = x.transpose(kept + gone).reshape(*(x.shape[axis] for axis in kept), -1)
    assert_same(on(up.reduce, x, axis=axes, order=order, initial=3), up.reduce(rows, axis=-1, order=order, initial=3))
    assert_same(on(up.reduce, x, "max", axis=axes, keepdims=True, order=order), x.max(axes, keepdims=True))
    integers = noise(x.shape, "i1")
    assert_same(on(up.reduce, integers, axis=axes, initial=3), integers.sum(axes, initial=3))


def test_bad_axes_are_refused():
    with pytest.raises(ValueError, match=r"axis is \(0, -2\), which names an axis twice"):
        up.reduce(np.ones((2, 3)), axis=(0, -2))
    with pytest.raises(np.exceptions.AxisError):
        up.reduce(np.ones((2, 3)), axis=(0, 2))


WITH_OUT = {
    "reduce": lambda x, **out: up.reduce(x, axis=0, **out),
    "reduce all": lambda x, **out: up.reduce(x, **out),
    "reduce axes": lambda x, **out: up.reduce(x, "max", axis=(0, 2), keepdims=True, **out),
    "softmax": lambda x, **out: up.softmax(x, 1, **out),
    "softmax of all": lambda x, **out: up.softmax(x, None, **out),
    "log_softmax": lambda x, **out: up.log_softmax(x, **out),
    "logsumexp": lambda x, **out: up.logsumexp(x, 1, **out),
    "recurrence": lambda x, **out: up.linear_recurrence(x[::-1] / 8, x, axis=1, **out),
    "recurrence of itself": lambda x, **out: up.linear_recurrence(x, x, order="sequential", initial=2, **out),
}


@pytest.mark.parametrize("case", WITH_OUT)
def test_out_gets_the_result(on, case):
    function, x = WITH_OUT[case], noise((3, 20, 4))
    expected = np.asarray(function(x))

    def into(x, memory, view):
        out = view(x, memory)
        assert function(x, out=out) is out
        return out

    for view in (
        lambda _, memory: memory[0, ...],
        lambda _, memory: memory.reshape(*expected.shape, 2)[..., 1],
        lambda x, _: x.reshape(-1)[-expected.size :].reshape(expected.shape),
    ):
        assert_same(on(into, x.copy(), np.zeros((2, *expected.shape), np.float32), view), expected)
    with pytest.raises(ValueError, match="out has the shape"):
        function(x, out=np.empty(7, np.float32))


def test_out_decides_the_dtype_of_a_reduction_alone():
    assert up.reduce(np.float32([2**24, 1]), out=np.empty((), np.float64)) == 2**24 + 1
    with pytest.raises(TypeError, match="out has the dtype int64"):
        up.softmax(np.ones(2), out=np.empty(2, np.int64))
