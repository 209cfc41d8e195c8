"""Five functions with PyTorch's conventions: the axis is `dim`, and by default the last.

They call their namesakes in `upsweep`. Importing this also defines the operators that a saved, exported program needs.
"""

from ._functions import cumsum, linear_recurrence, logcumsumexp, segmented_cumsum, segmented_sum

__all__ = ["cumsum", "linear_recurrence", "logcumsumexp", "segmented_cumsum", "segmented_sum"]
