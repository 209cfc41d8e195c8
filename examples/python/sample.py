"""Draws indices in proportion to the weights in a text file. A seed gives the same draws on every machine."""

import argparse

import numpy as np

import upsweep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", help="a number on each line")
    parser.add_argument("--skip", type=int, default=0, help="lines of header")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    weights = np.loadtxt(arguments.weights, skiprows=arguments.skip, ndmin=1, encoding="utf-8-sig")
    uniform = np.random.default_rng(arguments.seed).random(arguments.draws)
    # The cdf ends at exactly 1 and is flat at each zero, so no draw passes the end or picks a weight of zero.
    draws = np.searchsorted(upsweep.cdf(weights), uniform, side="right")
    print(f"{weights.size} weights, with the mean {upsweep.reduce(weights) / weights.size:.15g}")
    print(*draws)


if __name__ == "__main__":
    main()
