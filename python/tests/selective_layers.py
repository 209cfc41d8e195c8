"""Random layers for the tests of selective scans, and their definition in float64."""

import numpy as np
import torch

import upsweep as up

NAMES = "x", "dt", "A", "B", "C", "D", "z", "bias", "initial"


def _arrays(shapes, dtype, seed, without):
    rng = np.random.default_rng(seed)
    layer = {
        name: torch.from_numpy(rng.standard_normal(shape, np.float32))
        for name, shape in zip(NAMES, shapes, strict=True)
    }
    layer["A"] = -layer["A"] * layer["A"] - 0.01
    layer["dt"] = layer["dt"] - 2
    narrow = {name: layer[name].to(dtype) for name in ("x", "dt", "B", "C", "z")}
    return {name: None if name in without else x for name, x in (layer | narrow).items()}


def channels(batch, width, length, states, groups=(None, None), dtype=torch.float32, seed=0, without=(), sequences=1):
    """Of Mamba-1. B and C each have so many groups, or None for no such dimension, or 0 to be constant."""
    items = batch, width, length
    rows = [(width, states) if g == 0 else (batch, *([g] if g else []), states, length) for g in groups]
    shapes = items, items, (width, states), *rows, (width,), items, (width,), (batch * sequences, width, states)
    return _arrays(shapes, dtype, seed, without)


def heads(batch, count, width, length, states, groups=1, dtype=torch.float32, seed=0, without=(), sequences=1):
    items, rows = (batch, length, count, width), (batch, length, groups, states)
    skips = (count, width) if seed % 2 else (count,)
    shapes = items, items[:3], (count,), rows, rows, skips, items, (count,), (batch * sequences, count, width, states)
    return _arrays(shapes, dtype, seed, without)


def has_heads(layer):
    return layer["x"].ndim == 4


def each(layer, function):
    return {name: x if x is None else function(x) for name, x in layer.items()}


def scan(layer, softplus=True, offsets=None):
    function = up.multihead_selective_scan if has_heads(layer) else up.selective_scan
    return function(*(layer[name] for name in NAMES[:-1]), softplus, True, initial=layer["initial"], offsets=offsets)


def steps(layer, part):
    """The layer for a slice of time, or with an index for one step."""
    timed = [name for name in ("x", "dt", "B", "C", "z") if layer[name] is not None and layer[name].ndim > 2]
    return layer | {name: layer[name][:, part] if has_heads(layer) else layer[name][..., part] for name in timed}


def as_channels(layer):
    """A layer of Mamba-2 as one of Mamba-1."""
    (_, _, count, width), states = layer["x"].shape, layer["B"].shape[-1]
    forms = {
        "x": lambda x: x.flatten(2).mT,
        "dt": lambda x: x.repeat_interleave(width, 2).mT,
        "A": lambda x: x.repeat_interleave(width)[:, None].expand(-1, states),
        "B": lambda x: x.permute(0, 2, 3, 1),
        "D": lambda x: x.reshape(count, -1).expand(count, width).flatten(),
        "initial": lambda x: x.flatten(1, 2),
    }
    forms |= {"C": forms["B"], "z": forms["x"], "bias": forms["D"]}
    return {name: x if x is None else forms[name](x) for name, x in layer.items()}


def by_definition(layer, softplus=True):
    if has_heads(layer):
        y, last = by_definition(as_channels(layer), softplus)
        return y.mT.unflatten(2, layer["x"].shape[2:]), last.unflatten(1, layer["x"].shape[2:])
    x, dt, a, b, c, d, z, bias, h = each(layer, torch.Tensor.double).values()
    dt = dt if bias is None else dt + bias[:, None]
    dt = torch.logaddexp(dt, torch.zeros(())) if softplus else dt

    def at_each_step(rows):
        if rows.ndim == 2:
            return [rows] * x.shape[2]
        rows = rows[:, None] if rows.ndim == 3 else rows
        return rows.repeat_interleave(x.shape[1] // rows.shape[1], 1).unbind(3)

    h, sums = x.new_zeros(len(x), *a.shape) if h is None else h, []
    for step, item, write, read in zip(dt.unbind(2), x.unbind(2), at_each_step(b), at_each_step(c), strict=True):
        h = torch.exp(step[..., None] * a) * h + (step * item)[..., None] * write
        sums.append((h * read).sum(-1))
    y = torch.stack(sums, 2) + (0 if d is None else d[:, None] * x)
    return y if z is None else y * torch.nn.functional.silu(z), h


def weights_like(results):
    """Exact in every dtype."""
    rng = np.random.default_rng(7)
    return [torch.from_numpy(rng.integers(-64, 64, x.shape) / 32).to(x) for x in results]


def with_gradients(function, layer, **options):
    """The two results, and then the gradient of each input."""
    leaves = each(layer, lambda x: x.detach().requires_grad_())
    results = function(leaves, **options)
    given = {name: x for name, x in leaves.items() if x is not None}
    gradients = torch.autograd.grad(results, list(given.values()), weights_like(results))
    found = dict(zip(("y", "last", *given), (*results, *gradients), strict=True))
    return each(found, lambda x: x.detach().cpu())
