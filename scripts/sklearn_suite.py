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
EXPECTED = {
    "private names of scikit-learn": """
        logistic_cv_multinomial_score logreg_predict_proba_multinomial""",
    "the wording of a message": "inconsistent_input nan max_iter l1_ratio_non_elasticnet",
    "every solver name takes every problem": """
        check_solver_option large_sparse_matrix liblinear_with_large_values
        liblinear_multiclass_raises logistic_regression_callback_support_warning tags""",
    "old spellings give no warning": """
        penalty_none penalty_deprecated l1_ratio_None_deprecated
        logisticregression_warns_with_n_jobs
        lr_penalty_l1ratio_incompatible C_deprecated liblinear_deprecated dual_deprecated
        intercept_scaling_deprecated""",
    "other iterates and another tol": """
        consistency_path logistic_cv liblinear_dual_random_state zero_max_iter
        newton_cholesky_fallback_to_lbfgs""",
    "coefficients are float64": "dtype_match",
    "coefficients stay NumPy arrays": "logistic_regression_array_api_compliance",
    "separated classes give a warning": "c_inf_no_warning",
    "callbacks have other tasks, and get no routed metadata": """
        logistic_regression_callback_support logistic_regression_callback_fitted_estimator
        logistic_regression_callback_metadata
        logistic_regression_passing_params_without_enabling_metadata_routing""",
}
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
    quiet = [
        "-qq",
        "--tb=no",
        "-rN",
        "--disable-warnings",
        "-c",
        os.devnull,
        "-p",
        "no:cacheprovider",
    ]
    pytest.main([*quiet, *tests, *sys.argv[1:]], [swap])
    for outcome, count in swap.outcomes.most_common():
        print(f"{count:5}  {outcome}")
    return not swap.outcomes["passed"] or any("UNEXPLAINED" in each for each in swap.outcomes)


if __name__ == "__main__":
    sys.exit(main())
