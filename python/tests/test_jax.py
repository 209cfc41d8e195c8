"""The plain functions under JAX's transformations."""

import os

import numpy as np
import pytest

import upsweep as up
from cases import (
    COMPLEX,
    CUTS,
    DIFFERENTIABLE,
    DIGEST,
    DYNAMIC,
    LINE,
    SINGLE,
    STATIC,
    X,
    batch_of,
    digest,
    points,
    weights_like,
)
from definition import assert_same, noise

os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_force_host_platform_device_count=4"
jax = pytest.importorskip("jax")
jnp, P = jax.numpy, jax.sharding.PartitionSpec
check_grads = pytest.importorskip("jax.test_util").check_grads


@pytest.fixture
def place(device):
    if device == "cuda" and jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    with jax.default_device(jax.devices(device)[0]):
        yield


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def assert_all_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_same(ours, jax.device_put(theirs))


@pytest.mark.parametrize("case", STATIC)
def test_jit_and_vmap_have_the_bits_of_numpy(place, case):
    function, *arguments = STATIC[case]
    assert_all_same(jax.jit(function)(*arguments), function(*arguments))
    first, *rest = map(batch_of, arguments)
    members = [function(*member) for member in zip(first, *rest, strict=True)]
    assert_all_same(jax.jit(jax.vmap(function))(first, *rest), map(np.stack, zip(*members, strict=True)))
    members = [function(member, *arguments[1:]) for member in first]
    found = jax.jit(jax.vmap(function, (-1, *[None] * len(rest))))(np.moveaxis(first, 0, -1), *arguments[1:])
    assert_all_same(found, map(np.stack, zip(*members, strict=True)))


@pytest.mark.parametrize("name", DYNAMIC)
def test_the_others_say_why_they_cannot(name):
    function, x = DYNAMIC[name], jnp.asarray(LINE)
    for attempt in lambda: jax.jit(function)(x), lambda: jax.vmap(function)(x[None]), jax.jit(lambda: function(x)):
        with pytest.raises(TypeError, match=rf"upsweep\.{name}: .*the size of its result depends on the data"):
            attempt()


def test_bad_arguments_are_refused_while_tracing_and_bad_data_when_it_runs(place):
    with pytest.raises(ValueError, match=r"upsweep\.reduce: axis 1 has no items"):
        jax.make_jaxpr(lambda x: up.reduce(x, "max", axis=1))(X[:, :0])
    with pytest.raises(Exception, match=r"upsweep\.cdf: .* is negative"):
        jax.jit(up.cdf)(X).block_until_ready()


def test_a_call_with_no_results_checks_its_data(place):
    with pytest.raises(ValueError, match="offsets go from 0 to 0"):
        up.segmented_reduce(jnp.arange(4.0), offsets=[0])


def test_a_new_initial_value_compiles_nothing(caplog):
    x = jnp.ones(4)
    for initial in 1.0, 2.0:
        caplog.clear()
        with jax.log_compiles():
            found = up.scan(x, initial=initial), up.linear_recurrence(x, x, initial=initial)
        assert ("Compiling" in caplog.text) == (initial == 1)
        assert [y.tolist()[-1] for y in found] == [initial + 4] * 2


def prepared(case, dtype):
    function, *shapes = DIFFERENTIABLE[case]
    return lambda *x: function(jnp.asarray(CUTS), *map(jnp.asarray, x)), tuple(points(dtype, *shapes))


@pytest.mark.parametrize(
    ("case", "dtype"), [(c, "float64") for c in DIFFERENTIABLE] + [(c, "complex128") for c in COMPLEX[::4]]
)
def test_check_grads(x64, case, dtype):
    function, given = prepared(case, dtype)
    check_grads(function, given, order=2, eps=1e-6)


def test_the_bits_of_derivatives_are_pinned(place):
    def derivatives(case):
        function, given = prepared(case, "float32")
        y, pull = jax.vjp(function, *given)
        return *pull(weights_like(y.shape)), jax.jvp(function, given, tuple(weights_like(x.shape) for x in given))[1]

    assert digest(x for case in SINGLE for x in jax.jit(derivatives, static_argnums=0)(case)) == DIGEST


def test_the_transformations_compose():
    def loss(library, x):
        def body(state, row):
            return state, library["softmax"](library["cumprod"](row) * state)[0]

        return jax.lax.scan(jax.checkpoint(body), 2.0, library["cumsum"](x, 0))[1].sum()

    ours = {"softmax": up.softmax, "cumprod": up.cumprod, "cumsum": up.cumsum}
    theirs = {"softmax": jax.nn.softmax, "cumprod": jnp.cumprod, "cumsum": jnp.cumsum}
    x = X[:2, :4] * np.float32([1, 0, 1, 1])
    for transform in jax.hessian, lambda f: lambda x: jax.vmap(jax.grad(f))(jnp.stack([x, -x])):
        found, expected = (
            jax.jit(transform(lambda x, library=library: loss(library, x)))(x) for library in (ours, theirs)
        )
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
    assert jax.linear_transpose(up.cumsum, jnp.ones(3))(jnp.ones(3))[0].tolist() == [3, 2, 1]


def test_compact_has_a_gradient_outside_jit():
    assert jax.grad(lambda x: up.compact(x, x > 0) @ jnp.array([2.0, 3.0]))(jnp.array([1.0, -1, 1])).tolist() == [
        2,
        0,
        3,
    ]


def sharded_model(a, b):
    h = up.linear_recurrence(a, up.cumsum(b, 1), axis=1)
    return up.softmax(up.sort(h.swapaxes(1, 2)).swapaxes(1, 2), 1)


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_sharded_batch_axes_stay_sharded(kind):
    if len(devices := jax.devices("cpu")) < 4:
        pytest.skip("JAX started before this module could ask for four devices")
    mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types=(getattr(jax.sharding.AxisType, kind),) * 2, devices=devices)
    b = noise((4, 50, 6))
    a, placed = np.tanh(b[::-1, :1]), jax.sharding.NamedSharding(mesh, P("x", None, "y"))
    given = jax.device_put((a, b), placed)
    gradient = jax.grad(lambda a, b: up.logsumexp(up.linear_recurrence(a, b, axis=1), 1).sum(), (0, 1))
    for function in jax.jit(sharded_model), jax.jit(gradient):
        assert "all-gather" not in function.lower(*given).compile().as_text()
        for found, expected in zip(jax.tree.leaves(function(*given)), jax.tree.leaves(function(a, b)), strict=True):
            assert found.sharding.is_equivalent_to(placed, 3)
            assert_same(found, expected)
    assert up.cumsum(given[1], 1).sharding.is_equivalent_to(placed, 3)
    assert_same(up.cumsum(given[1], 0), up.cumsum(b, 0))  # a sharded line is gathered
    for function in (
        up.logsumexp,
        jax.vmap(lambda x: up.histogram(x, 3, (0, 1))[0]),
        jax.grad(lambda x: up.sort(x, 1)[:, 0].sum()),
        jax.grad(lambda x: up.topk(x, 2, 1)[0].sum()),
        jax.grad(lambda x: up.reduce(up.linear_recurrence(x, x, axis=0, initial=up.reduce(x, axis=0)))),
    ):
        np.testing.assert_allclose(jax.jit(function)(given[1]), jax.jit(function)(b), rtol=1e-5)

    mapped = jax.shard_map(up.linear_recurrence, mesh=mesh, in_specs=(P(), P("x")), out_specs=P("x"))
    whole = (
        jax.device_put(a[0, 0], jax.sharding.NamedSharding(mesh, P())),
        jax.device_put(b, jax.sharding.NamedSharding(mesh, P("x"))),
    )
    found = jax.jit(jax.grad(lambda *x: mapped(*x).sum()))(*whole)
    np.testing.assert_allclose(found, jax.grad(lambda a: up.linear_recurrence(a, b).sum())(a[0, 0]), rtol=1e-4)
