"""Pure functions from evidence to findings and metrics."""
