# Numeric columns beside categorical codes.
