"""PyTorch's tracers cannot see a kernel. They get the operators of upsweep.torch, or a refusal."""

import numpy as np
import pytest

import upsweep as up

torch = pytest.importorskip("torch")
ops = pytest.importorskip("upsweep.torch")
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

CONSTANT = torch.ones(3)


def exported(function, x):
    class Module(torch.nn.Module):
        def forward(self, x):
            return function(x)

    return torch.export.export(Module(), (x,), strict=False).module()


TRACERS = {
    "real": lambda function, x: make_fx(function)(x),
    "fake": lambda function, x: make_fx(function, tracing_mode="fake")(x),
    "symbolic": lambda function, x: make_fx(function, tracing_mode="symbolic")(x),
    "pre_dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
    "jit": lambda function, x: torch.jit.trace(function, x, check_trace=False),
    "export": exported,
}
CALLS = [
    lambda x: up.cumsum(x),
    lambda x: up.cumsum(CONSTANT, out=x),
    lambda x: up.cumsum(CONSTANT) + x,
    lambda x: up.cumsum([x, x]),
    lambda x: up.scan(np.ones(3), initial=x[0]),
    lambda x: up.sort(x),
    lambda x: up.compact(np.ones(3), x),
    lambda x: up.Scanner().feed(x),
]


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_plain_function_is_refused(tracer):
    up.cumsum(CONSTANT)  # later tensors are offered the shortcut
    for call in CALLS:
        with pytest.raises(TypeError, match=r"upsweep\..*: a tensor is being traced"):
            TRACERS[tracer](call, torch.ones(3))


@pytest.mark.parametrize("tracer", TRACERS)
def test_an_operator_is_recorded(tracer):
    graph = TRACERS[tracer](lambda x: ops.linear_recurrence(2, ops.cumsum(x)), torch.ones(3))
    assert graph(torch.full((3,), 5.0)).tolist() == [5, 20, 55]


def test_fake_tensors_are_refused():
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(3)
        for x in fake, CONSTANT:
            with pytest.raises(TypeError, match="faked"):
                up.cumsum(x)
    with pytest.raises(TypeError, match="FakeTensor"):
        up.cumsum(fake)


def test_a_mode_that_only_watches_is_no_tracer():
    counter = pytest.importorskip("torch.utils.flop_counter").FlopCounterMode(display=False)
    with counter, torch.device("cpu"):
        assert up.cumsum(CONSTANT).tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_compile_runs_a_plain_function_between_its_graphs():
    compiled = torch.compile(lambda x: up.scan(up.cumsum(x + 1), initial=1) * 2, backend="aot_eager")
    assert [compiled(torch.full((3,), item)).tolist() for item in (0.0, 4.0)] == [[4, 8, 14], [12, 32, 62]]
