"""The linear recurrence, whose backward pass is another that runs the other way."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

from .. import _recurrence as forward_only
from ._common import accumulator, check_tensors, dimension, eagerly_in_ieee_mode, is_inexact, unbroadcast


def _result_dtype(*operands: Tensor | complex | None) -> torch.dtype:
    """As in PyTorch's arithmetic, a tensor with no dimensions takes the precision of those that have some."""
    inexact = [x for x in operands if isinstance(x, Tensor) and is_inexact(x.dtype)]
    deciding = [x.dtype for x in inexact if x.ndim] or [x.dtype for x in inexact] or [torch.get_default_dtype()]
    if any(isinstance(x, complex) for x in operands) or any(x.is_complex() for x in inexact):
        deciding.append(torch.complex64)
    return reduce(torch.promote_types, deciding)


@torch.library.custom_op("upsweep::linear_recurrence", mutates_args=())
def _recurrence(
    a: Tensor, b: Tensor, initial: Tensor | None, offsets: Tensor | None, dim: int, reverse: bool
) -> Tensor:
    """`a`, `b` and `initial` have as many dimensions as the result."""
    h: Tensor = forward_only.linear_recurrence(a, b, axis=dim, initial=initial, reverse=reverse, offsets=offsets)
    return h


@_recurrence.register_fake
def _fake(a: Tensor, b: Tensor, initial: Tensor | None, offsets: Tensor | None, dim: int, reverse: bool) -> Tensor:
    shape = [n if m == 1 else m for m, n in zip(a.shape, b.shape, strict=True)]
    return b.new_empty(shape, dtype=_result_dtype(a, b, initial))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, initial, offsets, ctx.dim, ctx.reverse = inputs
    ctx.like_b = torch.empty(b.shape, dtype=b.dtype, device="meta")  # so that its memory can be freed
    ctx.save_for_backward(a, initial, offsets, output)


def _first_steps(h: Tensor, offsets: Tensor | None, dim: int, reverse: bool) -> Tensor:
    """A mask of where a sequence starts, which broadcasts against `h`."""
    n = h.shape[dim]
    if offsets is None:
        borders = torch.arange(n + 1, device=h.device) == (n if reverse else 0)
    else:
        borders = h.new_zeros(n + 1, dtype=torch.bool).index_fill(0, offsets.long(), True)
    return (borders[1:] if reverse else borders[:-1]).reshape([n if i == dim else 1 for i in range(h.ndim)])


@eagerly_in_ieee_mode
def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (a, initial, offsets, h), dim, reverse = ctx.saved_tensors, ctx.dim, ctx.reverse
    needs_a, needs_b, needs_initial = ctx.needs_input_grad[:3]
    step = -1 if reverse else 1
    # What rolls round an end or over a border lands on a first coefficient, which is not used.
    through_h = _recurrence(a.conj().roll(-step, dim), grad, None, offsets, dim, not reverse)
    is_first = _first_steps(h, offsets, dim, reverse)
    grad_a = grad_initial = None
    if needs_a:
        at_first = 0 if initial is None else through_h * initial.conj()
        grad_a = unbroadcast(torch.where(is_first, at_first, through_h * h.conj().roll(step, dim)), a)
    if needs_initial:
        grad_initial = unbroadcast(torch.where(is_first, through_h * a.conj(), 0), initial)
    return grad_a, unbroadcast(through_h, ctx.like_b) if needs_b else None, grad_initial, None, None, None


_recurrence.register_autograd(_backward, setup_context=_save)


@eagerly_in_ieee_mode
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
    check_tensors("linear_recurrence", b=b)
    if offsets is not None:
        check_tensors("linear_recurrence", offsets=offsets)
    dtype = _result_dtype(a, b, initial)

    def as_tensor(name: str, value: Tensor | complex) -> Tensor:
        if isinstance(value, int | float | complex):
            return torch.full((), value, dtype=accumulator(dtype), device=b.device)
        check_tensors("linear_recurrence", **{name: value})
        return value if value.ndim else value.to(accumulator(dtype))

    def with_dimensions(tensor: Tensor, count: int) -> Tensor:
        return tensor[(None,) * (count - tensor.ndim)]

    a, b = as_tensor("a", a), as_tensor("b", b)
    ndim = max(a.ndim, b.ndim, 1)
    dim = dimension("linear_recurrence", ndim, dim, axis)
    initial = None if initial is None else as_tensor("initial", initial)
    if initial is not None and initial.ndim < ndim:
        initial = with_dimensions(initial, ndim - 1).unsqueeze(dim)
    h: Tensor = _recurrence(with_dimensions(a, ndim), with_dimensions(b, ndim), initial, offsets, dim, reverse)
    return h.to(dtype)
