"""Trains one selective state-space layer to recall the last marked token.  usage: mamba.py [DEVICE]

The marks are far apart and come at random, so the layer must choose at each step what to keep.
"""

import sys

import torch
from torch import Tensor, nn

from upsweep import linear_recurrence

SYMBOLS = 8  # a token below this is noise; one above is the same symbol, marked


class SelectiveLayer(nn.Module):
    """As in Mamba (Gu and Dao, 2023), each token sets its own step size, and how the state is written and read."""

    def __init__(self, channels: int, states: int) -> None:
        super().__init__()
        self.step = nn.Linear(channels, channels)
        self.write = nn.Linear(channels, states)
        self.read = nn.Linear(channels, states)
        self.log_rate = nn.Parameter(torch.linspace(-2, 0, states).repeat(channels, 1))

    def forward(self, x: Tensor) -> Tensor:
        """From (batch, time, channels) to the same, through states of (batch, time, channels, states)."""
        step = nn.functional.softplus(self.step(x))[..., None]
        decay = torch.exp(-step * self.log_rate.exp())
        drive = step * x[..., None] * self.write(x)[..., None, :]
        state = linear_recurrence(decay, drive, axis=1)
        y: Tensor = (state * self.read(x)[..., None, :]).sum(-1)
        return y


def make_batch(size: int, length: int) -> tuple[Tensor, Tensor]:
    """The tokens, and at each the last symbol that was marked."""
    symbols = torch.randint(SYMBOLS, (size, length))
    marked = torch.rand(size, length) < 1 / 16
    marked[:, 0] = True
    last_mark = (marked * torch.arange(length)).cummax(1).values
    return symbols + SYMBOLS * marked, symbols.gather(1, last_mark)


def main(device: str = "cpu") -> None:
    torch.manual_seed(0)
    torch.set_default_device(device)
    model = nn.Sequential(nn.Embedding(2 * SYMBOLS, 16), SelectiveLayer(16, 4), nn.Linear(16, SYMBOLS))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for step in range(1, 201):
        tokens, answers = make_batch(16, 128)
        logits = model(tokens)
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), answers.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            accuracy = (logits.argmax(-1) == answers).float().mean()
            print(f"step {step}: loss {loss.item():.4f}, accuracy {accuracy.item():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
