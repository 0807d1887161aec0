"""Turn an executed notebook into one HTML file that needs no network."""

import html
import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name


def tags(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))


def _code(text: str, language: str, _: Any = None) -> str:
    return highlight(text, get_lexer_by_name(language or "text"), HtmlFormatter(nowrap=True))


def _maths(tex: str, options: dict) -> str:
    return convert(tex, display="block" if options["display_mode"] else "inline")


_MARKDOWN = MarkdownIt("commonmark", {"highlight": _code}).enable("table")
_MARKDOWN.use(dollarmath_plugin, renderer=_maths)


def _output(output: NotebookNode) -> str:
    if output.get("name") == "stderr":  # warnings, with this machine's paths in them
        return ""
    data = output.get("data", {})
    if "image/png" in data:
        alt = html.escape(output.metadata.get("image/png", {}).get("alt", "Figure"))
        return f'<img alt="{alt}" src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/html" in data:
        return data["text/html"]
    if "text/markdown" in data:
        return _MARKDOWN.render(data["text/markdown"])
    text = data.get("text/plain") or output.get("text")
    return f"<pre>{html.escape(text)}</pre>" if text else ""


def _cell(cell: NotebookNode, with_code: bool) -> str:
    if cell.cell_type == "markdown":
        # Links to other pages of the collection lead nowhere from a single file.
        return _MARKDOWN.render(re.sub(r"\[([^]]+)\]\((?!https?:)[^)]+\)", r"\1", cell.source))
    outputs = "".join(map(_output, cell.get("outputs", [])))
    if not with_code:
        return outputs
    return f'<pre class="source"><code>{_code(cell.source, "python")}</code></pre>{outputs}'


def render(notebook: NotebookNode, title: str, warning: str | None = None) -> str:
    """The page. A notebook with `guide` cells is an analyst's: those and all code are left out."""
    is_lesson = not any("guide" in tags(cell) for cell in notebook.cells)
    parts = [f'<p class="warning">{html.escape(warning)}</p>'] if warning else []
    for cell in notebook.cells:
        if "guide" in tags(cell):
            continue
        body = _cell(cell, is_lesson)
        if "solution" in tags(cell):
            body = f"<details><summary>Solution</summary>{body}</details>"
        parts.append(f'<div class="new-page">{body}</div>' if "new-page" in tags(cell) else body)
        if any(output.output_type == "error" for output in cell.get("outputs", [])):
            break
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title>"
        f"<style>{HtmlFormatter().get_style_defs('pre code')}{style}</style></head>\n"
        f"<body>{'\n'.join(parts)}</body></html>\n"
    )
