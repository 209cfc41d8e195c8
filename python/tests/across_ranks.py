"""Every rank runs these tests: under mpirun, or in the processes of test_distributed.py. Any failure ends them all.

Each rank makes the whole array and the same cuts from one seed, and passes only its own shard.
"""

import sys
from functools import partial

import numpy as np
import pytest

import definition
import upsweep as up
from definition import assert_same, noise

if IS_MPI := "torch" not in sys.modules or not sys.modules["torch"].distributed.is_initialized():
    from mpi4py import MPI

    import upsweep.mpi as module

    RANK, SIZE = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
else:
    import torch.distributed as dist

    import upsweep.distributed as module

    RANK, SIZE = dist.get_rank(), dist.get_world_size()

LAST = SIZE - 1
scan, reduce, segmented_scan, linear_recurrence = (
    partial(function, comm=MPI.COMM_WORLD) if IS_MPI else function
    for function in (module.scan, module.reduce, module.segmented_scan, module.linear_recurrence)
)
needs_company = pytest.mark.skipif(SIZE == 1, reason="there is one rank")
mpi_only = pytest.mark.skipif(not IS_MPI, reason="it is of upsweep.mpi")
torch_only = pytest.mark.skipif(IS_MPI, reason="it is of upsweep.distributed")

# Short rows travel whole. The ranks share the columns of long ones, and for the last shape in several rounds.
SHAPES = [(1, 3), (1001, 1), (1001, 3), (70_001, 5), (37, 100), (37, 5001), (5, 3, 1001), (7, 300_001)]


def own_part(size, seed):
    """With the seeds 0 and 1, the first or the last rank is empty."""
    cuts = [0, *sorted(np.random.default_rng(seed).integers(0, size + 1, LAST)), size]
    if SIZE > 1 and seed < 2:
        cuts[[1, -2][seed]] = seed * size
    return slice(cuts[RANK], cuts[RANK + 1])


@pytest.fixture
def at(device):
    """Calls a function on NumPy's arrays, or on copies of them that PyTorch has on the GPU, with the same strides."""
    if device == "cpu":
        return lambda function, *arguments, **options: function(*arguments, **options)
    torch = pytest.importorskip("torch")

    def call(function, *arguments, **options):
        tensors = {}

        def put(x):
            if isinstance(x, np.dtype):
                return getattr(torch, x.name)
            if isinstance(x, np.ndarray):
                return tensors.setdefault(id(x), torch.from_numpy(x.copy("K")).cuda())
            return x

        found = function(*map(put, arguments), **{name: put(x) for name, x in options.items()})
        assert found.is_cuda
        return found.numpy(force=True)

    return call


def check_along(at, x, op="sum", initial=3, seeds=(0, 1, 2, 3), order="C"):
    """Both scans and the reduction along the first axis."""
    exact = x.astype(np.float32) if x.dtype == np.float16 else x
    by_definition = definition.scan if op in definition.OPERATORS and (op, x.dtype.kind) != ("prod", "c") else up.scan
    plain, started, exclusive = (
        by_definition(exact, op, axis=0, **options).astype(x.dtype)
        for options in ({}, {"initial": initial}, {"initial": initial, "exclusive": True})
    )
    options = {"op": op, "axis": 0, "dtype": x.dtype}
    for seed in seeds:
        own = own_part(len(x), seed)
        shard = x[own].copy(order)
        assert_same(at(reduce, shard, **options), plain[-1])
        assert_same(at(reduce, shard, initial=initial, **options), started[-1])
        assert_same(at(scan, shard, **options), plain[own])
        assert_same(at(scan, shard, exclusive=True, initial=initial, **options), exclusive[own])
        if seed % 2:
            assert_same(at(scan, shard, exclusive=True, initial=initial, out=shard, **options), exclusive[own])
        else:
            assert_same(at(scan, shard, initial=initial, out=shard, **options), started[own])


@pytest.mark.parametrize("size", [1, 2, 100, 100_003])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "complex64", "uint8"])
def test_the_bits_are_those_of_one_process(size, dtype):
    x = noise(size, dtype)
    for seed in range(4):
        own = own_part(size, seed)
        assert_same(scan(x[own]), up.scan(x)[own])
        assert_same(scan(x[own], exclusive=True, initial=3), up.scan(x, exclusive=True, initial=3)[own])
        assert_same(reduce(x[own]), up.reduce(x))


@pytest.mark.parametrize("shape", [(100_003,), *SHAPES], ids=str)
def test_sums_along_the_first_axis_follow_the_definition(at, shape):
    check_along(at, noise(shape), seeds=range(4) if np.prod(shape) < 10**6 else [3])


@pytest.mark.parametrize("shape", [(1001,), (301, 3), (21, 2101)], ids=str)
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *(("sum", dtype) for dtype in ("float64", "float16", "complex128", "int8", "int64", "bool")),
        *((op, "int16") for op in definition.OPERATORS),
        *((op, "float32") for op in ("prod", "min", "logsumexp")),
        ("prod", "complex64"),
    ],
)
def test_every_operator_and_type(at, shape, op, dtype):
    x = noise(shape, dtype)
    check_along(at, 1 + x / 64 if op == "prod" and x.dtype.kind != "i" else x, op, 1, seeds=[2, 3])


@pytest.mark.parametrize("shape", [(1001, 3), (37, 5001)], ids=str)
def test_any_layout_and_any_axis(at, shape):
    x, own = noise(shape), own_part(shape[0], 3)
    check_along(at, x, seeds=[3], order="CF"[RANK % 2])
    expected = definition.scan(x)
    assert_same(at(reduce, x[own].T.copy(), axis=-1), expected[-1])
    assert_same(at(scan, x[own].T.copy(), axis=1), expected[own].T)
    stacked = np.stack([x[own], 2 * x[own]])
    assert_same(at(reduce, stacked, axis=1), np.stack([expected[-1], 2 * expected[-1]]))
    assert_same(at(scan, stacked, axis=1, out=stacked), np.stack([expected[own], 2 * expected[own]]))


def test_in_place_and_in_another_library(library):
    x, own = noise(5000), own_part(5000, 2)
    shard = library.put(x[own])
    found = scan(shard, out=None if library.name == "jax" else shard)
    assert_same(library.get(found), definition.scan(x)[own])
    x, own = noise((9, 5000)), own_part(9, 2)
    assert_same(library.get(reduce(library.put(x[own]), axis=0)), definition.scan(x)[-1])


@pytest.mark.gpu
def test_ranks_may_differ_in_their_devices():
    x, own = noise((9, 5000)), own_part(9, 2)
    shard = pytest.importorskip("torch").from_numpy(x[own]).to("cuda" if RANK == LAST else "cpu")
    assert_same(reduce(shard, axis=0).numpy(force=True), definition.scan(x)[-1])


@pytest.mark.parametrize("shape", [(1,), (100_003,), *SHAPES[:-1], (7, 150_001)], ids=str)
def test_recurrences_follow_the_definition(at, shape):
    a, b = 1 - noise(shape, seed=1) ** 2 / 64, noise(shape)
    plain, started, decaying = (definition.recurrence(*case) for case in ((a, b), (a, b, 3), (a[0], b)))
    for seed in range(4) if np.prod(shape) < 10**6 else [3]:
        own = own_part(len(b), seed)
        assert_same(at(linear_recurrence, a[own], b[own], axis=0), plain[own])
        assert_same(at(linear_recurrence, np.asarray(a[0]), b[own], axis=0), decaying[own])
        shard = b[own].copy()
        assert_same(at(linear_recurrence, a[own], shard, axis=0, initial=3, out=shard), started[own])


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64", "complex128"])
def test_recurrences_of_every_type_match_one_process(at, dtype):
    b, own = noise((2, 301, 3), dtype), own_part(301, 3)
    a = 1 - noise(b.shape, dtype, 1) / 64
    for a_part, whole in (a[:, own], a), (0.75, 0.75):
        expected = up.linear_recurrence(whole, b, axis=1, initial=2)
        assert_same(at(linear_recurrence, a_part, b[:, own], axis=1, initial=2), expected[:, own])


@pytest.mark.parametrize("initial", [np.float64(0.1), np.array(0.1), np.complex64(1j), np.int64(2)], ids=repr)
def test_an_initial_state_promotes_as_in_one_process(initial):
    b, own = noise((301, 3)), own_part(301, 3)
    expected = up.linear_recurrence(0.75, b, axis=0, initial=initial)
    assert_same(linear_recurrence(0.75, b[own], axis=0, initial=initial), expected[own])


@pytest.mark.parametrize("spacing", [1, 7, 20_000, 10**9])
def test_segments_cross_borders(at, spacing):
    x, flags = noise(50_003), np.random.default_rng(1).random(50_003) < 1 / spacing
    for seed, options in enumerate([{}, {"op": "max"}, {"exclusive": True, "initial": 3}, {}]):
        own = own_part(len(x), seed)
        marks = flags[own] if seed else flags[own].astype(np.float32)
        assert_same(
            at(segmented_scan, x[own], flags=marks, **options), up.segmented_scan(x, flags=flags, **options)[own]
        )


@pytest.mark.parametrize("width", [0, 3, 5000])
def test_no_items_anywhere(at, width):
    empty = np.zeros((0, width), np.float32)
    assert at(reduce, empty, op="prod") == 1
    assert_same(at(reduce, empty, op="min", axis=0, initial=4), np.full(width, 4, np.float32))
    assert_same(at(scan, empty, axis=0), empty)
    assert_same(at(scan, empty.T, axis=0), empty.T)
    assert_same(at(reduce, empty.T, axis=0), np.zeros(0, np.float32))
    with pytest.raises(ValueError, match="initial"):
        at(reduce, empty, op="min", axis=0 if width else None)


@needs_company
def test_a_reduction_with_the_cuts_of_the_last_takes_one_exchange(monkeypatch):
    exchanges, link = [], module._link

    def counted(function):
        return lambda *arguments: exchanges.append(function(*arguments))

    def counting_link(*arguments):
        rank, size, of_two, of_all, on_gpu = link(*arguments)
        return rank, size, of_two and (counted(of_two[0]), of_two[1]), of_all and counted(of_all), on_gpu

    def count(x, **options):
        exchanges.clear()
        reduce(x, **options)
        return len(exchanges)

    monkeypatch.setattr(module, "_link", counting_link)
    one = count(noise(1234))  # equal shards are the first guess
    assert 1 <= one <= (SIZE.bit_length() + 1 if IS_MPI else 1)
    assert count(noise(123_456 + RANK), op="max") == one  # and an exact operator needs none
    for x in noise(123_456 + RANK), noise((777 + RANK, 4)):
        first, *later = (count(x, axis=0) for _ in range(3))
        assert first > one
        assert later == [one, one]


def test_cuts_may_move_while_a_shard_keeps_its_size():
    x = noise(300_000)
    for first_size in 5, 5, 100_001, 5, 5, 5, 0, 100_001, 100_001:
        ends = [0, *(first_size + 70_003 * rank for rank in range(SIZE))]
        assert_same(reduce(x[ends[RANK] : ends[RANK + 1]]), definition.scan(x[: ends[-1]])[-1])


def test_a_bad_argument_on_one_rank_raises_on_all():
    with pytest.raises(TypeError if RANK == LAST else ValueError, match="<U1"):
        scan(["a"] if RANK == LAST else [1])
    with pytest.raises(ValueError, match="op is 'mean'"):
        reduce(noise((2, 5000)), op="mean" if RANK == 0 else "sum", axis=0)
    with pytest.raises(ValueError, match="flags have 1 items"):
        segmented_scan([1, 2], flags=[1] if RANK == LAST else [0, 1])
    with pytest.raises(ValueError, match="do not broadcast"):
        linear_recurrence([1, 2, 3] if RANK == LAST else [1, 2], [1, 2])
    assert reduce([1]) == SIZE


@needs_company
@pytest.mark.parametrize(
    "odd", [{"exclusive": True}, {"op": "prod"}, {"initial": 4}, {"initial": None}, {"dtype": "u8"}], ids=str
)
def test_ranks_must_agree_on_every_option(odd):
    with pytest.raises(ValueError, match=f"rank {LAST} (differs|has another)"):
        scan([1], **{"initial": 3} | (odd if RANK == LAST else {}))


@needs_company
@pytest.mark.parametrize(
    ("usual", "odd", "words"),
    [
        (np.ones((2, 3)), np.ones((2, 4)), "the shape"),
        (np.ones((2, 3)), np.ones((0, 5000)), "the shape"),
        (np.ones((2, 2, 3000)), np.ones((2, 3000, 2)), "the shape"),
        (np.ones(2), np.ones((2, 1)), "the shape"),
        (np.ones((2, 5000)), np.ones((2, 5000), np.int64), "the function, the accumulator or the operator"),
    ],
)
def test_ranks_must_agree_on_their_rows(usual, odd, words):
    for function in reduce, scan:
        with pytest.raises(ValueError, match=f"rank {LAST} differs from rank 0 in {words}"):
            function(odd if RANK == LAST else usual, axis=0)
    with pytest.raises(ValueError, match=f"rank {LAST} differs from rank 0 in the function"):
        (scan if RANK == LAST else reduce)(usual, axis=0)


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
        scan(Unreadable() if RANK == LAST else [1])
    assert reduce([1]) == SIZE


@mpi_only
def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="comm is 'sum'"):
        module.scan([1], "sum")
    with pytest.raises(ValueError, match="COMM_NULL"):
        module.scan([1], MPI.Intracomm(MPI.COMM_NULL))


@mpi_only
def test_the_programs_own_messages_are_left_alone():
    comm = MPI.COMM_WORLD.Dup()
    got = np.full(1, -1)
    request = comm.Irecv(got)
    assert module.reduce([1], comm) == SIZE
    comm.Send(np.array([RANK]), RANK)
    request.Wait()
    assert got == RANK
    own = comm.Get_attr(module._key()).comm
    comm.Free()
    assert own == MPI.COMM_NULL


@mpi_only
def test_no_python_runs_between_the_local_sum_and_its_message():
    """A signal's handler would run there, and its exception would leave the ranks a message apart."""
    x, called = noise(1000), []
    link = module._link("mpi.reduce", MPI.COMM_WORLD)
    sys.setprofile(lambda frame, event, _: called.append(frame.f_code.co_name) if event == "call" else None)
    total = up._native.try_reduce_shard("mpi.reduce", link, x, "sum", None, None, None)
    sys.setprofile(None)
    assert (called, total) == ([], reduce(x))


@torch_only
def test_a_group_is_some_of_the_ranks():
    group = dist.new_group(list(range(SIZE // 2, SIZE)))
    if RANK >= SIZE // 2:
        assert scan([1], group=group) == RANK - SIZE // 2 + 1
    else:
        with pytest.raises(TypeError, match="must be a ProcessGroup that has this process"):
            scan([1], group=group)


@torch_only
def test_a_gradient_is_refused_on_every_rank():
    with pytest.raises(ValueError, match="x requires a gradient"):
        reduce(sys.modules["torch"].ones(3, requires_grad=RANK == LAST))
