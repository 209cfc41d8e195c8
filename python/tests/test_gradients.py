"""Derivatives of the plain functions in PyTorch."""

import numpy as np
import pytest

import definition
import upsweep as up
from cases import COMPLEX, CUTS, DIFFERENTIABLE, DIGEST, SINGLE, STATIC, digest, points, weights_like
from definition import assert_same, noise

torch = pytest.importorskip("torch")


def leaves(device, arrays):
    return [torch.from_numpy(np.array(x)).to(device).requires_grad_() for x in arrays]


def prepared(case, device, dtype):
    function, *shapes = DIFFERENTIABLE[case]
    offsets = torch.from_numpy(CUTS).to(device)
    return lambda *x: function(offsets, *x), leaves(device, points(dtype, *shapes))


@pytest.mark.parametrize(
    ("case", "dtype"), [(c, "float64") for c in DIFFERENTIABLE] + [(c, "complex128") for c in COMPLEX]
)
def test_gradcheck(device, case, dtype):
    function, given = prepared(case, device, dtype)
    fast = {"fast_mode": dtype != "float64"}
    assert torch.autograd.gradcheck(function, given, check_forward_ad=True, **fast)
    assert torch.autograd.gradgradcheck(function, given, check_fwd_over_rev=True, fast_mode=True, nondet_tol=1e-12)


@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_the_transforms_compose(case):
    function, (x, *others) = prepared(case, "cpu", "float64")

    def loss(x):
        return function(x, *others).sin().sum()

    hessian = torch.autograd.functional.hessian(loss, x)
    for outer, inner in (torch.func.jacfwd, torch.func.jacfwd), (torch.func.jacrev, torch.func.jacrev):
        torch.testing.assert_close(outer(inner(loss))(x), hessian)
    batch = torch.stack([x, -x])
    each = torch.stack([torch.func.grad(loss)(member) for member in batch])
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss))(batch), each)
    torch.testing.assert_close(torch.func.grad(lambda batch: torch.vmap(loss)(batch).sum())(batch), each)


def test_the_bits_of_derivatives_are_pinned(device):
    def derivatives(case):
        function, given = prepared(case, device, "float32")
        y, pull = torch.func.vjp(function, *given)
        of_y, *of_given = (torch.from_numpy(weights_like(x.shape)).to(device) for x in (y, *given))
        return *pull(of_y), torch.func.jvp(function, tuple(given), tuple(of_given))[1]

    assert digest(x.numpy(force=True) for case in SINGLE for x in derivatives(case)) == DIGEST


ORACLES = {
    "cumprod": (lambda x: up.cumprod(x, 1), lambda x: x.cumprod(1)),
    "prod": (lambda x: up.reduce(x, "prod", axis=1), lambda x: x.prod(1)),
    "cummax": (lambda x: up.cummax(x, 1), lambda x: x.cummax(1)[0]),
    "max": (lambda x: up.reduce(x, "max", axis=1), lambda x: x.amax(1)),
    "sort": (up.sort, lambda x: x.sort(stable=True)[0]),
    "compact": (lambda x: up.compact(x, x > 0), lambda x: x[x > 0]),
    "partition": (lambda x: up.stable_partition(x, x > 0)[0], lambda x: torch.cat([x[x > 0], x[x <= 0]])),
    "runs": (
        lambda x: up.segmented_reduce(x[0], keys=x[0] > 2),
        lambda x: torch.stack([x[0, :2].sum(), x[0, 2:].sum()]),
    ),
    "widened": (lambda x: up.cumsum(x, 1, torch.float64), lambda x: x.cumsum(1, dtype=torch.float64)),
    "softmax": (up.softmax, lambda x: x.float().softmax(1).to(x.dtype)),
    "logsumexp": (lambda x: up.logsumexp(x, 1), lambda x: x.float().logsumexp(1).to(x.dtype)),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("case", ORACLES)
def test_zeros_and_ties_get_pytorch_s_gradients(device, case, dtype):
    x = torch.tensor([[2, 0, 3, 3], [0, 2, 0, 2], [1, -1, 1, 2]], dtype=dtype, device=device, requires_grad=True)

    def loss(function, x):
        y = function(x)
        return (y * torch.arange(1, y.numel() + 1, device=device).reshape(y.shape)).sum()

    ours, theirs = (torch.autograd.grad(loss(function, x), x)[0] for function in ORACLES[case])
    torch.testing.assert_close(ours, theirs, **({"rtol": 0.02, "atol": 0.02} if dtype is torch.bfloat16 else {}))
    assert torch.equal(torch.func.grad(lambda x: loss(ORACLES[case][0], x))(x), ours)


def test_opcheck(device):
    """Of every call of an operator that the functions and their gradients make."""
    seen = {}

    def record(function, *arguments):
        graph = torch.fx.experimental.proxy_tensor.make_fx(lambda *x: function(*x))(*arguments)

        class Recorder(torch.fx.Interpreter):
            def call_function(self, target, given, options):
                if getattr(target, "namespace", "") == "upsweep":
                    seen.setdefault(target, [x.detach().clone() if torch.is_tensor(x) else x for x in given])
                return super().call_function(target, given, options)

        Recorder(graph).run(*arguments)

    for case in "recurrence-all", "recurrence-numbers", "totals-max", "sort", "two", "softmax", "groups":
        function, given = prepared(case, device, "float32")
        record(lambda *x, function=function: torch.autograd.grad(function(*x).sum(), x), *given)
    differentiable = set(seen)
    for function, *arguments in STATIC.values():
        record(function, *(torch.from_numpy(np.array(x)).to(device) for x in arguments))
    x, a, b = leaves(device, STATIC["selective"][1:])
    record(lambda x, a, b: torch.autograd.grad(up.selective_scan(x, x, a, b, b, delta_softplus=True).sum(), x), x, a, b)
    x, a, b = x.detach()[..., 0], a.detach(), b.detach()[..., 0]
    record(up.selective_state_update, a[None].clone(), x, x, a, b, b)
    record(lambda x: up.associative_scan(torch.add, x), x)
    assert len(seen) == len(up._primitives.base.all_primitives())
    for operator, arguments in seen.items():
        for x in arguments:
            if torch.is_tensor(x) and x.is_floating_point() and operator in differentiable:
                x.requires_grad_()
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def model(offsets, a, b):
    h = up.linear_recurrence(a, up.cumprod(up.log_softmax(b), 1), initial=0.5, offsets=offsets)
    return up.segmented_reduce(up.sort(up.logcumsumexp(h, 0))[1], "logsumexp", offsets=offsets, initial=0)


def step(function, *arguments):
    y = function(*arguments)
    return y.detach(), *torch.autograd.grad(y, arguments[1:], torch.ones_like(y))


def test_a_compiled_or_exported_model_has_the_same_gradients(device):
    class Module(torch.nn.Module):
        forward = staticmethod(model)

    arguments = torch.from_numpy(CUTS).to(device), *leaves(device, points("float32", (7,), (2, 7)))
    for graph in torch.compile(model, fullgraph=True), torch.export.export(Module(), arguments).module():
        torch.testing.assert_close(step(graph, *arguments), step(model, *arguments), rtol=0, atol=0)


@pytest.mark.gpu
def test_a_cuda_graph_replays_both_passes():
    arguments = torch.from_numpy(CUTS).cuda(), *leaves("cuda", points("float32", (7,), (2, 7)))
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step(model, *arguments)
    with torch.cuda.graph(graph, stream=stream):
        replayed = step(model, *arguments)
    for _ in range(2):
        arguments[2].detach().mul_(2)
        graph.replay()
        torch.testing.assert_close(replayed, step(model, *arguments), rtol=0, atol=0)


# The shape of b, that of a, and the axis. They reach each kernel, with whole vectors and without.
LAYOUTS = [
    ((3, 1), (3, 1), 1),
    ((50, 13), (50, 13), 1),
    ((140, 1024), (140, 1024), 1),
    ((3, 5000), (3, 1), 1),
    ((2, 9001), (2, 9001), 1),
    ((1, 140001), (1, 140001), 1),
    ((4, 70, 1602), (4, 70, 1602), 1),
    ((150, 3201), (3201,), 0),
    ((70001, 3), (70001, 3), 0),
    ((300, 9, 5), (9, 1), 1),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("layout", range(len(LAYOUTS)))
def test_both_passes_of_a_recurrence_are_in_the_canonical_order(device, layout, dtype):
    (shape, shape_of_a, axis), within = LAYOUTS[layout], torch.promote_types(dtype, torch.float32)

    def rounded(x):
        return torch.from_numpy(np.array(x)).to(dtype).to(within).numpy()

    a, b, grad = rounded(np.tanh(9 * noise(shape_of_a))), rounded(noise(shape, seed=1)), rounded(noise(shape, seed=2))
    for turn in range(2):
        step, has_initial = (1, -1)[turn], (turn + layout) % 2 == 0
        coefficients, terms, of_h = (np.moveaxis(np.broadcast_to(x, shape), axis, 0)[::step] for x in (a, b, grad))
        initial = rounded(noise(terms.shape[1:], seed=3)) if has_initial else None
        h = rounded(definition.recurrence(coefficients, terms, initial))
        of_b = rounded(definition.recurrence(np.roll(coefficients, -1, 0)[::-1], of_h[::-1])[::-1])
        of_a = rounded(np.concatenate([of_b[:1] * initial if has_initial else np.zeros_like(h[:1]), of_b[1:] * h[:-1]]))

        own_a, own_b, own_grad, start = (
            x if x is None else torch.from_numpy(x).to(device, dtype) for x in (a, b, grad, initial)
        )
        given = own_a.expand(shape).requires_grad_(), own_b.requires_grad_()
        found = up.linear_recurrence(*given, axis=axis, reverse=step < 0, initial=start)
        for ours, expected in zip((found, *torch.autograd.grad(found, given, own_grad)), (h, of_a, of_b), strict=True):
            assert_same(ours.to(within).numpy(force=True), np.moveaxis(expected[::step], 0, axis))


def test_what_has_no_gradient_says_so():
    x = torch.ones(3, requires_grad=True)
    assert (up.argmax(x).item(), up.flatnonzero(x).tolist()) == (0, [0, 1, 2])
    with pytest.raises(NotImplementedError, match=r"upsweep\.cdf: there is no gradient"):
        up.cdf(x).sum().backward()
    for function in up.unique, up.Scanner().feed, lambda x: up.pack(x, [0], [1]):
        with pytest.raises(ValueError, match="requires a gradient"):
            function(x)


@pytest.mark.parametrize("op", ["sum", "prod", "max", "logsumexp"])
def test_no_items_have_a_gradient(op):
    x, h = torch.ones(2, 0, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    parts = (
        up.scan(x, op, axis=1, initial=h),
        up.reduce(x, op, axis=1, initial=h),
        up.linear_recurrence(x, x, initial=h),
    )
    sum(part.sum() for part in parts).backward()
    assert (x.grad.shape, h.grad.item()) == ((2, 0), 2)


def test_the_forward_mode_survives_tracers():
    def with_duals(x):
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(x, torch.ones(3))
            return torch.autograd.forward_ad.unpack_dual(up.cumprod(dual)).tangent

    x, ones = torch.tensor([2.0, 3.0, 4.0]), torch.ones(3)
    for function in with_duals, lambda x: torch.func.jvp(up.cumprod, (x,), (ones,))[1]:
        assert torch.compile(function, backend="aot_eager", fullgraph=True)(x).tolist() == [1, 5, 26]
    assert torch.func.linearize(up.cumprod, x)[1](ones).tolist() == [1, 5, 26]


def test_pytorch_s_rarer_tensors_are_taken():
    x = torch.tensor([2.0, -3.0], requires_grad=True)
    assert torch.autograd.grad(up.cumsum(x).sgn().sum(), x)[0].tolist() == [0, 0]  # a zero tensor, with no memory
    assert torch.autograd.functional.jacobian(up.reduce, x, vectorize=True).tolist() == [1, 1]
    assert torch.func.functionalize(up.cumsum)(x.detach()).tolist() == [2, -1]


def test_the_last_item_of_an_exclusive_scan_has_no_effect():
    x = torch.tensor([2, 3, torch.inf], requires_grad=True)
    assert torch.autograd.grad(up.scan(x, "prod", exclusive=True).sum(), x)[0].tolist() == [4, 2, 0]
