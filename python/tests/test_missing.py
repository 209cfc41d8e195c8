"""Nulls and masks are refused, where a conversion to NumPy would drop them."""

from collections import deque

import numpy as np
import pytest

import upsweep as up
from definition import assert_same

MASKED = np.ma.array([1, 0, 1], mask=[0, 1, 0])


def needs(name):
    return pytest.importorskip(name)


def arrow(items):
    return needs("pyarrow").array(items)


COLUMNS = {
    "arrow": arrow,
    "arrow-chunks": lambda items: needs("pyarrow").chunked_array([arrow(items)[:1], arrow(items)[1:]]),
    "arrow-dictionary": lambda items: arrow(items).dictionary_encode(),
    "arrow-table": lambda items: needs("pyarrow").table({"a": items}),
    "polars": lambda items: needs("polars").Series(items),
    "polars-frame": lambda items: needs("polars").DataFrame({"a": items}),
    "polars-array": lambda items: needs("polars").Series(items).reshape((-1, 1)),
    "pandas": lambda items: needs("pandas").Series(needs("pandas").array(items)),
    "pandas-array": lambda items: needs("pandas").array(items),
    "pandas-index": lambda items: needs("pandas").Index(needs("pandas").array(items)),
    "pandas-categories": lambda items: needs("pandas").Categorical(items),
    "in-a-list": lambda items: [(arrow(items),)],
}


class Lazy:
    """What a dask array of masked chunks shows of itself."""

    def __dask_graph__(self):
        return {}

    def compute(self):
        return MASKED

    def __array__(self, dtype=None, copy=None):
        return MASKED.data


class Variable:
    """As a file's variable in netCDF4."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


class Quantity:
    """As one of pint's, which passes attributes on to its magnitude."""

    mask = MASKED.mask

    def __array__(self, dtype=None, copy=None):
        return MASKED.data


@pytest.mark.parametrize("column", COLUMNS)
def test_integers_with_nulls_are_refused(column):
    with pytest.raises(ValueError, match=r"upsweep\.cumsum: x has nulls among its .*[iI]nt64"):
        up.cumsum(COLUMNS[column]([2**53 + 1, 2, None]))
    assert_same(up.cumsum(COLUMNS[column]([2**53 + 1, 2])), [2**53 + 1, 2**53 + 3])


@pytest.mark.parametrize("column", COLUMNS)
def test_a_float_s_null_is_nan_but_no_truth_value(column):
    floats = COLUMNS[column]([1.5, None, 0.0])
    assert_same(up.cumsum(floats), [1.5, np.nan, np.nan])
    for call in up.flatnonzero, lambda m: up.compact([1, 2, 3], m), lambda m: up.segmented_scan([1, 2, 3], flags=m):
        with pytest.raises(ValueError, match=r"(mask|flags) has nulls"):
            call(floats)


@pytest.mark.parametrize("column", ["arrow", "polars", "pandas"])
def test_bools_with_nulls_are_refused(column):
    with pytest.raises(ValueError, match="mask has nulls"):
        up.stable_partition([1, 2, 3], COLUMNS[column]([True, None, False]))


@pytest.mark.parametrize(
    "wrapped",
    [[MASKED, MASKED], ([MASKED],), deque([MASKED]), [1, np.ma.masked], Lazy(), [Lazy()], [Variable()], Quantity()],
    ids=lambda value: type(value).__name__,
)
def test_a_masked_array_is_refused_however_it_is_wrapped(wrapped):
    with pytest.raises(TypeError, match=r"upsweep\.cumsum: x is a masked array"):
        up.cumsum(wrapped)


HIDDEN = np.ma.array(1, mask=True)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("keys", lambda: up.segmented_reduce([1, 2, 3], keys=Lazy())),
        ("values", lambda: up.sort_pairs([1, 2, 3], Lazy())),
        ("a", lambda: up.linear_recurrence([MASKED], [1, 2, 3])),
        ("the chunk", lambda: up.Scanner().feed([MASKED])),
        ("bins", lambda: up.histogram([1], HIDDEN)),
        ("range", lambda: up.histogram([1], 2, (0, HIDDEN))),
        ("minlength", lambda: up.bincount([1], HIDDEN)),
    ],
)
def test_a_mask_is_refused_in_any_argument(name, call):
    with pytest.raises(TypeError, match=f"{name} is a masked array"):
        call()


@pytest.mark.parametrize("x", [np.arange(4).reshape(2, 2), np.array(3), np.ones(3, "f2"), np.arange(3, dtype=">i4")])
def test_a_memoryview_is_read_whole(x):
    assert_same(up.cumsum(memoryview(x)), up.cumsum(x))


def test_a_nan_in_a_plain_pandas_column_is_true_as_in_numpy():
    assert_same(up.flatnonzero(pytest.importorskip("pandas").Series([1.0, np.nan, 0.0])), [0, 1])
