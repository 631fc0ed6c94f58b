"""Runs pages of the manual, which redraws their pictures: python docs/draw.py [PAGE ...]"""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent


def code_of(page: Path) -> list[str]:
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(page: Path, folder: Path) -> None:
    """Runs the page's blocks in order, in one namespace."""
    blocks, namespace = code_of(page), {"__name__": "__page__"}
    with contextlib.chdir(folder):
        for number, code in enumerate(blocks, 1):
            exec(compile(code, f"{page.name}, block {number}", "exec"), namespace)


if __name__ == "__main__":
    (DOCS / "images").mkdir(exist_ok=True)
    for name in sys.argv[1:] or DOCS.glob("*.md"):
        with tempfile.TemporaryDirectory() as folder:
            run(DOCS / f"{Path(name).stem}.md", Path(folder))
            for picture in Path(folder).glob("*.png"):
                shutil.copy(picture, DOCS / "images")
