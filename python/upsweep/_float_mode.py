"""Keeps the caller's floating-point mode away from what NumPy and PyTorch convert for us."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from . import _native

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def in_ieee_mode(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """While the function runs, its thread rounds to nearest and keeps subnormals."""

    @wraps(function)
    def guarded(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        with _native.IeeeMode():
            return function(*arguments, **options)

    return guarded
