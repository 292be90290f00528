"""The self-check of a fit: one row of `checks.csv` from each function."""
