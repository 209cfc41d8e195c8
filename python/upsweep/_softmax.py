"""Softmax and its kin."""

from . import _native
from ._compiling import compiled
from ._fold import deliver, reduced_shape, takes_result
from ._libraries import begin
from ._primitives.softmax import Softmax
from ._types import Array


def _exponentials(form: str, x: Array, axis: int | None, out: Array, keepdims: bool = False) -> Array:
    if out is None and (found := _native.try_softmax(x, form, axis, keepdims)) is not None:
        return found
    with begin(form, x) as call:
        x = call.floats("x", x)
        lines, index = call.along(x, axis)
        primitive = Softmax(form, index - lines.ndim)
        shape = reduced_shape(x.shape, axis, keepdims=keepdims) if form == "logsumexp" else tuple(x.shape)
        if out is not None and takes_result(call, out, shape, call.dtype(x), x):
            is_alike = out.ndim != 0 and (form != "logsumexp" or out.shape != x.shape)
            if is_alike and call.dense(out) is out:
                primitive.fill(call, lines, out.reshape(primitive.shape(lines)))
                return deliver(call, out, out)
        (found,) = call.apply(primitive, lines)
        return deliver(call, found if tuple(found.shape) == shape else found.reshape(shape), out)


@compiled
def softmax(x: Array, axis: int | None = -1, *, out: Array = None) -> Array:
    """`exp(x)` divided by its sum along `axis`. An item of -inf gives 0, even if its whole line is -inf.

    The default is the last axis, where SciPy's is None, which means the whole array. `out` may be `x`.

    >>> softmax([-np.inf, 1000.0, 1000.0])
    array([0. , 0.5, 0.5])
    """
    return _exponentials("softmax", x, axis, out)


@compiled
def log_softmax(x: Array, axis: int | None = -1, *, out: Array = None) -> Array:
    """The logarithm of `softmax`, without underflow. The default is the last axis, where SciPy's is None.

    >>> log_softmax([0.0, -1000.0])
    array([    0., -1000.])
    """
    return _exponentials("log_softmax", x, axis, out)


@compiled
def logsumexp(x: Array, axis: int | None = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The logarithm of the sum of `exp(x)`: what `log_softmax` subtracts.

    >>> logsumexp([[1000.0, 1000.0]], axis=1).round(3)
    array([1000.693])
    """
    return _exponentials("logsumexp", x, axis, out, keepdims)
