"""Runs pages of the manual, and renews their output and pictures: python docs/draw.py [PAGE ...]"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```output\n(.*?)^```\n)?", re.M | re.S)


def examples(page: Path) -> list[tuple[str, str]]:
    """The code of each, and the output that the page shows for it."""
    return EXAMPLE.findall(page.read_text("utf-8"))


def run(page: Path, folder: Path) -> list[str]:
    """Runs the page's examples in order, in one namespace. Returns what each printed."""
    namespace, outputs = {"__name__": "__page__"}, []
    for number, (code, _) in enumerate(examples(page), 1):
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, f"{page.name}, example {number}", "exec"), namespace)
        outputs.append(re.sub(r" +$", "", printed.getvalue(), flags=re.M))
    return outputs


def renew(page: Path) -> None:
    def with_output(example: re.Match) -> str:
        output = outputs.pop(0)
        return f"```python\n{example[1]}```\n" + (output and f"\n```output\n{output}```\n")

    with tempfile.TemporaryDirectory() as folder:
        outputs = run(page, Path(folder))
        for picture in Path(folder).glob("*.png"):
            shutil.copy(picture, DOCS / "images")
    page.write_text(EXAMPLE.sub(with_output, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    for page in PAGES:
        if page.stem in [Path(name).stem for name in sys.argv[1:] or PAGES]:
            renew(page)
