"""Scans and reduces a mapped file a tile at a time, with the bits of one whole call."""

import math
from collections.abc import Iterator

import numpy as np

from .._chunks import Reducer, Scanner
from .._fold import reduced_shape
from .._libraries import begin
from .._scans import reduce, scan
from .._types import Array, DTypeLike, Number, Operator
from .devices import Device
from .files import copy
from .progress import progress

TILE = 2**22  # items
LEAST_WIDTH = 1024  # columns to a tile, if there are so many: fewer would use a small part of each page that is read


def _pieces(size: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, size, step)]


def _boxes(array: Array) -> Iterator[Array]:
    """Views of at most a tile, which follow one another in C order. There is at least one."""
    if array.size <= TILE:
        yield array
    elif (row := array.size // len(array)) <= TILE:
        yield from (array[rows] for rows in _pieces(len(array), TILE // row))
    else:
        for part in array:
            yield from _boxes(part)


def _read(part: Array) -> Array:
    copy(tile := np.empty(part.shape, part.dtype), part)
    return tile


class Job:
    """Checks its arguments, and knows the `shape`, `dtype` and order of the output before it is run."""

    def __init__(self, source: Array, axis: int | None, op: Operator, form: str, initial: Number, device: Device):
        self._source, self._op, self._initial, self._device = source, op, initial, device
        self._is_scan, self._is_exclusive = form != "total", form == "exclusive"
        call = begin("scan" if self._is_scan else "reduce")
        sample = call.array("the file", np.zeros([min(extent, 1) for extent in source.shape], source.dtype))
        self.dtype = self._whole(sample, axis, None).dtype

        self._axis = None if axis is None or source.ndim <= 1 else axis % source.ndim
        self.is_fortran = self._axis is not None and not source.flags.c_contiguous
        if not self._is_scan:
            self.shape = reduced_shape(source.shape, self._axis, keepdims=False)
        else:
            self.shape = (source.size,) if self._axis is None else source.shape

    def run(self, out: Array) -> None:
        if out.size == 0:  # it may still have any number of lines
            return
        with progress(self._source.size) as advance:
            for items in self._flat(out) if self._axis is None else self._along(self._axis, out):
                advance(items)

    def _whole(self, lines: Array, axis: int | None, dtype: DTypeLike) -> Array:
        if self._is_scan:
            return scan(lines, self._op, axis=axis, exclusive=self._is_exclusive, initial=self._initial, dtype=dtype)
        return reduce(lines, self._op, axis=axis, initial=self._initial, dtype=dtype, keepdims=True)

    def _stream(self) -> Scanner | Reducer:
        dtype = self._device.dtype(self.dtype)
        if self._is_scan:
            return Scanner(self._op, exclusive=self._is_exclusive, initial=self._initial, dtype=dtype)
        return Reducer(self._op, initial=self._initial, dtype=dtype)

    # Each of these yields the size of a tile when it has done one.

    def _flat(self, out: Array) -> Iterator[int]:
        source, device, stream = self._source, self._device, self._stream()
        for box in _boxes(source.reshape(-1) if source.flags.c_contiguous else source):
            scanned = stream.feed(device.send(_read(box)))
            if self._is_scan:
                copy(out[stream.count - box.size : stream.count], device.fetch(scanned))
            yield box.size
        if not self._is_scan:
            out[...] = device.fetch(stream.total())

    def _along(self, axis: int, out: Array) -> Iterator[int]:
        source, device = self._source, self._device
        if self.is_fortran:
            source, out, axis = source.T, out.T, source.ndim - 1 - axis
        outer, length, inner = math.prod(source.shape[:axis]), source.shape[axis], math.prod(source.shape[axis + 1 :])
        source, out = source.reshape(outer, length, inner), out.reshape(outer, length if self._is_scan else 1, inner)
        width = max(1, min(inner, max(LEAST_WIDTH, TILE // max(length, 1))))
        for batch in _pieces(outer, max(1, TILE // (max(length, 1) * width))):
            for columns in _pieces(inner, width):
                lines, results = source[batch, :, columns], out[batch, :, columns]
                if lines.size <= TILE:
                    copy(results, device.fetch(self._whole(device.send(_read(lines)), 1, device.dtype(self.dtype))))
                    yield lines.size
                else:
                    yield from self._long_columns(lines[0], results[0])

    def _long_columns(self, columns: Array, out: Array) -> Iterator[int]:
        device, (length, width) = self._device, columns.shape
        streams = [self._stream() for _ in range(width)]
        for rows in _pieces(length, TILE // width):
            tile = device.send(np.ascontiguousarray(_read(columns[rows]).T))
            scanned = [stream.feed(line) for stream, line in zip(streams, tile, strict=True)]
            if self._is_scan:
                copy(out[rows], np.array([device.fetch(line) for line in scanned]).T)
            yield columns[rows].size
        if not self._is_scan:
            copy(out, np.array([[device.fetch(stream.total()) for stream in streams]]))
