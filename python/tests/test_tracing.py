"""The plain functions under PyTorch's compiler, tracers, vmap and CUDA graphs."""

import io
import subprocess
import sys

import numpy as np
import pytest

import upsweep as up
from cases import DYNAMIC, LINE, OFFSETS, STATIC, X, batch_of

torch = pytest.importorskip("torch")
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

CONSTANT = torch.ones(3)


def tensors(device, arrays):
    return [torch.from_numpy(np.array(x)).to(device) for x in arrays]


def assert_equal(found, expected):
    torch.testing.assert_close(tuple(found), tuple(expected), rtol=0, atol=0)


def exported(function, *arguments, **options):
    class Module(torch.nn.Module):
        def forward(self, *arguments):
            return function(*arguments)

    return torch.export.export(Module(), arguments, **options)


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager", **options)


TRACERS = {
    "real": lambda function, *x: make_fx(lambda *x: function(*x))(*x),
    "symbolic": lambda function, *x: make_fx(lambda *x: function(*x), tracing_mode="symbolic")(*x),
    "pre_dispatch": lambda function, *x: make_fx(lambda *x: function(*x), pre_dispatch=True)(*x),
    "jit": lambda function, *x: torch.jit.trace(function, x, check_trace=False),
    "export": lambda function, *x: exported(function, *x, strict=False).module(),
    "compile": lambda function, *_: compiled(function),
}


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("case", STATIC)
def test_a_graph_has_the_bits_of_the_call(device, tracer, case):
    function, *arguments = STATIC[case]
    graph = TRACERS[tracer](function, *tensors(device, arguments))
    others = tensors(device, [batch_of(x)[2] for x in arguments])
    assert_equal(graph(*others), function(*others))


@pytest.mark.parametrize("case", STATIC)
def test_vmap_has_the_bits_of_a_loop(device, case):
    function, *arguments = STATIC[case]
    batches = tensors(device, map(batch_of, arguments))
    for mapped in {*range(len(batches)), None}:  # one of the arguments, or all
        dims = tuple(-1 if mapped in (i, None) else None for i in range(len(batches)))
        members = [function(*(x[k if dim else 0] for x, dim in zip(batches, dims, strict=True))) for k in range(3)]
        given = [x.movedim(0, -1) if dim else x[0] for x, dim in zip(batches, dims, strict=True)]
        assert_equal(torch.vmap(function, dims)(*given), map(torch.stack, zip(*members, strict=True)))


def test_each_row_may_have_its_own_offsets():
    offsets = torch.tensor([[0, 1, 3], [0, 3, 3]])
    totals = torch.vmap(lambda x, o: up.segmented_reduce(x, offsets=o))
    assert totals(torch.arange(6).reshape(2, 3), offsets).tolist() == [[0, 3], [12, 0]]
    with pytest.raises(ValueError, match="offsets"):
        totals(torch.ones(2, 4), offsets)


@pytest.mark.gpu
@pytest.mark.parametrize("case", [case for case in STATIC if case not in ("initial", "no-range")])
def test_a_cuda_graph_replays_on_new_data(case):
    function, *arguments = STATIC[case]
    given, graph = tensors("cuda", arguments), torch.cuda.CUDAGraph()
    function(*given)
    with torch.cuda.graph(graph):
        replayed = function(*given)
    for x, other in zip(given, tensors("cuda", [batch_of(x)[2] for x in arguments]), strict=True):
        x.copy_(other)
    graph.replay()
    assert_equal(replayed, function(*given))


@pytest.mark.parametrize("name", DYNAMIC)
def test_the_others_say_why_they_cannot(name):
    function, (x,) = DYNAMIC[name], tensors("cpu", [LINE])
    for attempt in (
        make_fx(lambda x: function(x)),
        lambda x: exported(function, x, strict=False),
        lambda x: torch.vmap(function)(x[None]),
    ):
        with pytest.raises(TypeError, match=rf"upsweep\.{name}: .*the size of its result depends on the data"):
            attempt(x)
    with pytest.raises(torch._dynamo.exc.Unsupported, match="depends on the data"):
        compiled(function)(x)
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(function, backend="eager")(x), function(x))


def test_what_would_escape_a_tracer_is_refused():
    for call, words in [
        (lambda x: up.Scanner().feed(x), "on the host"),
        (lambda x: up.cumsum([x, x]), "inside a list"),
        (lambda x: up.scan(np.ones(3), initial=x[0]), "another library"),
    ]:
        with pytest.raises(TypeError, match=words):
            make_fx(call)(torch.ones(3))


def test_constants_and_out_are_recorded():
    up.cumsum(CONSTANT)  # later tensors are offered the shortcut
    graph = make_fx(lambda x: up.cumsum(up.cumsum(CONSTANT) * x, out=x))(torch.zeros(3))
    x = torch.full((3,), 2.0)
    assert graph(x).tolist() == x.tolist() == [2, 6, 12]


def test_shapes_may_be_dynamic():
    def model(x, offsets):
        h = up.linear_recurrence(0.5, up.softmax(up.sort(x)), offsets=offsets)
        return up.segmented_reduce(up.reduce(up.cumsum(h, 1), axis=0), offsets=offsets)

    x, offsets = tensors("cpu", [X, OFFSETS])
    rows, steps, cuts = torch.export.dims("rows", "steps", "cuts", min=3)
    saved = io.BytesIO()
    torch.export.save(exported(model, x, offsets, dynamic_shapes=(({0: rows, 1: steps}, {0: cuts}),)), saved)
    for graph in torch.export.load(io.BytesIO(saved.getvalue())).module(), compiled(model, dynamic=True):
        assert_equal([graph(x[:3, :30], offsets[:4])], [model(x[:3, :30], offsets[:4])])


def test_fake_tensors_get_shapes():
    with torch._subclasses.FakeTensorMode():
        found = up.reduce(torch.ones(3, 4, dtype=torch.int8), axis=0)
    assert (found.shape, found.dtype) == ((4,), torch.int64)


def test_a_mode_that_only_watches_is_no_tracer():
    counter = pytest.importorskip("torch.utils.flop_counter").FlopCounterMode(display=False)
    with counter, torch.device("cpu"):
        assert up.unique(CONSTANT).tolist() == [1]


def test_numpy_s_arrays_stay_numpy_s_under_compile():
    assert type(torch.compile(lambda: up.cumsum(LINE), backend="eager")()) is np.ndarray
    assert torch.compile(lambda x: up.cumsum(x, np.int64(0)), backend="eager")(CONSTANT).tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("function", [lambda x: up.compact(x, x > 1), up.flatnonzero], ids=["inside", "whole"])
def test_dynamo_stays_out_of_a_call_that_breaks_the_graph(function):
    torch.compiler.reset()
    graph = torch.compile(function, backend="eager")
    for x in torch.arange(6.0).reshape(2, 3), torch.arange(5):
        assert torch.equal(graph(x), function(x))


def test_the_first_call_may_be_compiled():
    program = """if True:
        import upsweep as up, torch
        print(torch.compile(up.cumsum, fullgraph=True, backend="aot_eager")(torch.ones(3)).tolist())"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1.0, 2.0, 3.0]\n"
