"""Scans and reductions at the speed of a memory copy, with the same bits everywhere.

Functions take arrays of NumPy, PyTorch, CuPy or JAX, and return arrays of the same library on the same device.
They work under PyTorch's and JAX's gradients, compilers and vmap.

In a signature, an `Array` is such an array, and as an argument also anything that `numpy.asarray` takes. A `Number` is
a Python or NumPy number, or an array with no dimensions. A `DTypeLike` is a dtype of the input's own library. An
`Order` is "tree" or "sequential", and an `axis` of None means the flattened array.

A *line* is a sequence that is scanned on its own, such as a row or a column. *Halves* are float16 and bfloat16.

`upsweep.mpi` and `upsweep.distributed` scan arrays that are sharded over the ranks of MPI or of `torch.distributed`.
"""

from . import _native
from ._associative import associative_reduce, associative_scan, check_associative, explain_associative
from ._chunks import Reducer, Scanner
from ._groups import Groups, group_reduce, group_scan
from ._histograms import bincount, cdf, equalize, histogram, histogram_quantiles
from ._map_reduce import aminmax, argmax, argmin, cummax, cummin, sum_and_squares
from ._quantization import dequantize, quantize
from ._ranking import searchsorted, topk
from ._recurrence import linear_recurrence
from ._sampling import sample
from ._scans import cumprod, cumsum, cumulative_prod, cumulative_sum, logcumsumexp, reduce, scan
from ._segments import segmented_reduce, segmented_scan, segmented_softmax
from ._selection import compact, flatnonzero, stable_partition, unique, unique_consecutive
from ._selective import multihead_selective_scan, selective_scan, selective_state_update
from ._softmax import log_softmax, logsumexp, softmax
from ._sorting import argsort, sort, sort_pairs
from ._sparse import coo_to_csr, offsets, offsets_to_labels, pack, run_length_decode
from ._threads import get_num_threads, set_num_threads
from ._types import Operator

__version__: str = _native.version

__all__ = [
    "Groups",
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
    "group_reduce",
    "group_scan",
    "histogram",
    "histogram_quantiles",
    "linear_recurrence",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "multihead_selective_scan",
    "offsets",
    "offsets_to_labels",
    "pack",
    "quantize",
    "reduce",
    "run_length_decode",
    "sample",
    "scan",
    "searchsorted",
    "segmented_reduce",
    "segmented_scan",
    "segmented_softmax",
    "selective_scan",
    "selective_state_update",
    "set_num_threads",
    "softmax",
    "sort",
    "sort_pairs",
    "stable_partition",
    "sum_and_squares",
    "topk",
    "unique",
    "unique_consecutive",
]
