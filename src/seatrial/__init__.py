"""Prove that a multi-node GPU cluster can train and recover, or name the node and the cause."""
