"""Softmax and its kin."""

from . import _native
from ._fold import reduced_shape
from ._libraries import begin
from ._types import Array


def _exponentials(form: str, x: Array, axis: int | None, keepdims: bool = False) -> Array:
    if (found := _native.try_softmax(x, form, axis, keepdims)) is not None:
        return found
    with begin(form, x) as call:
        x = call.dense(call.floats("x", x))
        lines, index = call.along(x, axis)
        reduces = form == "logsumexp"
        shape = reduced_shape(lines.shape, index, keepdims=keepdims) if reduces else lines.shape
        out = call.empty(shape, call.dtype(x))
        call.run(_native.softmax, lines, out, index, form)
        shape = reduced_shape(x.shape, axis, keepdims=keepdims) if reduces else tuple(x.shape)
        return call.result(out if tuple(out.shape) == shape else out.reshape(shape))


def softmax(x: Array, axis: int | None = -1) -> Array:
    """`exp(x)` over its sum along `axis`, or with None over the sum of all. An item of -inf gives 0, in any line.

    The default is the last axis, where SciPy's is None.

    >>> softmax([-np.inf, 1000.0, 1000.0])
    array([0. , 0.5, 0.5])
    """
    return _exponentials("softmax", x, axis)


def log_softmax(x: Array, axis: int | None = -1) -> Array:
    """The logarithm of `softmax`, without underflow. The default is the last axis, where SciPy's is None.

    >>> log_softmax([0.0, -1000.0])
    array([    0., -1000.])
    """
    return _exponentials("log_softmax", x, axis)


def logsumexp(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The logarithm of the sum of `exp(x)`: what `log_softmax` subtracts.

    >>> logsumexp([[1000.0, 1000.0]], axis=1).round(3)
    array([1000.693])
    """
    return _exponentials("logsumexp", x, axis, keepdims)
