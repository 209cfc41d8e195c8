"""What Dynamo traces in place of a function that takes an operator. See _compiling.py.

A graph cannot hold a Python function, and Dynamo must see all that one reads, to notice when that changes. So Dynamo
runs the operator here, on *recorders*, which note each call on a *tape*. The tape is plain data, and goes into the
graph as an argument. The back end plays it in place of the operator.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from .._compiling import FUNCTIONS
from .._libraries.torch_compile import as_node, without_tensors
from .array_functions import Extremes
from .trees import built, flattened, leaves_of

_NAMESPACES = {"torch": torch, "linalg": torch.linalg, "special": torch.special, "operator": operator}
_ATTRIBUTES = "dtype", "ndim", "device", "shape", "T", "mT", "mH", "real", "imag"
_OPERATORS = {function: name for name, function in vars(operator).items() if name in operator.__all__}
_RESULT = "the result of step "  # with a number, it stands for that on the tape

Step = tuple[str, str, Any, Any]
"""A namespace, "method" or "attribute"; a name; the arguments; and the options."""


def _mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _mapped(function, x) for key, x in tree.items()}
    if isinstance(tree, (tuple, list)):
        return tuple([_mapped(function, x) for x in tree])
    return function(tree)


def _perform(namespace: str, name: str, arguments: Any, options: Any) -> Any:
    if namespace == "attribute":
        return getattr(arguments[0], name)
    if namespace == "method":
        return getattr(arguments[0], name)(*arguments[1:], **options)
    return getattr(_NAMESPACES[namespace], name)(*arguments, **options)


def _sample(x: Any) -> Any:
    if isinstance(x, (Recorder, Extent)):
        return x.sample
    return x.detach().to("meta") if isinstance(x, torch.Tensor) else x


def _has_list(index: Any) -> bool:
    return any(isinstance(x, list) for x in (index if isinstance(index, tuple) else (index,)))


class Extent:
    """Of a dimension up to the axis. It is left for the back end to find, since it differs from level to level."""

    reference: str
    sample: Any


class Tape:
    def __init__(self, device: torch.device, axis: int) -> None:
        self.device, self.axis, self.count = device, axis, 0
        self.steps: list[Step] = []
        self.is_whole = True  # a function of NumPy's gets past the recorders
        self.has_gradients = torch.is_grad_enabled()

    def reference(self, x: Any) -> Any:
        if isinstance(x, (Recorder, Extent)):
            return x.reference
        if isinstance(x, np.ndarray) or (isinstance(x, torch.Tensor) and x.is_meta):
            self.is_whole = False
        return x

    def recorder(self, sample: Any) -> Any:
        recorder: Any = sample.as_subclass(Recorder) if isinstance(sample, torch.Tensor) else Extent()
        recorder.tape, recorder.reference, recorder.sample = self, _RESULT + str(self.count), sample
        self.count += 1
        return recorder

    def record(self, namespace: str, name: str, arguments: Any, options: Any) -> Any:
        if name in ("getitem", "__getitem__") and _has_list(arguments[1]):
            torch._dynamo.graph_break()  # a sample cannot be indexed so
        self.is_whole = self.is_whole and torch.is_grad_enabled() == self.has_gradients
        self.steps.append((namespace, name, _mapped(self.reference, arguments), _mapped(self.reference, options)))
        sample = _perform(namespace, name, _mapped(_sample, arguments), _mapped(_sample, options))
        whole = self.recorder(sample)
        if not isinstance(sample, tuple):
            return whole
        parts = [
            x if name in ("shape", "size") and i > self.axis else self.record("operator", "getitem", (whole, i), {})
            for i, x in enumerate(sample)
        ]
        return Extremes(*parts) if name in ("min", "max") else tuple(parts)


class Recorder(torch.Tensor):
    """Its `sample` has the right shape and dtype, and no memory. Dynamo knows `@`, `&` and `|` only for tensors."""

    tape: Tape
    reference: str
    sample: Any

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        first = _recorders_in(arguments, options)[0]
        tape, sample = first.tape, first.sample
        for name in _ATTRIBUTES:
            if function == getattr(torch.Tensor, name).__get__:
                if name in ("dtype", "ndim", "device"):
                    return tape.device if name == "device" else getattr(sample, name)
                return tape.record("attribute", name, arguments, {})
        if function in _OPERATORS:
            return tape.record("operator", _OPERATORS[function], arguments, {})
        name = function.__name__.replace("__rdiv__", "__rtruediv__")
        if name.startswith(("linalg_", "special_")):
            namespace, name = name.split("_", 1)
        else:
            namespace = "torch" if getattr(torch, name, None) is function else "method"
        return sample.ndim if name == "dim" else tape.record(namespace, name, arguments, options or {})


def _recorders_in(arguments: Any, options: Any) -> list[Recorder]:
    found: list[Recorder] = []
    _mapped(lambda x: found.append(x) if isinstance(x, Recorder) else None, (arguments, options or {}))
    return found


class Recording(torch.overrides.TorchFunctionMode):
    """By itself, Dynamo would not find the recorders inside a tuple, as in `torch.stack((x, y))`."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if _recorders_in(arguments, options):
            return Recorder.__torch_function__(function, types, arguments, options)
        return function(*arguments, **(options or {}))


def _play(steps: list[Step], results: Any, earlier: list[Any], later: list[Any]) -> Any:
    known = [*earlier, *later]

    def value(x: Any) -> Any:
        return known[int(x.removeprefix(_RESULT))] if isinstance(x, str) and x.startswith(_RESULT) else x

    for namespace, name, arguments, options in steps:
        known.append(_perform(namespace, name, _mapped(value, arguments), _mapped(value, options)))
    return _mapped(value, results)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def upsweep_call_with_tape(name: str, steps: list[Step], results: Any, /, *arguments: Any, **options: Any) -> Any:
    def run(steps: list[Step], *arguments: Any, **options: Any) -> Any:
        return FUNCTIONS[name](partial(_play, steps, results), *arguments, **options)

    return as_node(run, steps, *arguments, **options)


def call(name: str, fn: Any, elems: Any, *arguments: Any, **options: Any) -> Any:
    arrays: list[Any] = []
    nest = flattened(elems, arrays)
    starts = None if options.get("initial") is None else leaves_of(nest, options["initial"])
    axis = options.get("axis", (*arguments, 0, 0)[1 if name == "associative_scan" else 0])
    is_nested_alike = starts is not None or options.get("initial") is None
    if not (arrays and all(isinstance(x, torch.Tensor) for x in arrays) and is_nested_alike):
        return without_tensors(name, (fn, elems, *arguments), options)

    tape = Tape(arrays[0].device, axis % arrays[0].ndim)
    # They need gradients as the arrays do, or Dynamo would take an autograd.Function for its `forward` alone.
    samples = [
        x.to("meta").to(torch.promote_types(x.dtype, torch.float32) if x.is_floating_point() else x.dtype)
        for x in arrays
    ]
    recorders = iter([tape.recorder(x) for x in samples + samples])
    with Recording():
        joined = fn(built(nest, recorders), built(nest, recorders))
    results = leaves_of(nest, joined)
    references = _mapped(tape.reference, results)
    if results is None or not tape.is_whole:
        return without_tensors(name, (fn, elems, *arguments), options)
    found = upsweep_call_with_tape(name, tape.steps, references, arrays, *arguments, **{**options, "initial": starts})
    return built(nest, iter(found))
