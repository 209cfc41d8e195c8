"""All primitives as one of JAX's, with its rules for shapes, lowering, vmap and derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial, reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import dispatch
from jax.extend.core import Primitive as JaxPrimitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import NamedSharding, PartitionSpec

from .._primitives.base import Arrays, Outline
from .._types import Array
from .xla import Step, enable_x64, line_dimensions, partitioned

if TYPE_CHECKING:
    from .jax import JaxCall

_kernel = JaxPrimitive("upsweep")

# The tangents of a kernel, as one linear operation. So JAX takes the primitive's own `gradients` for its transpose.
_derivative = JaxPrimitive("upsweep_derivative")
_kernel.multiple_results = _derivative.multiple_results = True

reshard = vars(jax.sharding if hasattr(jax.sharding, "reshard") else import_module("jax.experimental.shard"))["reshard"]

_calls: list[type[JaxCall]] = []  # the plain one, and the one for lowering


def _begin(step: Step, like: Array, lowers: bool = False) -> JaxCall:
    kind = _calls[lowers]
    return kind(step.function, like, lambda _: kind)


def is_explicitly_sharded(array: Array) -> bool:
    return any(jax.typeof(array).sharding.spec)


def gathered(array: Array, axis: int | None = None) -> Array:
    """Along one axis or all. Under an explicit mesh, JAX does not do that unasked."""
    if not is_explicitly_sharded(array):
        return array
    sharding = jax.typeof(array).sharding
    kept = [None if axis is None or i == array.ndim + axis else axes for i, axes in enumerate(sharding.spec)]
    return reshard(array, NamedSharding(sharding.mesh, PartitionSpec(*kept)))


def bind(step: Step, operands: Sequence[Array]) -> Arrays:
    operands = [gathered(x, step.primitive.axis) for x in operands]
    if len(operands) > 1 and jax.sharding.get_abstract_mesh().manual_axes:
        # Under shard_map all must vary over the same axes, and JAX sees to that for the operands of `where`.
        always = reduce(jnp.logical_and, [x.reshape(-1)[:0].all() for x in operands])
        operands = [jnp.where(always, x, x) for x in operands]
    return tuple(_kernel.bind(*operands, step=step))


# Results.


def _compute(step: Step, dtypes: Sequence[Any] | None, *operands: Array) -> Arrays:
    with enable_x64(True):
        results = step.primitive.compute(_begin(step, operands[0], lowers=True), *step.inputs(operands))
        return results if dtypes is None else tuple(map(jnp.astype, results, dtypes))


def _lines(step: Step, operands: Sequence[Any], results: Sequence[Any]) -> list[list[bool]]:
    return line_dimensions(step, [x.shape for x in operands], [x.shape for x in results])


def _abstract(*operands: Any, step: Step) -> list[Any]:
    results = jax.eval_shape(partial(_compute, step, None), *(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in operands))
    mesh = next((x.sharding.mesh for x in operands if not x.sharding.mesh.empty), operands[0].sharding.mesh)
    counts_lines = _lines(step, operands, results)
    sharded = {
        i: axes
        for x, counts in zip(operands, counts_lines, strict=False)
        for i, axes in enumerate(x.sharding.spec)
        if axes is not None and counts[i]
    }
    return [
        operands[0].update(
            shape=x.shape,
            dtype=jax.dtypes.canonicalize_dtype(x.dtype),
            weak_type=False,
            sharding=NamedSharding(mesh, PartitionSpec(*map(sharded.get, range(x.ndim)))),
        )
        for x in results
    ]


def _lower(context: Any, *operands: Any, step: Step) -> Any:
    compute = partial(_compute, step, [x.dtype for x in context.avals_out])
    counts_lines = _lines(step, context.avals_in, context.avals_out)
    if any(counts_lines[-1]):
        compute = partitioned(step, compute, counts_lines)
    return mlir.lower_fun(compute, multiple_results=True)(context, *operands)


@lru_cache(1024)
def _compiled(step: Step) -> Callable[..., Any]:
    return jax.jit(partial(_kernel.bind, step=step))


def _with_initial_as_operand(step: Step, inputs: Arrays) -> tuple[Step, list[Array]]:
    """Otherwise each of its values would compile another program."""
    primitive: Any = step.primitive
    if getattr(primitive, "initial", b""):
        shape = (1,) * inputs[0].ndim if primitive.broadcasts else ()
        initial = np.frombuffer(primitive.initial, primitive.dtype.accumulator.name).reshape(shape)
        inputs = tuple(initial if name == "initial" else x for name, x in zip(primitive.inputs, inputs, strict=True))
        step = Step(step.function, replace(primitive, initial=b""), tuple(x is not None for x in inputs))
    return step, step.operands(inputs)


def _run(*operands: Array, step: Step) -> Any:
    operands = tuple(x if isinstance(x, jax.Array) else jnp.asarray(x) for x in operands)
    inputs = step.inputs(operands)
    call = _begin(step, operands[0])
    step.primitive.check(call, *inputs)
    try:
        with jax.disable_jit(False), jax.default_device(call.device):
            general, given = _with_initial_as_operand(step, inputs)
            results = _compiled(general)(*given)
        if not step.primitive.refuses_data(*inputs):
            return results
        if call.device is not None and not any(x.size for x in results):  # XLA has dropped the call, and its checks
            step.primitive.compute(call, *inputs)
        return jax.block_until_ready(results)
    except jax.errors.JaxRuntimeError as error:
        _, is_ours, cause = str(error).partition("INVALID_ARGUMENT: upsweep.")
        if not is_ours:
            raise
        raise ValueError(f"upsweep.{cause}") from None


def _batch(operands: Sequence[Array], dims: Sequence[int | None], *, step: Step) -> tuple[Arrays, list[int]]:
    moved = [x if dim is None else jnp.moveaxis(x, dim, 0) for x, dim in zip(operands, dims, strict=True)]
    mapped = next(x for x, dim in zip(moved, dims, strict=True) if dim is not None)
    are_mapped = [dim is not None for dim in step.inputs(dims)]
    results = step.primitive.batch(_begin(step, mapped), mapped.shape[0], step.inputs(moved), are_mapped)
    return results, [0] * len(results)


# Derivatives.


def _is_zero(x: object) -> bool:
    return type(x) is ad.Zero


def _typed(array: Array, kind: Any) -> Array:
    """None is zero. Under an explicit mesh, the sharding is part of the type."""
    if array is None:
        return ad.zeros_like_aval(kind)
    if jax.typeof(array).sharding.spec != kind.sharding.spec:
        return reshard(array, kind.sharding)
    return array


class _Linearization:
    """The operands of `_derivative` are the arrays that are kept, and then the tangents that are not zero."""

    def __init__(self, step: Step, known: Arrays, sources: list[int], targets: list[int]) -> None:
        self.step, self.sources, self.targets = step, sources, targets
        self.types: list[Any] = [None if x is None else jax.typeof(x) for x in known]
        self.kept = [i for i, is_kept in enumerate(step.primitive.keeps()) if is_kept and known[i] is not None]
        self.result_types = [self.types[len(step.are_given) + target].to_tangent_aval() for target in targets]

    def _known(self, operands: Sequence[Array]) -> Arrays:
        kept = dict(zip(self.kept, operands, strict=False))
        return tuple(kept.get(i, None if x is None else Outline(x.shape, x.dtype)) for i, x in enumerate(self.types))

    def forward(self, *operands: Array) -> list[Array]:
        operands = tuple(map(jnp.asarray, operands))
        given = dict(zip(self.sources, operands[len(self.kept) :], strict=True))
        of_inputs = tuple(map(given.get, range(len(self.step.are_given))))
        found = self.step.primitive.tangents(_begin(self.step, operands[-1]), self._known(operands), of_inputs)
        return [_typed(found[target], kind) for target, kind in zip(self.targets, self.result_types, strict=True)]

    def backward(self, of_results: Sequence[Array], *operands: Array) -> list[Array]:
        tangents = zip(self.sources, operands[len(self.kept) :], strict=True)
        needed = {source: x.aval for source, x in tangents if ad.is_undefined_primal(x)}
        given = {target: x for target, x in zip(self.targets, of_results, strict=True) if not _is_zero(x)}
        found = _gradients(self.step, self._known([*map(jnp.asarray, operands[: len(self.kept)])]), given, needed)
        return [None] * len(self.kept) + [found.get(source) for source in self.sources]


def _gradients(step: Step, known: Arrays, given: dict[int, Array], needed: dict[int, Any]) -> dict[int, Array]:
    """`given` are the gradients of the results, and `needed` the types of the inputs that get one, by their places."""
    if not given:
        return {}
    of_results = tuple(jnp.asarray(given[i]) if i in given else None for i in range(step.primitive.results))
    needs = [source in needed for source in range(len(step.are_given))]
    found = step.primitive.gradients(_begin(step, of_results[min(given)]), known, of_results, needs)
    return {source: _typed(found[source], kind) for source, kind in needed.items()}


def _zero_like(x: Array) -> Any:
    return ad.Zero(jax.typeof(x).to_tangent_aval())


def _differentiate(operands: Sequence[Array], tangents: Sequence[Array], *, step: Step) -> tuple[Any, list[Any]]:
    results = _kernel.bind(*operands, step=step)
    known, of_inputs = (*step.inputs(operands), *results), step.inputs(tangents)
    sources = [i for i, x in enumerate(of_inputs) if x is not None and not _is_zero(x) and x.dtype != jax.dtypes.float0]
    targets = [i for i, x in enumerate(results) if sources and jnp.issubdtype(x.dtype, jnp.inexact)]
    found = {}
    if targets:
        rule = _Linearization(step, known, sources, targets)
        linear = _derivative.bind(*(known[i] for i in rule.kept), *(of_inputs[i] for i in sources), rule=rule)
        found = dict(zip(targets, linear, strict=True))
    return results, [found[i] if i in found else _zero_like(x) for i, x in enumerate(results)]


def _transpose(of_results: Sequence[Array], *operands: Array, step: Step) -> list[Array]:
    """For a kernel that is linear in the operands which are not known."""
    inputs = step.inputs(operands)
    needed = {i: x.aval for i, x in enumerate(inputs) if ad.is_undefined_primal(x)}
    outlined = (Outline(needed[i].shape, needed[i].dtype) if i in needed else x for i, x in enumerate(inputs))
    results = (Outline(x.aval.shape, x.aval.dtype) if _is_zero(x) else Outline(x.shape, x.dtype) for x in of_results)
    given = {i: x for i, x in enumerate(of_results) if not _is_zero(x)}
    found = _gradients(step, (*outlined, *results), given, needed)
    return step.operands([found.get(i) for i in range(len(inputs))])


def _differentiate_derivative(operands: Sequence[Array], tangents: Sequence[Array], *, rule: _Linearization) -> Any:
    varied = [i for i, x in enumerate(tangents) if not _is_zero(x)]

    def of_varied(*values: Array) -> list[Array]:
        given = dict(zip(varied, values, strict=True))
        return rule.forward(*(given.get(i, x) for i, x in enumerate(operands)))

    return jax.jvp(of_varied, [operands[i] for i in varied], [tangents[i] for i in varied])


def _batch_derivative(operands: Sequence[Array], dims: Sequence[int | None], *, rule: _Linearization) -> Any:
    return jax.vmap(rule.forward, tuple(dims))(*operands), [0] * len(rule.targets)


def define_primitive(plain: type[JaxCall], lowering: type[JaxCall]) -> None:
    _calls[:] = plain, lowering
    _kernel.def_impl(_run)
    _kernel.def_abstract_eval(_abstract)
    mlir.register_lowering(_kernel, _lower)
    dispatch.prim_requires_devices_during_lowering.add(_kernel)  # as custom_partitioning does
    batching.primitive_batchers[_kernel] = _batch
    ad.primitive_jvps[_kernel] = _differentiate
    ad.primitive_transposes[_kernel] = _transpose

    _derivative.def_impl(lambda *operands, rule: rule.forward(*operands))
    _derivative.def_abstract_eval(lambda *_, rule: rule.result_types)
    mlir.register_lowering(
        _derivative, mlir.lower_fun(lambda *operands, rule: rule.forward(*operands), multiple_results=True)
    )
    dispatch.prim_requires_devices_during_lowering.add(_derivative)
    batching.primitive_batchers[_derivative] = _batch_derivative
    ad.primitive_jvps[_derivative] = _differentiate_derivative
    ad.primitive_transposes[_derivative] = lambda of_results, *operands, rule: rule.backward(of_results, *operands)
