"""Adds to MkDocs the pages that are not in docs/: the README, the reference, the figures and the examples.

The manual links to files of the repository, so that it works on a git host too. Here each such file becomes a page: a
header its reference, the package's __init__.py the reference of its docstrings, and any other file a listing.
"""

import re
import sys
from itertools import groupby
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
sys.path[:0] = str(ROOT / "bench"), str(ROOT / "docs/site")
import headers  # noqa: E402

import figures  # noqa: E402

INCLUDE = ROOT / "include/upsweep"
LINK_TO_A_FILE = re.compile(r"\]\(\.\./([^)#]+)")
FORTRAN = "include/upsweep/fortran/upsweep_procedures.inc"

LEGEND = """# C++ and C reference

In a call such as `f([policy,] in, out [, op])`, what is in brackets may be left out. The headers' comments use these
words: [policy](../cpp.md#policies), [init and range form](../cpp.md#functions),
[built-in, accumulator and halves](../cpp.md#operators), [line](../shapes.md),
[error in the data and status word](../shapes.md#errors-in-the-data), and
[canonical order](../reproducibility.md#the-canonical-order).
"""

# Internal headers that declare some of a public one's names.
DECLARED_IN = {
    "collectives.cuh": ["detail/collective/scopes.cuh", "detail/collective/calls.cuh"],
    "mpi.hpp": ["detail/abi/shards.hpp"],
    "reduce.hpp": ["detail/front/accumulator.hpp"],
}


def _header_page(path: Path) -> str:
    name = path.relative_to(INCLUDE).as_posix()
    sources = [(INCLUDE / each).read_text() for each in (name, *DECLARED_IN.get(name, []))]
    is_in_main_header = f'"upsweep/{name}"' in (INCLUDE / "upsweep.hpp").read_text()
    page = headers.page(name, "upsweep.hpp" if is_in_main_header else name, sources)
    to_top = "../" * (name.count("/") + 2)
    return re.sub(r"\bdocs/(\w+\.md)", rf"[docs/\1]({to_top}\1)", page)


def _public_headers() -> dict[str, str]:
    """The page of each that declares something, by its path from the root."""
    paths = sorted([*INCLUDE.glob("*.*"), *INCLUDE.glob("textbook/*")], key=lambda path: (len(path.parts), path))
    pages = {path.relative_to(ROOT).as_posix(): _header_page(path) for path in paths}
    return {path: page for path, page in pages.items() if "\n## " in page}


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w ]", "", heading).replace(" ", "-").lower()


def _index_of_headers() -> str:
    lines = [LEGEND, "| Header | Declares |", "|---|---|"]
    for path, page in _public_headers().items():
        url = f"{path.removeprefix('include/')}.md"
        headings = dict.fromkeys(re.findall(r"^## (.*)", page, re.MULTILINE))
        names = ", ".join(f"[{heading}]({url}#{_anchor(heading)})" for heading in headings)
        lines.append(f"| [{path.removeprefix('include/upsweep/')}]({url}) | {names} |")
    return "\n".join(lines)


def _figures_page() -> str:
    unsearched = "---\nsearch: { exclude: true }\n---"  # its cells name every function
    lines = [unsearched, "# All figures", "", "This is `bench/figures.csv`, by the sections of the benchmark."]
    by_section = sorted(figures.load(), key=lambda figure: figure.section)
    for section, of_section in groupby(by_section, lambda figure: figure.section):
        lines += ["", f"## `{section}`"]
        for (machine, title), cells in groupby(of_section, lambda figure: (figure.machine, figure.table)):
            values = {(figure.row, figure.column): figure.value for figure in cells}
            rows, columns = (list(dict.fromkeys(names)) for names in zip(*values, strict=True))
            lines += [
                "",
                f"**{machine}.** {title}",
                "",
                f"| | {' | '.join(columns)} |",
                "|---|" + "--:|" * len(columns),
            ]
            lines += [f"| {row} | {' | '.join(values.get((row, each), '') for each in columns)} |" for row in rows]
    return "\n".join(lines)


def _page_of(name: str) -> str:
    path = ROOT / name
    if path == INCLUDE:
        return _index_of_headers()
    if path == figures.FILE:
        return _figures_page()
    if path.is_relative_to(INCLUDE) and path.parent.name != "fortran":
        return _header_page(path)
    if path.is_relative_to(ROOT / "python/upsweep"):
        module = ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(".__init__")
        return f"# {module}\n\n::: {module}\n"
    language = {".cu": "cuda", ".f90": "fortran", ".inc": "fortran"}.get(path.suffix.lower(), path.suffix[1:])
    return f"---\nhide: [toc]\n---\n# {name}\n\n````{language}\n{path.read_text()}````\n"


def _readme() -> str:
    """With its links as they would be from docs/."""
    return re.sub(r"\]\((?!#|http)", "](../", (ROOT / "README.md").read_text()).replace("](../docs/", "](")


def _modules() -> list[str]:
    """The public ones, by their paths from the root."""
    package = ROOT / "python/upsweep"
    paths = package / "__init__.py", *sorted([*package.glob("[a-z]*.py"), *package.glob("[a-z]*/__init__.py")])
    return [path.relative_to(ROOT).as_posix() for path in paths]


def on_config(config: MkDocsConfig) -> None:
    assert config.nav is not None
    reference = next(section["Reference"] for section in config.nav if "Reference" in section)
    reference += [
        {"Python": [f"{path}.md" for path in _modules()]},
        {"C++ and C": [{"All headers": "include/upsweep.md"}, *(f"{path}.md" for path in _public_headers())]},
        {"Fortran": [{"Procedures": f"{FORTRAN}.md"}]},
    ]


def on_files(files: Files, config: MkDocsConfig) -> None:
    files.append(File.generated(config, "index.md", content=_readme()))
    linked = {name for file in files.documentation_pages() for name in LINK_TO_A_FILE.findall(file.content_string)}
    for name in sorted(linked - {"README.md"} | {"include/upsweep", FORTRAN, *_public_headers(), *_modules()}):
        if (ROOT / name).exists():  # or else MkDocs reports the link
            files.append(File.generated(config, f"{name}.md", content=_page_of(name)))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if "/" in page.file.src_uri:
        return markdown
    markdown = markdown.replace("```python\n>>> ", "```pycon\n>>> ")  # which tells prompts and output from code
    return LINK_TO_A_FILE.sub(r"](\1.md", markdown).replace("](README.md.md", "](index.md")
