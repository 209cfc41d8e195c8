"""Calls with gradients in PyTorch, and under `jax.jit`, on either device."""

from functools import partial

import jax
import jax.numpy as jnp
import torch
from timing import Contender, print_head, print_row, race

import upsweep

# The shape, the axis and the dtype.
_ON_GPU = (
    ((8, 1536, 4096), 2, torch.float32),
    ((8, 4096, 1536), 1, torch.float32),
    ((8, 1536, 4096), 2, torch.bfloat16),
    ((8, 4096, 1536), 1, torch.bfloat16),
    ((7, 1901, 3001), 2, torch.float32),
    ((7, 1901, 3001), 2, torch.float16),
    ((7, 1901, 3001), 1, torch.float16),
    ((512, 400, 200), 2, torch.bfloat16),
    ((1, 1, 2**25), 2, torch.float32),
    ((1, 64, 32768), 2, torch.float32),
)
_ON_CPU = (((8, 384, 4096), 2, torch.float32), ((8, 4096, 384), 1, torch.float32), ((7, 901, 1001), 1, torch.float64))


def _wait(device: str) -> Contender:
    return torch.cuda.synchronize if device == "cuda" else lambda: None


def _recurrence_row(device: str, shape: tuple[int, ...], axis: int, dtype: torch.dtype) -> None:
    a, b, of_h = (torch.rand(shape, dtype=dtype, device=device) for _ in range(3))
    leaves = a.requires_grad_(), b.requires_grad_()
    forward = partial(upsweep.linear_recurrence, *leaves, axis=axis)
    calls: list[Contender] = [forward, lambda: torch.autograd.grad(forward(), leaves, of_h), of_h.clone]
    alone, both, copy = race(calls, rounds=7, wait=_wait(device))
    label = f"{str(dtype).removeprefix('torch.')} {shape}, axis {axis}"
    print_row(label, alone * 1e6, both * 1e6, alone / (1.5 * copy), both / (4 * copy), both / alone - 1)


def recurrences(device: str) -> None:
    columns = "forward", "both passes", "forward, floors", "both, floors", "backward / forward"
    print_head(f"linear_recurrence on {device}, microseconds", *columns)
    for case in _ON_GPU if device == "cuda" else _ON_CPU:
        _recurrence_row(device, *case)


def _others(device: str) -> None:
    print_head(f"With a gradient on {device}, microseconds", "upsweep", "PyTorch", "time vs PyTorch")
    small = torch.rand(100, device=device, requires_grad=True)
    ours, theirs = race([partial(upsweep.cumsum, small, 0), partial(torch.cumsum, small, 0)], wait=_wait(device))
    print_row("cumsum of 100 items, forward", ours * 1e6, theirs * 1e6, ours / theirs)
    calls = [
        partial(_both_passes, partial(each, small, 0), small, small.detach()) for each in (upsweep.cumsum, torch.cumsum)
    ]
    ours, theirs = race(calls, wait=_wait(device))
    print_row("the same, both passes", ours * 1e6, theirs * 1e6, ours / theirs)
    x, of_y = 1 + torch.randn(2, 8192 if device == "cuda" else 1024, 4096, device=device) / 100
    x.requires_grad_()
    for name in "cumsum", "cumprod", "logcumsumexp", "softmax", "log_softmax":
        calls = [partial(_both_passes, partial(getattr(library, name), x, 1), x, of_y) for library in (upsweep, torch)]
        ours, theirs = race(calls, rounds=3, wait=_wait(device))
        print_row(f"{name} {tuple(x.shape)}, both passes", ours * 1e6, theirs * 1e6, ours / theirs)


def _both_passes(forward: partial[torch.Tensor], x: torch.Tensor, of_y: torch.Tensor) -> None:
    torch.autograd.grad(forward(), x, of_y)


def _jax_recurrence(a: jax.Array, b: jax.Array) -> jax.Array:
    h: jax.Array = jax.lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b), axis=-1)[1]
    return h


class _Queue:
    """Calls are queued, as in a program that does not wait for each."""

    def __init__(self) -> None:
        self._last = jnp.zeros(())

    def call(self, function: jax.stages.Wrapped, *arguments: jax.Array) -> None:
        self._last = function(*arguments)

    def wait(self) -> None:
        self._last.block_until_ready()


def _under_jit(device: str) -> None:
    print_head(f"2^26 float32 under jax.jit on {device}, microseconds a call", "upsweep", "JAX", "speed vs JAX")
    for shape in (2**26,), (8192, 8192):
        a, b = (jnp.from_dlpack(torch.rand(shape, device=device)) for _ in range(2))
        for label, functions, arguments in (
            ("cumsum", (partial(upsweep.cumsum, axis=-1), partial(jnp.cumsum, axis=-1)), (a,)),
            ("recurrence", (upsweep.linear_recurrence, _jax_recurrence), (a, b)),
        ):
            queue = _Queue()
            ours, theirs = race(
                [partial(queue.call, jax.jit(each), *arguments) for each in functions], rounds=3, wait=queue.wait
            )
            print_row(f"{label} {shape}", ours * 1e6, theirs * 1e6, theirs / ours)


def run(device: str) -> None:
    torch.manual_seed(1)
    recurrences(device)
    _others(device)
    _under_jit(device)
