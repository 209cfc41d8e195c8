"""The variance of every prefix of a series, by merging moments (Chan, Golub and LeVeque, 1979).

The usual shortcut, the mean of the squares less the square of the mean, cancels where the mean is large.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import upsweep as up

Array = NDArray[Any]


class Moments(NamedTuple):
    size: Array
    mean: Array
    squares: Array  # of the distances from the mean, summed


def merge(a: Moments, b: Moments) -> Moments:
    size, gap = a.size + b.size, b.mean - a.mean
    share = b.size / size
    return Moments(size, a.mean + gap * share, a.squares + b.squares + gap * gap * a.size * share)


def running_variance(x: Array) -> Array:
    prefixes: Moments = up.associative_scan(merge, Moments(np.ones_like(x), x, np.zeros_like(x)))
    return np.divide(prefixes.squares, prefixes.size)


def main() -> None:
    x = np.random.default_rng(0).normal(10_000, 2, 1_000_000).astype(np.float32)
    print(f"in float64 {x.var(dtype=np.float64):.3f}")
    print(f"by moments {running_variance(x)[-1]:.3f}")
    print(f"by squares {np.mean(x * x) - np.mean(x) ** 2:.3f}")


if __name__ == "__main__":
    main()
