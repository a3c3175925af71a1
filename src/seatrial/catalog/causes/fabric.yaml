# Causes that the fabric suite finds from the nodes' places and devices.
zone-isolated:
  summary: A node is in another zone than every other node of its type, and EFA cannot cross zones.
  action: Give its node group the subnet of one zone, and replace the node. `seatrial capacity` shows which zones can.
zone-too-small:
  summary: The required nodes are there, but spread over zones that EFA cannot cross.
  action: Move the nodes into one zone, or set `nodes.count` to what one job needs.
device-rdma-missing:
  summary: An EFA device does not offer the RDMA read or write that its instance type has.
  action: Update the node's EFA kernel driver and the image's rdma-core, both with the EFA installer.
gpudirect-not-proven:
  severity: warn
  summary: The instance type needs GPUDirect, but GPU memory could not be tried with its EFA devices.
  action: Check that the image has libibverbs, libefa and the driver's libcuda. `fabric.provider` tests it through NCCL.
efa-counters-flat:
  severity: unknown
  summary: NCCL's log says EFA, but the devices' counters did not grow by the bytes sent.
  action: Look for another path between the ranks (NVLink between nodes, two workers on one host) and for NCCL_NET overrides.
efa-errors:
  severity: warn
  summary: An EFA device counted failed operations or unresponsive peers during a job.
  action: Run `fabric.links`. If the counters grow again on the same node, replace it.
