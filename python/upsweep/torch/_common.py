"""What the operators share: checks, dtypes, and the gradient of a broadcast."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._float_mode import in_ieee_mode
from .._scans import reduce

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def eagerly_in_ieee_mode(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `in_ieee_mode`, which a compiled graph has no way to record."""
    guarded = in_ieee_mode(function)

    @wraps(function)
    def either(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        return (function if torch.compiler.is_compiling() else guarded)(*arguments, **options)

    return either


def check_tensors(function: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"upsweep.torch.{function}: {name} is a {type(value).__name__}, but must be a tensor")
        # A custom operator would drop the tangent in silence.
        if not torch.compiler.is_compiling() and forward_ad.unpack_dual(value).tangent is not None:
            raise NotImplementedError(f"upsweep.torch.{function}: {name} has a tangent, but there is no forward mode")


def dimension(function: str, ndim: int, dim: int | None, axis: int | None) -> int:
    """Counted from 0. It is the last if neither name gives one."""
    if dim is not None and axis is not None:
        raise TypeError(f"upsweep.torch.{function}: give dim or axis, not both")
    index = dim if dim is not None else axis if axis is not None else -1
    if not -ndim <= index < ndim:
        raise IndexError(f"upsweep.torch.{function}: dim is {index}, but must be from {-ndim} to {ndim - 1}")
    return index % ndim


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if is_inexact(dtype) else torch.int64


def accumulator(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


@torch.library.custom_op("upsweep::_sum", mutates_args=())
def _sum(x: Tensor, dim: int) -> Tensor:
    total: Tensor = reduce(x, axis=dim, keepdims=True)
    return total


@_sum.register_fake
def _sum_fake(x: Tensor, dim: int) -> Tensor:
    return x.new_empty((*x.shape[:dim], 1, *x.shape[dim + 1 :]))


def _save_shape(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
    ctx.shape = inputs[0].shape


_sum.register_autograd(lambda ctx, grad: (grad.expand(ctx.shape), None), setup_context=_save_shape)


def unbroadcast(grad: Tensor, like: Tensor) -> Tensor:
    """The gradient of a tensor that was broadcast and promoted, though not to more dimensions."""
    for dim in reversed(range(grad.ndim)):
        if like.shape[dim] == 1 and grad.shape[dim] != 1:
            grad = _sum(grad.to(accumulator(grad.dtype)), dim)
    return (grad if like.is_complex() else grad.real).to(like.dtype)
