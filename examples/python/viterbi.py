"""The likeliest states of a hidden Markov model, by scans of max-plus matrix products.

A casino switches now and then between a fair die and one that favours six. Which die made each roll?
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

import upsweep as up

Array = NDArray[Any]

START = np.log([0.6, 0.4])
SWITCH = np.log([[0.95, 0.05], [0.1, 0.9]])
ROLL = np.log([[1 / 6] * 6, [0.1] * 5 + [0.5]])


def max_plus(first: Array, then: Array) -> Array:
    """Item (i, j) is the score of the best path from state i to state j."""
    scores: Array = (first[..., :, :, None] + then[..., None, :, :]).max(axis=-2)
    return scores


def likeliest_states(rolls: Array) -> Array:
    steps = SWITCH + ROLL.T[rolls, None, :]
    steps[0] = START + ROLL[:, rolls[0]]
    best = up.associative_scan(max_plus, steps)[:, 0]

    # For each state of a step, the best state of the step before. Following those back is a scan of compositions.
    pointers = np.concatenate([(best[:-1, :, None] + SWITCH).argmax(axis=1), [[best[-1].argmax()] * 2]])
    paths: Array = up.associative_scan(
        lambda onward, back: np.where(onward == 0, back[..., :1], back[..., 1:]), pointers, reverse=True
    )
    return paths[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rolls", nargs="?", default="3152421354216666366662666152431245312", help="digits from 1 to 6")
    rolls = parser.parse_args().rolls
    if not rolls or not set(rolls) <= set("123456"):
        parser.error("rolls must be digits from 1 to 6")
    print(rolls)
    print("".join("FL"[state] for state in likeliest_states(np.array(list(rolls), int) - 1)))


if __name__ == "__main__":
    main()
