#   helm upgrade --install nvdp nvidia-device-plugin --repo https://nvidia.github.io/k8s-device-plugin \
#     --namespace nvidia-device-plugin --create-namespace -f values-nvidia-device-plugin.yaml
#
# Bottlerocket and Auto Mode have this plugin built in. The chart selects nodes labelled nvidia.com/gpu.present=true.
# With MOFED on, it would hand every /dev/infiniband device to each GPU pod, in conflict with the EFA plugin.
mofedEnabled: false
# Labels each node with its GPU model, count and sharing.
gfd:
  enabled: true
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  # So that the plugin can be restarted on a node in quarantine.
  - {key: seatrial/quarantined, operator: Exists, effect: NoSchedule}
