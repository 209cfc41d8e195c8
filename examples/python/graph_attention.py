"""Trains a graph-attention layer, to the same bits on every run.  usage: graph_attention.py [DEVICE]

The graph has four communities. A node's features hardly show its own, so the layer must ask its neighbours.
"""

import hashlib
import sys

import torch
from torch import Tensor

import upsweep as up

NODES, EDGES, COMMUNITIES, HEADS, WIDTH = 1000, 20000, 4, 2, 8


class Gather(torch.autograd.Function):
    """`x[groups.labels]`. PyTorch's own gradient of that may add with atomics, in another order each time."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, x: Tensor, groups: up.Groups) -> Tensor:
        vars(ctx)["groups"] = groups
        return x[groups.labels]

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None]:
        return up.group_reduce(gradients[0], vars(ctx)["groups"]), None


class GraphAttention(torch.nn.Module):
    """As in Velickovic et al., 2018. The edges are sorted by their targets, so each node's are a segment."""

    def __init__(self, sources: Tensor, targets: Tensor) -> None:
        super().__init__()
        by_target = up.Groups(targets, NODES)
        self.offsets = by_target.offsets
        self.sources = up.Groups(sources[by_target.order], NODES)
        self.project = torch.nn.Linear(WIDTH, HEADS * WIDTH)
        self.score = torch.nn.Linear(WIDTH, 2)
        self.classify = torch.nn.Linear(HEADS * WIDTH, COMMUNITIES)

    def forward(self, features: Tensor) -> Tensor:
        nodes = self.project(features).unflatten(1, (HEADS, WIDTH))
        messages = Gather.apply(nodes, self.sources)  # type: ignore[no-untyped-call]
        of_targets = up.run_length_decode(self.score(nodes)[..., 1], self.offsets.diff(), size=EDGES)
        scores = torch.nn.functional.leaky_relu(self.score(messages)[..., 0] + of_targets)
        attention = up.segmented_softmax(scores, self.offsets)
        received = up.segmented_reduce(attention[..., None] * messages, offsets=self.offsets)
        logits: Tensor = self.classify(received.flatten(1))
        return logits


def main(device: str = "cpu") -> None:
    torch.manual_seed(0)
    community = torch.arange(NODES) % COMMUNITIES
    targets, strangers = torch.randint(NODES, (2, EDGES))
    friends = strangers - community[strangers] + community[targets]
    sources = torch.where(torch.rand(EDGES) < 0.8, friends, strangers)
    truth = torch.nn.functional.one_hot(community, WIDTH).float()
    features, truth = (truth + torch.randn(NODES, WIDTH) * 0.8).to(device), truth[:, :COMMUNITIES].to(device)

    layer = GraphAttention(sources.to(device), targets.to(device)).to(device)
    optimizer = torch.optim.Adam(layer.parameters(), lr=0.03)
    for _ in range(40):
        logits = layer(features)
        loss = -up.reduce(truth * up.log_softmax(logits)) / NODES
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print("accuracy", (logits.argmax(1) == truth.argmax(1)).sum().item() / NODES)
    weights = b"".join(parameter.numpy(force=True).tobytes() for parameter in layer.parameters())
    print("digest", hashlib.sha256(weights).hexdigest()[:16])


if __name__ == "__main__":
    main(*sys.argv[1:])
