"""Lowers a primitive to calls of python/src/xla.cpp, through XLA's foreign function interface."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from .. import _native
from .._primitives.base import ITEM_BY_ITEM, Arrays, Blank, Primitive
from .._types import Array, Shape

# JAX 0.8 moved it, and Python 3.10 has only earlier releases.
enable_x64 = vars(jax if hasattr(jax, "enable_x64") else jax.experimental)["enable_x64"]

_TARGET = "upsweep"
for _platform, _handler in _native.xla_handlers.items():
    jax.ffi.register_ffi_target(_TARGET, _handler, _platform)


class Step(NamedTuple):
    """A primitive as a parameter of JAX's, whose operands are the inputs that are not None."""

    function: str
    primitive: Primitive
    are_given: tuple[bool, ...]

    def inputs(self, operands: Sequence[Any]) -> Arrays:
        rest = iter(operands)
        return tuple(next(rest) if is_given else None for is_given in self.are_given)

    def operands(self, inputs: Sequence[Any]) -> list[Any]:
        return [x for x, is_given in zip(inputs, self.are_given, strict=True) if is_given]


def _words(argument: object) -> bytes:
    """As `word_reader` in python/src/define.hpp reads them."""
    if isinstance(argument, str | bytes):
        text = argument.encode() if isinstance(argument, str) else argument
        return struct.pack(f"q{len(text) // 8 * 8 + 8}s", len(text), text)
    return (
        struct.pack("d", argument)
        if isinstance(argument, float)
        else struct.pack("q", -1 if argument is None else argument)
    )


def launch(function: str, kernel: Callable[..., None], arguments: Sequence[Any]) -> Arrays:
    operands = [x for x in arguments if hasattr(x, "shape")]
    results = [jax.ShapeDtypeStruct(x.extents, jnp.dtype(x.dtype.name)) for x in arguments if type(x) is Blank]
    of_operands, of_results = iter(range(len(operands))), iter(range(len(operands), len(arguments)))
    plain = [
        next(of_results) if type(x) is Blank else next(of_operands) if hasattr(x, "shape") else x for x in arguments
    ]
    words = np.frombuffer(b"".join(map(_words, [kernel.__name__, function, *plain])), np.int64)
    _native.rehearse(words.tolist(), [(x.dtype.name, x.shape) for x in operands + results])
    return tuple(jax.ffi.ffi_call(_TARGET, results)(*operands, words=words))


def on_host(function: Callable[..., Array], blank: Blank, arrays: Arrays) -> Array:
    """By way of bytes, since the callback's thread would cut 64 bits down."""
    types = [x.dtype for x in arrays]

    def callback(*given: Array) -> Array:
        found = function(*(np.array(x).reshape(-1).view(dtype) for x, dtype in zip(given, types, strict=True)))
        return found.view(np.uint8)

    as_bytes = jax.ShapeDtypeStruct((blank.extents[0] * blank.dtype.size,), np.uint8)
    return jax.pure_callback(callback, as_bytes, *(x.reshape(-1).view(np.uint8) for x in arrays)).view(blank.dtype.name)


def line_dimensions(step: Step, operands: Sequence[Shape], results: Sequence[Shape]) -> list[list[bool]]:
    """For each operand and each result, which of its dimensions count the lines, and so may be sharded."""
    primitive, lines = step.primitive, results[0]
    along = None if primitive.axis in (None, ITEM_BY_ITEM) else len(lines) + (primitive.axis or 0)
    are_shared = step.operands([name in primitive.shared for name in primitive.inputs]) + [False] * len(results)
    return [
        [
            primitive.axis is not None and not is_shared and i != along and extent == lines[i]
            for i, extent in enumerate(shape)
        ]
        for shape, is_shared in zip([*operands, *results], are_shared, strict=True)
    ]


def partitioned(step: Step, compute: Callable[..., Arrays], counts_lines: list[list[bool]]) -> Any:
    """Has each device compute the lines that it holds."""
    operands = sum(step.are_given)

    def shardings(mesh: Any, spec: Sequence[object]) -> tuple[Any, ...]:
        def one(counts: list[bool]) -> Any:
            return PartitionSpec(*(spec[i] if is_line and i < len(spec) else None for i, is_line in enumerate(counts)))

        return tuple(NamedSharding(mesh, one(counts)) for counts in counts_lines)

    def spec_of(arrays: Sequence[Any], counts: list[list[bool]]) -> Sequence[object]:
        """That of the array which has the most dimensions of lines."""
        widest = max(range(len(arrays)), key=lambda i: sum(counts[i]))
        return getattr(arrays[widest].sharding, "spec", ())

    def partition(mesh: Any, given: Sequence[Any], results: Sequence[Any]) -> tuple[Any, ...]:
        placed = shardings(mesh, spec_of(given, counts_lines))
        return mesh, compute, placed[operands:], placed[:operands]

    # In the rule, a dimension that is not of lines has a factor of its own.
    factors = [
        " ".join(f"line{i}" if is_line else f"own{k}_{i}" for i, is_line in enumerate(counts))
        for k, counts in enumerate(counts_lines)
    ]
    function = custom_partitioning(lambda *shards: compute(*shards))
    function.def_partition(
        partition,
        lambda mesh, given, _: shardings(mesh, spec_of(given, counts_lines))[operands:],
        sharding_rule=f"{', '.join(factors[:operands])} -> {', '.join(factors[operands:])}",
    )
    return function
