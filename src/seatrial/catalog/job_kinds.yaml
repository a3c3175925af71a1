# The kinds of Kubernetes job that `diagnose --job` knows, in the order tried, each with the label of its pods.
# A RayJob's own pod is its submitter; the rest are those of the RayCluster that its status names.
labels:
  rayjob: job-name
  jobset: jobset.sigs.k8s.io/jobset-name
  trainjob: jobset.sigs.k8s.io/jobset-name
  pytorchjob: training.kubeflow.org/job-name
  mpijob: training.kubeflow.org/job-name
  job: job-name
  raycluster: ray.io/cluster
# Pods that print other pods' output.
relays:
  training.kubeflow.org/job-role: launcher
  training.kubeflow.org/replica-type: launcher
  ray.io/originated-from-crd: RayJob
