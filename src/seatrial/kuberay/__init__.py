"""RayClusters and RayJobs. Only `model` and `route` may be imported without the Kubernetes client."""
