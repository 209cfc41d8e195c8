"""PyTorch: calls go on its current stream, and take memory from its allocator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from .. import _native
from .._types import ALL, BFLOAT16, INT64, Array, DType, DTypeLike, Shape, named
from .base import Call, Shortcuts
from .rounding import ready_for

_empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu
_empty_on_current_gpu = torch._C._dynamo.guards._empty_strided_cuda


def _is_traced() -> bool:
    """A tracer would record a result's allocation, but not the kernel. None is active inside a custom operator."""
    if torch._C._is_tracing():
        return True
    if not (torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()):
        return False
    modes = torch._C._TorchDispatchModeKey
    return torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch) or any(
        torch._C._get_dispatch_mode(key) is not None for key in (modes.PROXY, modes.FAKE, modes.FUNCTIONAL)
    )


def _empty(device: int, shape: Shape, strides: Shape, dtype: DTypeLike) -> Array:
    """Allocates as PyTorch's compiled graphs do, past the dispatcher and so unseen by any mode."""
    if device < 0:
        return _empty_on_cpu(shape, strides, dtype)
    if device == torch._C._cuda_getDevice():
        return _empty_on_current_gpu(shape, strides, dtype)
    return torch.empty(shape, dtype=dtype, device=torch.device("cuda", device))


def _gpu(device: int) -> "_native.Gpu":
    # The public way builds a Stream object, which takes about as long as a launch.
    stream = torch._C._cuda_getCurrentRawStream(device)
    return stream, lambda n: to_dlpack(_empty(device, (n,), (1,), torch.uint8)), False


def _may_share_memory(*tensors: Array) -> bool:
    first, second = sorted((tensor.untyped_storage() for tensor in tensors), key=lambda storage: storage.data_ptr())
    return bool(second.data_ptr() < first.data_ptr() + first.nbytes())


class TorchCall(Call):
    library = "PyTorch"
    xp: ClassVar = torch
    own_dtypes: ClassVar = {dtype: getattr(torch, dtype.name) for dtype in ALL}
    dtypes: ClassVar = {own: dtype for dtype, own in own_dtypes.items()}

    def _locate(self, like: Array) -> None:
        if _is_traced():
            raise TypeError(self.says("a tensor is being traced or faked; use the operators of upsweep.torch"))
        self.device, self.gpu = like.device, _gpu(like.get_device()) if like.is_cuda else ()
        if not self.gpu and not like.is_cpu:
            raise ValueError(self.says(f"a tensor is on {self.device}, but only the CPU and CUDA are supported"))

    def _check(self, name: str, tensor: Array) -> None:
        if tensor.device != self.device:
            raise ValueError(self.says(f"{name} is on {tensor.device}, but the call is on {self.device}"))
        if (tensor.requires_grad and torch.is_grad_enabled()) or forward_ad.unpack_dual(tensor).tangent is not None:
            raise ValueError(self.says(f"{name} requires a gradient; use the operators of upsweep.torch, or detach it"))
        # A subclass with a dispatch of its own may have no memory, or a meaning for it that we do not know.
        is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if is_wrapper or tensor.layout is not torch.strided or tensor.is_nested:
            kind = type(tensor).__name__ if is_wrapper else "nested tensor" if tensor.is_nested else tensor.layout
            raise TypeError(self.says(f"{name} is a {kind}, but only plain dense tensors are supported"))

    def _accept(self, name: str, array: Array) -> Array:
        self._check(name, array)
        return array.resolve_conj().resolve_neg()  # DLPack has no such flags

    def from_host(self, array: Array) -> Array:
        return torch.from_numpy(array.copy()).to(self.device)

    def constant(self, array: Array) -> Array:
        if array.ndim:
            return self.from_host(array)
        return torch.full((), array.item(), dtype=getattr(torch, array.dtype.name), device=self.device)

    def is_weak(self, array: Array) -> bool:
        return bool(array.ndim == 0)

    def to_host(self, array: Array) -> Array:
        return (array.float() if self.dtype(array) is BFLOAT16 else array).numpy(force=True)

    def export(self, array: Array) -> object:
        try:
            return to_dlpack(array)  # no waiting: the kernel follows on the same stream
        except RuntimeError as error:
            raise TypeError(self.says("a tensor has no memory of its own, as inside vmap or jvp")) from error

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return torch.empty(shape, dtype=self.own_dtypes[dtype], device=self.device)

    def cast(self, array: Array, dtype: DType) -> Array:
        given = self.dtype(array)
        array = ready_for(self, array, dtype)
        is_exact = (
            given is dtype or dtype.kind in "iu" or (given.kind in "biu" and (dtype.kind == "b" or given.size < 4))
        )
        if not (self.gpu or is_exact):
            # NumPy converts on this thread. PyTorch's own threads keep the float mode in which they were started.
            with np.errstate(all="ignore"):
                array = torch.from_numpy(self.to_host(array).astype(dtype.accumulator.name))
        return array.to(self.own_dtypes[dtype])

    def take_rows(self, array: Array, indices: Array) -> Array:
        dtype = self.dtype(array)  # not every device indexes the wider unsigned integers
        signed = array.view(self.own_dtypes[named(dtype.name[1:])]) if dtype.kind == "u" else array
        return super().take_rows(signed, indices).view(array.dtype)

    def placement(self) -> dict[str, str]:
        return {"device": str(self.device)}

    def event(self) -> object:
        return torch.cuda.current_stream(self.device).record_event() if self.gpu else None

    @contextmanager
    def reading(self, array: Array, written: Any) -> Iterator[None]:
        # While a graph is recording, the kernel refuses the call.
        if written is not None and not torch.cuda.is_current_stream_capturing():
            stream = torch.cuda.current_stream(self.device)
            stream.wait_event(written)
            array.record_stream(stream)
        yield

    def dense(self, array: Array) -> Array:
        return array.contiguous()

    def flat_in_any_order(self, array: Array) -> Array:
        ordered = array.permute(sorted(range(array.ndim), key=lambda i: -array.stride(i)))
        return self.flat(ordered) if ordered.is_contiguous() else array

    def parse_dtype(self, dtype: DTypeLike) -> DType:
        if not isinstance(dtype, torch.dtype):
            raise TypeError(self.says(f"dtype is {dtype!r}, but for a tensor it must be a torch.dtype"))
        if dtype not in self.dtypes:
            raise self.unsupported(f"dtype is {dtype}")
        return self.dtypes[dtype]

    def float_dtype(self) -> DType:
        return self.dtypes[torch.get_default_dtype()]

    def sum_dtype(self, dtype: DType, *, is_scan: bool) -> DType:
        return INT64 if dtype.kind in "biu" else dtype

    def dtype_for_output(self, dtype: DType, out: DType) -> DType:
        return out

    def check_output(self, out: Array) -> None:
        if not isinstance(out, torch.Tensor):
            raise TypeError(self.says(f"out is a {type(out).__name__}, but must be a tensor"))
        self._check("out", out)

    def writes_directly(self, out: Array, source: Array) -> bool:
        if out.is_conj() or out.is_neg():
            return False
        layouts = [(x.data_ptr(), x.shape, x.stride(), x.itemsize) for x in (out, source)]
        return layouts[0] == layouts[1] or not _may_share_memory(out, source)

    def mark_written(self, out: Array) -> None:
        torch.autograd.graph.increment_version(out)  # or a backward pass could use the new values


def _is_plain(tensor: Array) -> bool:
    """One that is sparse or nested passes here, but then has no memory to show."""
    return not (
        tensor.requires_grad
        or tensor.is_neg()
        or forward_ad._current_level >= 0
        or torch._C._len_torch_dispatch_stack()
        or torch._C._len_torch_function_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


CALL = TorchCall
SHORTCUTS = Shortcuts(
    torch.Tensor,
    {dtype.name: own for dtype, own in TorchCall.own_dtypes.items() if dtype.kind != "c"},  # it may be conjugated
    has_signed_sums=True,
    is_plain=_is_plain,
    empty=_empty,
    dense=torch.Tensor.contiguous,
    to_dlpack=to_dlpack,
    gpu=_gpu,
    exchange_api=getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
)
_native.enrol(SHORTCUTS)
