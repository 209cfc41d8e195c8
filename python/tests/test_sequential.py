"""The sequential order, and the last state of a recurrence in either order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import definition
import upsweep as up
from definition import assert_same, noise

SHAPES = [(1,), (3000,), (7, 300), (300, 7), (70, 3, 5), (3, 700, 40), (2100, 2), (0, 3), (3, 0), (2, 33, 2500)]


def loop(a, b, initial=None):
    """Along the first axis. Returns the states, and the last."""
    h, state = np.empty_like(b), initial
    for t in range(len(b)):
        h[t] = state = b[t] if state is None else a[t] * state + b[t]
    return h, np.broadcast_to(np.zeros((), b.dtype) if state is None else state, b.shape[1:])


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def xp(request):
    return pytest.importorskip(request.param)


def host(array):
    return array.get() if hasattr(array, "get") else np.asarray(array)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sums_and_products_have_numpys_bits(xp, shape, dtype):
    x = noise(shape, dtype)
    peers = (
        {"sum": (x, np.cumsum)} if dtype == "complex64" else {"sum": (x, np.cumsum), "prod": (1 + x / 64, np.cumprod)}
    )
    for op, (items, peer) in peers.items():
        for axis in range(len(shape)):
            expected, given = peer(items, axis), xp.asarray(items)
            assert_same(host(up.scan(given, op, axis=axis, order="sequential")), expected)
            flipped = up.scan(xp.asarray(np.flip(items, axis).copy()), op, axis=axis, reverse=True, order="sequential")
            assert_same(np.flip(host(flipped), axis), expected)
            if shape[axis]:
                assert_same(host(up.reduce(given, op, axis=axis, order="sequential")), expected.take(-1, axis))


@pytest.mark.parametrize("shape", [(500, 3), (40, 70), (2, 900)], ids=str)
def test_initial_values_conversions_and_other_operators(xp, shape):
    x = noise(shape)
    for axis in 0, 1:
        started = np.cumsum(np.insert(x, 0, 0.3, axis), axis)
        out = xp.asarray(x.copy())
        up.scan(out, axis=axis, exclusive=True, initial=0.3, out=out, order="sequential")
        assert_same(host(out), np.delete(started, -1, axis))
        halves, counts = x.astype(np.float16), noise(shape, np.int32)
        found = up.scan(xp.asarray(halves), axis=axis, order="sequential")
        assert_same(host(found), np.cumsum(halves, axis, np.float32).astype(np.float16))
        for items, dtype in (x, np.float64), (counts, np.float32), (counts, np.int64):
            found = up.scan(xp.asarray(items), axis=axis, dtype=dtype, order="sequential")
            assert_same(host(found), np.cumsum(items, axis, dtype))
        lines = np.moveaxis(x, axis, 0).copy()
        for t in range(1, len(lines)):
            lines[t] = up.reduce(lines[t - 1 : t + 1], "logsumexp", axis=0)
        assert_same(
            host(up.scan(xp.asarray(x), "logsumexp", axis=axis, order="sequential")), np.moveaxis(lines, 0, axis)
        )
    assert_same(host(up.reduce(xp.zeros((0, 3)), "prod", axis=0, order="sequential")), np.ones(3))


def test_a_product_overflows_only_where_a_loop_does(xp):
    x = xp.arange(64, dtype=np.float32)
    assert up.reduce(x, "prod", order="sequential") == 0
    assert_same(host(up.scan(x, "prod", order="sequential")), np.zeros(64, np.float32))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_recurrence_is_the_loop(xp, shape, dtype):
    a, b = np.tanh(noise(shape, dtype, 1)), noise(shape, dtype, 2)
    wide = np.promote_types(dtype, np.float32)
    for axis in range(len(shape)):
        lines = [np.moveaxis(x, axis, 0).astype(wide) for x in (a, b)]
        for initial in None, noise(lines[0].shape[1:], wide, 3).astype(dtype):
            h, last = loop(*lines, initial if initial is None else initial.astype(wide))
            start = initial if initial is None else xp.asarray(initial)
            found = up.linear_recurrence(
                xp.asarray(a), xp.asarray(b), axis=axis, initial=start, order="sequential", return_last_state=True
            )
            assert_same(host(found[0]), np.moveaxis(h, 0, axis).astype(dtype))
            assert_same(host(found[1]), last)


@settings(max_examples=25)
@given(st.lists(st.integers(0, 300), max_size=4), st.sampled_from([1, 5, 40]))
def test_pieces_have_the_bits_of_the_whole(cuts, width):
    a, b = np.tanh(noise((300, width), seed=1)), noise((300, width), seed=2)
    state, pieces = 0.0, []
    for own_a, own_b in zip(*(np.split(x, sorted(cuts)) for x in (a, b)), strict=True):
        h, state = up.linear_recurrence(own_a, own_b, axis=0, initial=state, order="sequential", return_last_state=True)
        pieces.append(h)
    assert_same(np.concatenate(pieces), loop(a, b, np.float32(0))[0])


def test_pieces_of_halves_stay_halves(library):
    a, b = library.put(np.tanh(noise((3, 50), "float16", 1))), library.put(noise((3, 50), "float16", 2))
    _, state = up.linear_recurrence(a[:, :20], b[:, :20], order="sequential", return_last_state=True)
    rest = up.linear_recurrence(a[:, 20:], b[:, 20:], initial=state, order="sequential")
    assert_same(library.get(rest), library.get(up.linear_recurrence(a, b, order="sequential"))[:, 20:])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("order", ["tree", "sequential"])
def test_each_sequence_has_a_last_state(library, order, dtype, reverse):
    offsets, flip = np.int32([0, 0, 7, 300, 300, 301]), slice(None, None, -1 if reverse else 1)
    for width, has_initial in (1, False), (20, True):
        a, b = np.tanh(noise((301, width), dtype, 1)), noise((301, width), dtype, 2)
        initial = noise(width, dtype, 3) if has_initial else None
        start = initial.astype(np.float32) if has_initial else None
        states, lasts = [], []
        for own in zip(*(np.split(x.astype(np.float32), offsets[1:-1]) for x in (a, b)), strict=True):
            h, last = loop(own[0][flip], own[1][flip], start)
            if order == "tree" and len(h):
                last = (h := definition.recurrence(own[0][flip], own[1][flip], start))[-1]
            states.append(h[flip])
            lasts.append(last)

        def call(a, b, offsets, initial):
            options = {"offsets": offsets, "initial": initial, "reverse": reverse, "order": order}
            return up.linear_recurrence(a, b, axis=0, return_last_state=True, **options)

        arrays = [x if x is None else library.put(x) for x in (a, b, offsets, initial)]
        results = [call(*arrays)]
        if library.name == "jax":
            results.append(pytest.importorskip("jax").jit(call)(*arrays))
        if library.name == "torch":
            results.append(call(arrays[0].requires_grad_(), *arrays[1:]))
        for h, last in results:
            assert_same(library.get(h), np.concatenate(states).astype(dtype))
            assert_same(library.get(last), np.stack(lasts))


@pytest.mark.parametrize("axis", [0, 1])
def test_gradients_are_the_loop_backwards(device, axis):
    torch = pytest.importorskip("torch")
    a, b, of_h = np.tanh(noise((200, 37), seed=1)), noise((200, 37), seed=2), noise((200, 37), seed=3)
    g = loop(np.roll(a, -1, 0)[::-1], of_h[::-1])[0][::-1]
    of_a = g * np.insert(loop(a, b)[0][:-1], 0, 0, 0)
    *leaves, weights = (
        torch.tensor(np.moveaxis(x, 0, axis).copy(), device=device, requires_grad=True) for x in (a, b, of_h)
    )
    found = torch.autograd.grad(up.linear_recurrence(*leaves, axis=axis, order="sequential"), leaves, weights)
    found += torch.autograd.grad(up.scan(leaves[1], axis=axis, order="sequential"), leaves[1], weights)
    for gradient, expected in zip(found, (of_a, g, np.cumsum(of_h[::-1], 0)[::-1]), strict=True):
        np.testing.assert_array_equal(gradient.numpy(force=True), np.moveaxis(expected, 0, axis))


@pytest.mark.parametrize("offsets", [None, [0, 0, 2, 5]])
def test_the_last_state_has_gradients(device, offsets):
    torch = pytest.importorskip("torch")
    shapes = (2, 5), (2, 5), (2,)
    leaves = [
        torch.tensor(noise(shape, np.float64, i), device=device, requires_grad=True) for i, shape in enumerate(shapes)
    ]

    def call(a, b, h):
        return up.linear_recurrence(a, b, initial=h, offsets=offsets, order="sequential", return_last_state=True)

    assert torch.autograd.gradcheck(call, leaves, check_forward_ad=True)


def test_bad_arguments_are_named(xp):
    x = xp.ones(4)
    for call in up.scan, up.reduce, lambda x, **options: up.linear_recurrence(x, x, **options):
        with pytest.raises(ValueError, match="order is 'serial', but must be 'tree' or 'sequential'"):
            call(x, order="serial")
    with pytest.raises(ValueError, match=r"offsets\[2\] is less than"):
        up.linear_recurrence(x, x, offsets=[0, 3, 2, 4], order="sequential")
