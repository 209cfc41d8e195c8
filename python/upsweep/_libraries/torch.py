"""PyTorch: calls go on its current stream, and take memory from its allocator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from torch._C import _functorch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from .. import _native
from .._primitives.base import Arrays, Blank, Primitive
from .._types import ALL, BFLOAT16, INT64, Array, DType, DTypeLike, Shape, named
from . import torch_rules
from .base import GRADIENT_SHORTCUTS, Shortcuts
from .framework import Framework
from .rounding import ready_for

_empty_on_cpu = vars(torch._C._dynamo.guards)["_empty_strided_cpu"]
_empty_on_current_gpu = vars(torch._C._dynamo.guards)["_empty_strided_cuda"]
_replayed: dict[object, Array] = {}  # constants that CUDA graphs copy from the host each time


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


def _is_stand_in(tensor: Array) -> bool:
    """For memory that only an operator can get at."""
    return (
        type(tensor) in (FakeTensor, FunctionalTensor)
        or tensor.is_meta
        or bool(_functorch.is_legacy_batchedtensor(tensor))
    )


def _resolved(tensor: Array) -> Array:
    """DLPack has no such flags."""
    if tensor._is_zerotensor():
        return tensor.clone()
    return tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor


def _unwrapped(tensor: Array) -> Array:
    """Under `torch.func.grad` and `jvp`, even a new tensor is a wrapper with no memory."""
    while _functorch.is_gradtrackingtensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor


class TorchCall(Framework):
    library = "PyTorch"
    xp: ClassVar = torch
    own_dtypes: ClassVar = {dtype: getattr(torch, dtype.name) for dtype in ALL}
    dtypes: ClassVar = {own: dtype for dtype, own in own_dtypes.items()}

    def _locate(self, like: Array) -> None:
        self.device = like.device
        self._is_traced = _is_traced() or _is_stand_in(like)
        self._is_transformed = torch._C._are_functorch_transforms_active()
        if like.is_cuda:
            self.gpu = (0, bytes, False) if self._is_traced else _gpu(like.get_device())  # there may be no GPU
        elif not (like.is_cpu or like.is_meta):
            raise ValueError(self.says(f"a tensor is on {self.device}, but only the CPU and CUDA are supported"))

    def apply(self, primitive: Primitive, *inputs: Array) -> Arrays:
        if self._is_transformed:
            if _functorch.peek_interpreter_stack().key() == _functorch.TransformType.Functionalize:
                return torch_rules.call_operator(self.function, primitive, inputs)
            return torch_rules.Composable.apply((self.function, primitive), *inputs)  # type: ignore[no-any-return, no-untyped-call]
        given = [x for x in inputs if x is not None]
        if self._is_traced or any(map(_is_stand_in, given)):
            return torch_rules.call_operator(self.function, primitive, inputs)
        if not any(map(torch_rules.needs_derivative, given)):
            return self.compute(primitive, inputs)
        results = self.compute(primitive, torch_rules.without_derivatives(inputs))
        return torch_rules.attach_derivative((self.function, primitive, results), *inputs)

    def compute(self, primitive: Primitive, inputs: Arrays) -> Arrays:
        if (found := primitive.shortcut(*inputs)) is not None:
            return found
        inputs = tuple([x if x is None else _resolved(x) for x in inputs])
        if type(primitive).check is not Primitive.check and not self._is_recording():
            primitive.check(self, *inputs)
        return primitive.compute(self, *inputs)

    def _is_recording(self) -> bool:
        return bool(self.gpu) and torch.cuda.is_current_stream_capturing()

    def _is_direct(self, *tensors: Array) -> bool:
        return not (self._is_traced or self._is_transformed or any(map(torch_rules.needs_derivative, tensors)))

    def has_values(self, array: Array) -> bool:
        return self._is_direct(array) and not self._is_recording()

    def require_values(self, why: str, *arrays: Array) -> None:
        if self._is_traced or any(_is_stand_in(x) or _functorch.is_batchedtensor(_unwrapped(x)) for x in arrays):
            raise TypeError(self.says(f"{why}, so it cannot be traced, exported or mapped"))

    def refuse_gradient(self, name: str, array: Array) -> None:
        if torch_rules.needs_derivative(array):
            raise ValueError(self.says(f"{name} requires a gradient, but there is none; detach it"))

    def _check(self, name: str, tensor: Array) -> None:
        if tensor.device != self.device:
            raise ValueError(self.says(f"{name} is on {tensor.device}, but the call is on {self.device}"))
        # A subclass with a dispatch of its own may have no memory, or a meaning for it that we do not know.
        is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ and not _is_stand_in(tensor)
        if is_wrapper or tensor.layout is not torch.strided or tensor.is_nested:
            kind = type(tensor).__name__ if is_wrapper else "nested tensor" if tensor.is_nested else tensor.layout
            raise TypeError(self.says(f"{name} is a {kind}, but only plain dense tensors are supported"))

    def _accept(self, name: str, array: Array) -> Array:
        self._check(name, array)
        return _resolved(array)

    def true_is_one(self, bools: Array) -> Array:
        return super().true_is_one(bools) if self._is_direct() else bools.to(torch.uint8) != 0

    def from_host(self, array: Array) -> Array:
        tensor = torch.from_numpy(array.copy())
        if self._is_traced or not self._is_recording():
            return tensor.to(self.device)
        if (key := (array.dtype, array.shape, array.tobytes())) not in _replayed:
            _replayed[key] = tensor.pin_memory()
        return _replayed[key].to(self.device, non_blocking=True)

    def constant(self, array: Array) -> Array:
        if array.ndim:
            return self.from_host(array)
        return torch.full((), array.item(), dtype=getattr(torch, array.dtype.name), device=self.device)

    def is_weak(self, array: Array) -> bool:
        return bool(array.ndim == 0)

    def to_host(self, array: Array) -> Array:
        return (array.float() if self.dtype(array) is BFLOAT16 else array).numpy(force=True)

    def export(self, array: Array) -> object:
        if not self._is_transformed:
            return to_dlpack(_unwrapped(array))  # no waiting: the kernel follows on the same stream
        with torch._C._DisableFuncTorch():
            return to_dlpack(_unwrapped(array))

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return torch.empty(shape, dtype=self.own_dtypes[dtype], device=self.device)

    def convert(self, array: Array, dtype: DType) -> Array:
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
        if (dtype := self.dtype(array)).kind != "u":
            return super().take_rows(array, indices)
        signed = array.view(self.own_dtypes[named(dtype.name[1:])])  # not every device indexes the wider ones
        return super().take_rows(signed, indices).view(array.dtype)

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        if (dtype := self.dtype(array)).kind != "u":
            return array.index_select(axis, indices)
        return array.view(self.own_dtypes[named(dtype.name[1:])]).index_select(axis, indices).view(array.dtype)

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

    def is_transposed(self, array: Array) -> bool:
        return not self._is_transformed and bool(array.stride(-2) == 1 and array.stride(-1) != 1)

    def flat_in_any_order(self, array: Array) -> Array:
        if not self._is_direct(array):
            return self.flat(array)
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
        if out.is_conj() or out.is_neg() or not self._is_direct(out, source):
            return False
        layouts = [(x.data_ptr(), x.shape, x.stride(), x.itemsize) for x in (out, source)]
        return layouts[0] == layouts[1] or not _may_share_memory(out, source)

    def mark_written(self, out: Array) -> None:
        torch.autograd.graph.increment_version(out)  # or a backward pass could use the new values

    def arange(self, count: int) -> Array:
        return torch.arange(count, device=self.device)

    def full(self, shape: Shape, value: complex, dtype: DType) -> Array:
        return torch.full(shape, value, dtype=self.own_dtypes[dtype], device=self.device)

    def broadcast(self, array: Array, shape: Shape) -> Array:
        return array.expand(shape)  # the vmap of torch.autograd has no broadcast_to

    def detached(self, array: Array) -> Array:
        return array.detach()

    def take_along(self, rows: Array, order: Array) -> Array:
        return rows.gather(-1, order)

    def put_along(self, rows: Array, order: Array) -> Array:
        return torch.zeros_like(rows).scatter(-1, order, rows)

    def spread_along(self, rows: Array, places: Array, length: int) -> Array:
        return rows.new_zeros((*rows.shape[:-1], length)).scatter(-1, places, rows)

    def permuted(self, array: Array, axes: Sequence[int]) -> Array:
        return array.permute(axes)  # the vmap of torch.autograd has no swapaxes

    def loop(self, primitive: Primitive, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        if size == 0:
            raise ValueError(self.says("vmap calls this for each member of the batch, and there is none"))
        members = [
            self.apply(primitive, *(x[i] if is_mapped else x for x, is_mapped in zip(inputs, are_mapped, strict=True)))
            for i in range(size)
        ]
        return tuple(map(torch.stack, zip(*members, strict=True)))


class FakeCall(TorchCall):
    """Gives results of the right shapes and types, and runs nothing."""

    def run(self, kernel: object, *arguments: object) -> Any:
        pass

    def convert(self, array: Array, dtype: DType) -> Array:
        return array.to(self.own_dtypes[dtype])

    def constant(self, array: Array) -> Array:
        return self.empty(array.shape, named(array.dtype.name))

    def on_host(self, function: object, blank: Blank, *arrays: Array) -> Array:
        return self._allocate(blank)


def _is_plain(tensor: Array) -> bool:
    """One that is sparse or nested passes here, but then has no memory to show."""
    return not (
        (tensor.requires_grad and torch.is_grad_enabled())
        or tensor.is_neg()
        or forward_ad._current_level >= 0
        or torch._C._len_torch_dispatch_stack()
        or torch._C._len_torch_function_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


_REALS = {own: dtype for own, dtype in TorchCall.dtypes.items() if dtype.kind == "f"}


def _with_gradient(function: str, make: Callable[[DType], Primitive], *inputs: Array) -> Array:
    if not torch.is_grad_enabled() or (dtype := _REALS.get(inputs[0].dtype)) is None:
        return None
    if forward_ad._current_level >= 0 or _is_traced() or torch._C._are_functorch_transforms_active():
        return None
    primitive = make(dtype)
    results = primitive.shortcut(*torch_rules.without_derivatives(inputs))
    return results and torch_rules.attach_derivative((function, primitive, results), *inputs)[0]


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
    parameter_type=torch.nn.Parameter,
    is_plain_too=lambda tensor: not ((tensor.requires_grad and torch.is_grad_enabled()) or tensor.is_neg()),
    mark_written=lambda tensor: torch._C._increment_version((tensor,)),
)
_native.enrol(SHORTCUTS)
GRADIENT_SHORTCUTS.update(dict.fromkeys((torch.Tensor, torch.nn.Parameter), _with_gradient))
torch_rules.define_operators(TorchCall, FakeCall)
