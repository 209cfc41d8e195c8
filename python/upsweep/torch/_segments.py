"""Sums of the segments of a vector."""

from typing import Any

import torch
from torch import Tensor

from .._segments import segmented_reduce, segmented_scan
from ._common import check_tensors, sum_dtype


def _save(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    x, offsets = inputs
    ctx.size = x.shape[0]
    ctx.save_for_backward(offsets)


@torch.library.custom_op("upsweep::segmented_cumsum", mutates_args=())
def _segmented_cumsum(x: Tensor, offsets: Tensor) -> Tensor:
    y: Tensor = segmented_scan(x, offsets=offsets)
    return y


@_segmented_cumsum.register_fake
def _segmented_cumsum_fake(x: Tensor, offsets: Tensor) -> Tensor:
    return x.new_empty(x.shape, dtype=sum_dtype(x.dtype))


def _segmented_cumsum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    (offsets,) = ctx.saved_tensors
    return _segmented_cumsum(grad.flip(0), ctx.size - offsets.long().flip(0)).flip(0), None


_segmented_cumsum.register_autograd(_segmented_cumsum_backward, setup_context=_save)


def segmented_cumsum(x: Tensor, offsets: Tensor) -> Tensor:
    """The running sum of each `x[offsets[i]:offsets[i + 1]]`. The offsets go from 0 to `len(x)`.

    >>> segmented_cumsum(torch.ones(5), torch.tensor([0, 2, 5]))
    tensor([1., 2., 1., 2., 3.])
    """
    check_tensors("segmented_cumsum", x=x, offsets=offsets)
    y: Tensor = _segmented_cumsum(x, offsets)
    return y


@torch.library.custom_op("upsweep::segmented_sum", mutates_args=())
def _segmented_sum(x: Tensor, offsets: Tensor) -> Tensor:
    totals: Tensor = segmented_reduce(x, offsets=offsets)
    return totals


@_segmented_sum.register_fake
def _segmented_sum_fake(x: Tensor, offsets: Tensor) -> Tensor:
    return x.new_empty(offsets.shape[0] - 1, dtype=sum_dtype(x.dtype))


def _segmented_sum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    (offsets,) = ctx.saved_tensors
    return grad.repeat_interleave(offsets.long().diff(), output_size=ctx.size), None


_segmented_sum.register_autograd(_segmented_sum_backward, setup_context=_save)


def segmented_sum(x: Tensor, offsets: Tensor) -> Tensor:
    """The sum of each segment, marked as for `segmented_cumsum`.

    >>> segmented_sum(torch.ones(5), torch.tensor([0, 2, 2, 5]))
    tensor([2., 0., 3.])
    """
    check_tensors("segmented_sum", x=x, offsets=offsets)
    totals: Tensor = _segmented_sum(x, offsets)
    return totals
