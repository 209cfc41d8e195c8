"""Finds the library that an array belongs to. None is imported before its user has done so."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from .._types import Array
from .base import GRADIENT_SHORTCUTS, Call
from .numpy import NumPyCall

__all__ = ["GRADIENT_SHORTCUTS", "Call", "begin"]

_CALLS: dict[str, type[Call]] = {}
_ARRAY_CLASSES = {"torch": "Tensor", "cupy": "ndarray", "jax": "Array"}


def _call_for(value: object) -> type[Call] | None:
    if isinstance(value, np.ndarray):
        return NumPyCall
    for library, array_class in _ARRAY_CLASSES.items():
        own: Any = getattr(sys.modules.get(library), array_class, ())
        if isinstance(value, own):
            return _CALLS.get(library) or _CALLS.setdefault(library, import_module(f"{__name__}.{library}").CALL)
    return None


def begin(function: str, *arguments: Array) -> Call:
    """Starts a call in the library and on the device of the first argument that is an array.

    But NumPy gives way to an array that is traced or needs a gradient.
    """
    is_first = True
    for argument in arguments:
        if (found := _call_for(argument)) is None:
            continue
        if found is not NumPyCall:
            call = found(function, argument, _call_for)
            if is_first or not call.has_values(argument):
                return call
        is_first = False
    return NumPyCall(function, None, _call_for)
