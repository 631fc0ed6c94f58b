"""Runs the installed scikit-learn's own tests of `LogisticRegression`, with fastgd's in its place.

Arguments go to pytest. It fails if a test fails for a reason that is not listed here.
"""

import inspect
import os
import sys
from collections import Counter

import pytest
from sklearn import linear_model
from sklearn.linear_model import _logistic

import fastgd as fg

# For each reason, the tests that may fail. docs/migrating.md lists each difference.
EXPECTED: dict[str, str] = {}
REASONS = {f"test_{name}": reason for reason, names in EXPECTED.items() for name in names.split()}


class Swap:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        """Keeps the tests that use the class. Their module is imported with the swap in place."""

        def uses_it(item: pytest.Function) -> bool:
            given = getattr(item, "callspec", None) and repr(item.callspec.params)
            text = inspect.getsource(item.function).partition("def ")[2] + (given or "")
            return any(f"LogisticRegression{after}" in text for after in "(',)")

        items[:] = filter(uses_it, items)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name = report.nodeid.rpartition("::")[2].partition("[")[0]
        if report.failed:
            self.outcomes[REASONS.get(name, f"UNEXPLAINED: {name}")] += 1
        elif report.when == "call":
            self.outcomes[report.outcome] += 1


def main() -> int:
    linear_model.LogisticRegression = _logistic.LogisticRegression = fg.LogisticRegression
    tests, swap = ["--pyargs", "sklearn.linear_model.tests.test_logistic"], Swap()
    quiet = ["-qq", "--tb=no", "-rN", "--disable-warnings", "-c", os.devnull, "-p", "no:cacheprovider"]
    pytest.main([*quiet, *tests, *sys.argv[1:]], [swap])
    for outcome, count in swap.outcomes.most_common():
        print(f"{count:5}  {outcome}")
    return not swap.outcomes["passed"] or any("UNEXPLAINED" in each for each in swap.outcomes)


if __name__ == "__main__":
    sys.exit(main())
