"""What Dynamo traces in place of a public function. See _compiling.py."""

from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map

from .._compiling import DEPENDS_ON_DATA, FUNCTIONS


def _number(value: object) -> object:
    """Options go into the operators' text, so the graph is specialised to them."""
    return (
        int(value) if isinstance(value, torch.SymInt) else float(value) if isinstance(value, torch.SymFloat) else value
    )


def _is_in_dual_level() -> bool:
    """A graph enters the forward mode without telling `forward_ad`. The only sign is that levels do not nest."""
    try:
        torch._C._exit_dual_level(torch._C._enter_dual_level())
    except RuntimeError:
        return True
    return False


def as_node(function: Any, /, *arguments: Any, **options: Any) -> Any:
    known = forward_ad._current_level
    forward_ad._current_level = 0 if _is_in_dual_level() else known
    try:
        return function(*tree_map(_number, arguments), **tree_map(_number, options))
    finally:
        forward_ad._current_level = known


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def upsweep_call(name: str, /, *arguments: Any, **options: Any) -> Any:
    return as_node(FUNCTIONS[name], *arguments, **options)


def _between_graphs(reason: str) -> Any:
    def run(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return FUNCTIONS[name](*arguments, **options)

    run.__qualname__ = f"upsweep: {reason}"  # which the error under fullgraph=True shows
    return torch.compiler.disable(run)


with_dynamic_shape = _between_graphs(DEPENDS_ON_DATA)
without_tensors = _between_graphs("its arguments must be tensors and Python's own numbers")


def call(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    given = *arguments, *options.values()
    if not any(isinstance(x, torch.Tensor) for x in given) or any(isinstance(x, np.ndarray) for x in given):
        return without_tensors(name, arguments, options)
    return upsweep_call(name, *arguments, **options)
