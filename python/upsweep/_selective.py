"""The selective scans of Mamba-1 and Mamba-2, and their decoding step. The library checks the shapes."""

from . import _native
from ._compiling import compiled
from ._libraries import GRADIENT_SHORTCUTS, Call, begin
from ._primitives.selective import SelectiveScan, SelectiveScanWithLast, SelectiveStep
from ._segments import segment_offsets
from ._types import FLOAT32, Array


def _floats(call: Call, name: str, value: Array) -> Array:
    array = call.array(name, value)
    dtype = call.dtype(array)
    if dtype.accumulator is FLOAT32:
        return array
    if dtype.kind == "c":
        raise TypeError(call.says(f"{name} has the dtype {dtype}, but complex numbers are not supported"))
    if hasattr(value, "dtype"):  # a list has no precision of its own
        raise TypeError(call.says(f"{name} has the dtype {dtype}, but must hold float32, float16 or bfloat16"))
    return call.cast(array, FLOAT32)


def _layer(call: Call, given: dict[str, Array]) -> list[Array]:
    """The first five are needed."""
    return [None if x is None and i >= 5 else _floats(call, name, x) for i, (name, x) in enumerate(given.items())]


def _scan(function: str, layout: str, given: dict[str, Array], softplus: bool, has_last: bool, offsets: Array) -> Array:
    inputs = [*given.values()]
    if offsets is None and (found := _native.try_selective(layout, softplus, has_last, *inputs)) is not None:
        return found if has_last else found[0]
    if offsets is None and not has_last and all(x is None or type(x) in GRADIENT_SHORTCUTS for x in inputs):
        shortcut = GRADIENT_SHORTCUTS.get(type(inputs[0]))
        if shortcut and (y := shortcut(function, lambda _: SelectiveScan(layout, softplus), *inputs, None)) is not None:
            return y
    with begin(function, *inputs, offsets) as call:
        return _full_scan(call, layout, given, softplus, has_last, offsets)


def _full_scan(
    call: Call, layout: str, given: dict[str, Array], softplus: bool, has_last: bool, offsets: Array
) -> Array:
    *layer, initial = _layer(call, given)
    items = [i for i in (0, 1, 6) if layer[i] is not None]
    if layout == "channels" and all(layer[i].ndim == 3 for i in items) and call.is_transposed(layer[0]):
        layout, layer = "swapped", [x.swapaxes(1, 2) if i in items else x for i, x in enumerate(layer)]
    y, *last = call.apply(
        (SelectiveScanWithLast if has_last else SelectiveScan)(layout, bool(softplus)),
        *layer,
        None if initial is None else call.cast(initial, FLOAT32),
        None if offsets is None else segment_offsets(call, offsets),
    )
    y = y.swapaxes(1, 2) if layout == "swapped" else y
    return (y, *last) if has_last else y


@compiled
def selective_scan(
    u: Array,
    delta: Array,
    A: Array,
    B: Array,
    C: Array,
    D: Array = None,
    z: Array = None,
    delta_bias: Array = None,
    delta_softplus: bool = False,
    return_last_state: bool = False,
    *,
    initial: Array = None,
    offsets: Array = None,
) -> Array:
    """The scan of Mamba-1, with the arguments of `mamba_ssm`'s `selective_scan_fn`.

    At each step of each channel,

        step = delta + delta_bias, or the softplus of that
        h = exp(step * A) * h + step * u * B
        y = (sum(C * h) + D * u) * silu(z)

    `u`, `delta` and `z` are (batch, channels, time), `A` is (channels, states), and `D` and `delta_bias` are
    (channels,). `B` and `C` are (batch, states, time), (batch, groups, states, time), or for all steps
    (channels, states). It computes in float32, and y has the dtype of `u`.

    `initial` and the last state are (batch, channels, states). A call that starts from another's last state goes on
    with the bits of one long call. `offsets` cut time into sequences, and then there is a state for each sequence of
    each row of the batch.

    >>> ones = np.ones((1, 1, 3), np.float32)
    >>> selective_scan(4 * ones, ones, [[-np.log(2)]], ones, ones)
    array([[[4., 6., 7.]]], dtype=float32)
    """
    given = {
        "u": u,
        "delta": delta,
        "A": A,
        "B": B,
        "C": C,
        "D": D,
        "z": z,
        "delta_bias": delta_bias,
        "initial": initial,
    }
    return _scan("selective_scan", "channels", given, delta_softplus, return_last_state, offsets)


@compiled
def multihead_selective_scan(
    x: Array,
    dt: Array,
    A: Array,
    B: Array,
    C: Array,
    D: Array = None,
    z: Array = None,
    dt_bias: Array = None,
    dt_softplus: bool = False,
    return_last_state: bool = False,
    *,
    initial: Array = None,
    offsets: Array = None,
) -> Array:
    """The scan of Mamba-2, with the shapes of `mamba_ssm`'s `mamba_chunk_scan_combined`.

    It is `selective_scan` with one step and one decay for each head, and has the bits of that. `x` and `z` are
    (batch, time, heads, channels), `dt` is (batch, time, heads), and `A` and `dt_bias` are (heads,). `B` and `C` are
    (batch, time, groups, states), and `D` is (heads,) or (heads, channels). The states are
    (batch, heads, channels, states).

    >>> ones = np.ones((1, 3, 1, 1), np.float32)
    >>> multihead_selective_scan(4 * ones, ones[..., 0], [-np.log(2)], ones, ones).ravel()
    array([4., 6., 7.], dtype=float32)
    """
    given = {"x": x, "dt": dt, "A": A, "B": B, "C": C, "D": D, "z": z, "dt_bias": dt_bias, "initial": initial}
    return _scan("multihead_selective_scan", "heads", given, dt_softplus, return_last_state, offsets)


@compiled
def selective_state_update(
    state: Array,
    x: Array,
    dt: Array,
    A: Array,
    B: Array,
    C: Array,
    D: Array = None,
    z: Array = None,
    dt_bias: Array = None,
    dt_softplus: bool = False,
    *,
    slots: Array = None,
) -> Array:
    """One decoding step of either selective scan, with the scan's bits. It updates `state` in place, and returns y.

    `state` is float32, of (batch, channels, states) for Mamba-1 and (batch, heads, channels, states) for Mamba-2. The
    other arrays are those of the scan without their time axis. With `slots`, `state` is a cache of any size, and row i
    of the batch has `state[slots[i]]`. A slot of -1 marks padding, whose y is zero.

    >>> state, one = np.float32([[[0]], [[6]]]), np.ones((1, 1), np.float32)
    >>> selective_state_update(state, 4 * one, one, [[-np.log(2)]], one, one, slots=[1])
    array([[7.]], dtype=float32)
    >>> state.ravel()
    array([0., 7.], dtype=float32)
    """
    if (found := _native.try_selective_step(state, x, dt, A, B, C, D, z, dt_bias, dt_softplus, slots)) is not None:
        return found
    given = {"x": x, "dt": dt, "A": A, "B": B, "C": C, "D": D, "z": z, "dt_bias": dt_bias}
    with begin("selective_state_update", state, *given.values(), slots) as call:
        if call.library == "JAX":
            raise TypeError(call.says("JAX arrays cannot be changed; use a scan of one step, with `initial`"))
        if not call.owns(state) or call.array("state", state) is not state:
            raise TypeError(call.says(f"state is updated in place, so it must be a plain {call.library} array"))
        if not getattr(getattr(state, "flags", None), "writeable", True):
            raise ValueError(call.says("state is read-only"))
        inputs = [state, *_layer(call, given)]
        for name, array in zip(("state", *given), inputs, strict=True):
            if array is not None:
                call.refuse_gradient(name, array)
        slots = None if slots is None else call.indices("slots", slots)
        (y,) = call.apply(SelectiveStep(bool(dt_softplus)), *inputs, slots)
        call.mark_written(state)
        return y
