# Why Kubernetes did not give a run what it asked for. None of these says that a node is bad.
permission-denied:
  severity: unknown
  summary: The credentials lack a permission that the check needs.
  action: Grant the named permission. `seatrial manifests rbac` prints the roles, and `seatrial plan` lists what is missing.
credentials-rejected:
  severity: unknown
  summary: The API server rejected the credentials, also after they were read again.
  action: Log in again. A kubeconfig with a pasted token cannot renew it; use a credential plugin.
api-throttled:
  severity: unknown
  summary: The API server kept answering 429, too many requests.
  action: Run again when it is less busy, or give seatrial's user a FlowSchema of its own.
api-refused:
  severity: unknown
  summary: The API server, or one of its admission policies, refused a request.
  action: Read its message, and change the config (`labels`, `pod_patch`, `namespace`) to satisfy it.
quota-exceeded:
  severity: unknown
  summary: The namespace's ResourceQuota has no room for the workers.
  action: Raise the quota, choose another `namespace`, or check fewer nodes at once with `--nodes`.
pod-security:
  severity: unknown
  summary: The namespace's Pod Security level refuses the worker pod.
  action: Remove what the message names from `volumes` or `pod_patch`, or use a namespace at level `baseline`.
