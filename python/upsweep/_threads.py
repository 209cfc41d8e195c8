"""How many threads a call on the CPU may use. It never changes a result."""

from . import _native
from ._libraries import begin


def set_num_threads(n: int | None) -> None:
    """Limits every later call in this process to `n` threads.

    With None, as at the start, the limits are a cgroup's quota, and UPSWEEP_NUM_THREADS or else OMP_NUM_THREADS.

    >>> set_num_threads(1)
    >>> get_num_threads()
    1
    >>> set_num_threads(None)
    """
    _native.limit_threads(0 if n is None else begin("set_num_threads").integer("n", n, 1, _native.most_threads + 1))


def get_num_threads() -> int:
    """The most threads that a call will use: the limit, or the CPUs of the process's affinity, if fewer."""
    return _native.usable_threads()
