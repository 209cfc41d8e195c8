"""Random cases on the GPU, beside PyTorch and a device copy.

A *floor* is the time to move a call's bytes once, at the speed of the copy: the input's items and the results.
"""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from random_cases import CASE_BYTES, ITEM_BYTES, Case, draw_case
from timing import Contender, print_head, print_row

import upsweep

Along = Callable[[torch.Tensor, int], Any]


class Function(NamedTuple):
    ours: Along
    theirs: Along
    dtypes: Sequence[str] = tuple(ITEM_BYTES)
    needs_weights: bool = False


class Result(NamedTuple):
    case: Case
    floors: float
    lag: float  # our time over PyTorch's


def _reduction(op: Any) -> Along:
    return lambda x, axis: upsweep.reduce(x, op, axis=axis)


def _torch_cdf(weights: torch.Tensor, axis: int) -> torch.Tensor:
    sums = weights.cumsum(axis)
    return sums / sums.narrow(axis, -1, 1)


_NUMBERS = [dtype for dtype in ITEM_BYTES if dtype != "bool"]  # PyTorch has no argmax of bools
_LOGITS = ["float32", "bfloat16"]
FUNCTIONS = {
    "cumsum": Function(upsweep.cumsum, torch.cumsum),
    "cumprod": Function(upsweep.cumprod, torch.cumprod),
    "cummin": Function(upsweep.cummin, torch.cummin),
    "cummax": Function(upsweep.cummax, torch.cummax),
    "sum": Function(_reduction("sum"), torch.sum),
    "prod": Function(_reduction("prod"), torch.prod),
    "min": Function(_reduction("min"), torch.amin),
    "max": Function(_reduction("max"), torch.amax),
    "argmin": Function(upsweep.argmin, torch.argmin, _NUMBERS),
    "argmax": Function(upsweep.argmax, torch.argmax, _NUMBERS),
    "aminmax": Function(upsweep.aminmax, lambda x, axis: torch.aminmax(x, dim=axis)),
    "softmax": Function(upsweep.softmax, torch.softmax, _LOGITS),
    "log_softmax": Function(upsweep.log_softmax, torch.log_softmax, _LOGITS),
    "logsumexp": Function(upsweep.logsumexp, torch.logsumexp, _LOGITS),
    "cdf": Function(lambda x, axis: upsweep.cdf(x, axis=axis), _torch_cdf, ["float32", "float64"], needs_weights=True),
}


@cache
def _buffer(dtype: str, *, of_weights: bool) -> torch.Tensor:
    count = 2 * CASE_BYTES // ITEM_BYTES[dtype] + 1
    kind = getattr(torch, dtype)
    if kind.is_floating_point:
        values = torch.empty(count, dtype=kind, device="cuda")
        return values.uniform_(0.5, 1.5) if of_weights else values.normal_()
    return torch.randint(2 if dtype == "bool" else 256, (count,), dtype=kind, device="cuda")


def _copy() -> None:
    values = _buffer("uint8", of_weights=False)
    values[:CASE_BYTES].clone()


def _batch_microseconds(call: Contender, repeats: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    _copy()  # it lets the host get ahead, and empties L2
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return float(1e3 * start.elapsed_time(end) / repeats)


def _microseconds(call: Contender) -> float:
    """Of calls that are queued back to back, for about half a millisecond at a time."""
    first = _batch_microseconds(call, 1)  # it may load a kernel, or fill a pool of memory
    estimate = _batch_microseconds(call, 1)
    if estimate > 2000:
        return min(first, estimate)
    return statistics.median(_batch_microseconds(call, math.ceil(500 / estimate)) for _ in range(3))


def _their_microseconds(theirs: Along, x: torch.Tensor, axis: int, ours: float) -> float:
    """PyTorch takes seconds for a few long lines. Where the start of each already takes it twice our time, that is all
    that it is charged."""
    for length in 2**13, 2**17, 2**21:
        if 4 * length <= x.shape[axis]:
            start = partial(theirs, x.narrow(axis, 0, length), axis)
            if (part := min(_batch_microseconds(start, 1) for _ in range(2))) > 2 * ours:
                return part
    return _microseconds(partial(theirs, x, axis))


def _measure(function: Function, case: Case, microseconds_a_byte: float) -> Result:
    x = _buffer(case.dtype, of_weights=function.needs_weights).as_strided(case.shape, case.strides, case.offset)
    results = function.ours(x, case.axis)
    moved = x.nbytes + sum(result.nbytes for result in (results if isinstance(results, tuple) else [results]))
    del results
    ours = _microseconds(partial(function.ours, x, case.axis))
    theirs = _their_microseconds(function.theirs, x, case.axis, ours)
    return Result(case, ours / (moved * microseconds_a_byte), ours / theirs)


def _print_summary(name: str, results: Sequence[Result]) -> None:
    floors = sorted(result.floors for result in results if result.case.layout == "dense") or [math.nan]
    percentiles = (floors[math.ceil(share * len(floors)) - 1] for share in (0.5, 0.9, 1))
    lags = [result.lag for result in results]
    cells = [*(f"{value:.2f}" for value in percentiles), sum(lag > 1 for lag in lags), sum(lag > 1.1 for lag in lags)]
    print(f"| {name} | {' | '.join(map(str, cells))} | {max(lags):.2f} |", flush=True)


def _print_worst(title: str, rows: list[tuple[str, Result]]) -> None:
    print_head(title, "floors", "time vs PyTorch")
    for name, result in rows:
        print_row(f"{name}, {result.case}", result.floors, result.lag)


def run(seed: int, names: Sequence[str], count: int, shown: int) -> None:
    torch.manual_seed(seed)
    copy = statistics.median(_microseconds(_copy) for _ in range(15))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: a copy of 256 MiB takes {copy:.1f} us")
    title = f"{count} random cases each, seed {seed}: the floors of the dense ones, and all against PyTorch"
    print_head(title, "median", "90th", "worst", "slower", "by over 10%", "worst time vs PyTorch")
    slowest, behind = [], []
    for name in names:
        draw = random.Random(f"{seed} {name}")
        function = FUNCTIONS[name]
        results = [_measure(function, draw_case(draw, function.dtypes), copy / (2 * CASE_BYTES)) for _ in range(count)]
        _print_summary(name, results)
        dense = (result for result in results if result.case.layout == "dense")
        slowest += [(name, result) for result in sorted(dense, key=lambda result: -result.floors)[:shown]]
        behind += [(name, result) for result in sorted(results, key=lambda result: -result.lag)[:shown]]
    _print_worst("The worst dense cases in floors", slowest)
    _print_worst("The worst cases against PyTorch", behind)
