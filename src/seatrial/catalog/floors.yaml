# What a GPU's figures and a collective's bus bandwidth are compared with. Floors of GPU models are in gpus.yaml.

# tolerance   how far under its like, or under the baseline, a figure may be
# derived     where no floor is published: this share of the datasheet's rate, or of the PCIe link's
gpu_figures:
  matrix: {title: bf16 matrix rate, unit: TFLOP/s, tolerance: 0.15, derived: {share: 0.35, of: bf16_tflops}}
  # At the power cap, healthy chips differ more.
  sustained: {title: sustained matrix rate, unit: TFLOP/s, tolerance: 0.2, derived: {share: 0.3, of: bf16_tflops}}
  memory: {title: memory bandwidth, unit: GB/s, tolerance: 0.1, derived: {share: 0.55, of: memory_gb_s}}
  # Pinned memory may lie on the far socket. IBM/autopilot advises a floor at a quarter of the link's peak.
  to_device: {title: copy rate from the host, unit: GB/s, tolerance: 0.6, derived: {share: 0.2, of: pcie}}
  to_host: {title: copy rate to the host, unit: GB/s, tolerance: 0.6, derived: {share: 0.2, of: pcie}}
  peer: {title: slowest copy rate to another GPU, unit: GB/s, tolerance: 0.3, derived: {share: 0.1, of: pcie}}

# By what carries the traffic: the largest message, the seconds spent on each size, and the tolerance of a pair and of
# a sweep. TCP is noisy, and gloo also waits for the CPU.
transports:
  inside: {mib: 1024, seconds: 0.2, pair_tolerance: 0.1, tolerance: 0.2}
  rdma: {mib: 1024, seconds: 0.3, pair_tolerance: 0.1, tolerance: 0.2}
  socket: {mib: 64, seconds: 0.3, pair_tolerance: 0.4, tolerance: 0.5}
  cpu: {mib: 2, seconds: 0.03, pair_tolerance: 0.75, tolerance: 0.75}

# Where no floor is published, in GB/s. A reading under one of these only warns.
derived:
  share_of_line_rate: 0.25
  most_over_sockets: 0.25
  most_over_pcie: 1  # several GPUs with no NVLink cannot fill a fast network
  inside_linked: 30  # more than PCIe alone would give
  inside_pcie: 1

# A floor holds for groups of up to `nodes` nodes and messages of at least `mib`, with every GPU and network device of
# the type in use. Two nodes can report more than the wire carries, so a pair's floor says nothing of a larger group.
sources:
  - &aws 60% of the result in awslabs/awsome-distributed-ai, micro-benchmarks/nccl-tests/README.md
  - &pcs 60% of the result in awslabs/awsome-distributed-ai, architectures/aws-pcs/tests/compute-test.md
  - &cre 60% of the result in NVIDIA/cluster-readiness-engine, docs/api-reference/validation-results.md
  - &book 60% of the result in stas00/ml-engineering, network/README.md
  - &report 60% of the result in NVIDIA/nccl issue 527
  - &sentinel NVIDIA/NVSentinel, docs/configuration/preflight.md
  - &azure 75% of the floor in Azure/azurehpc-health-checks, conf/nd96*.conf
published:
  - {types: [p5.48xlarge], collective: all_reduce, nodes: 2, mib: 128, value: 173, source: *aws}
  - {types: [p5.48xlarge], collective: all_reduce, nodes: 2, mib: 1024, value: 262, source: *aws}
  - {types: [p5.48xlarge], collective: all_reduce, nodes: 2, mib: 8192, value: 287, source: *aws}
  - {types: [p5.48xlarge], collective: all_gather, nodes: 2, mib: 16384, value: 203, source: *cre}
  - {types: [p5.48xlarge], collective: all_to_all, nodes: 2, mib: 16384, value: 47, source: *cre}
  - {types: [p5en.48xlarge], collective: all_reduce, nodes: 4, mib: 4096, value: 219, source: *book}
  - {types: [p6-b200.48xlarge], collective: all_reduce, nodes: 4, mib: 128, value: 177, source: *pcs}
  - {types: [p6-b200.48xlarge], collective: all_reduce, nodes: 4, mib: 1024, value: 220, source: *pcs}
  - {types: [p6-b300.48xlarge], collective: all_reduce, nodes: 2, mib: 16384, value: 392, source: *pcs}
  - {types: [p4de.24xlarge], collective: all_reduce, nodes: 2, mib: 128, value: 38, source: *aws}
  - {types: [p4de.24xlarge], collective: all_reduce, nodes: 2, mib: 2048, value: 46, source: *aws}
  - {types: [p4d.24xlarge], collective: all_reduce, nodes: 2, mib: 1024, value: 34, source: *report}
  - {types: [p4d.24xlarge], collective: all_reduce, nodes: 4, mib: 1024, value: 18, source: *report}
  # Inside a node of eight GPUs.
  - {models: [A100, A100 80GB, H100, H200, B200], collective: all_reduce, nodes: 1, mib: 256, value: 150, source: *sentinel}
  - {models: [H100], collective: all_reduce, nodes: 1, mib: 8192, value: 345, source: *azure}
  - {models: [H200], collective: all_reduce, nodes: 1, mib: 8192, value: 323, source: *azure}
  - {models: [MI300X], collective: all_reduce, nodes: 1, mib: 8192, value: 235, source: *azure}
