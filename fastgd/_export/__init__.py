"""A `Model` in other libraries' forms."""
