"""From a formula and a table to a fit. formulaic parses, and `_design` builds the columns."""
