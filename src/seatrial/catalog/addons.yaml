# How Kubernetes add-ons are recognised. `match` is searched for in the name of the object and of each container.
device_plugins:
  gpu:
    title: GPU
    # Feature discovery and the MPS daemon share the plugin's image and the start of its name.
    match: '(nvidia|amd)(-?gpu)?(-k8s)?-device-plugin(-daemonset|-ctr)?$|^amdgpu-dp-cntr$|dra-driver.*-kubelet-plugin$'
    # Nodes whose operating system runs the plugin itself. Auto Mode's is Bottlerocket.
    built_in: Bottlerocket
  efa:
    title: EFA
    match: 'efa(-k8s)?-device-plugin(-daemonset)?$|dranet$'
    built_in: EKS Auto
# Kubernetes adds tolerations for these to every pod of a DaemonSet.
daemon_taints: node.kubernetes.io/
kuberay:
  match: 'kuberay[-/]operator'
  kinds: [rayclusters, rayjobs]
fsx_driver: fsx.csi.aws.com
