"""PyTorch operators with gradients. They work under `torch.compile` and in CUDA graphs.

A result has the bits of its namesake in `upsweep`. Every sum of a backward pass is in the canonical order too.
As in PyTorch, `axis` is another name for `dim`.
"""

from ._recurrence import linear_recurrence
from ._scans import cumsum, logcumsumexp
from ._segments import segmented_cumsum, segmented_sum

__all__ = ["cumsum", "linear_recurrence", "logcumsumexp", "segmented_cumsum", "segmented_sum"]
