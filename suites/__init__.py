"""The checks, one folder for each layer."""
