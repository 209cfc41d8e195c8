"""What Dynamo traces in place of a public function. See _compiling.py."""

import inspect
from typing import Any

import torch
from torch.utils._pytree import tree_map

from .._compiling import DEPENDS_ON_DATA, FUNCTIONS


def _number(value: object) -> object:
    """Options go into the operators' text, so the graph is specialised to them."""
    return (
        int(value) if isinstance(value, torch.SymInt) else float(value) if isinstance(value, torch.SymFloat) else value
    )


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def upsweep_call(name: str, /, *arguments: Any, **options: Any) -> Any:
    return FUNCTIONS[name](*tree_map(_number, arguments), **tree_map(_number, options))


def _between_graphs(reason: str) -> Any:
    def run(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return FUNCTIONS[name](*arguments, **options)

    takes_reason = "reason" in inspect.signature(torch.compiler.disable).parameters  # from PyTorch 2.8
    return torch.compiler.disable(run, **({"reason": f"upsweep: {reason}"} if takes_reason else {}))


_with_dynamic_shape = _between_graphs(DEPENDS_ON_DATA)
_without_tensors = _between_graphs("no argument is a tensor")


def call(name: str, is_static: bool, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not any(isinstance(x, torch.Tensor) for x in (*arguments, *options.values())):
        return _without_tensors(name, arguments, options)
    return upsweep_call(name, *arguments, **options) if is_static else _with_dynamic_shape(name, arguments, options)
