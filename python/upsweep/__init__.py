"""Scans and reductions at the speed of a memory copy, with the same bits everywhere.

Functions take arrays of NumPy, PyTorch, CuPy or JAX, and return theirs in the same library and on the same device.
They work under PyTorch's and JAX's gradients, compilers and vmap.
`upsweep.mpi` scans arrays that are sharded over ranks.
"""

from . import _native
from ._associative import associative_reduce, associative_scan, check_associative, explain_associative
from ._chunks import Reducer, Scanner
from ._histograms import bincount, cdf, equalize, histogram, histogram_quantiles
from ._map_reduce import aminmax, argmax, argmin, cummax, cummin, sum_and_squares
from ._quantization import dequantize, quantize
from ._recurrence import linear_recurrence
from ._scans import cumprod, cumsum, cumulative_prod, cumulative_sum, logcumsumexp, reduce, scan
from ._segments import segmented_reduce, segmented_scan
from ._selection import compact, flatnonzero, stable_partition, unique, unique_consecutive
from ._softmax import log_softmax, logsumexp, softmax
from ._sorting import argsort, sort, sort_pairs
from ._sparse import coo_to_csr, offsets, pack
from ._threads import get_num_threads, set_num_threads
from ._types import Operator

__version__: str = _native.version

__all__ = [
    "Operator",
    "Reducer",
    "Scanner",
    "aminmax",
    "argmax",
    "argmin",
    "argsort",
    "associative_reduce",
    "associative_scan",
    "bincount",
    "cdf",
    "check_associative",
    "compact",
    "coo_to_csr",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "dequantize",
    "equalize",
    "explain_associative",
    "flatnonzero",
    "get_num_threads",
    "histogram",
    "histogram_quantiles",
    "linear_recurrence",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "offsets",
    "pack",
    "quantize",
    "reduce",
    "scan",
    "segmented_reduce",
    "segmented_scan",
    "set_num_threads",
    "softmax",
    "sort",
    "sort_pairs",
    "stable_partition",
    "sum_and_squares",
    "unique",
    "unique_consecutive",
]
