"""Turns a public header into a page of the reference: its comments, and its declarations without their bodies.

Most public functions are objects, whose signatures are those of the `call`s in a struct of `detail`. Doxygen and its
kin show such a function as a constant of an opaque type. So this reads the headers itself, and relies on the layout
that clang-format gives them: a declaration starts in the first column, and blank lines part it from the next.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_NOT_CODE = re.compile(r'//.*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|^#(?:.*\\\n)*.*', re.MULTILINE)
_NOISE = (
    r"^#(?!define UPSWEEP_\w+\().*\n",  # the macros that take arguments stay
    r'^extern "C" \{\n|^\}\n',
    r"^// (clang-format|NOLINT).*\n| *// (NOLINT|IWYU).*",
    # These overloads only repeat another, to warn of an operator.
    r"^ *template <.*\bnot_associative Op\b.*>\n[^;]*;\n",
    r"\[\[\w+\]\] |UPSWEEP_(API|INLINE|NOT_ASSOCIATIVE) ",
    r"^struct \w+;\n|(?<=\{\n)(?:  +(?:using|typename) .*\n)+\n(?= public:)",
    r"\n+ (private|protected):\n(?: .*\n|\n)*?(?= public:|\};)",
)


class Entry(NamedTuple):
    """Declarations that share a comment. One without code is a remark between them."""

    namespace: str
    comment: str
    code: str

    @property
    def is_public(self) -> bool:
        return "detail" not in self.namespace and not any("detail" in name for name in self.names)

    @property
    def names(self) -> list[str]:
        if macros := re.findall(r"^#define (\w+)", self.code, re.MULTILINE):
            return macros
        outline, count = _masked(self.code).replace("->", "  "), 1
        while count:  # empties the brackets, from the inside out
            outline, count = re.subn(r"\([^()]*\)|\{[^{}]*\}|<[^<>(){}]*>", lambda m: "@" * (m[0][0] == "("), outline)
        patterns = r"(?:struct|class|enum class|using) (\w+)", r"\b(?!requires)(\w+)@", r"(?!enum)\b(\w+)\s*(?:=.*)?$"
        found = (next(filter(None, (re.search(p, each) for p in patterns)), None) for each in outline.split(";"))
        return list(dict.fromkeys(match[1] for match in found if match)) or re.findall(r"\{ (\w+) =", self.code)


def _masked(code: str) -> str:
    """Comments, strings and directives become spaces, so that their brackets do not count."""
    return _NOT_CODE.sub(lambda match: " " * len(match[0]), code)


def _without_bodies(code: str) -> str:
    masked, kept = _masked(code), []
    copied = statement = depth = 0
    in_body = False
    for bracket in re.finditer(r"[(){};]", masked):
        if bracket[0] == "{" and depth == 0:
            head = masked[statement : bracket.start()]
            in_body = "(" in head and not re.search(r"(struct|class) \w+ : ", head)
            if in_body:
                initializers = re.search(r"\s+: [\w:]+\(", head)
                kept += [code[copied : statement + (initializers.start() if initializers else len(head))].rstrip(), ";"]
        if bracket[0] in "()" or (in_body and bracket[0] != ";"):
            depth += 1 if bracket[0] in "({" else -1
        if depth == 0 and bracket[0] in "{};":
            statement = bracket.end()
            copied, in_body = statement if in_body else copied, False
    return "".join(kept) + code[copied:]


def entries(header: str) -> Iterator[Entry]:
    """The first is the header's opening comment."""
    header = _without_bodies(header)
    for noise in _NOISE:
        header = re.sub(noise, "\n" if "private" in noise else "", header, flags=re.MULTILINE)
    header = re.sub(r"^(namespace .*\{|\}  // namespace.*)$", r"\n\1\n", header, flags=re.MULTILINE)
    namespaces: list[str] = []
    for paragraph in re.split(r"\n\n+(?=\S)", header.strip()):
        if paragraph.startswith("namespace "):
            namespaces.append(paragraph.split()[1])
        elif paragraph.startswith("}  // namespace"):
            namespaces.pop()
        else:
            comment, code = re.findall(r"(?s)^((?://[^\n]*\n)*)(.*)", paragraph + "\n")[0]
            yield Entry("::".join(namespaces), re.sub(r"(?m)^///? ?", "", comment).strip(), code.strip())


def _fenced(code: str) -> str:
    return f"```cpp\n{code.strip()}\n```"


def _prose(comment: str) -> str:
    """A comment is Markdown, but for its bare * and <. An indented paragraph is code."""
    return "\n\n".join(
        _fenced(textwrap.dedent(paragraph))
        if paragraph.startswith("    ")
        else re.sub(r"`[^`]*`|\*\w[\w -]*\w\*|[*<]", lambda m: {"*": r"\*", "<": "&lt;"}.get(m[0], m[0]), paragraph)
        for paragraph in comment.split("\n\n")
    )


def _folded(title: str, code: str) -> str:
    return f'??? note "{title}"\n\n' + textwrap.indent(_fenced(code), "    ")


def _signatures(name: str, overloads: str) -> list[str]:
    """The `call`s of a struct of overloads, as the functions that they stand for."""
    members = textwrap.dedent(overloads[overloads.index("{\n") + 2 : overloads.rindex("}")]).split("\n\n")
    calls = (member for member in members if re.search(r"\bcall\([^,]*backend", member))
    renamed = (re.sub(r"static ([^;]*?)call\([^,]*,\s*", rf"\1{name}([policy,] ", call) for call in calls)
    return [re.sub(r",\n {12,}", ",\n    ", call).strip() for call in renamed]


def _types(name: str, overloads: str, internals: dict[str, str]) -> list[str]:
    """The signatures of the function `name`, a `function_object<overloads>`."""
    struct = re.findall(r"\w+_overloads", overloads)[0]
    own = [] if overloads.startswith("counting<") else _signatures(name, internals[struct])
    if "emit::" in overloads:  # a scan and a reduction share the struct
        own = [
            each.replace("What == emit::total && ", "") for each in own if "total" in overloads or "What" not in each
        ]
    if twin := re.search(r"counting<(?:detail::)?(\w+)", overloads + internals[struct]):  # it returns the twin's count
        into = (each.replace("void ", "std::size_t ") for each in _signatures(name, internals[twin[1]]))
        own[:0] = (re.sub(r",\s*std::uint64_t\* count", "", each) for each in into)
    return own


def _entry(entry: Entry, internals: dict[str, str]) -> list[str]:
    inner = entry.namespace.removeprefix("upsweep").removeprefix("::")
    parts = ["## " + ", ".join(f"`{inner}{inner and '::'}{name}`" for name in entry.names)]
    if objects := re.findall(r"function_object<\s*detail::([^;]*?)(\w+);", entry.code):
        paragraphs = entry.comment.split("\n\n")
        parts.append(_prose("\n\n".join(sorted(paragraphs, key=lambda each: not each.startswith("    ")))))
        types = "\n\n".join(each for overloads, name in objects for each in _types(name, overloads, internals))
        parts.append(_folded("Types", types.replace("[policy,] ", "") if ", false" in objects[0][0] else types))
    else:
        parts += [_fenced(entry.code), _prose(entry.comment)]
        if base := re.search(r": public detail::(\w+)", entry.code):
            parts.append(_folded("Inherited members", internals[base[1]]))
    return parts


def page(name: str, included_by: str, sources: Sequence[str]) -> str:
    """Users include `included_by`. `sources` are the header's text, and that of any internal ones that it exports."""
    (opening, *found), *others = (list(entries(source)) for source in sources)
    found += [entry for other in others for entry in other[1:]]
    internals = {each: entry.code for entry in found if not entry.is_public for each in entry.names}
    parts = [f"# {name}", _fenced(f"#include <upsweep/{included_by}>"), _prose(opening.comment)]
    previous: list[str] = []
    for entry in filter(lambda entry: entry.is_public, found):
        if not entry.code:
            parts.append(re.sub(r"^---- (.*)", r"---\n\n**\1**", _prose(entry.comment)))
        elif entry.names == previous:  # an overload
            parts += _entry(entry, internals)[1:]
        elif entry.names:
            parts += _entry(entry, internals)
        previous = entry.names
    return "\n\n".join(filter(None, parts)) + "\n"
