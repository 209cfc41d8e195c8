"""Arrays of random shapes, types and strides, so that a benchmark cannot favour what a kernel was tuned on."""

import itertools
import math
import random
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

ITEM_BYTES = {"bfloat16": 2, "float16": 2, "float32": 4, "float64": 8, "int32": 4, "int64": 8, "uint8": 1, "bool": 1}

Layout = Literal["dense", "sliced", "transposed", "offset"]


class Case(NamedTuple):
    """A view of a buffer of at most twice its items and one more. Strides and the offset count items."""

    dtype: str
    shape: tuple[int, ...]
    axis: int
    layout: Layout
    strides: tuple[int, ...]
    offset: int

    def __str__(self) -> str:
        how = {"dense": "", "offset": ", offset by an item"}.get(self.layout, f", {self.layout} to {self.strides}")
        return f"{self.dtype} {self.shape}, axis {self.axis}{how}"


class Size(NamedTuple):
    """As in "100" or "2^20" items, "64MiB", or a range such as "2^15..2^21", in which the logarithm is uniform."""

    text: str

    def __str__(self) -> str:
        return self.text if self.text.endswith("B") else f"{self.text} items"

    def ends(self, dtype: str) -> list[int]:
        """In items. Raises ValueError if the text is no size."""
        ends = []
        for end in self.text.split("..", 1):
            if not (parts := re.fullmatch(r"(2\^)?([1-9]\d*)(KiB|MiB)?", end)):
                raise ValueError(f"{self.text!r} is no size such as 100, 2^20, 64MiB or 2^15..2^21")
            count = 1 << int(parts[2]) if parts[1] else int(parts[2])
            ends.append((count << {"KiB": 10, "MiB": 20}[parts[3]]) // ITEM_BYTES[dtype] if parts[3] else count)
        return ends

    def draw_items(self, draw: random.Random, dtype: str) -> int:
        first, *last = self.ends(dtype)
        return round(first * math.pow(last[0] / first, draw.random())) if last else first


def _draw_shape(draw: random.Random, items: int) -> list[int]:
    """Two to four extents, whose logarithms split that of `items` at random."""
    cuts = sorted([0, 1, *(draw.random() for _ in range(draw.randint(1, 3)))])
    shape = [round(items ** (high - low)) for low, high in itertools.pairwise(cuts)]
    longest = shape.index(max(shape))  # it takes up the others' rounding
    shape[longest] = max(items // (math.prod(shape) // shape[longest]), 1)
    return shape


def _dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


def draw_case(draw: random.Random, dtypes: Sequence[str], size: Size) -> Case:
    dtype = draw.choice(dtypes)
    shape = _draw_shape(draw, size.draw_items(draw, dtype))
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


def draw_vector(draw: random.Random, dtypes: Sequence[str], size: Size) -> Case:
    dtype = draw.choice(dtypes)
    return Case(dtype, (size.draw_items(draw, dtype),), 0, "dense", (1,), 0)
