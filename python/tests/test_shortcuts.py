"""The native shortcuts give what the full path does, and flat exact reductions copy nothing."""

import sys
import tracemalloc
import warnings

import numpy as np
import pytest

import upsweep as up
from definition import assert_same, noise

SHORTCUTS = [name for name in dir(up._native) if name.startswith("try_")]
DTYPES = ["?", "i1", "u1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
LAYOUTS = {
    "vector": lambda x: x.reshape(-1),
    "dense": lambda x: x,
    "sliced": lambda x: x[:, ::2, 1:],
    "transposed": lambda x: x.swapaxes(0, 2),
    "permuted": lambda x: x.swapaxes(0, 1),
}
NUMPY_LAYOUTS = LAYOUTS | {
    "reversed": lambda x: x[::-1, :, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "one item": lambda x: x[:1, :1, :1],
}
AXES = [None, 0, -1, 1]

# Each takes an array, an axis, and what puts a NumPy array into the array's library.
CALLS = {
    "cumsum": lambda x, axis, _: up.cumsum(x, axis),
    "cumprod": lambda x, axis, _: up.cumprod(x, axis),
    "cumulative_sum": lambda x, axis, _: up.cumulative_sum(x, axis=axis, include_initial=True),
    "cumulative_prod": lambda x, axis, _: up.cumulative_prod(x, axis=axis),
    "logcumsumexp": lambda x, axis, _: up.logcumsumexp(x, axis),
    "cummax": lambda x, axis, _: up.cummax(x, axis),
    "cummin": lambda x, axis, _: up.cummin(x, axis, return_indices=True),
    "scan": lambda x, axis, _: up.scan(x, "min", axis=axis, exclusive=True, reverse=True, initial=3),
    "xor": lambda x, axis, _: up.scan(x, "xor", axis=axis, exclusive=True),
    "sum": lambda x, axis, _: up.reduce(x, axis=axis),
    "max": lambda x, axis, _: up.reduce(x, "max", axis=axis, keepdims=True),
    "prod": lambda x, axis, _: up.reduce(x, "prod", axis=axis, initial=0.1),
    "narrow": lambda x, axis, _: up.reduce(x, axis=axis, dtype=x.dtype),
    "wide": lambda x, axis, put: up.cumsum(x.real, axis, put(np.float32([0])).dtype),
    "argmax": lambda x, axis, _: up.argmax(x, axis),
    "argmin": lambda x, axis, _: up.argmin(x, axis, keepdims=True),
    "aminmax": lambda x, axis, _: up.aminmax(x, axis),
    "sum_and_squares": lambda x, axis, _: up.sum_and_squares(x, axis),
    "softmax": lambda x, axis, _: up.softmax(x, axis),
    "log_softmax": lambda x, axis, _: up.log_softmax(x, axis),
    "logsumexp": lambda x, axis, _: up.logsumexp(x, axis, keepdims=axis == 0),
    "cdf": lambda x, axis, _: up.cdf(x, axis=axis, normalize=axis != 0),
    "sort": lambda x, axis, _: up.sort(x, axis, descending=True),
    "argsort": lambda x, axis, _: up.argsort(x, axis),
    "sort_pairs": lambda x, axis, put: up.sort_pairs(x, put(noise(x.shape, "i2")), axis),
    "recurrence": lambda x, axis, _: up.linear_recurrence(x, x, axis=axis, initial=2),
    "broadcast": lambda x, axis, _: up.linear_recurrence(x[..., :1], x, axis=axis, initial=x[:1], reverse=True),
    "decay": lambda x, axis, put: up.linear_recurrence(
        0.3, x, axis=axis, offsets=put(ends(x.shape[(axis or 0) % x.ndim]))
    ),
}
CALLS_WITH_NO_AXIS = {
    "by offsets": lambda x, put: up.segmented_scan(x, offsets=put(ends(len(x))), exclusive=True, initial=1),
    "by keys": lambda x, _: up.segmented_scan(x, "max", keys=x),
    "totals by offsets": lambda x, put: up.segmented_reduce(x, offsets=put(ends(len(x)))),
    "totals by flags": lambda x, put: up.segmented_reduce(x, flags=put(noise(len(x), "?"))),
    "totals by keys": lambda x, put: up.segmented_reduce(x, keys=put(noise(len(x), "u1") // 99)),
    "compact": lambda x, put: up.compact(x, put(noise(x.shape, "?"))),
    "nothing": lambda x, put: up.compact(x, put(np.zeros(x.shape, "?"))),
    "stable_partition": lambda x, put: up.stable_partition(x, put(noise(x.shape, "?"))),
    "flatnonzero": lambda x, _: up.flatnonzero(x),
    "unique": lambda x, _: up.unique(x, return_counts=True),
    "unique_consecutive": lambda x, _: up.unique_consecutive(x),
    "histogram": lambda x, put: up.histogram(x, put(np.float32([0, 0.5, 7, 99]))),
    "bincount": lambda x, _: up.bincount(x, 9),
    "quantiles": lambda x, put: up.histogram_quantiles(x, put(np.arange(len(x) + 1.0)), put(np.float64([[0.1, 1]]))),
    "equalize": lambda x, _: up.equalize(x),
    "offsets": lambda x, _: (up.offsets(x), up.offsets(x, dtype=x.dtype)),
    "pack": lambda x, put: up.pack(x, put(np.int32([5, 0])), put(np.uint8([3, 2]))),
    "coo_to_csr": lambda x, put: up.coo_to_csr(put(np.arange(len(x)) % 7), put(np.arange(len(x), dtype="i4")), x, 8),
    "quantize": lambda x, _: (*(q := up.quantize(x)), up.dequantize(*q)),
    "nibbles": lambda x, _: (
        *(q := up.quantize(x, bits=4, symmetric=False, group_size=2)),
        up.dequantize(*q, bits=4, group_size=2, length=x.shape[-1], dtype=x.dtype),
    ),
}


def ends(size):
    return np.int32([0, 0, size // 2, size])


def items(dtype):
    """None is negative, so that they serve as weights and as sizes."""
    x = noise((3, 4, 5), dtype)
    return x if x.dtype.kind == "b" else abs(x % 120 if x.dtype.kind in "iu" else x).astype(dtype)


def steps(array):
    """The strides that lead to an item."""
    return [stride for extent, stride in zip(array.shape, array.strides, strict=True) if extent > 1 and array.size]


class Paths:
    """Runs calls with and without the shortcuts, and counts those that a shortcut has finished."""

    def __init__(self, monkeypatch):
        self.are_open, self.taken = True, 0
        for name in SHORTCUTS:
            monkeypatch.setattr(up._native, name, self.watched(getattr(up._native, name)))

    def watched(self, shortcut):
        def offer(*arguments):
            found = shortcut(*arguments) if self.are_open else None
            self.taken += found is not None
            return found

        return offer

    def outcome(self, are_open, call, arguments):
        self.are_open = are_open
        try:
            found = call(*arguments)
        except (TypeError, ValueError) as error:
            return (f"{type(error)}: {error}",)
        return found if isinstance(found, tuple) else (found,)

    def assert_agree(self, call, *arguments, get=np.asarray):
        expected, found = (self.outcome(are_open, call, arguments) for are_open in (False, True))
        for ours, theirs in zip(found, expected, strict=True):
            assert type(ours) is type(theirs)
            if isinstance(theirs, str | int):
                assert ours == theirs
            else:
                assert_same(get(ours), get(theirs))
                assert steps(get(ours)) == steps(get(theirs))


@pytest.fixture
def paths(monkeypatch):
    return Paths(monkeypatch)


def compare(paths, name, dtypes, layouts, put, get):
    for dtype in dtypes:
        for layout in layouts.values():
            x = layout(put(items(dtype)))
            if name in CALLS:
                for axis in AXES:
                    paths.assert_agree(CALLS[name], x, axis, put, get=get)
            else:
                paths.assert_agree(CALLS_WITH_NO_AXIS[name], x, put, get=get)


@pytest.mark.parametrize("name", CALLS | CALLS_WITH_NO_AXIS)
def test_numpy_s_arrays(paths, name):
    compare(paths, name, DTYPES, NUMPY_LAYOUTS, np.asarray, np.asarray)
    assert paths.taken > 0


@pytest.mark.parametrize("name", CALLS | CALLS_WITH_NO_AXIS)
@pytest.mark.parametrize(
    "library",
    ["torch-cpu", *(pytest.param(f"{name}-cuda", marks=pytest.mark.gpu) for name in ("torch", "cupy"))],
    indirect=True,
)
def test_other_libraries(paths, library, name):
    compare(paths, name, ["?", "u1", "i8", "f2", "f4"], LAYOUTS, library.put, library.get)
    assert paths.taken > 0 or (library.is_gpu and (name == "decay" or name in CALLS_WITH_NO_AXIS))


def test_a_release_of_pytorch_without_the_exchange_api(paths):
    torch, own = pytest.importorskip("torch"), pytest.importorskip("upsweep._libraries.torch").SHORTCUTS
    exported = []
    up._native.enrol(own._replace(exchange_api=None, to_dlpack=lambda x: exported.append(1) or own.to_dlpack(x)))
    try:
        for name in "sum", "cummin", "sort_pairs", "nothing":
            compare(paths, name, ["u1", "f4"], LAYOUTS, torch.from_numpy, torch.Tensor.numpy)
    finally:
        up._native.enrol(own)
    assert len(exported) > paths.taken > 0


def test_a_tensor_s_result_is_pytorch_s_own():
    torch = pytest.importorskip("torch")
    for _ in range(2):  # later tensors are offered the shortcut
        y = up.cumsum(torch.ones(3, dtype=torch.bfloat16))
        assert (y.dtype, y.resize_(1000)[:3].tolist()) == (torch.bfloat16, [1, 2, 3])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
def test_a_tensor_that_is_more_than_its_memory_is_declined(paths):
    torch = pytest.importorskip("torch")
    x = torch.ones(2, 3)
    up.cumsum(x)  # later tensors are offered the shortcut
    assert up._native.try_softmax(x, "softmax", -1, False) is not None
    for tensor in (
        torch.complex(x, x).conj(),
        torch.complex(x, x).conj().imag,
        x.to_sparse(),
        x.to(torch.float8_e5m2),
        torch.nested.nested_tensor([x, x]),
    ):
        paths.assert_agree(up.cumsum, tensor)
        assert up._native.try_softmax(tensor, "softmax", -1, False) is None
    assert up.cumsum(torch.complex(x, x).conj())[-1] == 6 - 6j
    assert up.cumsum(torch.complex(x, x).conj().imag)[-1] == -6


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_a_call_under_a_mode_or_a_transform_is_declined():
    torch = pytest.importorskip("torch")
    counter = pytest.importorskip("torch.utils.flop_counter").FlopCounterMode(display=False)
    constant, taken = torch.ones(2, 3), []
    up.cumsum(constant)

    def offer(x):
        taken.extend(up._native.try_softmax(tensor, "softmax", -1, False) is not None for tensor in (x, constant))
        return x.sum()

    for transform in torch.func.vmap, torch.func.grad, torch.func.jacfwd, torch.func.functionalize:
        transform(offer)(constant)
    torch.jit.trace(offer, constant, check_trace=False)
    for mode in counter, torch.device("cpu"), torch.autograd.forward_ad.dual_level():
        with mode:
            offer(constant)
    for mode in torch.no_grad(), torch.inference_mode():
        with mode:
            offer(constant)
    assert taken == [False] * 16 + [True] * 4


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4", "c8"])
def test_initial_values_at_the_edges(paths, dtype):
    x = items(dtype)
    for initial in -1, 127, 128, 2**24 + 1, 2**62 + 2**38 + 1, 2**63, 2**70, 1.0, 0.5, -0.0, 1e39, np.inf, np.nan, True:
        paths.assert_agree(lambda initial: up.scan(x, "max", initial=initial, exclusive=True), initial)
        paths.assert_agree(lambda initial: up.reduce(x, initial=initial), initial)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a coefficient may overflow
            paths.assert_agree(lambda number: up.linear_recurrence(number, x, initial=number), initial)


def test_out(paths):
    def scan(x, choose_out):
        x = x.copy()
        return up.cumsum(x[:-1], out=choose_out(x)), x

    for dtype in "i1", "f4":
        for choose_out in (
            lambda x: x[:-1],
            lambda x: x[1:],
            lambda x: x[-2::-1],
            lambda x: x,
            lambda x: np.empty(len(x) - 1),
            lambda x: np.broadcast_to(x[1:].copy(), len(x) - 1),
        ):
            paths.assert_agree(scan, noise(50, dtype), choose_out)
    assert paths.taken == 2


def test_bad_data_and_options_get_the_full_path_s_answer(paths):
    x, counts, codes = noise(6), np.int64([2, -1, 0]), np.uint8([[1, 2]])
    for call in (
        lambda: up.unique(np.float16([np.nan, 1, np.nan]), return_counts=True),
        lambda: up.cumsum(np.uint8([[255, 0], [2, 1]]).view(bool)[:, :1]),
        lambda: up.cumsum(x.astype(">f4")),
        lambda: up.cumsum(x.reshape(6, *[1] * 9), 0),
        lambda: up.cumsum(x, True),
        lambda: up.cumsum(x, 2**40),
        lambda: up.cumsum(x, dtype=np.floating),
        lambda: up.cdf(x),
        lambda: up.bincount(counts),
        lambda: up.bincount(np.int64([2**31 - 1])),
        lambda: up.offsets(counts),
        lambda: up.histogram(x, x),
        lambda: up.histogram(x, x[:1]),
        lambda: up.histogram(x, np.int64([2**60 + 1, 2**60])),
        lambda: up.pack(x, counts, abs(counts) * 10**12),
        lambda: up.coo_to_csr(counts, counts, x[:3], 2),
        lambda: up.segmented_scan(x, offsets=np.int64([0, 5])),
        lambda: up.segmented_scan(x, offsets=np.int64([0, 6]), keys=x),
        lambda: up.segmented_reduce(x, "min", offsets=ends(6)),
        lambda: up.sort_pairs(x, None),
        lambda: up.quantize(x, bits=4, group_size=3),
        lambda: up.quantize(x * np.inf),
        lambda: up.dequantize(codes, x[:1, None]),
        lambda: up.dequantize(codes, x[:1, None], np.int32([[16]]), bits=4),
        lambda: up.dequantize(codes, x[:1, None], np.int32([[1]]), length=1),
    ):
        paths.assert_agree(call)


def test_a_shortcut_keeps_no_reference():
    x = items("f4").swapaxes(0, 1)
    before = sys.getrefcount(x), sys.getrefcount(x.dtype)
    for call in CALLS.values():
        for axis in AXES:
            try:
                call(x, axis, np.asarray)
            except (TypeError, ValueError):
                continue
    assert (sys.getrefcount(x), sys.getrefcount(x.dtype)) == before


@pytest.mark.parametrize("layout", ["sliced", "transposed", "permuted", "reversed", "broadcast"])
@pytest.mark.parametrize("dtype", ["?", "i2", "f4"])
def test_a_flat_exact_reduction_makes_no_copy(layout, dtype):
    x = NUMPY_LAYOUTS[layout](noise((70, 150, 100), dtype))
    calls = [(up.aminmax, (x.min(), x.max())), (lambda x: up.reduce(x, "max", keepdims=True), x.max(keepdims=True))]
    if dtype != "f4":
        calls += [(lambda x: up.reduce(x, initial=5), x.sum() + 5)]
        calls += [(lambda x: up.reduce(x, "xor"), np.bitwise_xor.reduce(x, None))]
    if dtype != "f4" and layout in ("transposed", "permuted"):
        calls += [(up.sum_and_squares, (x.sum(), np.square(x, dtype="i8").sum()))]
    for call, expected in calls:
        tracemalloc.start()
        found = call(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_same(found, expected)
        assert peak < x.nbytes / 4


@pytest.mark.parametrize("layout", ["sliced", "transposed"])
def test_a_flat_exact_reduction_of_another_library_s_view(library, layout):
    for dtype in "?", "u2", "f4":
        x = noise((30, 40, 50), dtype)
        own, view = LAYOUTS[layout](library.put(x)), LAYOUTS[layout](x)
        assert [found.item() for found in (*up.aminmax(own), up.reduce(own, "max"))] == [view.min(), *[view.max()] * 2]
