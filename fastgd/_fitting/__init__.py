"""Fitting as functions: from a `Spec` and some inputs to a `Model`."""
