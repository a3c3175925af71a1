"""What the infra suite reads from Kubernetes, and the records that it keeps of it."""
