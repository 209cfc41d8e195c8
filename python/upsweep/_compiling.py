"""Keeps `torch.compile` out of the public functions' Python, without importing PyTorch.

Its front end, Dynamo, follows a function's `_torchdynamo_inline` in place of the function. Ours make the call one node
of the graph. The back end then runs that node under its tracer, which records the primitives.
"""

import sys
from collections.abc import Callable
from functools import update_wrapper, wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Test: TypeAlias = Callable[[dict[str, Any]], bool]

DEPENDS_ON_DATA = "the size of its result depends on the data"
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _is_dynamo_compiling() -> bool:
    if "torch" not in sys.modules:
        return False
    try:
        return sys.modules["torch"].compiler.is_dynamo_compiling()  # type: ignore[no-any-return]
    except AttributeError:  # it is blocked, or too old for us to take its tensors
        return False


def _register(
    public: Callable[_Arguments, _Result], function: Callable[_Arguments, _Result]
) -> Callable[_Arguments, _Result]:
    """Dynamo looks only at what the compiled function calls, so `public` must call `function`, and not be it."""
    name = function.__name__

    def inlined(*arguments: Any, **options: Any) -> Any:
        from ._libraries import torch_compile

        return torch_compile.call(name, arguments, options)

    public.__code__ = public.__code__.replace(co_name=name)  # Dynamo counts recompilations for each code object
    update_wrapper(public, function)
    vars(function)["_torchdynamo_inline"] = inlined
    FUNCTIONS[name] = function
    return public


def compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    def public(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        return function(*arguments, **options)

    return _register(public, function)


def compiled_if(is_static: _Test) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """The test says from the keyword arguments whether the shapes of the results are known in advance."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        def public(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
            """After a break in the graph, Dynamo compiles this. It must not go on into `function`."""
            if not _is_dynamo_compiling() or is_static(options):
                return function(*arguments, **options)
            from ._libraries import torch_compile

            return torch_compile.with_dynamic_shape(name, arguments, options)  # type: ignore[no-any-return]

        name = function.__name__
        return _register(public, function)

    return decorate


def never_compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    return compiled_if(lambda _: False)(function)


def compiled_with_operator(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function whose first argument is one of the user's."""
    name = function.__name__

    @wraps(function)
    def entry(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        """After a break in the graph, Dynamo compiles this. It must not go on into the tracer."""
        if not _is_dynamo_compiling():
            return function(*arguments, **options)
        from ._libraries import torch_compile

        return torch_compile.without_tensors(name, arguments, options)  # type: ignore[no-any-return]

    def inlined(*arguments: Any, **options: Any) -> Any:
        from ._associative import dynamo

        return dynamo.call(name, *arguments, **options)

    public = compiled(entry)
    vars(entry)["_torchdynamo_inline"] = inlined
    FUNCTIONS[name] = function
    return public
