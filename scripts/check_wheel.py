"""Run from outside the checkout: checks what an installed wheel holds, and fits a model."""

from importlib.metadata import files

from sklearn.datasets import load_breast_cancer

import fastgd as fg

names = [path.name for path in files("fastgd")]
assert "site-packages" in fg.__file__
assert {"py.typed", "_baseline.pyi"} <= set(names)
assert not [name for name in names if name.endswith((".c", ".h", ".pyx", ".pxi"))]
fg.show_config()
result = fg.LogisticRegression().fit(*load_breast_cancer(return_X_y=True)).result_
assert abs(result.value / 53.79461123048 - 1) < 1e-8  # scikit-learn's newton-cg, run to 1e-11
print(result.message)
