"""Finds the masks and nulls that a conversion to NumPy would drop. It imports none of the libraries that it knows."""

import array
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

_MOST_DIMENSIONS = 64  # NumPy's limit
_PLAIN = (int, float, complex, str, bytes, bytearray, memoryview, range, array.array, np.generic)


def _is(value: object, module: str, *classes: str) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in classes)


def is_masked(value: object) -> bool:
    """True of NumPy's masked arrays, and of the classes that imitate them or pass their attributes on."""
    return isinstance(getattr(value, "mask", None), np.ndarray | np.bool_)


def unwrapped(value: Any) -> Any:
    """What a lazy or a labelled array holds."""
    if _is(value, "xarray", "DataArray", "Variable"):
        value = value.data
    return value.compute() if hasattr(value, "__dask_graph__") else value


def nested_arrays(value: object) -> Iterator[Any]:
    """Whatever is neither a number nor a sequence, at any depth of a sequence."""
    level: list[Any] = [] if isinstance(value, _PLAIN) else [value]
    for _ in range(_MOST_DIMENSIONS):
        kinds = {kind for kind in set(map(type, chain.from_iterable(level))) if not issubclass(kind, _PLAIN)}
        if not kinds:
            return
        rows = {kind for kind in kinds if issubclass(kind, Sequence)}
        if arrays := kinds - rows:
            yield from (item for item in chain.from_iterable(level) if type(item) in arrays)
        level = [item for item in chain.from_iterable(level) if type(item) in rows]


def columns_with_nulls(value: Any) -> Iterator[tuple[object, bool]]:
    """For each column of pandas, polars or Arrow that has a null, its type and whether that is a float."""
    parts: Sequence[object] = ()
    if _is(value, "pandas", "DataFrame"):
        parts = [column for _, column in value.items()]
    elif _is(value, "pandas", "Series", "Index") or _is(value, "pandas.api.extensions", "ExtensionArray"):
        dtype = value.dtype.categories.dtype if _is(value.dtype, "pandas", "CategoricalDtype") else value.dtype
        # In a column that NumPy holds, a NaN is a number like any other.
        if dtype.kind != "O" and not isinstance(value.dtype, np.dtype) and value.isna().any():
            yield dtype, dtype.kind in "fc"
    elif _is(value, "polars", "DataFrame"):
        parts = value.get_columns()
    elif _is(value, "polars", "Series"):
        if _is(value.dtype, "polars", "Struct"):
            parts = [value.struct.unnest()]
        elif _is(value.dtype, "polars", "Array"):
            parts = [value.reshape((-1,))] if len(value) else []
        elif value.null_count():
            yield value.dtype, value.dtype.is_float()
    elif _is(value, "pyarrow", "Table", "RecordBatch"):
        parts = value.columns
    elif _is(value, "pyarrow", "ChunkedArray"):
        parts = value.chunks
    elif _is(value, "pyarrow", "ExtensionArray"):
        parts = [value.storage]
    elif _is(value, "pyarrow", "DictionaryArray"):
        parts = [value.dictionary_decode()]
    elif _is(value, "pyarrow", "RunEndEncodedArray"):
        parts = [value.values.slice(value.find_physical_offset(), value.find_physical_length())]
    elif _is(value, "pyarrow", "Array") and value.null_count:
        yield value.type, sys.modules["pyarrow"].types.is_floating(value.type)
    for part in parts:
        yield from columns_with_nulls(part)
