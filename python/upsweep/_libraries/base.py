"""What a call needs of its arrays' library, and the checks that are the same for all of them."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.exceptions import AxisError

from .. import _native
from .._primitives.base import Arrays, Blank, Primitive
from .._primitives.pointwise import Cast
from .._types import BOOL, INT64, UINT8, UINT64, Array, DType, DTypeLike, Shape
from .missing import columns_with_nulls, is_masked, nested_arrays, unwrapped

_Result = TypeVar("_Result")
_KIND_NAMES = {"biuf": "real numbers", "biu": "integers", "iu": "integers"}
_TRUTH_VALUES = ("mask", "flags")  # the arguments in which a null that became NaN would count as true


class Shortcuts(NamedTuple):
    """What the native shortcuts need of a library other than NumPy. python/src/plain_call.hpp describes them."""

    array_type: type
    dtypes: Mapping[str, object]  # by name; any other is not plain
    has_signed_sums: bool  # of unsigned integers
    is_plain: Callable[[Array], bool]  # whether its memory is all that there is to it, here and now
    empty: Callable[[int, Shape, Shape, DTypeLike], Array]  # given a GPU's index or -1, a shape and C order's strides
    dense: Callable[[Array], Array]
    to_dlpack: Callable[[Array], object]
    gpu: Callable[[int], "_native.Gpu"]  # given its index
    exchange_api: object = None  # DLPack's capsule, which spares a call of `to_dlpack` for each array
    parameter_type: type | None = None  # a subclass that is plain too, unless it comes first
    is_plain_too: Callable[[Array], bool] | None = None  # a cheaper `is_plain`, for the arrays after the first
    mark_written: Callable[[Array], object] = id  # as that of `Call`


GRADIENT_SHORTCUTS: dict[type, Callable[..., Array]] = {}
"""By the type of array. Where a shortcut declines an array for its gradient, this runs `Primitive.shortcut` without it.

It takes the public function's name, what makes the primitive given the first input's dtype, and the inputs. It returns
the one result or None.
"""


class Call(ABC):
    """One call of a public function on the full path, in one library and on one device.

    In a `with` block, the thread rounds to nearest and keeps subnormals in what the library converts for us.
    """

    library: ClassVar[str]
    xp: ClassVar[Any]  # the library's namespace, for the few functions on which all of them agree
    dtypes: ClassVar[Mapping[Any, DType]]
    own_dtypes: ClassVar[Mapping[DType, Any]]

    gpu: "_native.Gpu" = ()
    device: Any = "cpu"

    def __init__(self, function: str, like: Array, call_for: Callable[[object], "type[Call] | None"]) -> None:
        self.function = function
        self._call_for = call_for
        self._locate(like)

    def __enter__(self) -> "Call":
        self._mode = _native.IeeeMode()
        self._mode.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._mode.__exit__()

    # What each library supplies.

    @abstractmethod
    def _locate(self, like: Array) -> None:
        """Sets `device`, and `gpu` if it is one."""

    @abstractmethod
    def _accept(self, name: str, array: Array) -> Array:
        """One of the library's own arrays, in a form that `export` takes."""

    @abstractmethod
    def from_host(self, array: Array) -> Array: ...

    @abstractmethod
    def to_host(self, array: Array) -> Array: ...

    @abstractmethod
    def export(self, array: Array) -> object:
        """Something with the array's memory that the native module can take through DLPack."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType) -> Array: ...

    @abstractmethod
    def convert(self, array: Array, dtype: DType) -> Array:
        """As `cast`, with no derivative."""

    @abstractmethod
    def dense(self, array: Array) -> Array:
        """Contiguous in C order."""

    @abstractmethod
    def parse_dtype(self, dtype: DTypeLike) -> DType: ...

    @abstractmethod
    def float_dtype(self) -> DType:
        """What integers become in a function of real numbers."""

    @abstractmethod
    def check_output(self, out: Array) -> None:
        """Refuses an `out` that cannot be written."""

    # Where libraries differ from NumPy.

    def sum_dtype(self, dtype: DType, *, is_scan: bool) -> DType:
        return {"b": INT64, "i": INT64, "u": UINT64}.get(dtype.kind, dtype)

    def true_is_one(self, bools: Array) -> Array:
        """Most kernels take a bool's byte for 0 or 1, but Pillow's True is 255."""
        return bools.view(self.own_dtypes[UINT8]) != 0

    def is_weak(self, array: Array) -> bool:
        """Whether it takes the precision of the arrays that it meets, as Python's numbers do."""
        return False

    def constant(self, array: Array) -> Array:
        """A NumPy array of our own making, for a kernel: unrounded, and for a number without waiting."""
        return self.from_host(array)

    def unrounded(self) -> AbstractContextManager[object]:
        """Within it, what comes from the host keeps its 64 bits."""
        return nullcontext()

    def index_dtype(self) -> DType:
        return INT64

    def promote(self, first: DType, second: DType) -> DType:
        return self.dtypes[self.xp.promote_types(self.own_dtypes[first], self.own_dtypes[second])]

    def dtype_for_output(self, dtype: DType, out: DType) -> DType:
        """What a scan into `out` computes in, if it is not told."""
        return self.promote(dtype, out)

    def empty_like(self, array: Array, shape: Shape, dtype: DType) -> Array:
        """For a kernel that takes any strides."""
        return self.empty(shape, dtype)

    def is_transposed(self, array: Array) -> bool:
        """Whether its last axis but one is known to be the nearer in memory."""
        strides = getattr(array, "strides", (1, 0))
        return bool(array.shape[-2] > 1 and array.shape[-1] > 1 and 0 < strides[-2] < strides[-1])

    def flat_in_any_order(self, array: Array) -> Array:
        """Its items in their order in memory, if a view can have them so. Otherwise the array as it is."""
        return self.flat(array)

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        array = self.empty(shape, dtype)
        array[...] = 0
        return array

    def take_rows(self, array: Array, indices: Array) -> Array:
        """`array[indices]` in C order, for valid indices."""
        return self.dense(array[indices])

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        """For a vector of valid indices."""
        return self.xp.take(array, indices, axis)

    def placement(self) -> dict[str, str]:
        """The options that make `xp.empty` put an array where the library would unpickle one of this call's."""
        return {}

    def event(self) -> object:
        """Marks the work that is queued so far, for an array that we keep from one call to the next."""
        return None

    def reading(self, array: Array, written: Any) -> AbstractContextManager[None]:
        """Work in this block follows the event `written`, and ends before the array's memory is used again."""
        return nullcontext()

    def writes_directly(self, out: Array, source: Array) -> bool:
        return True

    def mark_written(self, out: Array) -> None:  # noqa: B027
        """Tells the library that `out` has changed."""

    def result(self, array: Array) -> Array:
        """What the caller gets of an array that a kernel has written."""
        return array

    # Where a library has tracers and derivatives. See framework.py.

    def apply(self, primitive: Primitive, *inputs: Array) -> Arrays:
        primitive.check(self, *inputs)
        return primitive.compute(self, *inputs)

    def has_values(self, array: Array) -> bool:
        """Whether the host may read it now, and its values are all that there is to it."""
        return True

    def require_values(self, why: str, *arrays: Array) -> None:  # noqa: B027
        """For a call that no graph can hold. Refuses if one is being traced, or if an array is mapped."""

    def refuse_gradient(self, name: str, array: Array) -> None:  # noqa: B027
        """For a call that would drop it."""

    def on_host(self, function: Callable[..., Array], blank: Blank, *arrays: Array) -> Array:
        """The result of a function of NumPy's arrays, for a primitive that cannot do without one."""
        return self.constant(function(*map(self.to_host, arrays)))

    # Arguments.

    def says(self, message: str) -> str:
        return f"upsweep.{self.function}: {message}"

    def array(self, name: str, value: Array, kinds: str = "biufc") -> Array:
        """An argument as an array of this call's library and device, with numbers of one of NumPy's kinds."""
        array = self.items(value, kinds, name)
        return self.true_is_one(array) if self.dtype(array) is BOOL else array

    def items(self, value: Array, kinds: str = "biufc", name: str = "x") -> Array:
        """The same for the input of a scan or a reduction along an axis, in which any byte but 0 is true."""
        owner = self._call_for(value)
        array = self._accept(name, value) if owner is type(self) else self._adopt(name, value, owner)
        dtype = self.dtypes.get(array.dtype)
        if dtype is None:
            raise self.unsupported(f"{name} has the dtype {array.dtype}")
        if dtype.kind in kinds:
            return array
        if owner is None and 0 in array.shape:  # an empty list has no type of its own
            return self.cast(array, INT64)
        raise TypeError(self.says(f"{name} has the dtype {dtype}, but must hold {_KIND_NAMES[kinds]}"))

    def _adopt(self, name: str, value: Array, owner: "type[Call] | None") -> Array:
        if owner is None:
            return self.from_host(self._on_host(name, value))
        other = owner(self.function, value, self._call_for)
        if other.gpu or self.gpu:
            raise ValueError(
                self.says(
                    f"{name} is a {other.library} array on {other.device}, "
                    f"but the call is on {self.library} arrays on {self.device}"
                )
            )
        other.require_plain(name, value)
        return self.from_host(other.to_host(other.array(name, value)))

    def _on_host(self, name: str, value: object) -> Array:
        array = self._whole(name, value)
        host = self._call_for(array)
        assert host is not None
        return host(self.function, array, self._call_for).array(name, array)

    def _whole(self, name: str, value: Any) -> Array:
        """`numpy.asanyarray`, unless that would drop a mask, a null or a tracer."""
        value = unwrapped(value)
        self.refuse_masked(name, value)
        for dtype, is_float in columns_with_nulls(value):
            if not is_float or name in _TRUTH_VALUES:
                raise ValueError(self.says(f"{name} has nulls among its {dtype} items; fill or drop them"))
        if isinstance(value, Sequence):
            for part in nested_arrays(value):
                if type(part) is not np.ndarray:
                    self._whole(name, part)
        elif owner := self._call_for(value):
            owner(self.function, value, self._call_for).require_plain(name, value)
        array = np.asanyarray(value)
        self.refuse_masked(name, array)
        return array

    def require_plain(self, name: str, array: Array) -> None:
        """For an array that is to become one of another library."""
        if not self.has_values(array):
            raise TypeError(
                self.says(
                    f"{name} is traced, sharded or needs a gradient, which would be lost inside a list or beside "
                    f"an array of another library; give each argument as one {self.library} array"
                )
            )

    def refuse_masked(self, name: str, value: object) -> None:
        if is_masked(value):
            raise TypeError(self.says(f"{name} is a masked array, which is not supported; use its filled() method"))

    def unsupported(self, what: str) -> TypeError:
        return TypeError(
            self.says(f"{what}, which is not supported; use booleans, integers, floats of up to 64 bits or complex")
        )

    def numpy_dtype(self, dtype: DTypeLike) -> np.dtype[Any]:
        try:
            return np.dtype(dtype)
        except (TypeError, ValueError):
            raise TypeError(self.says(f"dtype is {dtype!r}, which is no dtype of {self.library}")) from None

    def vector(self, name: str, value: Array, kinds: str = "biufc") -> Array:
        """A contiguous array of one dimension."""
        array = self.array(name, value, kinds)
        if array.ndim != 1:
            raise ValueError(self.says(f"{name} has the shape {tuple(array.shape)}, but must have one dimension"))
        return self.dense(array)

    def indices(self, name: str, value: Array) -> Array:
        """A vector of integers of 32 or 64 bits."""
        array = self.vector(name, value, "iu")
        return array if self.dtype(array).size >= 4 else self.cast(array, INT64)

    def floats(self, name: str, value: Array) -> Array:
        array = self.array(name, value, "biuf")
        return array if self.dtype(array).kind == "f" else self.cast(array, self.float_dtype())

    def integer(self, name: str, value: Any, least: float = -math.inf, below: float = math.inf) -> int:
        if type(value) is not int:
            self.refuse_masked(name, value)
        try:
            number = operator.index(None if isinstance(value, bool) else value)  # type: ignore[arg-type]
        except TypeError:
            raise TypeError(self.says(f"{name} is {value!r}, but must be an integer")) from None
        if not least <= number < below:
            bound = f"at least {least}" if number < least else f"below {below}"
            raise ValueError(self.says(f"{name} is {number}, but must be {bound}"))
        return number

    def along(self, array: Array, axis: int | None) -> tuple[Array, int]:
        """The array and its axis, counted from 0. As in NumPy, None flattens, and a scalar is a line."""
        if axis is None or array.ndim == 0:
            array = self.flat(array)
        index = 0 if axis is None else self.integer("axis", axis)
        if not -array.ndim <= index < array.ndim:
            raise AxisError(index, array.ndim, f"upsweep.{self.function}")
        return array, index % array.ndim

    # Arrays.

    def dtype(self, array: Array) -> DType:
        return self.dtypes[array.dtype]

    def owns(self, value: object) -> bool:
        return self._call_for(value) is type(self)

    def cast(self, array: Array, dtype: DType) -> Array:
        return array if self.dtype(array) is dtype else self.apply(Cast(dtype), array)[0]

    def flat(self, array: Array) -> Array:
        return array if array.ndim == 1 else array.reshape(math.prod(array.shape))

    def join(self, arrays: Sequence[Array]) -> Array:
        return self.xp.concatenate(arrays)

    def run(self, kernel: Callable[..., _Result], *arguments: object) -> _Result:
        """Calls the native module. Whatever has a shape is an array."""
        return kernel(self.function, self.gpu, *[self.export(x) if hasattr(x, "shape") else x for x in arguments])

    def launch(self, kernel: Callable[..., None], *arguments: object) -> Arrays:
        """As `run`. Returns a new array for each `Blank`."""
        filled = [self._allocate(x) if type(x) is Blank else x for x in arguments]
        self.run(kernel, *filled)
        return tuple(array for array, x in zip(filled, arguments, strict=True) if type(x) is Blank)

    def _allocate(self, blank: Blank) -> Array:
        extents, dtype, like = blank
        return self.empty(extents, dtype) if like is None else self.empty_like(like, extents, dtype)
