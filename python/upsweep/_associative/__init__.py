"""Scans and reductions with any operator that is written as array code.

functions   the two public functions, with `operands` and `trees` for their arguments
tracing     runs the operator on a `stand_in`, or replays a `jaxpr`, to get `symbolic` arrays of `values`
program     turns those into code, which the primitive `sweep` hands to src/algorithms/program
derivatives turns a program into those of its tangents and gradients
nvrtc       compiles the `cuda_source` of a program, and keeps it in a `disk_cache`
shortcut    spares a repeated call all but the operator
dynamo      gets an operator into the graphs of torch.compile
levels      the slow way, for an operator that cannot be traced
"""

from .checking import check_associative
from .functions import associative_reduce, associative_scan, explain_associative

__all__ = ["associative_reduce", "associative_scan", "check_associative", "explain_associative"]
