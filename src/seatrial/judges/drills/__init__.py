"""Judges of the recovery drills."""
