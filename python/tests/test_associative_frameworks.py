"""associative_scan in PyTorch, JAX and CuPy: their spellings, their gradients, their compilers and vmap."""

from functools import partial

import numpy as np
import pytest

import upsweep as up
from any_operator import OPERATORS, affine, assert_all_same, decays, moments, rotations, scan
from cases import digest
from definition import assert_same, noise

torch = pytest.importorskip("torch")
jax = pytest.importorskip("jax")
jnp = jax.numpy

traced_scan = partial(up.associative_scan, fallback=False)
traced_reduce = partial(up.associative_reduce, fallback=False)
with_transforms = pytest.mark.parametrize(
    "library",
    ["torch-cpu", "jax-cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("torch-cuda", "jax-cuda"))],
    indirect=True,
)
OFFSETS = [0, 0, 3, 4, 4, 7]


def namespace(library):
    return jnp if library.name == "jax" else pytest.importorskip(library.name)


def in_32_bits(arrays):
    return tuple(x.astype(np.float32) if x.dtype == np.float64 else x for x in arrays)


@pytest.mark.parametrize("name", OPERATORS)
def test_every_library_has_the_canonical_bits(library, name):
    fn, make = OPERATORS[name]
    elems = in_32_bits(make((3, 2500)))
    found = traced_scan(partial(fn, namespace(library)), tuple(map(library.put, elems)), True, 1)
    assert_all_same(found, scan(partial(fn, np), elems, True, 1), library.get)


def test_level_by_level_in_every_library(library):
    xp, x = namespace(library), rotations((7,), 2)

    def fn(a, b):
        return xp.linalg.solve(xp.linalg.inv(a), b)

    assert up.explain_associative(fn, library.put(x)).way == "level by level"
    options = {"reverse": True, "exclusive": True, "offsets": OFFSETS}
    (expected,) = scan(partial(OPERATORS["matrices"][0], np), (x,), initial=(x[0],), **options)
    run = partial(up.associative_scan, fn, **options)
    found = (jax.jit(run) if library.name == "jax" else run)(library.put(x), initial=library.put(x[0]))
    np.testing.assert_allclose(library.get(found), expected, atol=1e-2)  # a GPU's solver may use TF32


IN_TORCH = [
    lambda a, b: torch.einsum("...ij,...jk->...ik", a, b) + torch.bmm(b.transpose(-1, -2), a.mT),
    lambda a, b: (a.unsqueeze(-1) + b.unsqueeze(-3)).max(dim=-2).values - 1 / torch.amin(a, -1, keepdim=True),
    lambda a, b: torch.max(a, b).clamp(min=-1) + torch.where(a > 0, 0.5, b).abs().sqrt() + (a < b).float(),
    lambda a, b: torch.cat([a[..., :1], torch.stack(b.unbind(-1)[:2], dim=-1).flip(-2)], -1),
    lambda a, b: torch.eye(3) - a + torch.ones(3) / (1 + b.square()) * torch.tensor(2, dtype=torch.float64),
    lambda a, b: torch.logsumexp(a[..., None] + b[..., None, :, :], -2).to(a.dtype)
    + torch.zeros_like(a).where(a > b, b),
]
IN_JAX = [
    lambda a, b: jnp.einsum("...ij,...jk->...ik", a, b) + jnp.eye(3) @ b.mT + (a @ jnp.arange(3.0))[..., None],
    lambda a, b: jnp.max(a[..., None] + b[..., None, :, :], -2) - jnp.argmin(a, -1, keepdims=True),
    lambda a, b: jnp.clip(jnp.maximum(a, b), -1, 1) + jnp.where(a > 0, 0.5, jnp.sqrt(abs(b))) ** 3 / a.shape[-1],
    lambda a, b: jnp.concatenate([jnp.zeros_like(a[..., :1]), jnp.stack(jnp.unstack(b, axis=-1)[:2], -1)[:, ::-1]], -1),
    lambda a, b: (a.reshape(-1, 9) * jnp.ones((len(a), 9)).mean(1, keepdims=True)).reshape(a.shape) + b[:, -1, None],
    lambda a, b: jax.nn.logsumexp(a[..., None] + b[..., None, :, :], -2) + jnp.logaddexp(a, b),
    lambda a, b: (jnp.astype(a * 99, int) // -7 % 5 >> 1 ^ ~jnp.astype(b, int)).astype(a.dtype),
    jax.vmap(lambda a, b: jnp.array([a[0], b[1], a[2] * b[2]]).T),
]


@pytest.mark.parametrize(("fn", "put"), [(fn, torch.tensor) for fn in IN_TORCH] + [(fn, jnp.asarray) for fn in IN_JAX])
def test_a_librarys_own_functions_are_traced(fn, put):
    x = put(noise((2, 3, 3)))
    np.testing.assert_allclose(traced_scan(fn, x)[1:], fn(x[:1], x[1:]), rtol=1e-5, atol=1e-5, strict=True)


def test_it_is_a_drop_in_for_jaxs(library):
    @jax.tree_util.register_pytree_node_class
    class Box:
        def __init__(self, x):
            self.x = x

        def tree_flatten(self):
            return (self.x,), None

        @classmethod
        def tree_unflatten(cls, _, parts):
            return cls(*parts)

    def fn(p, q):
        return Box(jnp.add(p.x, q.x))

    x = noise((2, 7))
    expected = jax.jit(lambda x: jax.lax.associative_scan(fn, Box(x), True, 1).x)(x)
    assert_same(library.get(traced_scan(fn, Box(library.put(x)), True, -1).x), expected)


def test_jax_sees_a_changed_closure_and_a_branch():
    offsets = [0]

    def fn(a, b):
        return jnp.add(a, b) + offsets[0]

    assert traced_reduce(fn, jnp.ones(3)) == 3
    offsets[0] = 1
    assert traced_reduce(fn, jnp.ones(3)) == 5
    with pytest.raises(TypeError, match="use where"):
        up.associative_scan(lambda a, b: a if jnp.all(a > b) else b, jnp.ones(3))


# Derivatives.


def soft_and_hard(p, q):
    """A log-sum-exp with its weighted mean, a running maximum, and a count."""
    total = np.logaddexp(p[0], q[0])
    mean = np.exp(p[0] - total) * p[1] + np.exp(q[0] - total) * q[1]
    return total, mean, np.maximum(p[2], q[2]), p[3] + q[3]


def norms(p, q):
    return np.sqrt(p[0] ** 2 + q[0] ** 2), np.log(1 + np.log1p(0 * abs(p[1]))) + np.minimum(p[1], q[1])


def counts_like(x):
    return (x > 0) * 1


DIFFERENTIABLE = {
    "affine": (lambda a, b: traced_scan(partial(affine, np), (a, b)), (7, 2), (7, 2)),
    "broadcast": (lambda a, b: traced_scan(partial(affine, np), (a, b), True), (7, 1), (7, 2)),
    "matrices": (lambda x, h: (traced_scan(lambda a, b: a @ b, x, initial=h, offsets=OFFSETS),), (7, 2, 2), (2, 2)),
    "exclusive": (
        lambda a, b, h: traced_scan(partial(affine, np), (a, b), True, 1, initial=(1, h), exclusive=True),
        *((2, 7), (2, 7), ()),
    ),
    "segments": (lambda a, b: traced_scan(partial(affine, np), (a, b), True, offsets=OFFSETS)[1:], (7,), (7,)),
    "moments": (lambda n, x, m: traced_scan(partial(moments, np), (1 + n * n, x, m)), (7,), (7,), (7,)),
    "total": (lambda x: (traced_reduce(lambda a, b: b @ a, x, 1),), (2, 5, 2, 2)),
    "total-initial": (lambda a, b, h: traced_reduce(partial(affine, np), (a, b), initial=(h, h)), (7,), (7,), ()),
    "soft": (lambda x, y: traced_scan(soft_and_hard, (x, y, y, counts_like(x)))[:3], (7,), (7,)),
    "norms": (lambda x, y: traced_scan(norms, (1 + x * x, y)), (7,), (7,)),
}


# The cases that also take the forward mode and the second order. A GPU, which compiles each, takes the first.
TWICE = "affine", "matrices", "exclusive", "segments", "total", "soft", "norms"


def points(name, dtype):
    return [noise(shape, dtype, seed) / np.array(2, dtype) for seed, shape in enumerate(DIFFERENTIABLE[name][1:], 3)]


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, np.float64) for name in DIFFERENTIABLE), ("matrices", np.complex128)]
)
def test_derivatives_match_finite_differences(device, name, dtype):
    inputs = [torch.tensor(x, device=device, requires_grad=True) for x in points(name, dtype)]
    function, is_thorough = DIFFERENTIABLE[name][0], name in (TWICE if device == "cpu" else TWICE[:1])
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True, check_forward_ad=is_thorough)
    assert not is_thorough or torch.autograd.gradgradcheck(function, inputs, fast_mode=True, check_fwd_over_rev=True)


GRADIENT_DIGEST = "071a1f20ddc7e3c30d1123346dd88a2ad03931ba46dd38fac3452487ca654f28"
PINNED = "matrices", "exclusive", "total", "soft"


@with_transforms
def test_derivatives_have_the_same_bits_everywhere(library):
    vjp, jvp = (jax.vjp, jax.jvp) if library.name == "jax" else (torch.func.vjp, torch.func.jvp)

    def derivatives(function, *inputs):
        results, backward = vjp(function, *inputs)
        return *backward(results), *jvp(function, inputs, inputs)[1]

    found = []
    for name in PINNED:
        run = partial(derivatives, DIFFERENTIABLE[name][0])
        found += (jax.jit(run) if library.name == "jax" else run)(*map(library.put, points(name, np.float32)))
    assert digest(map(library.get, found)) == GRADIENT_DIGEST


@pytest.mark.parametrize("shape", [(9001,), (70, 300)])
def test_gradients_across_tiles_are_those_of_the_built_in_recurrence(device, shape):
    a, b, weights = (
        torch.tensor(x, device=device) for x in (decays(shape, float), noise(shape, float), noise(shape, float, 2))
    )
    inputs = a.requires_grad_(), b.requires_grad_()
    ours = torch.autograd.grad(traced_scan(partial(affine, np), inputs)[1], inputs, weights)
    torch.testing.assert_close(ours, torch.autograd.grad(up.linear_recurrence(a, b, axis=0), inputs, weights))


def test_a_gradient_stays_in_its_segment_and_skips_masked_items():
    x = torch.tensor([-np.inf, 1, np.inf, 2, 2], requires_grad=True)
    traced_scan(torch.logaddexp, x, offsets=[0, 2, 3, 5])[[1, 4]].sum().backward()
    torch.testing.assert_close(x.grad, torch.tensor([0, 1, 0, 0.5, 0.5]))


def test_a_closure_that_needs_a_gradient_gets_it():
    def total(weight, x):
        return up.associative_reduce(lambda a, b: a + b + weight, x)

    weight = torch.tensor(1.0, requires_grad=True)
    assert torch.autograd.grad(total(weight, torch.ones(5)), weight)[0] == 4
    assert jax.jit(jax.grad(total))(1.0, jnp.ones(5)) == 4


def test_second_derivatives_in_jax():
    def total(scanner, x):
        return scanner(jnp.multiply, x).sum()

    x = jnp.array([2.0, 0, 3, 5])
    for second in jax.hessian, lambda f: jax.jacrev(jax.jacfwd(f)):
        ours, theirs = (jax.jit(second(partial(total, each)))(x) for each in (traced_scan, jax.lax.associative_scan))
        np.testing.assert_array_equal(ours, theirs)


# Compilers and vmap.


@with_transforms
def test_vmap(library):
    vmap, (a, b) = jax.vmap if library.name == "jax" else torch.vmap, OPERATORS["affine"][1]((3, 7, 2))
    cuts = np.int32([[0, 2, 7], [0, 7, 7], [0, 5, 7]])

    def run(a, b, h, offsets):
        return traced_scan(partial(affine, np), (a, b), initial=(1, h), offsets=offsets)[1]

    for mapped in (0, None, 0, None), (None, 0, None, 0):
        given = [x if dim == 0 else x[0] for x, dim in zip((a, b, b[:, 0], cuts), mapped, strict=True)]
        members = [[x[i] if dim == 0 else x for x, dim in zip(given, mapped, strict=True)] for i in range(3)]
        assert_same(library.get(vmap(run, mapped)(*map(library.put, given))), [run(*each) for each in members])


def test_a_graph_records_the_work(device):
    def run(a, b):
        return traced_scan(partial(affine, torch), (a, b))[1]

    a, b = (torch.tensor(x, device=device) for x in OPERATORS["affine"][1]((5000,)))
    graph = torch.fx.experimental.proxy_tensor.make_fx(run, tracing_mode="symbolic")(a[:9].clone(), b[:9].clone())
    assert "upsweep.sweep" in graph.code
    assert torch.equal(graph(a, b), run(a, b))


@pytest.mark.parametrize(
    "fn", [*IN_TORCH[1:4:2], lambda a, b: torch.linalg.solve(a, b).reshape(*a.shape[:-2], 9).view(a.shape)]
)
def test_torch_compile_takes_the_operator_whole(fn):
    torch._dynamo.reset()
    x = torch.tensor(noise((3, 3, 3)))
    compiled = torch.compile(lambda x: up.associative_scan(fn, x), fullgraph=True, backend="eager")
    assert torch.equal(compiled(x), up.associative_scan(fn, x))


def test_torch_compile_sees_a_changed_closure():
    offsets = [1.0]

    def total(x):
        return traced_reduce(lambda p, q: {"x": offsets[0] - p["x"] @ q["x"]}, {"x": x}, initial={"x": 1})["x"].sum()

    compiled = torch.compile(total, fullgraph=True, backend="aot_eager")
    for offsets[0], length in (1.0, 3), (2.0, 4), (3.0, 4):
        x = torch.tensor(noise((length, 2, 2)), requires_grad=True)
        ours, plain = compiled(x), total(x)
        assert ours == plain
        assert torch.equal(*(torch.autograd.grad(y, x)[0] for y in (ours, plain)))


@pytest.mark.gpu
def test_a_cuda_graph_replays():
    x, graph = torch.ones(50_000, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = traced_scan(lambda a, b: b + a + 1, x, initial=1)
    for value in 1, 2:
        x.fill_(value)
        graph.replay()
        assert y[-1] == 1 + 50_000 * (value + 1)


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, a, b):
        return a + b

    @staticmethod
    def backward(context, gradient):
        return 2 * gradient, 2 * gradient


def ignoring_the_later(a, b):
    with torch.no_grad():
        constant = b * 1
    return a + constant


@pytest.mark.parametrize(("fn", "expected"), [(Doubling.apply, [11, 10, 6, 4]), (ignoring_the_later, [4, 0, 0, 0])])
def test_an_operator_keeps_its_own_gradient(fn, expected):
    def total(x):
        return up.associative_scan(lambda a, b: fn(a, b), x).sum()

    for each in total, torch.compile(total, backend="aot_eager"):
        x = torch.ones(4, requires_grad=True)
        assert torch.autograd.grad(each(x), x)[0].tolist() == expected


@pytest.mark.parametrize("fn", [lambda a, b: a[..., [0, 1]] + b, lambda a, b: a + b + torch.zeros(a.shape)])
def test_torch_compiles_around_what_a_tape_cannot_hold(fn):
    x = torch.arange(10.0).reshape(5, 2)
    torch.compiler.reset()
    assert torch.equal(torch.compile(lambda x: up.associative_scan(fn, x), backend="aot_eager")(x), x.cumsum(0))
