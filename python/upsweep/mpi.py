"""Scans and reductions of an array that is sharded over MPI ranks. This module needs mpi4py.

The array is the ranks' shards in rank order, joined along `axis`, or flattened if that is None. Its bits depend neither
on the number of ranks nor on the cuts, and a shard may be empty. Calls are collective: every rank gives the same
options and dtype, and what raises on one rank raises on all.
"""

from typing import cast

from mpi4py import MPI

from . import _shards
from ._types import Array, DTypeLike, Number, Operator

__all__ = ["linear_recurrence", "reduce", "scan", "segmented_scan"]

_keys: list[int] = []


def _key() -> int:
    """Of our attribute. It is made late, since MPI may not be running when this module is imported."""
    if not _keys:  # if two threads get here, both use the first one's
        _keys.append(MPI.Comm.Create_keyval(delete_fn=lambda comm, key, own: own.comm.free()))
    return _keys[0]


class _Duplicate:
    """A communicator on which our messages never meet the program's. It is an attribute of the program's own."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.comm = own = MPI.Intracomm(comm).Split()  # Dup would copy the program's attributes
        self.link: _shards.Link = own.Get_rank(), own.Get_size(), (own.Sendrecv, MPI.PROC_NULL), None, None


def _link(function: str, comm: object) -> _shards.Link:
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"upsweep.{function}: comm is {comm!r}, but must be an intracommunicator of mpi4py")
    if not comm:
        raise ValueError(f"upsweep.{function}: comm is MPI.COMM_NULL")
    if (own := comm.Get_attr(_key())) is None:
        comm.Set_attr(_key(), own := _Duplicate(comm))
    return cast(_Duplicate, own).link


def scan(
    x: Array,
    comm: MPI.Intracomm,
    op: Operator = "sum",
    *,
    axis: int | None = None,
    exclusive: bool = False,
    initial: Number = None,
    dtype: DTypeLike = None,
    out: Array = None,
) -> Array:
    """This rank's part of `upsweep.scan` of the whole array. `out` may be `x`.

    >>> scan([4, 7, 2], MPI.COMM_SELF, exclusive=True)
    array([ 0,  4, 11])
    """
    return _shards.scan("mpi.scan", _link("mpi.scan", comm), x, op, axis, exclusive, initial, dtype, out)


def reduce(
    x: Array,
    comm: MPI.Intracomm,
    op: Operator = "sum",
    *,
    axis: int | None = None,
    initial: Number = None,
    dtype: DTypeLike = None,
) -> Array:
    """`upsweep.reduce` of the whole array, on every rank.

    >>> reduce([4, 7, 2], MPI.COMM_SELF, "max")
    np.int64(7)
    >>> reduce([[1, 2], [3, 4]], MPI.COMM_SELF, axis=0)
    array([4, 6])
    """
    return _shards.reduce("mpi.reduce", _link("mpi.reduce", comm), x, op, axis, initial, dtype)


def segmented_scan(
    x: Array,
    comm: MPI.Intracomm,
    op: Operator = "sum",
    *,
    flags: Array,
    exclusive: bool = False,
    initial: Number = None,
) -> Array:
    """This rank's part of `upsweep.segmented_scan` of a whole vector, whose `flags` are sharded as it is.

    A segment starts wherever the flag is not zero, and may span any number of ranks.

    >>> segmented_scan([1, 2, 3, 4], MPI.COMM_SELF, flags=[0, 0, 1, 0])
    array([1, 3, 3, 7])
    """
    function = "mpi.segmented_scan"
    return _shards.segmented_scan(function, _link(function, comm), x, op, flags, exclusive, initial)


def linear_recurrence(
    a: Array, b: Array, comm: MPI.Intracomm, *, axis: int | None = -1, initial: Number = None, out: Array = None
) -> Array:
    """This rank's part of `upsweep.linear_recurrence` of the whole arrays. `out` may be `a` or `b`.

    >>> linear_recurrence(0.5, [4, 4, 4], MPI.COMM_SELF, initial=16)
    array([12., 10.,  9.])
    """
    function = "mpi.linear_recurrence"
    return _shards.linear_recurrence(function, _link(function, comm), a, b, axis, initial, out)
