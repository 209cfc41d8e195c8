"""JAX. A primitive runs inside XLA. Any other call waits for its inputs and its kernels.

Kernels write some results in 64 bits whatever `jax_enable_x64` says. `result` cuts those down as JAX would.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from .. import _native
from .._primitives.base import Arrays, Blank, Primitive
from .._primitives.sorts import Argsort
from .._types import ALL, BFLOAT16, BOOL, FLOAT64, INT64, UINT8, Array, DType, DTypeLike, Shape
from . import jax_rules, xla
from .framework import Framework
from .rounding import ready_for
from .xla import Step, enable_x64


def _device_of(array: Array) -> object:
    """None for a tracer or a sharded array, which JAX places."""
    devices = () if isinstance(array, jax.core.Tracer) else array.devices()
    return next(iter(devices)) if len(devices) == 1 else None


def _is_staging() -> bool:
    """Under jit, even an operation on a constant is traced."""
    return isinstance(jnp.empty(0), jax.core.Tracer)


class JaxCall(Framework):
    library = "JAX"
    xp: ClassVar = jnp
    own_dtypes: ClassVar = {dtype: jnp.dtype(dtype.name) for dtype in ALL}
    dtypes: ClassVar = {own: dtype for dtype, own in own_dtypes.items()}

    def _locate(self, like: Array) -> None:
        self.device = _device_of(like)
        if self.device is not None and self.device.platform == "gpu":
            self.gpu = (0, lambda n: self.export(self.empty((n,), UINT8)), True)
        elif self.device is not None and self.device.platform != "cpu":
            raise ValueError(self.says(f"an array is on {self.device}, but only the CPU and CUDA are supported"))

    def _accept(self, name: str, array: Array) -> Array:
        if self.device is not None and (device := _device_of(array)) not in (None, self.device):
            raise ValueError(self.says(f"{name} is on {device}, but the call is on {self.device}"))
        return array

    def apply(self, primitive: Primitive, *inputs: Array) -> Arrays:
        step = Step(self.function, primitive, tuple(x is not None for x in inputs))
        return jax_rules.bind(step, [x for x in inputs if x is not None])

    def has_values(self, array: Array) -> bool:
        return _device_of(array) is not None and not _is_staging()

    def require_values(self, why: str, *arrays: Array) -> None:
        if _is_staging() or any(isinstance(x, jax.core.Tracer) for x in arrays):
            raise TypeError(self.says(f"{why}, so it cannot take a tracer, such as those of jit and vmap"))
        for array in arrays:
            if _device_of(array) is None:
                raise ValueError(
                    self.says(f"an array is sharded over {len(array.devices())} devices, but must be on one")
                )
        if arrays and self.device is None:
            self._locate(arrays[0])

    def _canonical(self, dtype: DType) -> DType:
        return self.dtypes[jax.dtypes.canonicalize_dtype(self.own_dtypes[dtype])]

    def from_host(self, array: Array) -> Array:
        narrow = self.own_dtypes[self._canonical(self.dtypes[array.dtype])]
        if narrow.kind in "iu" and not np.array_equal(array, array.astype(narrow)):
            raise OverflowError(self.says(f"an integer does not fit in {narrow}; set jax_enable_x64"))
        return jnp.asarray(array) if self.device is None else jax.device_put(array, self.device)

    def constant(self, array: Array) -> Array:
        with enable_x64(True):
            return self.from_host(array)

    def unrounded(self) -> AbstractContextManager[object]:
        return enable_x64(True)  # type: ignore[no-any-return]

    def is_weak(self, array: Array) -> bool:
        return bool(array.weak_type)

    def to_host(self, array: Array) -> Array:
        return np.asarray(array, np.float32 if self.dtype(array) is BFLOAT16 else None)

    def export(self, array: Array) -> object:
        return array.block_until_ready().__dlpack__()

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return self.zeros(shape, dtype)

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        # With `device` alone, JAX would fill the array on its default device and then copy it.
        with enable_x64(True), jax.ensure_compile_time_eval(), jax.default_device(self.device):
            return jnp.zeros(shape, self.own_dtypes[dtype], device=self.device)

    def convert(self, array: Array, dtype: DType) -> Array:
        with enable_x64(True):
            return ready_for(self, array, dtype).astype(self.own_dtypes[dtype])

    def dense(self, array: Array) -> Array:
        if array.ndim < 2 or _device_of(array) is None or _native.is_in_c_order(self.export(array)):
            return array
        with enable_x64(True):
            return jnp.copy(array)

    def flat(self, array: Array) -> Array:
        return array if array.ndim == 1 else super().flat(jax_rules.gathered(array))

    def take_rows(self, array: Array, indices: Array) -> Array:
        if isinstance(array, jax.core.Tracer):
            return array[self.result(indices)]
        with enable_x64(True), jax.default_device(self.device):
            return array[indices]

    def join(self, arrays: Sequence[Array]) -> Array:
        return jnp.concatenate([self.result(array) for array in arrays])

    def parse_dtype(self, dtype: DTypeLike) -> DType:
        if (found := self.dtypes.get(self.numpy_dtype(dtype))) is None:
            raise self.unsupported(f"dtype is {np.dtype(dtype)}")
        return self._canonical(found)

    def float_dtype(self) -> DType:
        return self._canonical(FLOAT64)

    def index_dtype(self) -> DType:
        return self._canonical(INT64)

    def sum_dtype(self, dtype: DType, *, is_scan: bool) -> DType:
        keeps = is_scan and dtype is not BOOL
        return dtype if keeps else self._canonical(super().sum_dtype(dtype, is_scan=is_scan))

    def promote(self, first: DType, second: DType) -> DType:
        return self._canonical(super().promote(first, second))

    def check_output(self, out: Array) -> None:
        raise TypeError(self.says("JAX arrays cannot be changed, so out is not supported"))

    def result(self, array: Array) -> Array:
        return (
            array if self.dtype(array) is (dtype := self._canonical(self.dtype(array))) else self.convert(array, dtype)
        )

    def arange(self, count: int) -> Array:
        return jnp.arange(count)

    def full(self, shape: Shape, value: complex, dtype: DType) -> Array:
        return jnp.full(shape, value, self.own_dtypes[dtype])

    def detached(self, array: Array) -> Array:
        return jax.lax.stop_gradient(array)

    def take_along(self, rows: Array, order: Array) -> Array:
        return jnp.take_along_axis(rows, order, -1)

    def put_along(self, rows: Array, order: Array) -> Array:
        if jax_rules.is_explicitly_sharded(order):  # which a scatter does not take
            return self.take_along(rows, self.apply(Argsort(False, self.index_dtype()), order)[0])
        return jnp.put_along_axis(jnp.zeros_like(rows), order, rows, -1, inplace=False)

    def spread_along(self, rows: Array, places: Array, length: int) -> Array:
        if jax_rules.is_explicitly_sharded(places):  # which a scatter does not take
            return jnp.where(places[..., None] == jnp.arange(length), rows[..., None], 0).sum(-2)
        return jnp.put_along_axis(jnp.zeros((*rows.shape[:-1], length), rows.dtype), places, rows, -1, inplace=False)

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        """XLA may have dropped the call that checks the indices. Then a negative one gives NaN, as one past the end."""
        return jnp.take(array, jnp.where(indices < 0, array.shape[axis], indices), axis)

    def permuted(self, array: Array, axes: Sequence[int]) -> Array:
        return array.transpose(axes)

    def loop(self, primitive: Primitive, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        def member(mapped: dict[int, Array]) -> Arrays:
            return self.apply(primitive, *(mapped.get(i, x) for i, x in enumerate(inputs)))

        return tuple(jax.lax.map(member, {i: jax_rules.gathered(x) for i, x in enumerate(inputs) if are_mapped[i]}))


class LoweringCall(JaxCall):
    """For `compute`, with 64 bits enabled. All its arrays are XLA's, and so in C order."""

    def launch(self, kernel: Callable[..., None], *arguments: object) -> Arrays:
        return xla.launch(self.function, kernel, arguments)

    def on_host(self, function: Callable[..., Array], blank: Blank, *arrays: Array) -> Array:
        return xla.on_host(function, blank, arrays)

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        return self.full(shape, 0, dtype)


CALL = JaxCall
jax_rules.define_primitive(JaxCall, LoweringCall)
