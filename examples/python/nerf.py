"""Fits the densities along rays to their depths, through NeRF's transmittance.  usage: nerf.py [DEVICE]"""

import sys

import torch
from torch import Tensor

import upsweep as up


def weights(opacity: Tensor) -> Tensor:
    """How much each sample adds to its ray (Mildenhall et al., 2020): its opacity, times the light that reaches it.

    A fully opaque sample makes a factor zero, where a gradient that divides by the factors would be NaN.
    """
    transmittance: Tensor = up.scan(1 - opacity, "prod", axis=-1, exclusive=True)
    return opacity * transmittance


def main(device: str = "cpu") -> None:
    torch.manual_seed(0)
    distance = torch.linspace(0, 1, 64, device=device)
    surface = 0.2 + 0.6 * torch.rand(256, device=device)
    wall = distance == 1  # behind everything, and fully opaque
    log_density = torch.full((len(surface), len(distance)), -4.0, device=device, requires_grad=True)
    optimizer = torch.optim.Adam([log_density], lr=0.2)
    for _ in range(150):
        shares = weights(torch.where(wall, 1, -torch.expm1(-log_density.exp())))
        loss = up.reduce(shares * (distance - surface[:, None]).abs()) / len(surface)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    depth = up.reduce(shares * distance, axis=-1)
    print(f"the depths are off by at most {(depth - surface).abs().max().item():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
