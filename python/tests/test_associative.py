"""associative_scan and associative_reduce against their definition: in NumPy, and on a GPU in CuPy."""

import hashlib
import operator
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import upsweep as up
from any_operator import OPERATORS, Arrays, affine, assert_all_same, decays, once, rotations, scan
from definition import assert_same, noise


@pytest.fixture
def threads():
    before = up.get_num_threads()
    yield up.set_num_threads
    up.set_num_threads(before)


def untraceable(fn):
    def asks_for_a_length(earlier, later):
        len(later[0])
        return fn(earlier, later)

    return asks_for_a_length


def check(arrays, name, shape, axis, *, is_traced=True, initial=False, total=False, **options):
    fn, make = OPERATORS[name]
    elems = make(shape)
    start = make(shape[:axis] + shape[axis + 1 :]) if initial or options.get("exclusive") else None
    expected = scan(partial(fn, np), elems, axis=axis, initial=start, **options)
    ours = partial(fn, arrays.xp) if is_traced else untraceable(partial(fn, arrays.xp))
    given = {"axis": axis, "initial": start and tuple(map(arrays.put, start)), "fallback": not is_traced}
    if total:
        found = up.associative_reduce(ours, tuple(map(arrays.put, elems)), **given)
        expected = [x.take(-1, axis) for x in expected]
    else:
        found = up.associative_scan(ours, tuple(map(arrays.put, elems)), **given, **options)
    assert_all_same(found, expected, arrays.get)


# Around the chunks, the tiles and the tiers of both back ends.
SHAPES = [
    *(((n,), 0) for n in (1, 2, 3, 16, 17, 100, 2047, 2048, 4096, 4097, 70_001)),
    *((shape, 1) for shape in ((300, 5), (33, 64), (7, 1000), (3, 8193), (4, 700, 3), (2, 130, 70))),
    *((shape, 0) for shape in ((9001, 2), (1100, 33), (40, 1100), (1, 50))),
]
FORMS = {
    "inclusive": {},
    "reverse": {"reverse": True},
    "exclusive": {"exclusive": True, "reverse": True},
    "initial": {"initial": True},
    "total": {"total": True},
    "total-initial": {"total": True, "initial": True},
}


# A GPU compiles each pair, so each operator gets two forms.
@pytest.mark.parametrize(("name", "form"), list(zip([*OPERATORS] * 2, [*FORMS, *FORMS], strict=False)))
def test_every_shape_has_the_canonical_bits(arrays, name, form):
    for shape, axis in SHAPES:
        check(arrays, name, shape, axis, **FORMS[form])


@pytest.mark.parametrize(("name", "form"), list(zip(OPERATORS, [*FORMS][:4], strict=False)))
def test_each_segment_has_the_bits_that_it_would_get_alone(arrays, name, form):
    draw = np.random.default_rng(0)
    for shape, axis, cuts in ((500,), 0, 60), ((30_000,), 0, 5), ((2, 3000, 3), 1, 30), ((300, 40), 0, 9), ((5,), 0, 9):
        ends = np.minimum(draw.integers(shape[axis], size=cuts), draw.integers(shape[axis], size=cuts))
        offsets = np.sort([0, 0, *ends, shape[axis], shape[axis]]).tolist()
        check(arrays, name, shape, axis, offsets=offsets, **FORMS[form])


@pytest.mark.parametrize("form", FORMS)
def test_level_by_level_gives_the_same_bits(arrays, form):
    for shape, axis in ((1,), 0), ((2,), 0), ((1000,), 0), ((3, 77, 2), 1):
        check(arrays, "linear_maps", shape, axis, is_traced=False, **FORMS[form])
    if "total" not in form:
        check(arrays, "affine", (2, 50), 1, is_traced=False, offsets=[0, 0, 1, 3, 20, 20, 50], **FORMS[form])


@pytest.mark.parametrize("count", [1, 3])
def test_threads_change_no_bit(threads, count):
    threads(count)
    numpy = Arrays(np, np.asarray, np.asarray)
    for shape, axis in ((300_001,), 0), ((5000, 40), 0), ((3000, 100), 1):
        for form in "exclusive", "total":
            check(numpy, "affine", shape, axis, **FORMS[form])
    check(numpy, "affine", (400_000,), 0, offsets=[0, 5, 200_000, 200_100, 400_000])


@pytest.mark.gpu
@pytest.mark.parametrize("form", ["inclusive", "exclusive", "total"])
def test_large_inputs_have_other_tiles(form):
    cupy = pytest.importorskip("cupy")
    for shape, axis in ((4_300_001,), 0), ((2, 300_000, 2), 1), ((70_000, 33), 0), ((100_000, 3), 1):
        check(Arrays(cupy, cupy.asarray, cupy.asnumpy), "affine", shape, axis, **FORMS[form])


def test_every_instruction_set_gives_the_same_bits():
    best = up._native.simd_target()
    try:
        for target in up._native.simd_targets():
            up._native.use_simd_target(target)
            assert digest_of_all(Arrays(np, np.asarray, np.asarray)) == DIGEST, target
    finally:
        up._native.use_simd_target(best)


def test_it_has_the_bits_of_the_built_in_operators(arrays):
    x, turns = arrays.put(noise(3000)), arrays.put(np.exp(1j * noise(3000)))
    for fn, op, data in (operator.add, "sum", x), (np.logaddexp, "logsumexp", x), (operator.mul, "prod", turns):
        assert_same(arrays.get(up.associative_scan(fn, data)), arrays.get(up.scan(data, op)))


@pytest.mark.parametrize("fn", [lambda p, q: (p[0] + q[0],), untraceable(lambda p, q: (p[0] + q[0],))])
def test_halves_accumulate_in_float32(arrays, fn):
    (found,) = up.associative_scan(fn, (arrays.put(np.ones(3000, np.float16)),))
    assert_same(arrays.get(found), np.arange(1, 3001).astype(np.float16))


def digest_of_all(arrays):
    """Of the operations whose bits are a choice of ours."""

    def fn(p, q):
        mean = (p["real"] + q["real"]) / 2
        return {
            "real": np.log1p(np.exp(mean)) - np.log(np.sqrt(abs(mean) + 1)),
            "complex": (p["complex"] * q["complex"] + 1) / (abs(q["complex"]) + p["complex"]),
            "matrix": p["matrix"] @ q["matrix"] / (abs(q["matrix"]).sum((-1, -2), keepdims=True) / 5),
        }

    x = (np.arange(9 * 333, dtype=np.uint32) * np.uint32(2654435761) / 2.0**31 - 1).reshape(333, 3, 3)
    elems = {
        "real": x[:, 0].astype(np.float32),
        "complex": x[:, 1, 0] + 1j * x[:, 2, 0],
        "matrix": x.astype(np.float32),
    }
    found = up.associative_scan(fn, {name: arrays.put(x) for name, x in elems.items()}, fallback=False)
    assert all(np.isfinite(arrays.get(x)).all() for x in found.values())
    return hashlib.sha256(b"".join(arrays.get(x).tobytes() for x in found.values())).hexdigest()


DIGEST = "f401172bf1a3aee679191b3c592668445134d770bbe04e8577574ff688ce4596"


def test_the_bits_never_change(arrays):
    assert digest_of_all(arrays) == DIGEST


def test_the_largest_item(arrays):
    def fn(p, q):
        return OPERATORS["matrices"][0](np, p[:1], q[:1])[0], p[1] + q[1][..., ::-1]

    elems = rotations((3000,), 5, np.float64), noise((3000, 7), np.float64)
    assert_all_same(up.associative_scan(fn, tuple(map(arrays.put, elems)), fallback=False), scan(fn, elems), arrays.get)


def test_an_array_may_broadcast_against_the_others(arrays):
    a, b = decays((50, 2, 1)), noise((50, 2, 100))
    expected = scan(partial(affine, np), (a, b), initial=(1, b[0]))
    given = {"initial": (1, arrays.put(b[0])), "fallback": False}
    assert_all_same(
        up.associative_scan(partial(affine, np), (arrays.put(a), arrays.put(b)), **given), expected, arrays.get
    )

    def fn(p, q):
        return p[0] * q[0], q[0][..., None] * p[1] + q[1]

    found = up.associative_scan(fn, (arrays.put(a[..., 0]), arrays.put(b)), **given)
    assert_all_same(found, (expected[0][..., 0], expected[1]), arrays.get)


def test_any_strides_and_alignment(arrays):
    fn, x = partial(OPERATORS["matrices"][0], np), rotations((1, 501), 2)
    shifted = arrays.put(np.concatenate([np.float32([0]), x.ravel()]))[1:].reshape(x.shape)
    for view in lambda x: x, lambda x: x[:, ::2].swapaxes(-1, -2):
        assert_all_same(up.associative_scan(fn, (view(shifted),), axis=1), scan(fn, (view(x),), axis=1), arrays.get)


def test_nests_come_back_as_they_went_in():
    Pair = namedtuple("Pair", "first last")

    def fn(p, q):
        return {"ends": Pair(p["ends"].first, q["ends"].last), "rest": [p["rest"][0] + q["rest"][0], None]}

    elems = {"rest": [[1.5, 2, 3], None], "ends": Pair(np.arange(3), np.arange(3) > 1)}
    found = up.associative_reduce(fn, elems, fallback=False)
    assert found == {"rest": [6.5, None], "ends": Pair(0, True)}
    assert (list(found), type(found["ends"]), type(found["ends"].first)) == (["rest", "ends"], Pair, np.int64)


@pytest.mark.parametrize("fn", [partial(affine, np), untraceable(partial(affine, np))], ids=["traced", "levels"])
def test_empty_arrays(arrays, fn):
    for shape in (0,), (0, 3), (2, 0):
        elems = (arrays.put(np.ones(shape)),) * 2
        assert [x.shape for x in up.associative_scan(fn, elems, initial=(1, 0), exclusive=True)] == [shape] * 2
        assert [x.shape for x in up.associative_scan(fn, elems, offsets=[0, shape[0]])] == [shape] * 2
        totals = up.associative_reduce(fn, elems, initial=(1, 7))
        assert_same(arrays.get(totals[1]), np.full(shape[1:], 7.0))


def test_a_changed_closure_is_seen(arrays):
    x, weights, settings = arrays.put(np.ones(3, np.float32)), np.float32([1]), {"offset": 0.0, "join": operator.add}

    def fn(a, b):
        return settings["join"](a, b) + settings["offset"] * weights

    def last():
        return arrays.get(up.associative_scan(fn, x, fallback=False))[-1]

    assert last() == 3
    settings["offset"] = 1.0
    assert last() == 5
    weights[0] = 10
    assert last() == 23
    settings["join"] = np.maximum
    assert last() == 21
    for weights[0] in 1, 2, 3:
        assert up.associative_reduce(lambda a, b: weights, np.zeros(2, np.float32)) == weights[0]
    assert [np.signbit(once(arrays, lambda a, b, z=z: a * z, *np.ones((2, 1)), float)) for z in (0.0, -0.0)] == [0, 1]


def test_a_repeated_call_gives_the_same(arrays):
    fn, make = OPERATORS["mixed"]
    elems = make((3, 40))
    given, expected = [arrays.put(x) for x in elems], scan(partial(fn, np), elems, True, 1)
    for _ in range(2):
        found = up.associative_scan(lambda p, q: list(fn(np, p, q)), given, True, -1)
        assert type(found) is list
        assert_all_same(found, expected, arrays.get)
        assert_same(arrays.get(up.associative_reduce(np.subtract, given[3][1, :2])), elems[3][1, 0] - elems[3][1, 1])


def test_calls_from_many_threads():
    def total(offset):
        return up.associative_reduce(lambda a, b: a + b + offset, np.arange(5000), fallback=False)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(200))) == [4999 * (2500 + offset) for offset in range(200)]


@pytest.mark.parametrize(
    ("fn", "shape", "reason"),
    [
        (np.linalg.solve, (5, 2, 2), "fn calls numpy.linalg.solve"),
        (np.matmul, (5, 6, 6), "fn needs items of 36 numbers, but the most is 32"),
        (lambda a, b: a + b.sum(), (5,), "fn works across a dimension that counts items"),
        (lambda a, b: a + b[::-1], (5,), "fn works across a dimension that counts items"),
        (lambda a, b: a if a.shape[0] == 2 else b, (5,), "fn works across a dimension that counts items"),
        (lambda a, b: a**0.3 * b, (5,), "fn raises to a power that is neither a whole number nor 0.5"),
        (lambda a, b: np.add(a, b, dtype=float), (5,), "tracing fn raised TypeError"),
    ],
)
def test_what_cannot_be_traced_is_explained_and_still_works(fn, shape, reason):
    x = 1 + abs(noise(shape, np.float64))
    way, why = up.explain_associative(fn, x)
    assert (way, why[: len(reason)]) == ("level by level", reason)
    assert_same(up.associative_scan(fn, x), *scan(lambda p, q: (fn(p[0], q[0]),) if len(q[0]) else q, (x,)))
    with pytest.raises(TypeError, match=f"fallback is False.*{reason}"):
        up.associative_reduce(fn, x, fallback=False)


X = np.arange(4)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((lambda a, b: a if a > b else b, X), {}, TypeError, r"use where\(condition, x, y\)"),
        ((max, X), {}, TypeError, "^upsweep.associative_scan: fn asks.*minimum or maximum"),
        ((np.add, X.astype(np.int8)), {"initial": np.array(300)}, ValueError, "300, which the result's int8 cannot"),
        ((np.add, X.astype(np.uint32)), {"initial": np.array(-1)}, ValueError, "-1, which the result's uint32 cannot"),
        (("sum", X), {}, TypeError, "fn is a str"),
        ((np.add, ()), {}, ValueError, "elems has no array"),
        ((np.add, (X, X[1:])), {}, ValueError, r"shapes \(4,\), \(3,\), which differ along axis 0"),
        ((np.add, X), {"axis": 1}, np.exceptions.AxisError, "axis 1 is out of bounds"),
        ((np.add, X), {"exclusive": True}, ValueError, "an exclusive scan needs initial"),
        ((np.add, X), {"initial": 0.5}, ValueError, "initial is 0.5, which the result's int64 cannot hold"),
        ((np.add, X), {"initial": X}, ValueError, r"initial has the shape \(4,\)"),
        ((np.add, (X, X)), {"initial": 0}, TypeError, "initial must be nested as elems is"),
        ((lambda p, q: p[0], (X, X)), {}, TypeError, "fn must return arrays that are nested as"),
        ((np.divide, X), {}, TypeError, "fn returns float64 for an array of int64"),
        ((lambda a, b: np.stack([a, b], -1), X), {}, TypeError, r"fn returns the shape \(2, 2\)"),
        ((lambda a, b: 1 // 0, X), {}, ZeroDivisionError, "by zero"),
    ],
)
def test_bad_arguments_are_named(arguments, options, error, message):
    with pytest.raises(error, match=message):
        up.associative_scan(*arguments, **options)


@pytest.mark.parametrize("fn", [partial(affine, np), untraceable(partial(affine, np))], ids=["traced", "levels"])
def test_bad_offsets_are_named(arrays, fn):
    elems = (arrays.put(np.ones(4)),) * 2
    for offsets, message in (
        ([0, 3, 2, 4], r"offsets\[2\] is.* less"),
        ([1, 4], "from 1 to 4"),
        ([0, 2**40], "from 0 to"),
    ):
        with pytest.raises(ValueError, match=message):
            up.associative_scan(fn, elems, offsets=offsets)
    with pytest.raises(ValueError, match="the axis is empty"):
        up.associative_reduce(fn, [x[:0] for x in elems])


def test_associativity_is_tried_on_the_data(arrays):
    for fn, make in OPERATORS.values():
        up.check_associative(partial(fn, arrays.xp), tuple(map(arrays.put, make((3, 500)))), axis=1)
    for fn, x in (
        (operator.sub, X),
        (lambda a, b: (a + b) / 2, noise(99)),
        (lambda a, b: np.minimum(a + b, 3), np.array([3, 3, -2])),
    ):
        with pytest.raises(ValueError, match="fn is not associative on items"):
            up.check_associative(fn, arrays.put(x))
    with pytest.raises(ValueError, match="not associative"):
        up.check_associative(operator.add, arrays.put(noise(999)), tolerance=0)


def test_an_operator_may_change_its_arrays_in_place():
    def through_a_view(a, b):
        total = np.zeros_like(a)
        first = total[..., 0]
        first += a[..., 0] + b[..., 0]
        total[..., 1] = b[..., 1]
        return total

    def into_its_argument(a, b):
        a += b
        return a

    x = np.arange(10).reshape(5, 2)
    assert_same(up.associative_scan(through_a_view, x), np.stack([x[:, 0].cumsum(), x[:, 1]], 1))
    assert_same(up.associative_scan(into_its_argument, x), x.cumsum(0))
    assert_same(x, np.arange(10).reshape(5, 2))
    assert up.explain_associative(into_its_argument, x).reason == "fn changes an array in place, as += does"


def test_an_empty_array_beside_another():
    found = up.associative_scan(lambda a, b: (a[0] + b[0], a[1] + b[1]), (np.ones(3), np.ones((3, 0))))
    assert_all_same(found, (np.array([1.0, 2, 3]), np.ones((3, 0))))
