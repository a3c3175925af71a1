# The network between nodes: NCCL's plugin, EFA, InfiniBand and RoCE.
plugin-not-found:
  summary: NCCL found no network plugin, so it cannot use EFA.
  action: Install aws-ofi-nccl in the image and put its folder (/opt/amazon/ofi-nccl/lib) on LD_LIBRARY_PATH, or set NCCL_NET_PLUGIN=ofi.
plugin-libfabric-mismatch:
  summary: Plugin libfabric mismatch.
  action: Read the evidence line and the log around it.
plugin-cuda-runtime-missing:
  summary: Plugin cuda runtime missing.
  action: Read the evidence line and the log around it.
plugin-init-failed:
  summary: Plugin init failed.
  action: Read the evidence line and the log around it.
libfabric-too-old-for-nccl:
  summary: Libfabric too old for nccl.
  action: Read the evidence line and the log around it.
non-efa-provider:
  summary: Non efa provider.
  action: Read the evidence line and the log around it.
efa-device-missing:
  summary: Efa device missing.
  action: Read the evidence line and the log around it.
efa-security-group:
  summary: Efa security group.
  action: Read the evidence line and the log around it.
efa-rail-mismatch:
  summary: Efa rail mismatch.
  action: Read the evidence line and the log around it.
efa-nic-count-mismatch:
  summary: Efa nic count mismatch.
  action: Read the evidence line and the log around it.
device-rdma-unsupported:
  summary: Device rdma unsupported.
  action: Read the evidence line and the log around it.
fork-unsafe:
  summary: Fork unsafe.
  action: Read the evidence line and the log around it.
hugepages-exhausted:
  summary: Hugepages exhausted.
  action: Read the evidence line and the log around it.
libibverbs-missing:
  summary: Libibverbs missing.
  action: Read the evidence line and the log around it.
ib-device-open-failed:
  summary: Ib device open failed.
  action: Read the evidence line and the log around it.
ib-retry-exceeded:
  summary: Ib retry exceeded.
  action: Read the evidence line and the log around it.
roce-gid-index:
  summary: Roce gid index.
  action: Read the evidence line and the log around it.
pcie-acs-enabled:
  summary: Pcie acs enabled.
  action: Read the evidence line and the log around it.
verbs-provider-abi-mismatch:
  summary: Verbs provider abi mismatch.
  action: Read the evidence line and the log around it.
gpudirect-unavailable:
  summary: Gpudirect unavailable.
  action: Read the evidence line and the log around it.
shm-too-small:
  summary: Shm too small.
  action: Read the evidence line and the log around it.
memlock-too-low:
  summary: Memlock too low.
  action: Read the evidence line and the log around it.
wrong-socket-ifname:
  summary: Wrong socket ifname.
  action: Read the evidence line and the log around it.
nccl-version-mismatch:
  summary: Nccl version mismatch.
  action: Read the evidence line and the log around it.
transport-mismatch:
  summary: Transport mismatch.
  action: Read the evidence line and the log around it.
data-corruption:
  summary: Data corruption.
  action: Read the evidence line and the log around it.
duplicate-gpu:
  summary: Duplicate gpu.
  action: Read the evidence line and the log around it.
collective-timeout:
  summary: Collective timeout.
  action: Read the evidence line and the log around it.
fabric-manager-not-running:
  summary: Fabric manager not running.
  action: Read the evidence line and the log around it.
fabric-manager-restarted:
  summary: Fabric manager restarted.
  action: Read the evidence line and the log around it.
gpu-fallen-off-bus:
  summary: Gpu fallen off bus.
  action: Read the evidence line and the log around it.
gpu-uncorrectable-ecc:
  summary: Gpu uncorrectable ecc.
  action: Read the evidence line and the log around it.
gpu-row-remap-pending:
  summary: Gpu row remap pending.
  action: Read the evidence line and the log around it.
nvlink-fatal:
  summary: Nvlink fatal.
  action: Read the evidence line and the log around it.
gpu-out-of-memory:
  summary: Gpu out of memory.
  action: Read the evidence line and the log around it.
host-out-of-memory:
  summary: Host out of memory.
  action: Read the evidence line and the log around it.
unrecognised-error:
  summary: Unrecognised error.
  action: Read the evidence line and the log around it.
socket-fallback:
  summary: Socket fallback.
  action: Read the evidence line and the log around it.
single-node:
  summary: Single node.
  action: Read the evidence line and the log around it.
process-killed:
  summary: Process killed.
  action: Read the evidence line and the log around it.
peer-lost:
  summary: Peer lost.
  action: Read the evidence line and the log around it.
storage-not-shared:
  summary: Storage not shared.
  action: Read the evidence line and the log around it.
