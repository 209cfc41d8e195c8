"""A progress bar, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 40


def _draw(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that is told of each piece of the work. The bar is erased at the end."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        fraction = done / total if total else 1
        _draw(f"[{'#' * int(fraction * _WIDTH):<{_WIDTH}}] {fraction:4.0%}")

    try:
        yield advance
    finally:
        _draw("")
