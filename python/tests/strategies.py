"""Arrays of every type and layout, for Hypothesis."""

import numpy as np
from hypothesis import strategies as st

from definition import noise

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
REALS = ["bool", *INTEGERS, "float16", *FLOATS]
NUMBERS = [*REALS, "complex64", "complex128"]


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def _misaligned(x):
    records = np.zeros(x.shape, [("tag", "u1"), ("item", x.dtype)])
    records["item"] = x
    return records["item"]


# Each keeps the values.
LAYOUTS = {
    "C": lambda x: x,
    "Fortran": lambda x: x.copy(order="F"),
    "backwards": lambda x: np.asarray(np.flip(np.flip(x).copy())),
    "gaps": lambda x: np.stack([x, x], -1)[..., 0],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "misaligned": _misaligned,
    "read-only": _read_only,
}


@st.composite
def arrays(draw, dtypes=NUMBERS, least_dims=0, most_dims=3, least_extent=0):
    shape = draw(st.lists(st.integers(least_extent, 6), min_size=least_dims, max_size=most_dims))
    if shape and draw(st.booleans()):
        shape[draw(st.integers(0, len(shape) - 1))] = draw(st.sampled_from([17, 64, 257, 1025, 5000]))
    x = noise(shape, draw(st.sampled_from(dtypes)), draw(st.integers(0, 1000)))
    if shape and draw(st.integers(0, 7)) == 7:
        return np.broadcast_to(x[:1], shape)
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](x)


@st.composite
def arrays_and_axes(draw, dtypes=NUMBERS, least_extent=0):
    x = draw(arrays(dtypes, least_dims=1, least_extent=least_extent))
    return x, draw(st.integers(-x.ndim, x.ndim - 1))


def vectors(dtypes=NUMBERS, least_extent=0):
    return arrays(dtypes, 1, 1, least_extent)


def cuts(size):
    """Offsets from 0 to size, with empty pieces too."""
    return st.lists(st.integers(0, size), max_size=8).map(lambda inner: [0, *sorted(inner), size])


def native(x):
    return x.astype(x.dtype.newbyteorder("="))
