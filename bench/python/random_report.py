"""Draws the cases of each function, has a device measure them, and prints the tables."""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from random_cases import Case, Size, draw_case, draw_vector
from random_functions import FUNCTIONS, Function
from timing import print_head, print_row


class Result(NamedTuple):
    case: Case
    microseconds: float
    floors: float
    lag: float | None  # our time over the peer's, if there is one


def _print_summary(name: str, results: Sequence[Result]) -> None:
    floors = sorted(result.floors for result in results if result.case.layout == "dense") or [math.nan]
    cells = [f"{statistics.median(result.microseconds for result in results):.2f}"]
    cells += [f"{floors[math.ceil(share * len(floors)) - 1]:.2f}" for share in (0.5, 0.9, 1)]
    if lags := [result.lag for result in results if result.lag is not None]:
        cells += [str(sum(lag > bound for lag in lags)) for bound in (1, 1.1)]
        cells += [f"{statistics.median(lags):.2f}", f"{max(lags):.2f}"]
    else:
        cells += [""] * 4
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _print_worst(title: str, peer: str, rows: list[tuple[str, Result]]) -> None:
    if rows:
        print_head(title, "microseconds", "floors", f"time vs {peer}")
    for name, result in rows:
        print_row(f"{name}, {result.case}", result.microseconds, result.floors, result.lag)


def report(
    measure: Callable[[Function, Case], Result],
    peer: str,
    seed: int,
    names: Sequence[str],
    size: Size,
    count: int,
    shown: int,
) -> None:
    title = f"{count} random cases each of {size}, seed {seed}: the floors of the dense ones, and all against {peer}"
    against = "slower", "by over 10%", f"median time vs {peer}", f"worst time vs {peer}"
    print_head(title, "median microseconds", "median", "90th", "worst", *against)
    slowest, behind = [], []
    for name in names:
        draw, function = random.Random(f"{seed} {name}"), FUNCTIONS[name]
        draw_one = draw_vector if function.takes_a_vector else draw_case
        results = [measure(function, draw_one(draw, function.dtypes, size)) for _ in range(count)]
        _print_summary(name, results)
        dense = (result for result in results if result.case.layout == "dense")
        raced = (result for result in results if result.lag is not None)
        slowest += [(name, result) for result in sorted(dense, key=lambda result: -result.floors)[:shown]]
        behind += [(name, result) for result in sorted(raced, key=lambda result: -(result.lag or 0))[:shown]]
    _print_worst("The worst dense cases in floors", peer, slowest)
    _print_worst(f"The worst cases against {peer}", peer, behind)
