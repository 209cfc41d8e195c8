"""Arrays of random shapes, types and strides, so that a benchmark cannot favour what a kernel was tuned on."""

import itertools
import math
import random
from collections.abc import Sequence
from typing import Literal, NamedTuple

CASE_BYTES = 256 << 20
ITEM_BYTES = {"bfloat16": 2, "float16": 2, "float32": 4, "float64": 8, "int32": 4, "int64": 8, "uint8": 1, "bool": 1}

Layout = Literal["dense", "sliced", "transposed", "offset"]


class Case(NamedTuple):
    """A view of a buffer of at most 2 * CASE_BYTES and one item. Strides and the offset count items."""

    dtype: str
    shape: tuple[int, ...]
    axis: int
    layout: Layout
    strides: tuple[int, ...]
    offset: int

    def __str__(self) -> str:
        how = {"dense": "", "offset": ", offset by an item"}.get(self.layout, f", {self.layout} to {self.strides}")
        return f"{self.dtype} {self.shape}, axis {self.axis}{how}"


def _draw_shape(draw: random.Random, items: int) -> list[int]:
    """Two to four extents, whose logarithms split that of `items` at random."""
    cuts = sorted([0, 1, *(draw.random() for _ in range(draw.randint(1, 3)))])
    shape = [round(items ** (high - low)) for low, high in itertools.pairwise(cuts)]
    longest = shape.index(max(shape))  # it takes up the others' rounding
    shape[longest] = items // (math.prod(shape) // shape[longest])
    return shape


def _dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


def draw_case(draw: random.Random, dtypes: Sequence[str]) -> Case:
    dtype = draw.choice(dtypes)
    shape = _draw_shape(draw, CASE_BYTES // ITEM_BYTES[dtype])
    others: list[Layout] = ["sliced", "transposed", "offset"]
    layout = draw.choice(others) if draw.random() < 1 / 5 else "dense"
    strides = _dense_strides(shape)
    i, j = draw.sample(range(len(shape)), 2)
    if layout == "sliced":  # every other index of one dimension, or all but the last
        step = draw.choice([1, 2])
        strides = _dense_strides([*shape[:i], 2 * shape[i] if step == 2 else shape[i] + 1, *shape[i + 1 :]])
        strides[i] *= step
    elif layout == "transposed":
        for swapped in shape, strides:
            swapped[i], swapped[j] = swapped[j], swapped[i]
    return Case(dtype, tuple(shape), draw.randrange(len(shape)), layout, tuple(strides), int(layout == "offset"))
