"""PyTorch, CuPy and JAX give the bits of NumPy's result, in their own arrays."""

import numpy as np
import pytest

import upsweep as up
from definition import assert_same, noise

X, LONG = noise((37, 300)), noise(100_003)
KEYS = np.abs(LONG * 9).astype(np.int32)
OFFSETS = np.array([0, 0, 7, 5000, 5000, len(LONG)], np.int32)


def in_chunks(x):
    scanner = up.Scanner()
    return scanner.feed(x[:777]), scanner.feed(x[777:]), scanner.total()


EXACT = {
    "flat": (up.cumsum, LONG),
    "rows": (lambda x: up.cumsum(x, 1), X),
    "columns": (lambda x: up.scan(x, axis=0, exclusive=True, reverse=True, initial=2), X),
    "transposed": (lambda x: (up.cumsum(x.T, 1), up.cumsum(x.T), up.cumprod(x[:, ::3], 0)), X),
    "complete": (lambda x: up.cumulative_sum(x, axis=1, include_initial=True), X),
    "halves": (up.cumsum, X.astype(np.float16)),
    "complex": (up.cumsum, noise(999, np.complex64)),
    "empty": (lambda x: (up.cumsum(x, 0), up.reduce(x, axis=0), up.sort(x)), X[:0]),
    "scalar": (up.cumsum, X[0, 0]),
    "reduce": (lambda x: (up.reduce(x), up.reduce(x, "max"), up.reduce(x, axis=0)), X),
    "cummax": (lambda x: (up.cummax(x), *up.cummin(x, 1, return_indices=True)), X),
    "map_reduce": (lambda x: (up.argmax(x, 0), up.argmin(x), *up.aminmax(x), *up.sum_and_squares(x, 1)), X),
    "chunks": (in_chunks, LONG),
    "offsets": (lambda x, o: (up.segmented_scan(x, offsets=o), up.segmented_reduce(x, offsets=o)), LONG, OFFSETS),
    "keys": (lambda x, k: (up.segmented_scan(x, keys=k), up.segmented_reduce(x, keys=k)), LONG, KEYS),
    "flags": (lambda x: up.segmented_reduce(x, flags=x > 2), LONG),
    "compact": (lambda x: (up.compact(x, x > 0), up.compact(x, x[:, 0] > 0), up.flatnonzero(x > 0)), X),
    "partition": (lambda x: up.stable_partition(x, x > 0)[0], X),
    "rows-partition": (lambda x, m: up.stable_partition(x, m)[0], noise((37, 3, 5), np.uint16), X[:, :3]),
    "unique": (lambda x: up.unique(x, return_counts=True), np.float32([2, np.nan, 2, 1, np.nan])),
    "runs": (lambda x: up.unique_consecutive(x, return_counts=True), KEYS),
    "sort": (lambda x: (up.sort(x), up.argsort(x, 0), *up.sort_pairs(x, -x, None)), X),
    "histogram": (lambda x: (*up.histogram(x, 33), up.histogram(x, [-1, 0, 2])[0]), LONG),
    "histogram-wide": (lambda x: up.histogram(x, 4), np.float16([-40000, 1, 40000])),
    "bincount": (up.bincount, KEYS),
    "quantiles": (lambda counts: up.histogram_quantiles(counts, [0, 10, 40], [0.25, 0.5]), np.int32([1, 3])),
    "equalize": (up.equalize, noise((50, 60), np.uint8) // 3),
    "cdf": (lambda x: up.cdf(x, axis=1), np.abs(X)),
    "sparse": (lambda x, k: (up.offsets(k), *up.coo_to_csr(k, k, x, 999), *up.pack(x, k[:9], k[:9])), LONG, KEYS),
    "recurrence": (lambda a, b: up.linear_recurrence(a, b, axis=0, initial=b[0]), np.tanh(X[1]), X),
    "packed": (lambda b, o: up.linear_recurrence(0.9, b, offsets=o, reverse=True), LONG, OFFSETS),
    "quantize": (lambda x: (*up.quantize(x, bits=4), up.dequantize(*up.quantize(x, symmetric=False))), X),
}


def results(function, arguments):
    found = function(*arguments)
    return found if isinstance(found, tuple) else (found,)


@pytest.mark.parametrize("case", EXACT)
def test_the_bits_are_those_of_numpy(library, case):
    function, *arguments = EXACT[case]
    own = [library.put(x) for x in arguments]
    for found, expected in zip(results(function, own), results(function, arguments), strict=True):
        assert (type(found), found.device) == (type(own[0]), own[0].device)
        assert_same(library.get(found), library.get(library.put(expected)))


@pytest.mark.parametrize("function", [up.softmax, up.log_softmax, up.logsumexp, up.logcumsumexp])
def test_exponentials_have_the_bits_that_numpy_gets(library, function):
    assert_same(library.get(function(library.put(X), 1)), function(X, 1))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int32", "float16", "float32", "complex64"])
def test_promotion_is_the_library_s_own(library, dtype):
    x = library.put(np.array([100, 100, 0, 1]).astype(dtype))
    for found, expected in (up.cumsum(x, 0), x.cumsum(0)), (up.reduce(x), x.sum()):
        assert_same(library.get(found), library.get(expected))


def test_a_number_s_array_promotes_as_in_the_library(library):
    b = library.put(np.float16([1, 2]))
    for a in np.float64(0.5), library.put(np.float32(0.5)):
        assert up.linear_recurrence(a, b).dtype == (b * a).dtype
        assert library.get(up.linear_recurrence(a, b)).tolist() == [1, 2.5]


def test_any_byte_but_zero_is_true(library):
    mask = library.put(np.uint8([255, 0, 255, 2]).view(bool))
    for _ in range(2):  # later arrays are offered the shortcut
        assert up.cumsum(mask).tolist() == [1, 1, 2, 3]
        assert up.reduce(mask).tolist() == 3
        assert library.get(up.cummax(mask)).view(np.uint8).tolist() == [1, 1, 1, 1]
        assert up.argmax(mask[1:]).tolist() == 1


@pytest.mark.parametrize("shape", [(50_000,), (300, 70), (9000, 3), (1, 999)])
def test_any_byte_but_zero_is_true_along_any_axis(library, shape):
    def results_on(x, axis):
        totals = [up.reduce(x, op, axis=axis) for op in ("sum", "prod", "min", "max", "and", "or", "xor")]
        scans = [up.scan(x, op, axis=axis, reverse=op == "sum") for op in ("sum", "max", "xor")]
        pairs = *up.aminmax(x, axis), *up.sum_and_squares(x, axis), *up.cummax(x, axis, return_indices=True)
        return *totals, *scans, *pairs, up.argmax(x, axis), up.cumsum(x, axis, dtype=library.put(X[0]).dtype)

    items = noise(shape, np.uint8) * (noise(shape, seed=1) > -0.5)
    for axis in None, 0, -1:
        expected = results_on(library.put(items != 0), axis)
        for one, other in zip(results_on(library.put(items.view(bool)), axis), expected, strict=True):
            assert library.get(one).tobytes() == library.get(other).tobytes()


def test_a_histogram_keeps_integers_that_float32_would_round(library):
    x = library.put(np.int32([1700000001, 1700003000, 1700086401]))
    assert up.histogram(x, 4)[0].tolist() == [2, 0, 0, 1]


def test_numpy_s_integers_serve_as_options(library):
    x = library.put(X)
    assert_same(
        library.get(up.quantize(x, bits=np.int64(4), group_size=np.int64(8))[0]),
        up.quantize(X, bits=4, group_size=8)[0],
    )


def test_an_option_of_the_wrong_kind_is_named(library):
    for put in np.asarray, library.put:
        x = put(np.arange(3, dtype=np.int32))
        with pytest.raises(TypeError, match=r"^upsweep\.bincount: minlength is .*, but must be an integer"):
            up.bincount(x, put(np.ones(3, np.float32)))
        with pytest.raises(TypeError, match=r"^upsweep\.cumsum: dtype is 'real'"):
            up.cumsum(x, dtype="real")


def test_errors_in_the_data_are_raised(library):
    with pytest.raises(ValueError, match="offsets"):
        up.segmented_scan(library.put(LONG[:3]), offsets=library.put(np.int32([0, 2, 1, 3])))
    with pytest.raises(ValueError, match="negative"):
        up.cdf(library.put(X))


def test_out(library):
    x = library.put(X)
    if library.name == "jax":
        with pytest.raises(TypeError, match="cannot be changed"):
            up.cumsum(x, 0, out=x)
    else:
        assert up.cumsum(x, 0, out=x) is x
        assert_same(library.get(x), up.cumsum(X, 0))
        shifted = library.put(np.float32([1, 2, 3, 4]))
        up.cumsum(shifted[:-1], 0, out=shifted[1:])
        assert shifted.tolist() == [1, 1, 3, 6]


def test_libraries_mix_only_on_the_cpu(library):
    x = library.put(LONG)
    if library.is_gpu:
        with pytest.raises(ValueError, match="mask is a NumPy array on cpu"):
            up.compact(x, LONG > 0)
    else:
        assert_same(library.get(up.compact(x, LONG > 0)), LONG[LONG > 0])


def test_what_pytorch_hides_from_dlpack():
    torch = pytest.importorskip("torch")
    up.cumsum(torch.ones(2))  # later tensors are offered the shortcut
    z = torch.tensor([1 + 2j, 3 - 1j])
    assert up.cumsum(z.conj()).tolist() == [1 - 2j, 4 - 1j]
    assert up.cumsum(z.conj().imag).tolist() == [-2, -1]
    assert up.cumsum(torch.ones(1000, dtype=torch.bfloat16))[-1] == 1000
    with pytest.raises(TypeError, match="sparse"):
        up.cumsum(torch.ones(2).to_sparse())
    assert up.cumsum(torch.ones(2, device="meta")).is_meta


def test_pytorch_learns_that_out_has_changed():
    torch = pytest.importorskip("torch")
    weight, x = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (weight * x).sum()
    up.cumsum(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_jax_keeps_64_bits():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    try:
        assert_same(up.cumsum(jax.numpy.asarray(LONG, float)), up.cumsum(LONG, dtype=float))
    finally:
        jax.config.update("jax_enable_x64", False)


def test_jax_arrays_may_be_column_major(device):
    jax, layouts = pytest.importorskip("jax"), pytest.importorskip("jax.experimental.layout")
    if device == "cuda" and jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    where = jax.sharding.SingleDeviceSharding(jax.devices(device)[0])
    for function, x in [
        (up.sort, X),
        (up.argsort, X),
        (lambda x: up.sort_pairs(x, x)[1], X),
        (lambda x: up.cdf(x, axis=1), np.abs(X)),
        (lambda x: up.quantize(x)[0], X),
        (lambda x: up.softmax(x).argmax(1), X),
        (lambda x: up.compact(x, x), X),
        (up.equalize, noise((50, 60), np.uint8)),
    ]:
        columns = jax.device_put(jax.device_put(x, where), layouts.Format(layouts.Layout((1, 0)), where))
        np.testing.assert_array_equal(function(columns), function(x))


def test_jax_results_share_no_memory():
    jnp = pytest.importorskip("jax.numpy")
    totals = [up.reduce(jnp.full(shape, 1.0), axis=0) for shape in [(2,), (3,), (4, 1), (5, 1)]]
    assert [total.item() for total in totals] == [2, 3, 4, 5]
    assert (jnp.zeros(()).item(), jnp.zeros(1).item()) == (0, 0)


@pytest.mark.gpu
def test_cupy_s_negative_strides():
    x = pytest.importorskip("cupy").arange(4)
    assert up.cumsum(x[::-1]).tolist() == [3, 5, 6, 6]
    up.cumsum(x.copy(), out=x[::-1])
    assert x.tolist() == [6, 3, 1, 0]


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_call_is_ordered_on_a_side_stream(name):
    xp = pytest.importorskip(name)
    where = {"device": "cuda"} if name == "torch" else {}
    x, busy = xp.asarray(LONG, **where), xp.ones((8192, 8192), dtype=xp.float32, **where)
    filled, stream = xp.zeros_like(x), xp.cuda.Stream() if name == "torch" else xp.cuda.Stream(non_blocking=True)
    (xp.cuda.synchronize if name == "torch" else xp.cuda.runtime.deviceSynchronize)()
    for _ in range(2):  # the first round loads kernels, which waits for the device
        with stream:
            filled *= 0
            filled += x * (busy @ busy)[0, 0] / 8192
            y = up.cumsum(filled) * 2
        stream.synchronize()
        assert y.tolist() == (up.cumsum(LONG) * 2).tolist()
