"""The examples in the docstrings and in the manual, and its charts. tests/docs compiles its C++."""

import doctest
import re
import runpy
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
PYTHON_BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in path.read_text()]


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    outcome = doctest.testmod(pytest.importorskip(name), extraglobs={"np": np})
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(page):
    """The blocks of a page are one session."""
    text, names = page.read_text(), {}
    for block in PYTHON_BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(1))
        assert block[1].startswith(">>> "), f"{page}:{line + 1}: a block without prompts would not be run"
        for library in re.findall(r"import (torch|jax)", block[1]):
            pytest.importorskip(library)
        session = doctest.DocTestParser().get_doctest(block[1], names, page.name, str(page), line)
        assert doctest.DocTestRunner(verbose=False).run(session, clear_globs=False).failed == 0
        names = session.globs


def test_the_charts_show_the_present_figures():
    for path, drawing in runpy.run_path(str(ROOT / "docs/chart.py"))["charts"]().items():
        assert path.read_text() == drawing, "run docs/chart.py"


@pytest.mark.parametrize("name", upsweep.__all__)
def test_each_public_name_is_in_the_manual(name):
    assert re.search(rf"`{name}[`(]", (ROOT / "docs/python.md").read_text())
