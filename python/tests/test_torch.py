"""The functions of upsweep.torch."""

import numpy as np
import pytest

import definition
import upsweep as up
from definition import assert_same, noise

torch = pytest.importorskip("torch")
ops = pytest.importorskip("upsweep.torch")


def leaves(device, dtype, *shapes):
    return [
        torch.from_numpy(noise(shape, dtype, seed) / np.array(4, dtype))[...].to(device).requires_grad_()
        if shape
        else torch.tensor(0.75, dtype=getattr(torch, dtype), device=device, requires_grad=True)
        for seed, shape in enumerate(shapes)
    ]


def offsets_on(device):
    return torch.tensor([0, 0, 3, 4, 4, 7], device=device)


# A function of the offsets and of tensors of these shapes.
CASES = {
    "cumsum": (lambda _, x: ops.cumsum(x, 0), (7, 2)),
    "cumsum-reversed": (lambda _, x: ops.cumsum(x, reverse=True), (2, 7)),
    "cumsum-scalar": (lambda _, x: ops.cumsum(x), ()),
    "logcumsumexp": (lambda _, x: ops.logcumsumexp(x, axis=0), (7, 2)),
    "segmented_cumsum": (lambda o, x: ops.segmented_cumsum(x, o), (7,)),
    "segmented_sum": (lambda o, x: ops.segmented_sum(x, o), (7,)),
    "recurrence": (lambda _, a, b: ops.linear_recurrence(a, b), (2, 7), (2, 7)),
    "recurrence-numbers": (lambda _, b: ops.linear_recurrence(0.9, b, initial=2), (7,)),
    "recurrence-shared": (lambda _, a, b, h: ops.linear_recurrence(a, b, dim=1, initial=h), (3,), (2, 7, 3), (2, 3)),
    "recurrence-outer": (lambda _, a, b, h: ops.linear_recurrence(a, b, initial=h, reverse=True), (2, 1), (7,), ()),
    "recurrence-packed": (lambda o, a, b: ops.linear_recurrence(a, b, offsets=o), (7,), (2, 7)),
    "recurrence-all": (
        lambda o, a, b, h: ops.linear_recurrence(a, b, dim=0, initial=h, offsets=o, reverse=True),
        (7, 2),
        (7, 2),
        (2,),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_gradcheck(device, case):
    function, *shapes = CASES[case]
    assert torch.autograd.gradcheck(function, (offsets_on(device), *leaves(device, "float64", *shapes)))


def model(offsets, a, b):
    h = ops.linear_recurrence(a, ops.cumsum(b), initial=0.5, offsets=offsets)
    return ops.segmented_sum(ops.segmented_cumsum(ops.logcumsumexp(h, 0)[1], offsets), offsets)


def step(function, *arguments):
    y = function(*arguments)
    return y.detach(), *torch.autograd.grad(y, arguments[1:], torch.ones_like(y))


def test_compile(device):
    arguments = offsets_on(device), *leaves(device, "float32", (7,), (2, 7))
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(step(compiled, *arguments), step(model, *arguments), rtol=0, atol=0)


def test_both_passes_are_in_the_canonical_order(device):
    a, b = leaves(device, "float32", (3,), (5000, 3))
    host_a, host_b, grad = a.numpy(force=True), b.numpy(force=True), noise((5000, 3), seed=9)
    h = ops.linear_recurrence(a, ops.cumsum(b, 0), dim=0)
    h.backward(torch.from_numpy(grad).to(device))
    states = definition.recurrence(host_a, definition.scan(host_b))
    through = definition.recurrence(host_a, grad[::-1])[::-1]
    assert_same(h.numpy(force=True), states)
    assert_same(b.grad.numpy(force=True), definition.scan(through, reverse=True))
    assert_same(a.grad.numpy(force=True), definition.scan(through * np.pad(states[:-1], [(1, 0), (0, 0)]))[-1])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves(device, dtype):
    exact = torch.linspace(40, 50, 300, device=device).to(dtype).double().requires_grad_()
    x = exact.detach().to(dtype).requires_grad_()
    ops.logcumsumexp(x).sum().backward()
    exact.logcumsumexp(0).sum().backward()
    torch.testing.assert_close(x.grad, exact.grad.to(dtype))
    assert torch.equal(ops.linear_recurrence(0.999, x), up.linear_recurrence(0.999, x.detach()))


def test_masked_items_and_other_sequences_get_no_gradient():
    x = torch.tensor([-torch.inf, -torch.inf, 0, -torch.inf], requires_grad=True)
    ops.logcumsumexp(x).sum().backward()
    assert x.grad.tolist() == [0, 0, 2, 0]
    a = torch.ones(4, requires_grad=True)
    ops.linear_recurrence(a, torch.tensor([1, torch.inf, 2, 3]), offsets=torch.tensor([0, 2, 4])).sum().backward()
    assert a.grad.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("function", [ops.cumsum, ops.logcumsumexp, lambda x: ops.linear_recurrence(x, x)])
def test_empty_lines(function):
    x = torch.ones(2, 0, requires_grad=True)
    function(x).sum().backward()
    assert x.grad.shape == (2, 0)


def test_bad_arguments():
    with pytest.raises(IndexError, match="dim is 1"):
        ops.cumsum(torch.ones(2), 1)
    with pytest.raises(TypeError, match="x is a list"):
        ops.logcumsumexp([1.0])
    with pytest.raises(ValueError, match="from 0 to 3"):
        ops.segmented_sum(torch.ones(2), torch.tensor([0, 3]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("level", [-1e9, 1e6, -1e30])
def test_the_shares_of_large_items_add_up_to_one(device, dtype, level):
    x = torch.tensor([-torch.inf, *[level] * 4], dtype=dtype, device=device, requires_grad=True)
    ops.logcumsumexp(x)[-1].backward()
    assert x.grad.tolist() == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], rel=1e-6)


def test_the_gradients_of_large_items_are_those_of_small_ones(device):
    small = torch.from_numpy(noise(300) * 16).round().div(16).double().to(device).requires_grad_()
    x = (small.detach() + 2**19).float().requires_grad_()
    (small.logcumsumexp(0).sum() + ops.logcumsumexp(x).sum()).backward()
    torch.testing.assert_close(x.grad, small.grad.float(), rtol=1e-5, atol=1e-6)
    assert torch.autograd.gradgradcheck(ops.logcumsumexp, (small[:7].detach() + 255).requires_grad_(), nondet_tol=1e-12)
