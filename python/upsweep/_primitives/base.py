"""A *primitive* is a kernel with its options, described once for every library.

A public function checks its arguments and calls `Call.apply`. For plain arrays that is `compute`. PyTorch and JAX also
use `compute` to find the results' shapes, `batch` under vmap, and `tangents` and `gradients` to differentiate.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from .._types import Array, DType, DTypeLike, Shape

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework

Arrays = tuple[Array, ...]
ITEM_BY_ITEM = 0


class Blank(NamedTuple):
    """Stands for a result among the arguments of `Call.launch`."""

    extents: Shape
    dtype: DType
    like: Array = None  # whose order in memory it may follow


class Outline(NamedTuple):
    """What is left of an array that a derivative does not keep."""

    shape: Shape
    dtype: DTypeLike


class Primitive(ABC):
    """A subclass is a dataclass of the options. They are literals or a `DType`, so that a graph can hold them."""

    inputs: ClassVar[tuple[str, ...]] = ("x",)  # any but the first may be None
    shared: ClassVar[tuple[str, ...]] = ()  # the inputs that are the same for all lines
    results: ClassVar[int] = 1
    mutates: ClassVar[bool] = False  # its first input
    is_variadic: ClassVar[bool] = False  # whether `inputs` and `results` depend on the options; then no input is None
    broadcasts: ClassVar[bool] = False  # whether the other inputs may have extents of 1; they all have one rank

    # Counted from the end, so that a batch can go in front. The other dimensions count independent lines. It may also
    # be ITEM_BY_ITEM, or None if a call has no lines.
    axis: int | None

    @abstractmethod
    def compute(self, call: Call, *inputs: Array) -> Arrays:
        """The results, which are new arrays. It reads no value itself, and calls `launch`, not `apply`."""

    def shortcut(self, *inputs: Array) -> Arrays | None:
        """As `compute`, from a native shortcut, which costs less time on the host. It may decline."""
        return None

    def check(self, call: Call, *inputs: Array) -> None:  # noqa: B027
        """Refuses bad values that the kernel would not. It is left out where the host cannot have them."""

    def refuses_data(self, *inputs: Array) -> bool:
        """Whether the kernel may."""
        return False

    def batch(self, call: Framework, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        """The mapped inputs and the results have the batch as their first dimension."""
        are_shared = [name in self.shared for name in self.inputs]
        if self.axis is None or any(map(min, are_mapped, are_shared)):
            return call.loop(self, size, inputs, are_mapped)
        lead = 1 if self.broadcasts else size
        stay = map(max, are_mapped, are_shared)
        return call.apply(
            self,
            *(
                x if x is None or stays else call.xp.broadcast_to(x, (lead, *x.shape))
                for x, stays in zip(inputs, stay, strict=True)
            ),
        )

    # The derivative. `known` has the inputs and then the results. Complex numbers are not conjugated, as in JAX. A
    # tangent or a gradient is None where it is zero.

    def keeps(self) -> tuple[bool, ...]:
        """Which of the known arrays the derivative reads."""
        return (False,) * (len(self.inputs) + self.results)

    def tangents(self, call: Framework, known: Arrays, of_inputs: Arrays) -> Arrays:
        raise self._has_no_derivative(call)

    def gradients(self, call: Framework, known: Arrays, of_results: Arrays, needs: Sequence[bool]) -> Arrays:
        raise self._has_no_derivative(call)

    def gradient_shortcut(
        self, outlines: Sequence[object], kept: Arrays, of_result: Array, needs: Sequence[bool]
    ) -> Arrays | None:
        """As `gradients`, from a native shortcut. `outlines` are equal where known arrays have one shape and dtype."""
        return None

    @staticmethod
    def _has_no_derivative(call: Call) -> NotImplementedError:
        return NotImplementedError(call.says("there is no gradient; detach the input, or stop its gradient"))


def all_primitives(family: type[Primitive] = Primitive) -> list[type[Primitive]]:
    found = [family] if "__dataclass_fields__" in vars(family) else []
    return found + [each for kind in family.__subclasses__() for each in all_primitives(kind)]


def has_real_dtype(array: Array, dtype: DType) -> bool:
    """For a tensor. Such a dtype is that of a shortcut's result too."""
    return dtype.kind == "f" and str(array.dtype) == f"torch.{dtype.name}"


def with_rank(array: Array, rank: int) -> Array:
    return array if array is None or array.ndim == rank else array[(None,) * (rank - array.ndim)]


def broadcast_shape(*arrays: Array) -> Shape:
    """Of arrays of one rank, which may not fit. Unlike NumPy's, it leaves a symbolic extent symbolic."""
    shapes = [array.shape for array in arrays if array is not None]
    return tuple(next((extent for extent in extents if extent != 1), 1) for extents in zip(*shapes, strict=True))


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    index = axis % len(shape)
    return (*shape[:index], extent, *shape[index + 1 :])
