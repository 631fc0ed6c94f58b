"""The classes of `fastgd.linear_model`, which have scikit-learn's names and parameters."""
