"""From a formula and a table, to an estimator's input, to a fit that keeps its data."""
