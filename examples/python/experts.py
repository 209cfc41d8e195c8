"""Routes each token to its two best experts, and sums what they return.  usage: experts.py"""

import itertools

import numpy as np

import upsweep as up

TOKENS, WIDTH, EXPERTS, CHOICES = 512, 16, 8, 2


def mixture(tokens: np.ndarray, logits: np.ndarray, experts: np.ndarray) -> np.ndarray:
    choices = up.argsort(logits, descending=True)[:, :CHOICES]
    gates = up.softmax(np.take_along_axis(logits, choices, 1))

    # One sort gives each expert its tokens, side by side and in their order.
    routes = up.Groups(choices.ravel(), EXPERTS)
    senders = routes.order // CHOICES
    batches = [tokens[senders[first:end]] for first, end in itertools.pairwise(routes.offsets)]
    print("tokens for each expert:", *map(len, batches))

    answers = np.concatenate([batch @ expert for batch, expert in zip(batches, experts, strict=True)])
    mixed: np.ndarray = up.group_reduce(answers * gates.ravel()[routes.order, None], senders, size=len(tokens))
    return mixed


def main() -> None:
    random = np.random.default_rng(0)
    tokens, logits = random.standard_normal((TOKENS, WIDTH)), random.standard_normal((TOKENS, EXPERTS))
    experts = random.standard_normal((EXPERTS, WIDTH, WIDTH))
    gates = up.softmax(np.where(logits >= np.sort(logits)[:, [-CHOICES]], logits, -np.inf))
    dense = np.einsum("te,ti,eio->to", gates, tokens, experts)
    print(f"asking every expert differs by {abs(mixture(tokens, logits, experts) - dense).max():.0e}")


if __name__ == "__main__":
    main()
