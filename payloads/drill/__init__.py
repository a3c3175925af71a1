"""The job that the recovery drills break: a small model, its checkpoints, and the faults."""
