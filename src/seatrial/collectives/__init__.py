"""Timed collectives: what they ran on, how they are run, and what they read."""
