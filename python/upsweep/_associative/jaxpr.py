"""Traces an operator that calls jax.numpy, whose functions have no hook. JAX records it, and its record is replayed.

A broadcast is put off, since only the other operands can tell whether a new dimension counts items. So an array here
may have an extent of 1 where JAX's has more, and is `_filled` along the axes that an operation works on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from .._libraries.xla import enable_x64
from .._types import Array, named
from .arithmetic import Untraceable
from .array_functions import IN_NUMPY, index_of_extreme, power
from .stand_in import Branches
from .symbolic import (
    Symbolic,
    broadcast,
    cast,
    concatenated,
    contracted,
    elementwise,
    expanded,
    folded,
    indexed,
    lifted,
    remember,
    reshaped,
    transposed,
    unstacked,
    where,
)

_ELEMENTWISE = {
    **{name: name for name in ("add", "sub", "mul", "neg", "abs", "sign", "sqrt", "rsqrt", "square", "exp", "log")},
    **{name: name for name in ("log1p", "lt", "le", "gt", "ge", "eq", "ne", "and", "or", "xor", "copy")},
    **{name: name for name in ("real", "imag", "complex", "conj")},
    "add_any": "add",
    "rem": "fmod",
    "min": "minimum",
    "max": "maximum",
    "not": "invert",
    "is_finite": "isfinite",
    "shift_left": "left_shift",
    "stop_gradient": "detach",
}
_REDUCTIONS = {"sum": "add", "prod": "multiply", "min": "minimum", "max": "maximum"}
_REDUCTIONS |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}


def _filled(x: Symbolic, shape: Sequence[int], axes: Sequence[int]) -> Symbolic:
    return broadcast(x, tuple(shape[i] if i in axes and dim == 1 else dim for i, dim in enumerate(x.dims)))


def _sliced(x: Symbolic, shape: Sequence[int], parts: dict[int, slice | int]) -> Symbolic:
    return indexed(_filled(x, shape, list(parts)), tuple(parts.get(i, slice(None)) for i in range(x.ndim)))


def _shift_right(x: Symbolic, count: Symbolic, sign: str) -> Symbolic:
    element = named(f"{sign}int{8 * x.element.size}")
    return cast(elementwise("right_shift", cast(x, element), cast(count, element)), x.element)


def _dot_general(arrays: list[Symbolic], shapes: list[Any], numbers: Any, element: Any) -> Symbolic:
    labels, free = [], []
    for side, (summed, batch) in enumerate(zip(*numbers, strict=True)):
        own = {axis: ("summed", i) for i, axis in enumerate(summed)} | {
            axis: ("batch", i) for i, axis in enumerate(batch)
        }
        labels.append([own.get(axis, (str(side), axis)) for axis in range(arrays[side].ndim)])
        free += [label for label in labels[-1] if label[0] == str(side)]
        arrays[side] = cast(_filled(arrays[side], shapes[side], summed), element)
    return contracted(arrays, labels, [("batch", i) for i in range(len(numbers[1][0]))] + free)


def _evaluate(like: Symbolic, equation: Any, arrays: list[Symbolic]) -> Any:
    """One result, or a sequence of them."""
    name, options, result = equation.primitive.name, equation.params, equation.outvars[0].aval
    shapes = [x.aval.shape for x in equation.invars]
    x, shape = (arrays[0], shapes[0]) if arrays else (like, ())
    match name:
        case _ if name in _ELEMENTWISE:
            return IN_NUMPY[_ELEMENTWISE[name]](*arrays)
        case _ if name.removeprefix("reduce_") in _REDUCTIONS:
            axes = options["axes"]
            return folded(_REDUCTIONS[name.removeprefix("reduce_")], _filled(x, shape, axes), axes)
        case "div":
            return elementwise("divide" if x.element.kind in "fc" else "truncated_divide", *arrays)
        case "integer_pow":
            return power(x, options["y"])
        case "pow" if isinstance(equation.invars[1], Literal):
            return power(x, float(equation.invars[1].val))
        case "shift_right_logical" | "shift_right_arithmetic":
            return _shift_right(x, arrays[1], "u" if name.endswith("logical") else "")
        case "select_n" if len(arrays) == 3:
            return where(x, arrays[2], arrays[1])
        case "clamp":
            return IN_NUMPY["clip"](arrays[1], x, arrays[2])
        case "convert_element_type":
            return cast(x, named(result.dtype.name))
        case "argmin" | "argmax":
            index = index_of_extreme(f"{name[3:]}imum", _filled(x, shape, options["axes"]), *options["axes"])
            return cast(index, named(result.dtype.name))
        case "iota":
            steps = lifted(like, np.arange(result.shape[options["dimension"]], dtype=result.dtype))
            return expanded(steps, [i for i in range(result.ndim) if i != options["dimension"]])
        case "broadcast_in_dim":
            return expanded(x, [i for i in range(result.ndim) if i not in options["broadcast_dimensions"]])
        case "transpose":
            return transposed(x, options["permutation"])
        case "reshape" if options["dimensions"] is None:
            kept = next(
                (i for i, (old, new) in enumerate(zip((*shape, -1), (*result.shape, -2), strict=False)) if old != new)
            )
            return reshaped(_filled(x, shape, range(kept, x.ndim)), kept, result.shape[kept:])
        case "squeeze":
            return _sliced(x, shape, dict.fromkeys(options["dimensions"], 0))
        case "rev":
            return _sliced(x, shape, dict.fromkeys(options["dimensions"], slice(None, None, -1)))
        case "slice":
            parts = map(slice, options["start_indices"], options["limit_indices"], options["strides"] or [1] * x.ndim)
            return _sliced(x, shape, {i: part for i, part in enumerate(parts) if result.shape[i] != shape[i]})
        case "split":
            ends = pairwise(accumulate(map(int, options["sizes"]), initial=0))
            return [_sliced(x, shape, {options["axis"]: slice(*each)}) for each in ends]
        case "unstack":
            return unstacked(_filled(x, shape, [options["axis"]]), options["axis"])
        case "stack":
            return IN_NUMPY["stack"](arrays, options["axis"])
        case "concatenate":
            axis = options["dimension"]
            return concatenated([_filled(*each, [axis]) for each in zip(arrays, shapes, strict=True)], axis)
        case "dot_general":
            return _dot_general(arrays, shapes, options["dimension_numbers"], named(result.dtype.name))
        case "custom_jvp_call" if options["call_jaxpr"].jaxpr.debug_info.func_src_info.startswith(_LOGADDEXP):
            return [elementwise("logaddexp", *arrays)]
    raise Untraceable(f"calls JAX's {name}")


_LOGADDEXP = f"logaddexp at {jax.__path__[0]}"


def _replay(like: Symbolic, record: Any, arguments: Sequence[Symbolic]) -> list[Symbolic]:
    known = dict(zip(record.jaxpr.invars, arguments, strict=True))

    def constant(value: Array, dtype: Any) -> Symbolic:
        if isinstance(value, jax.core.Tracer):
            raise Untraceable("uses an array besides its arguments that is traced or needs a gradient")
        values = np.asarray(value, dtype)
        return remember((like.serial, values.dtype, values.shape, values.tobytes()), lambda: lifted(like, values))

    def read(atom: Any) -> Symbolic:
        return constant(atom.val, atom.aval.dtype) if hasattr(atom, "val") else known[atom]  # a literal has one

    known |= {x: constant(value, x.aval.dtype) for x, value in zip(record.jaxpr.constvars, record.consts, strict=True)}
    for equation in record.jaxpr.eqns:
        arrays = list(map(read, equation.invars))
        if equation.primitive.name in ("jit", "pjit"):
            found: Any = _replay(like, equation.params["jaxpr"], arrays)
        else:
            atoms = [(x.aval.shape, x.aval.dtype) for x in (*equation.invars, *equation.outvars)]
            key = equation.primitive, str(equation.params), *atoms, like.serial, *(x.serial for x in arrays)
            found = remember(key, partial(_evaluate, like, equation, arrays))
        known.update(zip(equation.outvars, found if equation.primitive.multiple_results else [found], strict=True))
    return list(map(read, record.jaxpr.outvars))


def recorded(function: Callable[..., list[Array]], shapes: Sequence[Any], dtypes: Sequence[str]) -> Callable[..., Any]:
    """A function of symbolic arrays that does what `function` does to arrays of those shapes and dtypes."""
    is_wide = any(dtype in ("int64", "uint64", "float64", "complex128") for dtype in dtypes)
    try:
        with enable_x64(is_wide or jax.config.jax_enable_x64):  # type: ignore[attr-defined]
            # JAX would answer for a function that it has seen, whatever has become of its closure.
            record = jax.make_jaxpr(lambda *arrays: function(*arrays))(*map(jax.ShapeDtypeStruct, shapes, dtypes))
    except jax.errors.TracerBoolConversionError as cause:
        raise Branches from cause
    return lambda *arrays: _replay(arrays[0], record, arrays)
