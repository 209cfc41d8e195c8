"""The canonical tree, level by level, in the arrays' own library. It serves any operator that cannot be traced."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._primitives.base import with_extent
from .._types import Array
from .operands import Operands

Arrays = list[Array]
Indices = NDArray[np.int64]


class Levels:
    def __init__(self, operands: Operands, starts: Arrays | None) -> None:
        self.operands, self.starts = operands, starts
        self.call, self.xp, self.axis = operands.call, operands.call.xp, operands.axis

    def reduce(self) -> Arrays:
        """With the axis, of extent 1. The items left over at each level are the blocks of the frontier."""
        level, blocks = self._leaves(), []
        while count := self._count(level):
            if count % 2:
                blocks.append(self._part(level, count - 1, count))
            level = self._combine(self._part(level, 0, count - 1, 2), self._part(level, 1, count, 2))
        total = self._from_start(blocks.pop())
        while blocks:
            total = self._combine(total, blocks.pop())
        return self._rounded(total)

    def scan(self, reverse: bool, exclusive: bool, offsets: Array) -> Arrays:
        lengths = None if offsets is None else self._lengths(offsets)[:: -1 if reverse else 1]
        leaves = self._flipped(self._leaves()) if reverse else self._leaves()
        found = self._prefixes(leaves) if lengths is None else self._prefixes_of_segments(leaves, lengths)
        if exclusive and self.starts and (count := self._count(found)):
            delayed = self._joined(self.operands.spread(self.starts, 1), self._part(found, 0, count - 1))
            found = delayed if lengths is None else self._taken(delayed, np.arange(count) * (_positions(lengths) != 0))
        return self._rounded(self._flipped(found) if reverse else found)

    def _prefixes(self, level: Arrays) -> Arrays:
        """Those at odd places are the prefixes of the pairs, and each of the others adds an item."""
        count, axis = self._count(level), self.axis
        head = self._from_start(self._part(level, 0, 1))
        if count < 2:
            return self._joined(head)
        pairs = count // 2
        odd = self._prefixes(self._combine(self._part(level, 0, count - 1, 2), self._part(level, 1, count, 2)))
        even = self._joined(head, self._combine(self._part(odd, 0, (count - 1) // 2), self._part(level, 2, count, 2)))
        woven = [
            self.xp.stack([x, y], axis + 1).reshape(with_extent(y.shape, axis, 2 * pairs))
            for x, y in zip(self._part(even, 0, pairs), odd, strict=True)
        ]
        return self._joined(woven, self._part(even, pairs, pairs + 1)) if count % 2 else woven

    def _prefixes_of_segments(self, level: Arrays, lengths: Indices) -> Arrays:
        """The same, where each segment counts its places from its own start."""
        positions = _positions(lengths)
        heads, odd = np.flatnonzero(positions == 0), np.flatnonzero(positions % 2)
        even = np.flatnonzero((positions % 2 == 0) & (positions != 0))
        parts = [self._from_start(self._taken(level, heads))]
        if len(odd):
            pairs = self._combine(self._taken(level, odd - 1), self._taken(level, odd))
            parts.append(self._prefixes_of_segments(pairs, lengths // 2))
            parts.append(self._combine(self._taken(parts[1], odd.searchsorted(even - 1)), self._taken(level, even)))
        return self._taken(self._joined(*parts), np.concatenate([heads, odd, even]).argsort(kind="stable"))

    def _lengths(self, offsets: Array) -> Indices:
        call, items = self.call, self.operands.length
        if call.owns(offsets) and not call.has_values(offsets):
            call.require_values("fn goes level by level, and its segments then depend on the data", offsets)
        bounds: Indices = np.asarray(call.to_host(offsets) if call.owns(offsets) else offsets, np.int64)
        if bounds[0] != 0 or bounds[-1] != items:
            raise ValueError(
                call.says(f"offsets go from {bounds[0]} to {bounds[-1]}, but must go from 0 to the {items} items")
            )
        if len(drops := np.flatnonzero(bounds[1:] < bounds[:-1])):
            i = drops[0] + 1
            raise ValueError(call.says(f"offsets[{i}] is {bounds[i]}, less than the {bounds[i - 1]} before it"))
        return np.diff(bounds)

    def _combine(self, earlier: Arrays, later: Arrays) -> Arrays:
        return self.operands.combined(earlier, later) if self._count(later) else later

    def _from_start(self, blocks: Arrays) -> Arrays:
        return self._combine(self.operands.spread(self.starts, self._count(blocks)), blocks) if self.starts else blocks

    def _leaves(self) -> Arrays:
        return [self.call.cast(x, self.call.dtype(x).accumulator) for x in self.operands.arrays]

    def _rounded(self, arrays: Arrays) -> Arrays:
        return list(map(self.call.cast, arrays, self.operands.dtypes))

    def _count(self, arrays: Arrays) -> int:
        return int(arrays[0].shape[self.axis])

    def _indexed(self, arrays: Arrays, index: Any) -> Arrays:
        return [x[(*[slice(None)] * self.axis, index)] for x in arrays]

    def _part(self, arrays: Arrays, first: int, end: int, step: int = 1) -> Arrays:
        return self._indexed(arrays, slice(first, end, step))

    def _taken(self, arrays: Arrays, indices: Indices) -> Arrays:
        return self._indexed(arrays, self.call.from_host(indices))

    def _joined(self, *parts: Arrays) -> Arrays:
        """New arrays, even of one part."""
        return [self.xp.concatenate(each, self.axis) for each in zip(*parts, strict=True)]

    def _flipped(self, arrays: Arrays) -> Arrays:
        return [self.xp.flip(x, (self.axis,)) for x in arrays]


def _positions(lengths: Indices) -> Indices:
    """Of each item in its segment."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
