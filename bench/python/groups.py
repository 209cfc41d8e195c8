"""Sums by index, segments of rows, and skipped NaNs. Every call allocates its result."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from timing import Contender, print_head, print_row, race

import upsweep

_Case = tuple[int, int, int, str]  # items, width, groups, and what is special about it

_GPU_ROWS = (
    (2**22, 64, 2**17, ""),
    (2**16, 4096, 64, ""),
    (2**16, 1024, 50257, ""),
    (2**22, 64, 2**17, "power law"),
    (2**22, 64, 1, ""),
    (2**20, 256, 2**15, "bfloat16"),
    (2**20, 75, 30000, ""),
    (2**19, 200, 1000, "float64"),
    (2**23, 8, 2**19, ""),
)
_GPU_SCALARS = ((2**26, 1, 1000, ""), (2**26, 1, 2**20, ""), (2**26, 1, 2**20, "power law"))
_CPU_ROWS = (
    (2**19, 64, 2**14, ""),
    (2**13, 4096, 64, ""),
    (2**14, 1024, 12564, ""),
    (2**19, 64, 1, ""),
    (2**18, 75, 30000, "power law"),
    (2**21, 8, 2**17, ""),
)
_CPU_SCALARS = ((4_000_000, 1, 1000, ""), (4_000_000, 1, 10**6, ""), (4_000_000, 1, 10**6, "power law"))


def _data(case: _Case, device: str) -> tuple[str, torch.Tensor, torch.Tensor, int]:
    items, width, size, kind = case
    x = torch.rand((items, width) if width > 1 else (items,), device=device, dtype=getattr(torch, kind, torch.float32))
    draws = torch.rand(items, device=device, dtype=torch.float64)
    labels = (size**draws - 1 if kind == "power law" else size * draws).long()
    return f"{items} x {width} in {size}{kind and ', '}{kind}", x, labels, size


def _index_add(x: torch.Tensor, labels: torch.Tensor, size: int, *, deterministic: bool = False) -> None:
    torch.use_deterministic_algorithms(deterministic)
    x.new_zeros((size, *x.shape[1:])).index_add_(0, labels, x)
    torch.use_deterministic_algorithms(False)


def _timer(device: str) -> Callable[..., list[float]]:
    wait, unit = (torch.cuda.synchronize, 1e6) if device == "cuda" else (lambda: None, 1e3)
    return lambda *calls: [unit * seconds for seconds in race(calls, rounds=5, wait=wait)]


def _sums_on_gpu() -> None:
    print_head("Sums by index, microseconds", "group_reduce", "index_add_", "deterministic", "group_scan")
    for case in _GPU_ROWS + _GPU_SCALARS:
        label, x, labels, size = _data(case, "cuda")
        calls: list[Contender] = [
            partial(upsweep.group_reduce, x, labels, size=size),
            partial(_index_add, x, labels, size),
        ]
        if (size > 64 and not case[3]) or case[1] > 1000:  # with a large group, the deterministic mode takes seconds
            calls.append(partial(_index_add, x, labels, size, deterministic=True))
        *sums, scan = _timer("cuda")(*calls, partial(upsweep.group_scan, x, labels))
        print_row(label, *sums, *[None] * (3 - len(sums)), scan)


def _floors(device: str, cases: tuple[_Case, ...]) -> None:
    """A floor is the time in which a copy moves as many bytes as the rows that are read and written."""
    columns = "reduce, Groups", "scan, Groups", "segmented_reduce", "segmented_scan", "segmented_softmax"
    print_head("Groups that are sorted already, in floors", *columns)
    for case in cases:
        label, x, labels, size = _data(case, device)
        groups = upsweep.Groups(labels, size)
        copy, *times = _timer(device)(
            x.clone,
            partial(upsweep.group_reduce, x, groups),
            partial(upsweep.group_scan, x, groups),
            partial(upsweep.segmented_reduce, x, offsets=groups.offsets),
            partial(upsweep.segmented_scan, x, offsets=groups.offsets),
            partial(upsweep.segmented_softmax, x, groups.offsets),
        )
        reduced = (1 + size / len(x)) / 2
        print_row(label, *(time / copy / share for time, share in zip(times, (reduced, 1, reduced, 1, 1), strict=True)))


def _sums_on_cpu() -> None:
    print_head("Sums of rows by index, milliseconds", "group_reduce", "index_add_", "segmented_reduce", "add.reduceat")
    for case in _CPU_ROWS:
        label, x, labels, size = _data(case, "cpu")
        offsets = upsweep.Groups(labels, size).offsets.numpy()
        times = _timer("cpu")(
            partial(upsweep.group_reduce, x, labels, size=size),
            partial(_index_add, x, labels, size),
            partial(upsweep.segmented_reduce, x.numpy(), offsets=offsets),
            partial(np.add.reduceat, x.numpy(), np.minimum(offsets[:-1], len(x) - 1)),
        )
        print_row(label, *times)

    print_head("Scalars by index, milliseconds", "group_reduce", "numpy.bincount", "group_scan", "pandas")
    for case in _CPU_SCALARS:
        label, x, labels, size = _data(case, "cpu")
        items, keys = x.numpy(), labels.numpy()
        calls: list[Contender] = [
            partial(upsweep.group_reduce, items, keys, size=size),
            partial(np.bincount, keys, items, size),
            partial(upsweep.group_scan, items, keys),
        ]
        if find_spec("pandas"):
            calls.append(partial(_pandas_cumsum, items, keys))
        print_row(label, *_timer("cpu")(*calls))


def _pandas_cumsum(items: np.ndarray, keys: np.ndarray) -> None:
    __import__("pandas").Series(items, copy=False).groupby(keys, sort=False).cumsum()


def _skipped_nans(device: str) -> None:
    print_head("skip_nan, in times of the plain call", "cumsum", "sum", "cummax", "max")
    side = 8192 if device == "cuda" else 4096
    for label, shape, axis, dtype in (
        ("flat", (side * side,), 0, torch.float32),
        ("square, last axis", (side, side), 1, torch.float32),
        ("square, first axis", (side, side), 0, torch.float32),
        ("rows of 50, float64", (side * side // 100, 50), 1, torch.float64),
        ("50 columns, float64", (side * side // 100, 50), 0, torch.float64),
        ("square, last axis, bfloat16", (side, side), 1, torch.bfloat16),
    ):
        x = torch.rand(shape, device=device, dtype=dtype)
        x[torch.rand(shape, device=device) < 0.05] = torch.nan
        plain = x.nan_to_num()
        ratios = []
        for op in "sum", "max":
            for function in upsweep.scan, upsweep.reduce:
                skipped, kept = _timer(device)(
                    partial(function, x, op, axis=axis, skip_nan=True), partial(function, plain, op, axis=axis)
                )
                ratios.append(skipped / kept)
        print_row(label, *ratios)


def run(device: str) -> None:
    torch.manual_seed(0)
    _sums_on_gpu() if device == "cuda" else _sums_on_cpu()
    _floors(device, _GPU_ROWS if device == "cuda" else _CPU_ROWS)
    _skipped_nans(device)
