"""JAX, outside its transformations. It shows no stream, so a call waits for its inputs and for its kernels.

Kernels write some results in 64 bits whatever `jax_enable_x64` says. `result` cuts those down as JAX would.
"""

from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np

from .. import _native
from .._types import ALL, BFLOAT16, BOOL, FLOAT64, INT64, UINT8, Array, DType, DTypeLike, Shape
from .base import Call
from .rounding import ready_for

# JAX 0.8 moved it, and Python 3.10 has only earlier releases.
_enable_x64 = vars(jax if hasattr(jax, "enable_x64") else jax.experimental)["enable_x64"]


class JaxCall(Call):
    library = "JAX"
    xp: ClassVar = jnp
    own_dtypes: ClassVar = {dtype: jnp.dtype(dtype.name) for dtype in ALL}
    dtypes: ClassVar = {own: dtype for dtype, own in own_dtypes.items()}

    def _device_of(self, name: str, array: Array) -> object:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(self.says(f"{name} is a JAX tracer; call this outside jit, grad and vmap"))
        if len(devices := array.devices()) != 1:
            raise ValueError(self.says(f"{name} is sharded over {len(devices)} devices, but must be on one"))
        return next(iter(devices))

    def _locate(self, like: Array) -> None:
        self.device = self._device_of("an argument", like)
        if self.device.platform == "gpu":
            self.gpu = (0, lambda n: self.export(self.empty((n,), UINT8)), True)
        elif self.device.platform != "cpu":
            raise ValueError(self.says(f"an array is on {self.device}, but only the CPU and CUDA are supported"))

    def _accept(self, name: str, array: Array) -> Array:
        if (device := self._device_of(name, array)) != self.device:
            raise ValueError(self.says(f"{name} is on {device}, but the call is on {self.device}"))
        return array

    def _canonical(self, dtype: DType) -> DType:
        return self.dtypes[jax.dtypes.canonicalize_dtype(self.own_dtypes[dtype])]

    def from_host(self, array: Array) -> Array:
        narrow = self.own_dtypes[self._canonical(self.dtypes[array.dtype])]
        if narrow.kind in "iu" and not np.array_equal(array, array.astype(narrow)):
            raise OverflowError(self.says(f"an integer does not fit in {narrow}; set jax_enable_x64"))
        return jax.device_put(array, self.device)

    def constant(self, array: Array) -> Array:
        with _enable_x64(True):
            return self.from_host(array)

    def is_weak(self, array: Array) -> bool:
        return bool(array.weak_type)

    def to_host(self, array: Array) -> Array:
        return np.asarray(array, np.float32 if self.dtype(array) is BFLOAT16 else None)

    def export(self, array: Array) -> object:
        self._device_of("an argument", array)  # under jit, even a constant's reshape is traced
        return array.block_until_ready().__dlpack__()

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return self.zeros(shape, dtype)

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        # With `device` alone, JAX would fill the array on its default device and then copy it.
        with _enable_x64(True), jax.ensure_compile_time_eval(), jax.default_device(self.device):
            return jnp.zeros(shape, self.own_dtypes[dtype], device=self.device)

    def cast(self, array: Array, dtype: DType) -> Array:
        with _enable_x64(True):
            return ready_for(self, array, dtype).astype(self.own_dtypes[dtype])

    def dense(self, array: Array) -> Array:
        if array.ndim < 2 or _native.is_in_c_order(self.export(array)):
            return array
        with _enable_x64(True):
            return jnp.copy(array)

    def take_rows(self, array: Array, indices: Array) -> Array:
        with _enable_x64(True), jax.default_device(self.device):
            return array[indices]

    def join(self, arrays: Sequence[Array]) -> Array:
        return jnp.concatenate([self.result(array) for array in arrays])

    def parse_dtype(self, dtype: DTypeLike) -> DType:
        if (found := self.dtypes.get(jnp.dtype(dtype))) is None:
            raise self.unsupported(f"dtype is {jnp.dtype(dtype)}")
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
        return self.cast(array, self._canonical(self.dtype(array)))


CALL = JaxCall
