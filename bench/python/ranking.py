"""`topk`, `sample` and `searchsorted` beside PyTorch's and NumPy's ways, as whole Python calls on either device."""

import math
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import torch
from timing import Contender, print_head, print_row, quick_race, race

import upsweep

_KINDS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "peaked": lambda normal: 4 * normal,
    "flat": lambda normal: normal / 2,
    "tied": lambda normal: normal.round(),
}

# The shape, k, the axis and the dtype. The first four have targets.
_TOPK = (
    ((16384, 256), 8, 1, torch.float32),
    ((64, 131072), 50, 1, torch.float32),
    ((64, 131072), 2048, 1, torch.float32),
    ((2**26,), 100, 0, torch.float32),
    ((1, 50257), 40, 1, torch.float32),
    ((300000, 12), 2, 1, torch.bfloat16),
    ((3001, 3001), 150, 1, torch.float16),
    ((3001, 3001), 10, 0, torch.float32),
    ((100, 70001), 600, 1, torch.float64),
    ((10**7,), 100000, 0, torch.int32),
)

# The shape, the dtype and the options.
_Draws = tuple[tuple[tuple[int, int], torch.dtype, dict[str, Any]], ...]
_DRAWS_ON_CPU: _Draws = (
    ((32, 50257), torch.float32, {"top_p": 0.9}),
    ((1, 128256), torch.bfloat16, {"top_p": 0.9}),
    ((32, 50257), torch.float32, {"top_k": 50, "top_p": 0.9}),
    ((32, 50257), torch.float32, {}),
    ((4096, 100), torch.float32, {"top_p": 0.9}),
)
_DRAWS_ON_GPU: _Draws = (
    ((1, 128256), torch.float32, {"top_p": 0.9}),
    ((64, 128256), torch.float32, {"top_p": 0.9}),
    ((256, 151936), torch.float32, {"top_p": 0.9}),
    ((256, 151936), torch.bfloat16, {"top_k": 50, "top_p": 0.9}),
    ((256, 151936), torch.float32, {}),
    ((17, 262144), torch.bfloat16, {"top_p": 0.95}),
    ((500, 50257), torch.float16, {"top_p": 0.9}),
    ((16384, 1000), torch.float32, {"top_p": 0.9}),
)

# The shapes of the table and of the values, their dtype, and whether the values ascend.
_SEARCHES = (
    ((1000,), (2**22,), torch.float32, False),
    ((2**20,), (2**20,), torch.float32, False),
    ((2**20,), (2**20,), torch.float64, True),
    ((2**24,), (2**20,), torch.int64, False),
    ((4096, 64), (4096, 128), torch.float32, False),
    ((100,), (100,), torch.float64, False),
)


def _microseconds(device: str, calls: list[Contender]) -> list[float]:
    """On a GPU calls are queued, as in a program that does not wait for each."""
    times = race(calls, rounds=3, wait=torch.cuda.synchronize) if device == "cuda" else quick_race(calls, rounds=3)
    return [seconds * 1e6 for seconds in times]


def _on_copies(x: torch.Tensor, *functions: Callable[[torch.Tensor], object]) -> list[Contender]:
    """On a GPU each call gets the next of enough copies to overflow its cache, or of 64."""
    copies = cycle([x, *(x.clone() for _ in range(min(math.ceil(2**27 / x.nbytes), 64) - 1 if x.is_cuda else 0))])

    def call(function: Callable[[torch.Tensor], object]) -> object:
        return function(next(copies))

    return [partial(call, function) for function in functions]


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _row_of_kinds(
    label: str, normal: torch.Tensor, dtype: torch.dtype, *pair: Callable[[torch.Tensor], object]
) -> None:
    """Our time on each kind of data, and the peer's on the kind where we gain least."""
    inputs = (kind(normal) * (1 if dtype.is_floating_point else 1000) for kind in _KINDS.values())
    times = [_microseconds(normal.device.type, _on_copies(x.to(dtype), *pair)) for x in inputs]
    ours, theirs = min(times, key=lambda each: each[1] / each[0])
    print_row(label, *(each[0] for each in times), theirs, theirs / ours)


def topk(device: str) -> None:
    print_head(f"topk on {device}, microseconds", *_KINDS, "torch.topk", "least gain")
    for shape, k, axis, dtype in _TOPK:
        pair = partial(upsweep.topk, k=k, axis=axis), partial(torch.topk, k=k, dim=axis)
        _row_of_kinds(f"{_name(dtype)} {shape}, axis {axis}, k = {k}", torch.randn(shape, device=device), dtype, *pair)


def _sample_in_pytorch(logits: torch.Tensor, top_k: int | None = None, top_p: float | None = None) -> torch.Tensor:
    if top_p is None:
        return torch.multinomial(logits.softmax(-1, dtype=torch.float32), 1)
    best, order = logits.sort(descending=True) if top_k is None else logits.topk(top_k)
    shares = best.softmax(-1, dtype=torch.float32)
    return order.gather(-1, torch.multinomial(shares.masked_fill(shares.cumsum(-1) - shares >= top_p, 0), 1))


def sample(device: str) -> None:
    print_head(f"sample on {device}, microseconds", *_KINDS, "PyTorch", "least gain")
    for shape, dtype, options in _DRAWS_ON_GPU if device == "cuda" else _DRAWS_ON_CPU:
        ours = partial(upsweep.sample, uniforms=torch.rand(shape[0], device=device), **options)
        label = ", ".join([f"{_name(dtype)} {shape}", *(f"{name} = {value}" for name, value in options.items())])
        _row_of_kinds(label, torch.randn(shape, device=device), dtype, ours, partial(_sample_in_pytorch, **options))


def searchsorted(device: str) -> None:
    print_head(f"searchsorted on {device}, microseconds", "upsweep", "PyTorch", "NumPy", "gain")
    for *shapes, dtype, ascend in _SEARCHES:
        table, values = ((torch.rand(shape, dtype=torch.float64, device=device) * 2**30).to(dtype) for shape in shapes)
        table, values = upsweep.sort(table), upsweep.sort(values) if ascend else values
        calls: list[Contender] = [partial(each.searchsorted, table, values) for each in (upsweep, torch)]
        if device == "cpu" and table.ndim == 1:
            calls.append(partial(np.searchsorted, table.numpy(), values.numpy()))
        ours, *peers = _microseconds(device, calls)
        label = f"{_name(dtype)}, {shapes[1]}{' ascending' if ascend else ''} in {shapes[0]}"
        print_row(label, ours, *[*peers, None][:2], min(peers) / ours)


def run(device: str) -> None:
    torch.manual_seed(1)
    topk(device)
    sample(device)
    searchsorted(device)
