"""The state of a Scanner or a Reducer: under threads, in pickles and copies, and across a GPU's streams."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import definition
import upsweep as up
from definition import assert_same, noise


def fed(stream, *chunks):
    for chunk in chunks:
        stream.feed(chunk)
    return stream


def test_threads_take_turns():
    size, chunks = 50_000, 200
    scanner, reducer, ones = up.Scanner(), up.Reducer(), np.ones(size, np.int64)
    with ThreadPoolExecutor(4) as pool:
        ends = list(pool.map(lambda _: scanner.feed(ones)[-1], range(chunks)))
        list(pool.map(reducer.feed, [ones] * chunks))
    assert sorted(ends) == list(range(size, size * chunks + 1, size))
    assert scanner.count == reducer.count == scanner.total() == reducer.total() == size * chunks


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("kind", [up.Scanner, up.Reducer])
def test_equal_states_pickle_equally(kind, dtype):
    x, op = noise(100_003, dtype), "max" if dtype == "int8" else "sum"
    whole = pickle.dumps(fed(kind(op), x))
    assert pickle.dumps(fed(kind(op), *np.split(x, [7, 7, 40_000, 100_002]))) == whole
    assert pickle.dumps(pickle.loads(whole)) == whole
    assert_same(fed(pickle.loads(whole), x).total(), up.reduce(np.tile(x, 2), op))


def test_a_pickle_holds_no_stale_memory(monkeypatch):
    monkeypatch.setattr(np, "empty", lambda shape, dtype=float: np.full(shape, ord("?"), dtype))
    assert b"????" not in pickle.dumps(fed(up.Scanner(), np.float32([1, 2, 3])))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_pickles_and_copies_go_on_in_their_library(library, dtype):
    x = noise(20_000, dtype)
    own = library.put(x)
    scanner = fed(up.Scanner(dtype=own.dtype), own[:12_345])
    assert pickle.dumps(fed(up.Scanner(dtype=own.dtype), own[:5], own[5:12_345])) == pickle.dumps(scanner)
    twins = [copy.copy(scanner), copy.deepcopy(scanner), scanner]
    if library.name != "jax" or own.device == pickle.loads(pickle.dumps(own)).device:
        twins.append(pickle.loads(pickle.dumps(scanner)))
    for twin in twins:
        rest = twin.feed(own[12_345:])
        assert (type(rest), rest.device) == (type(own), own.device)
        assert_same(library.get(rest), definition.scan(x)[12_345:])


def test_pickles_of_the_first_release_go_on():
    scanner, greatest, empty, unfed = pickle.loads(
        (Path(__file__).parent / "data/first_release_streams.pickle").read_bytes()
    )
    x = (1 / np.arange(1, 1001)).astype(np.float32)
    assert pickle.dumps(scanner) == pickle.dumps(fed(up.Scanner(exclusive=True, initial=3), x[:333]))
    assert_same(scanner.feed(x[333:]), definition.scan(x, exclusive=True, initial=3)[333:])
    assert_same(fed(greatest, np.int8([-5])).total(), np.int8(-3))
    assert_same(empty.total(), np.uint16(0))
    assert unfed.feed([2, 3]).tolist() == [2, 6]


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize("slow", ["writer", "reader"])
def test_the_state_may_pass_between_streams(name, slow):
    xp = pytest.importorskip(name)
    where = {"device": "cuda"} if name == "torch" else {}
    wait = xp.cuda.synchronize if name == "torch" else xp.cuda.runtime.deviceSynchronize
    writer, reader = (xp.cuda.Stream() if name == "torch" else xp.cuda.Stream(non_blocking=True) for _ in range(2))
    busy = xp.ones((8192, 8192), dtype=xp.float32, **where)
    for turn in range(3):  # the first loads kernels and fills the pools, which waits for the device
        x, scanner = noise(2000, seed=turn), up.Scanner()
        own = xp.asarray(x, **where)
        wait()
        with writer:
            if slow == "writer":
                busy @ busy
            scanner.feed(own[:777])
        with reader:
            if slow == "reader":
                busy @ busy
            rest = scanner.feed(own[777:])
        with writer:  # one of these gets the block of the state that was dropped, if it is free
            litter = [xp.full((1024,), 255, dtype=xp.uint8, **where) for _ in range(32)]
        wait()
        del litter
        assert rest.tolist() == definition.scan(x)[777:].tolist()
