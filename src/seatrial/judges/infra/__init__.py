"""The judges of the infra suite: pure functions of what the control planes said."""
