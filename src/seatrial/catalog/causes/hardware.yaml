# What the gpu suite, fabric.links and fabric.bandwidth find.
gpu-state-unreadable:
  severity: unknown
  summary: No tool on the node could say how its GPUs are.
  action: Put nvidia-ml-py, nvidia-smi or amd-smi in the image, and check that the container is given the driver's tools.
gpu-model-mismatch:
  summary: A node has another GPU model than the nodes of its kind.
  action: Take the node out of this pool, or correct its labels.
gpu-version-mismatch:
  severity: warn
  summary: GPUs of one kind of node differ in driver, VBIOS or ECC mode.
  action: Bring the odd nodes to the fleet's image and firmware.
gpu-corrected-ecc:
  severity: warn
  summary: A GPU corrected memory errors while it was under load.
  action: Watch the count. If it keeps rising, drain the node and have the GPU replaced.
gpu-pcie-degraded:
  summary: Under load, a GPU's PCIe link is narrower or slower than it should be.
  action: Reboot the node. If the link stays degraded, have the GPU or its riser reseated, or replace the instance.
gpu-link-down:
  summary: A GPU has fewer active NVLink or xGMI links than the GPUs like it.
  action: Drain and reboot the node, and check its fabric manager. If the links stay down, replace it.
gpu-slowdown:
  summary: Under load, a GPU lowers its clocks because of heat or a hardware signal.
  action: Drain the node, and have its cooling and power supply checked. In a cloud, replace the instance.
gpu-probe-failed:
  summary: A test crashed or hung on one GPU, and finished on others.
  action: Read the evidence line, then drain the node and reset the GPU. If it happens again, replace it.
gpu-slow:
  summary: A GPU is slower than its floor, than the GPUs like it, or than the baseline.
  action: Look for another process on the GPU, a low power limit or locked clocks. If there is none, replace the node.
gpu-memory-corrupt:
  summary: A GPU's memory did not give back what was written to it.
  action: Drain the node and have the GPU replaced. Distrust what was computed on it.
gpu-wrong-result:
  summary: A GPU gave other bits for a computation than it did before, or than the GPUs like it.
  action: Drain the node and have the GPU replaced. Distrust what was computed on it.
gpu-memory-held:
  severity: warn
  summary: Much of a GPU's memory could not be tested, because something else holds it.
  action: End the process that holds it, or reset the GPU, and run again.
gpu-drift:
  summary: A GPU became slower during the burn-in.
  action: Have the node's cooling checked. In a cloud, replace the instance.
dcgm-failed:
  summary: A test of DCGM's diagnostic did not pass.
  action: Follow DCGM's message in the evidence line, and keep its output for the vendor.
link-slow:
  summary: A node is slow with every good partner, so the fault is in its own network devices, cables or GPUs.
  action: Drain the node. Check its network devices' error counters and cables, or replace the instance.
link-dead:
  summary: A collective hangs or crashes between a node and every good partner.
  action: Drain the node. Read the evidence for the error, and check its network devices and firewall rules.
link-unresolved:
  summary: Pairs were slow or dead, and no good partner told their nodes apart.
  action: Run again with a known good node added. If every pair is slow, check what they share, such as the image.
link-intermittent:
  severity: warn
  summary: A node's link was good in some rounds, and slow or dead in others.
  action: Run again with more `links.rounds`, and check the node's error counters and the traffic beside it.
uplink-slow:
  summary: Nodes behind one switch are slow to all others, so the fault is the switch's and not theirs.
  action: Have the switch and its uplinks checked. Until then, keep jobs on one side of it.
bandwidth-low:
  summary: A collective's bus bandwidth is under its floor, under that of its like, or under the baseline.
  action: Check GPUDirect, NCCL's variables and the plugin's version, and whether other jobs load the network.
no-reference:
  severity: warn
  summary: A figure was measured, but there is no floor, no like hardware and no baseline to compare it with.
  action: Set a floor or `bandwidth.line_rate_gbps` in the config, or accept a run and give it as `--baseline`.
