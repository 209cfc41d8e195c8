"""Learns from a text which word follows which, and writes lines of its own with a language model's sampler.

A seed gives the same lines on every machine, and a line does not depend on how many are written beside it.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import upsweep


def logits_after(current: NDArray[np.int64], text: NDArray[np.int64], vocabulary: int) -> NDArray[np.float32]:
    """For each current token, the logarithm of how often each word follows it. Most never do, and get -inf."""
    successors = np.roll(text, -1)
    counts = np.stack([upsweep.bincount(successors[text == token], vocabulary) for token in current])
    with np.errstate(divide="ignore"):
        return np.log(counts).astype(np.float32)  # type: ignore[no-any-return]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--lines", type=int, default=4)
    parser.add_argument("--words", type=int, default=12, help="in each line")
    parser.add_argument("--temperature", type=float, default=1)
    parser.add_argument("--top-k", type=int)
    parser.add_argument("--top-p", type=float)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    if arguments.lines < 1 or arguments.words < 1:
        parser.error("--lines and --words must be at least 1")
    options = {name: getattr(arguments, name) for name in ("temperature", "top_k", "top_p")}
    try:
        upsweep.sample([0.0], 0, **options)
    except ValueError as error:
        parser.error(str(error))

    words, text = np.unique(arguments.text.read_text(encoding="utf-8-sig").split(), return_inverse=True)
    if text.size == 0:
        parser.error(f"{arguments.text} has no words")

    # Each line has its own stream of uniforms, as each request to a server would.
    streams = [np.random.default_rng([arguments.seed, line]) for line in range(arguments.lines)]
    uniforms = np.stack([stream.random(arguments.words) for stream in streams], axis=1)

    # The first words are many draws from one distribution, which is a search in its cdf.
    steps = [upsweep.searchsorted(upsweep.cdf(upsweep.bincount(text)), uniforms[0], side="right")]
    for step in uniforms[1:]:
        steps.append(upsweep.sample(logits_after(steps[-1], text, words.size), step, **options))
    for line in np.transpose(steps):
        print(*words[line])


if __name__ == "__main__":
    main()
