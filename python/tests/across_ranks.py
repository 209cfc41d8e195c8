"""Every rank runs these tests, under mpirun. Any failure aborts them all."""

import numpy as np
import pytest
from mpi4py import MPI

import definition
import upsweep as up
import upsweep.mpi
from definition import assert_same, noise

WORLD = MPI.COMM_WORLD
RANK, LAST = WORLD.rank, WORLD.size - 1


def own_part(size, seed):
    cuts = [0, *sorted(np.random.default_rng(seed).integers(0, size + 1, LAST)), size]
    return slice(cuts[RANK], cuts[RANK + 1])


@pytest.mark.parametrize("size", [1, 2, 100, 100_003])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "complex64", "uint8"])
def test_the_bits_are_those_of_one_process(size, dtype):
    x = noise(size, dtype)
    for seed in range(3):
        own = own_part(size, seed)
        assert_same(up.mpi.scan(x[own], WORLD), up.scan(x)[own])
        assert_same(up.mpi.scan(x[own], WORLD, exclusive=True, initial=3), up.scan(x, exclusive=True, initial=3)[own])
        assert_same(up.mpi.reduce(x[own], WORLD), up.reduce(x))


@pytest.mark.parametrize("op", [*definition.OPERATORS, "logsumexp"])
def test_every_operator(op):
    x, own = noise(1000, "float32" if op == "logsumexp" else "int16"), own_part(1000, 0)
    assert_same(up.mpi.scan(x[own], WORLD, op), up.scan(x, op)[own])
    assert_same(up.mpi.reduce(x[own], WORLD, op), up.reduce(x, op))


def test_in_place_and_in_another_library(library):
    x, own = noise(5000), own_part(5000, 1)
    shard = library.put(x[own])
    found = up.mpi.scan(shard, WORLD, out=None if library.name == "jax" else shard)
    assert_same(library.get(found), definition.scan(x)[own])


def test_no_items_anywhere():
    assert up.mpi.reduce([], WORLD, "prod") == 1
    with pytest.raises(ValueError, match="initial"):
        up.mpi.reduce([], WORLD, "min")


def test_a_bad_argument_on_one_rank_raises_on_all():
    with pytest.raises(TypeError if RANK == LAST else ValueError, match="<U1"):
        up.mpi.scan(["a"] if RANK == LAST else [1], WORLD)
    with pytest.raises(ValueError, match="differ"):
        up.mpi.scan([1.0] if RANK == LAST else [1], WORLD)
    assert up.mpi.reduce([1], WORLD) == WORLD.size


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="comm is 'sum'"):
        up.mpi.scan([1], "sum")


@pytest.mark.parametrize(
    "odd", [{"exclusive": True}, {"op": "prod"}, {"initial": 4}, {"initial": None}, {"dtype": "u8"}], ids=str
)
def test_ranks_must_agree_on_every_option(odd):
    with pytest.raises(ValueError, match=f"rank {LAST} (differs|has another)"):
        up.mpi.scan([1], WORLD, **{"initial": 3} | (odd if RANK == LAST else {}))


class UnprintableError(Exception):
    def __str__(self):
        raise self


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (OSError("cannot open \udcff.npy"), r"cannot open \\udcff"),
        (OSError("\N{EURO SIGN}" * 500), "\N{EURO SIGN}"),
        (UnprintableError(), "UnprintableError"),
    ],
    ids=["undecodable", "cut", "unprintable"],
)
def test_any_text_of_an_exception_reaches_every_rank(error, words):
    class Unreadable:
        def __array__(self, dtype=None, copy=None):
            raise error

    with pytest.raises(type(error)) if RANK == LAST else pytest.raises(RuntimeError, match=words):
        up.mpi.scan(Unreadable() if RANK == LAST else [1], WORLD)
    assert up.mpi.reduce([1], WORLD) == WORLD.size
