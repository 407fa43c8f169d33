"""Copies the docstrings of the extension into its stubs, and writes the Python reference from the stubs.

Run `python -P python/make_reference.py` after installing the package. A test fails if either file is out of date.
"""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import tamis
from tamis import _tamis

PACKAGE = Path(__file__).parent / "tamis"
STUBS = PACKAGE / "_tamis.pyi"
REFERENCE = Path(__file__).parents[1] / "docs" / "python-reference.md"
LINE_CHARS = 120

# The classes that only the stubs have, each with a class that has their members at run time.
SHARED = {"_Rows": "Scan", "_HeldRows": "Table"}
SHARED_TITLES = {"_Rows": "Scan, Table and Frame", "_HeldRows": "Table and Frame"}

INTRODUCTION = """\
# Python reference

This page lists all that `import tamis` gives. The [guide](python.md) shows how to use it. The page is generated from
the type stubs by `python/make_reference.py`.
"""


def reflow(docstring: str, indent: str = "") -> str:
    """Fills each paragraph, and each item of a list, to the width of a line."""
    paragraphs = []
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        is_list = paragraph.startswith("- ")
        items = ["- " + item for item in paragraph[2:].split("\n- ")] if is_list else [paragraph]
        lines = [
            textwrap.fill(
                " ".join(item.split()),
                LINE_CHARS - len('""""""'),
                initial_indent=indent,
                subsequent_indent=indent + ("  " if is_list else ""),
                break_long_words=False,
                break_on_hyphens=False,
            )
            for item in items
        ]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def docstring_lines(docstring: str, indent: str) -> list[str]:
    text = reflow(docstring, indent).lstrip().replace("\\", "\\\\")
    end = f'\n{indent}"""' if "\n" in text else '"""'
    return f'{indent}"""{text}{end}'.splitlines()


def is_public(node: ast.FunctionDef) -> bool:
    return not node.name.startswith("_")


def documented_stubs() -> str:
    """The stubs, with the docstring that each class, function and public member has at run time."""
    source = STUBS.read_text()
    owners: list[tuple[ast.ClassDef | ast.FunctionDef, object]] = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            owners.append((node, getattr(_tamis, node.name)))
        elif isinstance(node, ast.ClassDef) and (node.name in SHARED or not node.name.startswith("_")):
            runtime = getattr(_tamis, SHARED.get(node.name, node.name))
            if node.name not in SHARED:
                owners.append((node, runtime))
            members = [member for member in node.body if isinstance(member, ast.FunctionDef) and is_public(member)]
            owners += [(member, getattr(runtime, member.name)) for member in members]
    lines = source.splitlines()
    # From the end, so that the numbers of the earlier lines stay valid.
    for node, runtime in sorted(owners, key=lambda owner: -owner[0].lineno):
        assert runtime.__doc__, f"{node.name} has no docstring"
        new = docstring_lines(runtime.__doc__, " " * (node.col_offset + 4))
        first = node.body[0]
        if ast.get_docstring(node) is not None:
            lines[first.lineno - 1 : first.end_lineno] = new
        elif lines[first.lineno - 1].endswith(": ...") and isinstance(first, ast.Expr):
            lines[first.lineno - 1 : first.lineno] = [lines[first.lineno - 1].removesuffix(" ..."), *new]
        else:
            lines[node.lineno : node.lineno] = new
    return "\n".join(lines) + "\n"


def signature(node: ast.FunctionDef, name: str) -> str:
    if any(ast.unparse(decorator) == "property" for decorator in node.decorator_list):
        assert node.returns
        return f"{name}: {ast.unparse(node.returns)}"
    arguments = ast.unparse(node.args).replace("=", " = ")
    for receiver in ("self, ", "self", "cls, "):
        arguments = arguments.removeprefix(receiver)
    returns = f" -> {ast.unparse(node.returns)}" if node.returns and node.name != "__new__" else ""
    return f"{name}({arguments}){returns}"


def entry(heading: str, docstring: str | None) -> str:
    text = f"**`{heading}`**\n"
    if len(heading) > LINE_CHARS:
        name, arguments, returns = re.split(r"[()]", heading)
        # The commas inside brackets do not separate arguments.
        lines = "".join(f"    {argument},\n" for argument in re.split(r", (?![^\[]*\])", arguments))
        text = f"**`{name}(...)`**\n\n```text\n{name}(\n{lines}){returns}\n```\n"
    return f"{text}\n{reflow(docstring)}\n" if docstring else text


def class_section(node: ast.ClassDef) -> list[str]:
    parts = [f"## {SHARED_TITLES.get(node.name, node.name)}\n"]
    if docstring := ast.get_docstring(node):
        parts.append(reflow(docstring) + "\n")
    bases = [ast.unparse(base) for base in node.bases]
    if "_HeldRows" in bases:
        bases.append("_Rows")
    for base in bases:
        if base in SHARED:
            title = SHARED_TITLES[base]
            parts.append(f"See also [{title}](#{title.lower().replace(',', '').replace(' ', '-')}).\n")
        else:
            parts.append(f"It is a subclass of `{base}`.\n")
    for member, following in zip(node.body, [*node.body[1:], None], strict=True):
        if isinstance(member, ast.FunctionDef) and member.name == "__new__":
            parts.append(entry(signature(member, node.name), None))
        elif isinstance(member, ast.FunctionDef) and is_public(member):
            parts.append(entry(signature(member, member.name), ast.get_docstring(member)))
        elif isinstance(member, ast.AnnAssign) and isinstance(following, ast.Expr):
            heading = f"{ast.unparse(member.target)}: {ast.unparse(member.annotation)}"
            parts.append(entry(heading, ast.literal_eval(following.value)))
    return parts


def reference() -> str:
    """The page of the manual."""
    functions = ["## Functions\n"]
    classes = []
    aliases = []
    for path in [STUBS, PACKAGE / "_notes.py", PACKAGE / "_errors.py"]:
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef) and node.name in tamis.__all__:
                functions.append(entry(signature(node, node.name), ast.get_docstring(node)))
            elif isinstance(node, ast.ClassDef) and node.name in [*tamis.__all__, *SHARED]:
                classes += class_section(node)
            elif isinstance(node, ast.AnnAssign) and node.value and path == STUBS:
                aliases.append(f"- `{ast.unparse(node.target)}` is `{ast.unparse(node.value)}`.\n")
    protocols = (
        "`_Readable` and `_Writable` are file objects, and `_ArrowStream` is any object with `__arrow_c_stream__`.\n"
    )
    return "\n".join([INTRODUCTION, *functions, *classes, "## Types of arguments\n", "".join(aliases), protocols])


if __name__ == "__main__":
    STUBS.write_text(documented_stubs())
    REFERENCE.write_text(reference())
