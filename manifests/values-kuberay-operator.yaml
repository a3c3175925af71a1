#   helm upgrade --install kuberay-operator kuberay-operator --repo https://ray-project.github.io/kuberay-helm \
#     --namespace kuberay --create-namespace -f values-kuberay-operator.yaml
#
# KubeRay is optional: without it, seatrial starts Ray in its own worker pods.
# The operator must watch the namespace that seatrial runs in.
singleNamespaceInstall: false
resources:
  requests: {cpu: 100m, memory: 512Mi}
  limits: {cpu: 500m, memory: 512Mi}
