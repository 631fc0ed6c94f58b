"""Takes lme4's ``(1 | g)`` out of a formula, which formulaic would not read."""

import re

from .._design.language import STRING, as_written


def without_random(text: str) -> tuple[str, list[str]]:
    """The rest of the formula, and what follows the bar of each random intercept."""
    depth, start, bar = 0, 0, None
    for match in re.finditer(rf"{STRING}|[][(){{}}|]", text):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if match[0] in "([{" and depth == 1:
            is_group = match[0] == "(" and not re.search(r"[\w)\]]\s*$", text[: match.start()])
            start, bar = match.start() if is_group else -1, None
        elif match[0] == "|" and depth == 1 and start >= 0:
            bar = bar or match.end()
        elif match[0] == ")" and not depth and bar:
            before, term, after = (
                text[:start].rstrip(),
                text[start : match.end()],
                text[match.end() :],
            )
            if text[start + 1 : bar - 1].strip() != "1" or text[bar] == "|":
                raise ValueError(
                    f"{as_written(term)} asks for random slopes, which are not supported. Write "
                    "(1 | g) for a random intercept, or x:C(g) for a fixed slope in each level."
                )
            if not (before.endswith(("+", "~")) and after.lstrip()[:1] in ("", "+", "-", "|")):
                raise ValueError(f"{as_written(term)} must be a term of its own, joined by '+'.")
            rest, found = without_random(
                (before[:-1] if before[-1] == "+" else f"{before} 1") + after
            )
            return rest, [text[bar : match.start()], *found]
    return text, []
