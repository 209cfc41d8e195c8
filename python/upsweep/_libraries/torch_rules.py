"""Each primitive as an operator of PyTorch, for tracers, and as an autograd function, for derivatives and vmap."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import torch
from torch.autograd import Function, forward_ad

from .._primitives.base import Arrays, Outline, Primitive, all_primitives
from .._types import Array, DType, named
from . import begin

if TYPE_CHECKING:
    from .torch import TorchCall

_library = torch.library.Library("upsweep", "DEF")
_operators: dict[type[Primitive], Callable[..., Any]] = {}


def needs_derivative(tensor: Array) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    if forward_ad._current_level < 0 or not (tensor.is_floating_point() or tensor.is_complex()):
        return False
    return forward_ad.unpack_dual(tensor).tangent is not None


def _begin(function: str, tensors: Sequence[Array]) -> Any:
    return begin(function, *tensors)


# Derivatives. The first argument of these functions starts with the public function's name and the primitive.


def _save(ctx: Any, step: tuple[Any, ...], known: Arrays) -> None:
    ctx.step = step[0], step[1], [x if x is None else (x.shape, x.dtype) for x in known]
    keeps, has_tangents = step[1].keeps(), forward_ad._current_level >= 0
    if has_tangents or step[1].results > 1:
        ctx.set_materialize_grads(False)
    if True in keeps:
        kept = [x if keeps[i] else None for i, x in enumerate(known)]
        ctx.save_for_backward(*kept)
        if has_tangents:
            ctx.save_for_forward(*kept)


def _known(outlines: Sequence[Any], saved: Sequence[Array]) -> Arrays:
    return tuple([outline and Outline(*outline) if x is None else x for outline, x in zip_longest(outlines, saved)])


def _conjugates(tensors: Sequence[Array]) -> Arrays:
    return tuple([x.conj_physical() if x is not None and x.is_complex() else x for x in tensors])


class _Rules(Function):
    @staticmethod
    def backward(ctx: Any, *of_results: Array) -> Arrays:
        function, primitive, outlines = ctx.step
        saved, needs = ctx.saved_tensors, ctx.needs_input_grad[1:]
        if (found := primitive.gradient_shortcut(outlines, saved, of_results[0], needs)) is not None:
            return None, *found
        if all(x is None for x in of_results):
            return (None,) * len(ctx.needs_input_grad)
        with _begin(function, of_results) as call:
            found = primitive.gradients(call, _known(outlines, saved), _conjugates(of_results), needs)
        return None, *_conjugates(found)

    @staticmethod
    def jvp(ctx: Any, *of_inputs: Array) -> Arrays:
        function, primitive, outlines = ctx.step
        results = [Outline(*each) for each in outlines[len(of_inputs) - 1 :]]
        if not any(x.dtype.is_floating_point or x.dtype.is_complex for x in results):
            return (None,) * len(results)
        # PyTorch turns the forward mode off here, which would make the tangent of a tangent zero.
        with forward_ad._set_fwd_grad_enabled(True), _begin(function, of_inputs) as call:
            primals = [x if x is None else forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
            found = primitive.tangents(call, _known(outlines, primals), of_inputs[1:])
            return tuple(
                call.full(like.shape, 0, call.dtype(like)) if x is None and call.dtype(like).kind in "fc" else x
                for x, like in zip(found, results, strict=True)
            )


class UpsweepFunction(_Rules):
    """The step ends with the results, which are already there. `Composable` takes several times as long to call."""

    @staticmethod
    def forward(ctx: Any, step: tuple[str, Primitive, Arrays], *inputs: Array) -> Arrays:
        _save(ctx, step, inputs + step[2])
        return step[2]


# Past `Function.apply`, whose Python serves only torch.func.
attach_derivative: Callable[..., Arrays] = super(Function, UpsweepFunction).apply


def without_derivatives(inputs: Arrays) -> Arrays:
    return tuple([x if x is None else x.detach() for x in inputs])


class Composable(_Rules):
    """For the transforms of `torch.func`, each of which calls it again for the next."""

    @staticmethod
    def forward(step: tuple[str, Primitive], *inputs: Array) -> Any:
        return _begin(step[0], inputs).apply(step[1], *inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Arrays) -> None:
        _save(ctx, inputs[0], (*inputs[1:], *output))

    @staticmethod
    def vmap(
        info: Any, dims: tuple[int | None, ...], step: tuple[str, Primitive], *inputs: Array
    ) -> tuple[Arrays, int]:
        moved = tuple(x if dim is None else x.movedim(dim, 0) for x, dim in zip(inputs, dims[1:], strict=True))
        return step[1].batch(_begin(step[0], inputs), info.batch_size, moved, [dim is not None for dim in dims[1:]]), 0


# Operators. Their last argument is the text of the public function's name and the primitive's options.


def call_operator(function: str, primitive: Any, inputs: Arrays) -> Arrays:
    options = [getattr(primitive, field.name) for field in fields(primitive)]
    text = repr((function, *(option.name if isinstance(option, DType) else option for option in options)))
    found = _operators[type(primitive)](*([inputs] if primitive.is_variadic else inputs), text)
    return (found,) if isinstance(found, torch.Tensor) else tuple(found)


@lru_cache(4096)
def _parse(kind: Any, text: str) -> tuple[str, Primitive]:
    function, *options = ast.literal_eval(text)
    given = zip(fields(kind), options, strict=True)
    return function, kind(*(named(option) if field.name == "dtype" else option for field, option in given))


def _signature(kind: type[Primitive]) -> str:
    if kind.is_variadic:
        return "(Tensor[] inputs, str options) -> Tensor[]"
    first, *others = kind.inputs
    first = f"Tensor{'(a!)' if kind.mutates else ''} {first}"
    parameters = ", ".join([first, *(f"Tensor? {other}" for other in others), "str options"])
    return f"({parameters}) -> ({', '.join(['Tensor'] * kind.results)})"


def _define(kind: type[Primitive], real: type[TorchCall], fake: type[TorchCall]) -> None:
    name = re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower()
    _library.define(name + _signature(kind), tags=torch.Tag.pt2_compliant_tag)
    _operators[kind] = getattr(torch.ops.upsweep, name).default

    def kernel(body: Callable[[str, Primitive, Arrays], Arrays]) -> Callable[..., Any]:
        def enter(*arguments: Any) -> Any:
            if kind.is_variadic:
                return list(body(*_parse(kind, arguments[1]), tuple(arguments[0])))
            results = body(*_parse(kind, arguments[-1]), arguments[:-1])
            return results[0] if kind.results == 1 else results

        return enter

    def compute(function: str, primitive: Primitive, inputs: Arrays) -> Arrays:
        call = real(function, inputs[0], lambda _: real)
        with call:
            return call.compute(primitive, without_derivatives(inputs))

    def outline(function: str, primitive: Primitive, inputs: Arrays) -> Arrays:
        return primitive.compute(fake(function, inputs[0], lambda _: fake), *inputs)

    def differentiate(function: str, primitive: Primitive, inputs: Arrays) -> Arrays:
        with torch._C._AutoDispatchBelowAutograd():
            results = call_operator(function, primitive, inputs)
        if not any(x is not None and needs_derivative(x) for x in inputs):
            return results
        return attach_derivative((function, primitive, results), *inputs)

    def batch(info: Any, dims: tuple[Any, ...], *arguments: Any) -> tuple[Any, int]:
        def mapped(function: str, primitive: Primitive, inputs: Arrays) -> Arrays:
            return Composable.vmap(
                info, (None, *(dims[0] if kind.is_variadic else dims[:-1])), (function, primitive), *inputs
            )[0]

        return kernel(mapped)(*arguments), 0

    _library.impl(name, kernel(compute), "CompositeExplicitAutograd")
    _library.impl(name, kernel(differentiate), "Autograd")
    torch.library.register_fake(f"upsweep::{name}", kernel(outline), lib=_library)
    torch.library.register_vmap(f"upsweep::{name}", batch, lib=_library)


def define_operators(real: type[TorchCall], fake: type[TorchCall]) -> None:
    for kind in all_primitives():
        _define(kind, real, fake)
