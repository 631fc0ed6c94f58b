"""Rows of strings as a table, for terminals and notebooks. The first row is the header."""

import textwrap
from collections.abc import Iterable, Iterator
from html import escape

PLAIN = 'class="tex2jax_ignore mathjax_ignore"'  # so that a notebook sets no $ as mathematics
WIDTH = 100  # of a printed line
LONGEST_LABEL = 36  # in a table that is too wide; a longer one has lines of its own


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def wrapped(lines: Iterable[str], width: int = WIDTH) -> list[str]:
    """Sentences, broken between words where they are too long."""
    wrapper = textwrap.TextWrapper(width, subsequent_indent="  ", break_on_hyphens=False)
    return [part for line in lines for part in wrapper.wrap(line)]


def as_text(rows: list[list[str]], together: int = 1, width: int = WIDTH) -> str:
    """A table that is too wide goes on below, with its first column again.

    Its last `together` columns are not parted.
    """
    if len((lines := aligned(rows))[0]) <= width:
        return "\n".join(lines)
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)][1:]
    indent = min(max(len(row[0].rstrip()) for row in rows), LONGEST_LABEL)
    starts, last = [0], len(widths) - together
    for j in range(1, last + 1):
        if indent + sum(widths[starts[-1] : j + (together if j == last else 1)]) > width:
            starts.append(j)
    spans = map(slice, starts, [*starts[1:], None])
    return "\n\n".join("\n".join(_block(rows, span, widths, indent)) for span in spans)


def _block(rows: list[list[str]], span: slice, widths: list[int], indent: int) -> Iterator[str]:
    for label, *cells in rows:
        line = "".join(map(str.rjust, cells[span], widths[span])).rstrip()
        if line or not span.start:
            if len(label := label.strip() if span.start else label.rstrip()) > indent:
                yield from wrapped([label])
                label = ""
            if label or line:
                yield (label.ljust(indent) + line).rstrip()


def as_html(rows: list[list[str]]) -> str:
    def line(row: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table {PLAIN}>{line(rows[0], 'th')}{body}</table>"
