"""Tells malignant from benign tumours, from 30 raw measurements."""

import time

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fastgd as fg

data = load_breast_cancer()
labels = data.target_names[data.target]
X_train, X_test, y_train, y_test = train_test_split(data.data, labels, random_state=0)

model = fg.LogisticRegression()
start = time.perf_counter()
model.fit(X_train, y_train)
seconds = time.perf_counter() - start

fg.show_config()
print(f"\n{model.result_.message} {model.result_.n_iter} iterations, {1e3 * seconds:.1f} ms.\n")
print(fg.evaluate(model, X_test, y_test))
