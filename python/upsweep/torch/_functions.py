"""The functions of `upsweep.torch`."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

from .. import _recurrence
from .._float_mode import in_ieee_mode
from .._libraries import torch as _defines_the_operators  # noqa: F401
from .._scans import scan
from .._segments import segmented_reduce, segmented_scan

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _eagerly_in_ieee_mode(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `in_ieee_mode`, which a compiled graph has no way to record."""
    guarded = in_ieee_mode(function)

    @wraps(function)
    def either(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        return (function if torch.compiler.is_compiling() else guarded)(*arguments, **options)

    return either


def _check_tensors(function: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"upsweep.torch.{function}: {name} is a {type(value).__name__}, but must be a tensor")


def _dimension(function: str, ndim: int, dim: int | None, axis: int | None) -> int:
    """Counted from 0. It is the last if neither name gives one."""
    if dim is not None and axis is not None:
        raise TypeError(f"upsweep.torch.{function}: give dim or axis, not both")
    index = dim if dim is not None else axis if axis is not None else -1
    if not -ndim <= index < ndim:
        raise IndexError(f"upsweep.torch.{function}: dim is {index}, but must be from {-ndim} to {ndim - 1}")
    return index % ndim


def _result_dtype(*operands: Tensor | complex | None) -> torch.dtype:
    """As in PyTorch's arithmetic, a tensor with no dimensions takes the precision of those that have some."""
    inexact = [x for x in operands if isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())]
    deciding = [x.dtype for x in inexact if x.ndim] or [x.dtype for x in inexact] or [torch.get_default_dtype()]
    if any(isinstance(x, complex) for x in operands) or any(x.is_complex() for x in inexact):
        deciding.append(torch.complex64)
    return reduce(torch.promote_types, deciding)


def cumsum(x: Tensor, dim: int | None = None, *, reverse: bool = False, axis: int | None = None) -> Tensor:
    """The running sum along `dim`, by default the last.

    >>> x = torch.ones(3, requires_grad=True)
    >>> cumsum(x).sum().backward()
    >>> x.grad
    tensor([3., 2., 1.])
    """
    _check_tensors("cumsum", x=x)
    dim = _dimension("cumsum", max(x.ndim, 1), dim, axis)
    y: Tensor = scan(x, axis=dim, reverse=reverse)
    return y if x.ndim else y[0]


def logcumsumexp(x: Tensor, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    """The logarithm of the running sum of `exp(x)` along `dim`, by default the last. An item of -inf has no gradient.

    >>> x = torch.tensor([-torch.inf, 1000.0], requires_grad=True)
    >>> logcumsumexp(x)[-1].backward()
    >>> x.grad
    tensor([0., 1.])
    """
    _check_tensors("logcumsumexp", x=x)
    dim = _dimension("logcumsumexp", max(x.ndim, 1), dim, axis)
    y: Tensor = scan(x, "logsumexp", axis=dim)
    return y if x.ndim else y[0]


def segmented_cumsum(x: Tensor, offsets: Tensor) -> Tensor:
    """The running sum of each `x[offsets[i]:offsets[i + 1]]`. The offsets go from 0 to `len(x)`.

    >>> segmented_cumsum(torch.ones(5), torch.tensor([0, 2, 5]))
    tensor([1., 2., 1., 2., 3.])
    """
    _check_tensors("segmented_cumsum", x=x, offsets=offsets)
    y: Tensor = segmented_scan(x, offsets=offsets)
    return y


def segmented_sum(x: Tensor, offsets: Tensor) -> Tensor:
    """The sum of each segment, marked as for `segmented_cumsum`.

    >>> segmented_sum(torch.ones(5), torch.tensor([0, 2, 2, 5]))
    tensor([2., 0., 3.])
    """
    _check_tensors("segmented_sum", x=x, offsets=offsets)
    totals: Tensor = segmented_reduce(x, offsets=offsets)
    return totals


@_eagerly_in_ieee_mode
def linear_recurrence(
    a: Tensor | complex,
    b: Tensor,
    *,
    dim: int | None = None,
    initial: Tensor | complex | None = None,
    reverse: bool = False,
    offsets: Tensor | None = None,
    axis: int | None = None,
) -> Tensor:
    """`upsweep.linear_recurrence` along `dim`, by default the last, with gradients for `a`, `b` and `initial`.

    >>> decay = torch.tensor(0.5, requires_grad=True)
    >>> h = linear_recurrence(decay, torch.tensor([4.0, 0.0, 0.0]))
    >>> h[-1].backward()
    >>> h.detach(), decay.grad
    (tensor([4., 2., 1.]), tensor(4.))
    """
    _check_tensors("linear_recurrence", b=b)
    if offsets is not None:
        _check_tensors("linear_recurrence", offsets=offsets)
    dtype = _result_dtype(a, b, initial)

    def as_tensor(name: str, value: Tensor | complex) -> Tensor:
        if isinstance(value, int | float | complex):
            return torch.full((), value, dtype=torch.promote_types(dtype, torch.float32), device=b.device)
        _check_tensors("linear_recurrence", **{name: value})
        return value if value.ndim else value.to(torch.promote_types(dtype, torch.float32))

    def with_dimensions(tensor: Tensor, count: int) -> Tensor:
        return tensor[(None,) * (count - tensor.ndim)]

    a, b = as_tensor("a", a), as_tensor("b", b)
    ndim = max(a.ndim, b.ndim, 1)
    dim = _dimension("linear_recurrence", ndim, dim, axis)
    initial = None if initial is None else as_tensor("initial", initial)
    if initial is not None and initial.ndim < ndim:
        initial = with_dimensions(initial, ndim - 1).unsqueeze(dim)
    h: Tensor = _recurrence.linear_recurrence(
        with_dimensions(a, ndim), with_dimensions(b, ndim), axis=dim, initial=initial, reverse=reverse, offsets=offsets
    )
    return h.to(dtype)
