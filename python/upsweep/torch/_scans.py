"""Running sums, plain and of exponentials."""

from typing import Any

import torch
from torch import Tensor

from .._scans import scan
from ._common import accumulator, check_tensors, dimension, eagerly_in_ieee_mode, is_inexact, sum_dtype
from ._recurrence import linear_recurrence

_COARSE = 256  # from here up, the rounding of a logarithm costs its exponential 8 bits or more


@torch.library.custom_op("upsweep::cumsum", mutates_args=())
def _cumsum(x: Tensor, dim: int, reverse: bool) -> Tensor:
    y: Tensor = scan(x, axis=dim, reverse=reverse)
    return y


@_cumsum.register_fake
def _cumsum_fake(x: Tensor, dim: int, reverse: bool) -> Tensor:
    return x.new_empty(x.shape, dtype=sum_dtype(x.dtype))


def _cumsum_save(ctx: Any, inputs: tuple[Tensor, int, bool], output: Tensor) -> None:
    _, ctx.dim, ctx.reverse = inputs


def _cumsum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
    return _cumsum(grad, ctx.dim, not ctx.reverse), None, None


_cumsum.register_autograd(_cumsum_backward, setup_context=_cumsum_save)


def cumsum(x: Tensor, dim: int | None = None, *, reverse: bool = False, axis: int | None = None) -> Tensor:
    """The running sum along `dim`, by default the last.

    >>> x = torch.ones(3, requires_grad=True)
    >>> cumsum(x).sum().backward()
    >>> x.grad
    tensor([3., 2., 1.])
    """
    check_tensors("cumsum", x=x)
    dim = dimension("cumsum", max(x.ndim, 1), dim, axis)
    y: Tensor = _cumsum(x if x.ndim else x[None], dim, reverse)
    return y if x.ndim else y[0]


@torch.library.custom_op("upsweep::logcumsumexp", mutates_args=())
def _logcumsumexp(x: Tensor, dim: int) -> Tensor:
    y: Tensor = scan(x, "logsumexp", axis=dim)
    return y


@_logcumsumexp.register_fake
def _logcumsumexp_fake(x: Tensor, dim: int) -> Tensor:
    return x.new_empty(x.shape, dtype=x.dtype if is_inexact(x.dtype) else torch.get_default_dtype())


def _logcumsumexp_save(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
    x, ctx.dim = inputs
    ctx.save_for_backward(x, output)


def _share(part: Tensor, whole: Tensor) -> Tensor:
    """exp(part) / exp(whole), where nothing is no share even of nothing."""
    return torch.where(part == -torch.inf, -torch.inf, part - whole).exp()


@eagerly_in_ieee_mode
def _logcumsumexp_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    """The sum over j >= i of grad[j] exp(x[i] - y[j]), as a recurrence whose coefficients are at most 1.

    The shares exp(x[i] - y[j]) should add up to 1 over i, but rounding spoils that at a large y[j]: four items of -1e9
    have y = -1e9 in float32, and a share of 1 each. There the shares are divided by their sum.
    """
    (x, y), dim = ctx.saved_tensors, ctx.dim
    if (n := x.shape[dim]) == 0:
        return grad, None
    if x.dtype != accumulator(x.dtype):  # a half's rounding would be magnified
        y = _logcumsumexp(x.float(), dim)
    following = torch.cat([y.narrow(dim, 1, n - 1), y.narrow(dim, n - 1, 1)], dim)
    own, kept = _share(x, y), _share(y, following)
    shares = linear_recurrence(kept.roll(1, dim), own, dim=dim)  # the first coefficient is not used
    grad = grad / torch.where(y.isfinite() & (y.abs() >= _COARSE), shares, 1)
    return (own * linear_recurrence(kept, grad, dim=dim, reverse=True)).to(x.dtype), None


_logcumsumexp.register_autograd(_logcumsumexp_backward, setup_context=_logcumsumexp_save)


def logcumsumexp(x: Tensor, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    """The logarithm of the running sum of `exp(x)` along `dim`, by default the last. An item of -inf has no gradient.

    >>> x = torch.tensor([-torch.inf, 1000.0], requires_grad=True)
    >>> logcumsumexp(x)[-1].backward()
    >>> x.grad
    tensor([0., 1.])
    """
    check_tensors("logcumsumexp", x=x)
    dim = dimension("logcumsumexp", max(x.ndim, 1), dim, axis)
    y: Tensor = _logcumsumexp(x if x.ndim else x[None], dim)
    return y if x.ndim else y[0]
