"""Rows of strings as a table, for terminals and notebooks. The first row is the header."""

from html import escape

PLAIN = 'class="tex2jax_ignore mathjax_ignore"'  # so that a notebook sets no $ as mathematics


def as_text(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def as_html(rows: list[list[str]]) -> str:
    def line(row: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table {PLAIN}>{line(rows[0], 'th')}{body}</table>"
