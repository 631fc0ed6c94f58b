"""The additive estimators' fit: a term for each column, and for the pairs that earn one."""
