"""Nests of tuples, lists and dicts, whose leaves are arrays. JAX's other pytrees count too."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

Tree: TypeAlias = Any


class Nest(NamedTuple):
    """A tree without its leaves. A part that is None is a leaf."""

    parts: Sequence[Nest | None]
    join: Callable[[list[Tree]], Tree]
    split: Callable[[Tree], Sequence[Tree] | None]  # None for a node of another kind


def _node(tree: Tree) -> tuple[Callable[[list[Tree]], Tree], Callable[[Tree], Sequence[Tree] | None]] | None:
    kind = type(tree)
    if isinstance(tree, tuple | list):
        if kind is list and tree and isinstance(tree[0], int | float | complex):
            return None  # an array that is written out
        return getattr(kind, "_make", kind), lambda x: x if isinstance(x, tuple | list) else None
    if isinstance(tree, dict):
        keys = tree.keys()
        return (
            lambda parts: dict(zip(keys, parts, strict=True)),
            lambda x: [x[key] for key in keys] if isinstance(x, dict) and x.keys() == keys else None,
        )
    if tree is None:
        return lambda _: None, lambda x: () if x is None else None
    if hasattr(tree, "__array__") or "jax" not in sys.modules:
        return None
    pytrees = sys.modules["jax"].tree_util
    if pytrees.treedef_is_leaf(own := pytrees.tree_structure(tree)):
        return None
    return own.unflatten, lambda x: own.flatten_up_to(x) if type(x) is kind else None


def flattened(tree: Tree, leaves: list[Any]) -> Nest | None:
    """Appends its leaves to the list."""
    if (node := _node(tree)) is None:
        leaves.append(tree)
        return None
    join, split = node
    return Nest([flattened(part, leaves) for part in split(tree) or ()], join, split)


def built(nest: Nest | None, leaves: Iterator[Any]) -> Tree:
    if nest is None:
        return next(leaves)
    return nest.join([next(leaves) if part is None else built(part, leaves) for part in nest.parts])


def leaves_of(nest: Nest | None, tree: Tree) -> list[Any] | None:
    """None if the tree is nested in another way."""
    if nest is None:
        return [tree]
    if (parts := nest.split(tree)) is None or len(parts) != len(nest.parts):
        return None
    leaves = []
    for own, part in zip(nest.parts, parts, strict=True):
        if (found := leaves_of(own, part)) is None:
            return None
        leaves += found
    return leaves
