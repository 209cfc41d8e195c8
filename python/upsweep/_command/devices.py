"""Where the command computes. The package owns no GPU memory, so CuPy or PyTorch carries the tiles."""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from .. import _native
from .._libraries import begin
from .._types import Array, DTypeLike


def installed(*packages: str) -> list[str]:
    return [package for package in packages if find_spec(package) is not None]


def _array_on_gpu() -> Array:
    if not _native.gpu_available():
        raise RuntimeError(f"a GPU was asked for, but there is {_native.describe_gpu()}")
    with suppress(ImportError):
        return import_module("cupy").empty(0)
    with suppress(ImportError):
        if (torch := import_module("torch")).cuda.is_available():
            return torch.empty(0, device="cuda")
    raise RuntimeError("a GPU was asked for, which needs CuPy or a PyTorch with CUDA, but neither can be imported")


class Device:
    def __init__(self, command: str, name: str) -> None:
        self._host = begin(command)
        self._call = self._host if name == "cpu" else begin(command, _array_on_gpu())

    def send(self, array: Array) -> Array:
        return self._call.from_host(self._host.array("the file", array))

    def fetch(self, array: Array) -> Array:
        return self._call.to_host(array)

    def dtype(self, dtype: np.dtype[np.generic]) -> DTypeLike:
        return self._call.own_dtypes[self._host.dtypes[dtype]]
