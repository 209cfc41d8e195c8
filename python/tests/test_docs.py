"""The examples in the docstrings and in the manual."""

import doctest
from pathlib import Path

import numpy as np
import pytest

import upsweep

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python/upsweep"
MODULES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in PACKAGE.rglob("*.py")
    if ">>>" in path.read_text()
)


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    outcome = doctest.testmod(pytest.importorskip(name), extraglobs={"np": np})
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


def test_the_manual():
    pytest.importorskip("torch")
    outcome = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


@pytest.mark.parametrize("name", upsweep.__all__)
def test_each_public_name_is_in_the_manual(name):
    assert f"`{name}" in (ROOT / "docs/python.md").read_text()
