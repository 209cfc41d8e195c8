"""The quick way through a call on a plain array. On a short one, the full checks would take longer than the kernel.

The library refuses bad arguments before it writes. The caller then takes the full path, which mends them or names the
fault.
"""

from collections.abc import Callable

from ._libraries import CALLS_BY_TYPE
from ._types import Array, Result

_REFUSALS = (BufferError, IndexError, RuntimeError, TypeError, ValueError)


def same_shape(
    function: str, kernel: Callable[..., None], x: Array, axis: object, result: Result, out: Array, *options: object
) -> Array:
    """Returns the output of kernel(x, output, axis, *options), or None."""
    if (library := CALLS_BY_TYPE.get(type(x))) and (x.ndim == 1 if axis is None else type(axis) is int):
        try:
            if ready := library.shortcut(x, result, None, out):
                kernel(function, ready[1], ready[2], ready[3], axis or 0, *options)
                return ready[0]
        except _REFUSALS:
            pass
    return None


def reduced(
    function: str, kernel: Callable[..., None], x: Array, axis: object, result: Result, keepdims: bool, *options: object
) -> Array:
    """The same for an output that lacks the axis. The kernel takes an axis of None for the flattened array."""
    if library := CALLS_BY_TYPE.get(type(x)):
        try:
            if type(axis) is int:
                shape = list(x.shape)
                if keepdims:
                    shape[axis] = 1
                else:
                    del shape[axis]
            elif axis is None and not keepdims:
                shape = []
            else:
                return None
            if ready := library.shortcut(x, result, shape, None):
                kernel(function, ready[1], ready[2], ready[3], axis, *options)
                return ready[0] if shape else library.scalar(ready[0])
        except _REFUSALS:
            pass
    return None
