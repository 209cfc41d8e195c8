"""The same float32 data in PyTorch, CuPy and JAX. upsweep gets PyTorch's tensor. Every call allocates its result."""

import statistics
from collections.abc import Iterator
from functools import partial

import cupy
import jax
import jax.numpy as jnp
import torch
from timing import Contender, print_head, print_row, race

import upsweep

_PEERS = ("PyTorch", "CuPy", "JAX")
_SHAPES = (
    ("flat", (2**26,), 0),
    ("(8192, 8192), last axis", (8192, 8192), 1),
    ("(8192, 8192), first axis", (8192, 8192), 0),
    ("(2^22, 16), last axis", (2**22, 16), 1),
    ("(2^22, 16), first axis", (2**22, 16), 0),
    ("(16, 2^22), last axis", (16, 2**22), 1),
    ("(512, 2^17), last axis", (512, 2**17), 1),
)


@jax.jit
def _jax_recurrence(a: jax.Array, b: jax.Array) -> jax.Array:
    h: jax.Array = jax.lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b), axis=1)[1]
    return h


def _rows() -> Iterator[tuple[str, dict[str, Contender]]]:
    """A label, and a call for each library that has one."""
    for label, shape, axis in _SHAPES:
        x = torch.rand(shape, device="cuda")
        yield (
            f"cumsum, {label}",
            {
                "upsweep": partial(upsweep.cumsum, x, axis),
                "PyTorch": partial(torch.cumsum, x, axis),
                "CuPy": partial(cupy.cumsum, cupy.from_dlpack(x), axis),
                "JAX": partial(jax.jit(partial(jnp.cumsum, axis=axis)), jnp.from_dlpack(x)),
            },
        )
    x = torch.rand(2**26, device="cuda")
    yield (
        "cummax with indices, flat",
        {
            "upsweep": partial(upsweep.cummax, x, return_indices=True),
            "PyTorch": partial(torch.cummax, x, 0),
        },
    )
    yield (
        "cummax, flat",
        {
            "upsweep": partial(upsweep.cummax, x),
            "JAX": partial(jax.jit(jax.lax.cummax), jnp.from_dlpack(x)),
        },
    )
    a, b = torch.rand(2, 8192, 8192, device="cuda")
    yield (
        "recurrence, (8192, 8192)",
        {
            "upsweep": partial(upsweep.linear_recurrence, a, b),
            "JAX": partial(_jax_recurrence, jnp.from_dlpack(a), jnp.from_dlpack(b)),
        },
    )


def _finished(call: Contender) -> None:
    """JAX may launch from another thread, so waiting for the device is not enough."""
    if isinstance(result := call(), jax.Array):
        result.block_until_ready()
    else:
        torch.cuda.synchronize()


def _large() -> None:
    print_head("2^26 float32, microseconds from the call to its result", "upsweep", *_PEERS, "vs best", "vs PyTorch")
    gains = []
    for label, calls in _rows():
        times = race([partial(_finished, call) for call in calls.values()], rounds=5)
        peers = {name: seconds * 1e6 for name, seconds in zip(calls, times, strict=True)}
        ours = peers.pop("upsweep")
        gains.append(peers["PyTorch"] / ours if "PyTorch" in peers else None)
        print_row(label, ours, *map(peers.get, _PEERS), min(peers.values()) / ours, gains[-1])
    print_row("geometric mean", *[None] * 5, statistics.geometric_mean(filter(None, gains)))


def _small() -> None:
    print_head("100 items, microseconds a call, queued", "upsweep", "own", "time vs own")
    x = torch.rand(100, device="cuda")
    y = cupy.from_dlpack(x)
    for label, *calls in (
        ("cumsum, PyTorch", partial(upsweep.cumsum, x, 0), partial(torch.cumsum, x, 0)),
        ("sum, PyTorch", partial(upsweep.reduce, x), partial(torch.sum, x)),
        ("softmax, PyTorch", partial(upsweep.softmax, x, 0), partial(torch.softmax, x, 0)),
        ("cumsum, CuPy", partial(upsweep.cumsum, y, 0), partial(cupy.cumsum, y, 0)),
        ("sum, CuPy", partial(upsweep.reduce, y), partial(cupy.sum, y)),
    ):
        ours, own = race(calls, wait=torch.cuda.synchronize)
        print_row(label, ours * 1e6, own * 1e6, ours / own)


def _few_values() -> None:
    print_head("2^25 int64 below 1000, in copies of the input", "upsweep", "PyTorch")
    x = torch.randint(1000, (2**25,), device="cuda")
    for label, own in ("argsort", partial(torch.argsort, stable=True)), ("unique", torch.unique):
        calls: list[Contender] = [partial(getattr(upsweep, label), x), partial(own, x), x.clone]
        ours, theirs, copy = race(calls, rounds=5, wait=torch.cuda.synchronize)
        print_row(label, ours / copy, theirs / copy)


def run() -> None:
    torch.manual_seed(1)
    _large()
    _few_values()
    _small()
