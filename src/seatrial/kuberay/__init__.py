"""RayClusters and RayJobs. Only `model` may be imported without the Kubernetes client."""
