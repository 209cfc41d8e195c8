"""Scans and reductions of an array that is sharded over a process group of `torch.distributed`.

The array is the ranks' shards in rank order, joined along `axis`, or flattened if that is None. Its bits depend neither
on the number of ranks nor on the cuts, and a shard may be empty. Calls are collective: every rank of `group`, which by
default is the world, gives the same options and dtype, and what raises on one rank raises on all. They have no
gradients.
"""

from functools import partial
from types import SimpleNamespace
from typing import TypeAlias

import torch
import torch.distributed as dist

from . import _shards
from ._shards import Link, Parts
from ._types import Array, DTypeLike, Number, Operator

__all__ = ["linear_recurrence", "reduce", "scan", "segmented_scan"]

_Group: TypeAlias = dist.ProcessGroup | None


def _on_host(buffer: memoryview) -> torch.Tensor:
    if len(buffer) == 0:  # which `frombuffer` refuses
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    return torch.frombuffer(buffer, dtype=torch.uint8)


def _on_gpu(device: torch.device, address: int, counts: list[int]) -> torch.Tensor:
    if sum(counts) == 0:
        return torch.empty(0, dtype=torch.uint8, device=device)
    described = {"shape": (sum(counts),), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=described), device=device)


def _exchange(group: _Group, sent: Parts, received: Parts) -> None:
    dist.all_to_all_single(_on_host(received[0]), _on_host(sent[0]), received[1], sent[1], group)


def _exchange_by_way_of(device: torch.device, group: _Group, sent: Parts, received: Parts) -> None:
    """For a group that has no back end for the CPU, such as NCCL."""
    landing = torch.empty(len(received[0]), dtype=torch.uint8, device=device)
    dist.all_to_all_single(landing, _on_host(sent[0]).to(device), received[1], sent[1], group)
    _on_host(received[0]).copy_(landing)


def _exchange_on(device: torch.device, group: _Group, sent: Parts, received: Parts) -> None:
    """A collective follows the work on the current stream, which is the call's, and later work follows it."""
    dist.all_to_all_single(_on_gpu(device, *received), _on_gpu(device, *sent), received[1], sent[1], group)


def _link(function: str, group: _Group, x: Array) -> Link:
    if not dist.is_initialized():
        raise RuntimeError(f"upsweep.{function}: there is no process group; call torch.distributed.init_process_group")
    if group is not None and not isinstance(group, dist.ProcessGroup):
        raise TypeError(f"upsweep.{function}: group is {group!r}, but must be a ProcessGroup that has this process")
    # It reads as "cpu:gloo,cuda:nccl".
    devices = {pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")}
    gpu = x.device if isinstance(x, torch.Tensor) and x.is_cuda and "cuda" in devices else None
    if "cpu" in devices:
        exchange = partial(_exchange, group)
    elif "cuda" in devices:
        exchange = partial(_exchange_by_way_of, gpu or torch.device("cuda", torch.cuda.current_device()), group)
    else:
        raise ValueError(f"upsweep.{function}: the group has a back end for neither the CPU nor CUDA")
    on_gpu = None if gpu is None else partial(_exchange_on, gpu, group)
    return dist.get_rank(group), dist.get_world_size(group), None, exchange, on_gpu


def scan(
    x: Array,
    op: Operator = "sum",
    *,
    axis: int | None = None,
    exclusive: bool = False,
    initial: Number = None,
    dtype: DTypeLike = None,
    out: Array = None,
    group: _Group = None,
) -> Array:
    """This rank's part of `upsweep.scan` of the whole array. `out` may be `x`."""
    function = "distributed.scan"
    return _shards.scan(function, _link(function, group, x), x, op, axis, exclusive, initial, dtype, out)


def reduce(
    x: Array,
    op: Operator = "sum",
    *,
    axis: int | None = None,
    initial: Number = None,
    dtype: DTypeLike = None,
    group: _Group = None,
) -> Array:
    """`upsweep.reduce` of the whole array, on every rank.

    With `axis=0` and a row for each sample, it sums gradients with bits that do not depend on the number of workers.
    """
    function = "distributed.reduce"
    return _shards.reduce(function, _link(function, group, x), x, op, axis, initial, dtype)


def segmented_scan(
    x: Array,
    op: Operator = "sum",
    *,
    flags: Array,
    exclusive: bool = False,
    initial: Number = None,
    group: _Group = None,
) -> Array:
    """This rank's part of `upsweep.segmented_scan` of a whole vector, whose `flags` are sharded as it is.

    A segment starts wherever the flag is not zero, and may span any number of ranks.
    """
    function = "distributed.segmented_scan"
    return _shards.segmented_scan(function, _link(function, group, x), x, op, flags, exclusive, initial)


def linear_recurrence(
    a: Array, b: Array, *, axis: int | None = -1, initial: Number = None, out: Array = None, group: _Group = None
) -> Array:
    """This rank's part of `upsweep.linear_recurrence` of the whole arrays. `out` may be `a` or `b`."""
    function = "distributed.linear_recurrence"
    return _shards.linear_recurrence(
        function, _link(function, group, b if isinstance(b, torch.Tensor) else a), a, b, axis, initial, out
    )
