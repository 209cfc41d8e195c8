"""What the operator gets in place of an array. It has the usual operators and methods, and the hooks through which the
functions of NumPy, PyTorch and CuPy hand a call over."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .._types import DTypeLike, named
from .arithmetic import Untraceable
from .array_functions import IN_NUMPY, IN_TORCH, Count
from .symbolic import Symbolic, cast, indexed, note, recall, remembered, unstacked

_ARITHMETIC = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor", "lshift", "rshift"
_KEYWORDS = {"dim": "axis", "dims": "axis", "keepdim": "keepdims", "a_min": "min", "a_max": "max"}
_KEYWORDS |= {"dim1": "axis1", "dim2": "axis2"}
_TORCH_CASTS = {"bool": "bool", "int": "int32", "long": "int64", "float": "float32", "double": "float64"}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "amin", "maximum": "amax", "logaddexp": "logsumexp"}

_cast = remembered(cast)

is_grad_enabled: ContextVar[Callable[[], bool] | None] = ContextVar("is_grad_enabled", default=None)
"""PyTorch's function, while an operator is traced whose gradient is wanted."""


class Branches(TypeError):
    """No way can run such an operator, so this reaches the user."""

    def __init__(self) -> None:
        super().__init__(
            "fn asks whether an array is true, as Python's if, and, or, min and max do. It must treat all items "
            "alike, so use where(condition, x, y), &, |, minimum or maximum"
        )


def _require_own_gradient() -> None:
    if (ask := is_grad_enabled.get()) is not None and not ask():
        raise Untraceable("turns gradients off, as no_grad and an autograd.Function do")


def _call(table: dict[str, Callable[..., Any]], name: str, /, *arguments: Any, **options: Any) -> Any:
    _require_own_gradient()
    if name not in table:
        raise Untraceable(f"calls {name}")
    return table[name](*arguments, **{_KEYWORDS.get(key, key): value for key, value in options.items()})


class StandIn(Symbolic):
    __slots__ = ()

    @property
    def shape(self) -> tuple[int | Count, ...]:
        return tuple([Count(dim) if dim < 0 else dim for dim in self.dims])

    @property
    def dtype(self) -> DTypeLike:
        return self.call.own_dtypes[self.element]

    @property
    def device(self) -> Any:
        return self.call.device

    real = property(IN_NUMPY["real"])
    imag = property(IN_NUMPY["imag"])
    T = property(IN_NUMPY["transpose"])
    mT = property(IN_NUMPY["matrix_transpose"])

    def dim(self) -> int:
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """A method is the function of its name."""
        table = IN_TORCH if self.call.library == "PyTorch" else IN_NUMPY
        if name in _TORCH_CASTS:
            return partial(_cast, self, named(_TORCH_CASTS[name]))
        if name == "where":
            return lambda condition, other: table[name](condition, self, other)
        if name not in table:
            raise AttributeError(f"an array's {name} cannot be traced")
        return partial(_call, table, name, self)

    def __getitem__(self, index: Any) -> Symbolic:
        _require_own_gradient()
        return indexed(self, index)

    def __iter__(self) -> Iterator[Symbolic]:
        return iter(unstacked(self))

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise Untraceable("assigns to part of an array")

    def __bool__(self) -> NoReturn:
        raise Branches

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Untraceable("needs the values of its arguments")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method == "reduce" and name in _REDUCTIONS:
            return _call(IN_NUMPY, _REDUCTIONS[name], *arguments, **{"axis": 0, **options})
        is_plain = method == "__call__" and vars(np).get(name) is ufunc
        return _call(IN_NUMPY, name if is_plain else f"{name}.{method}", *arguments, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name = function.__name__
        is_plain = vars(np).get(name) is function
        return _call(IN_NUMPY, name if is_plain else f"{function.__module__}.{name}", *arguments, **options)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        name = function.__name__
        if name.startswith("__") and name.endswith("__"):
            name = name[2:-2]
        if name == "where" and function.__qualname__.startswith("Tensor"):
            arguments = arguments[1], arguments[0], *arguments[2:]
        return _call(IN_TORCH, name, *arguments, **(options or {}))

    def __cupy_override_elementwise_kernel__(self, kernel: Any, *arguments: Any, **options: Any) -> Any:
        name = kernel.name.removeprefix("cupy_")
        return _call(IN_NUMPY if name != kernel.name else {}, name, *arguments, **options)


def _define_binary(name: str) -> None:
    function = IN_NUMPY[name]

    def method(x: StandIn, y: Any) -> Any:
        _require_own_gradient()
        if type(y) is not StandIn:
            return function(x, y)
        key = name, x.serial, y.serial  # as the function would, but in a fifth of the time
        return note(key, function(x, y)) if (found := recall(key)) is None else found

    def in_place(x: StandIn, y: Any) -> Any:
        if x.call.library != "JAX":  # where it only binds the name anew
            raise Untraceable("changes an array in place, as += does")
        return method(x, y)

    setattr(StandIn, f"__{name}__", method)
    if name in _ARITHMETIC:
        setattr(StandIn, f"__r{name}__", lambda x, y: _call(IN_NUMPY, name, y, x))
        setattr(StandIn, f"__i{name}__", in_place)


for _name in (*_ARITHMETIC, "lt", "le", "gt", "ge", "eq", "ne"):
    _define_binary(_name)
for _name in "neg", "pos", "abs", "invert":
    setattr(StandIn, f"__{_name}__", lambda x, name=_name: _call(IN_NUMPY, name, x))
