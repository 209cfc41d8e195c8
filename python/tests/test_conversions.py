"""What the package converts before a kernel runs is rounded once, to nearest, whatever the caller's float mode."""

import ctypes
import ctypes.util
import platform
from contextlib import contextmanager

import numpy as np
import pytest

import upsweep as up
from definition import assert_same

UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}  # FE_UPWARD
TINY, ZEROS, THIRDS = np.float32([1e-40, 0, 3e-40]), np.zeros(3, np.float32), np.arange(1, 50) / 3
WIDE = np.float64([1e-40, 0, 3e-40])


@contextmanager
def flushing():
    torch = pytest.importorskip("torch")
    assert torch.set_flush_denormal(True)
    try:
        yield
        assert not (TINY * np.float32(1)).view(np.int32).any(), "the caller's mode is back"
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def rounding_upward():
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    assert libm.fesetround(UPWARD[platform.machine()]) == 0
    try:
        yield
        assert libm.fegetround() == UPWARD[platform.machine()]
    finally:
        libm.fesetround(0)


CALLS = {
    "initial": lambda: (up.scan(ZEROS, initial=1e-40), up.reduce(ZEROS, initial=0.7), up.scan(ZEROS, initial=TINY[0])),
    "segments": lambda: (up.segmented_scan(ZEROS, flags=TINY, initial=1e-40), up.scan(ZEROS, initial=0.7)),
    "chunks": lambda: (up.Scanner(initial=1e-40).feed(ZEROS), up.Reducer(initial=0.7, dtype="f4").total()),
    "dtype": lambda: (up.cumsum(WIDE, dtype="f4"), up.cumulative_sum(THIRDS, dtype="f4")),
    "out": lambda: (up.cumsum(WIDE, out=ZEROS.copy()), up.cumsum(THIRDS, out=np.zeros(49, "f4"))),
    "lists": lambda: (up.cumsum([TINY[0], 0.0]), up.softmax([2**53 + 1, 2**53])),
    "recurrence": lambda: tuple(up.linear_recurrence(a, np.float32([1, 0])) for a in (0.7, 1e-40)),
    "masks": lambda: (up.compact([1, 2, 3], TINY), *up.stable_partition([1, 2, 3], TINY)),
    "histogram": lambda: (*up.histogram(TINY, 2), *up.histogram(THIRDS, 7)),
    "quantiles": lambda: (up.histogram_quantiles([1], [0, 1], TINY),),
    "quantize": lambda: (
        *up.quantize(THIRDS),
        up.dequantize(np.int8([1]), [1e-40]),
        up.dequantize(np.int8([1]), [0.7]),
    ),
}


@pytest.mark.parametrize("mode", [flushing, rounding_upward])
@pytest.mark.parametrize("case", CALLS)
def test_the_caller_s_float_mode_changes_nothing(case, mode):
    expected = CALLS[case]()
    with mode():
        found = CALLS[case]()
    for pair in zip(found, expected, strict=True):
        assert_same(*pair)


def test_subnormals_reach_a_tensor():
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("upsweep.torch")
    wide, step = torch.from_numpy(np.full((100_000, 1), 1e-40)), torch.tensor([1.0, 0.0])
    with flushing():
        found = up.cumsum(wide, 1, torch.float32), up.linear_recurrence(1e-40, step), ops.linear_recurrence(1e-40, step)
    assert_same(found[0].numpy(), np.full(wide.shape, TINY[0]))
    assert found[1].tolist() == found[2].tolist() == [1, TINY[0]]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_python_integer_is_rounded_once(sign):
    for shift in 0, 40:
        number, nearest = sign * ((2**60 + 2**36 << shift) + 1), sign * (2**60 + 2**37 << shift)
        assert up.reduce(ZEROS, initial=number).item() == nearest
        assert up.linear_recurrence(number, np.complex64([1, 0]))[1].item() == nearest


def around_ties(dtype):
    """Integers at and beside ties of bfloat16, and the nearest bfloat16 of each."""
    limits = np.iinfo(dtype)
    pairs = [
        (sign * (2**top + 2 ** (top - 8) + step), sign * (2**top + 2 ** (top - 7) * (step > 0)))
        for top in range(10, limits.max.bit_length())
        for step in (-1, 0, 1)
        for sign in ((1, -1) if limits.min else (1,))
    ]
    pairs.append((limits.max, limits.max + 1))
    return np.array([[number] for number, _ in pairs], dtype), [[nearest] for _, nearest in pairs]


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_a_tensor_of_integers_is_rounded_once_to_bfloat16(device, dtype):
    torch = pytest.importorskip("torch")
    x, nearest = around_ties(dtype)
    assert up.cumsum(torch.from_numpy(x).to(device), 1, torch.bfloat16).tolist() == nearest


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_jax_s_integers_are_rounded_once_to_bfloat16(dtype):
    jnp = pytest.importorskip("jax.numpy")
    x, nearest = around_ties(dtype)
    assert up.cumsum(jnp.asarray(x), 1, jnp.bfloat16).tolist() == nearest


def test_a_double_is_rounded_once_to_a_half(device):
    torch = pytest.importorskip("torch")
    for dtype, ulp in (torch.float16, 2**-10), (torch.bfloat16, 2**-7):
        x = torch.tensor([[1 + ulp / 2 + 2**-40], [-1 - ulp / 2], [torch.inf]], dtype=torch.float64, device=device)
        assert up.cumsum(x, 1, dtype).tolist() == [[1 + ulp], [-1], [torch.inf]]
