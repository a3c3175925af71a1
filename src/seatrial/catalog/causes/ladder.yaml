# Causes that the core checks find.
no-gpu-nodes:
  summary: The scope holds no GPU node.
  action: Scale the GPU node group up, or correct `nodes.selector`, the partition or the context.
node-count-mismatch:
  summary: There are fewer nodes than `nodes.count` or `--nodes` asks for.
  action: Find out why the missing nodes did not join (capacity, quota, bootstrap), or correct the count or the names.
node-unhealthy:
  summary: The scheduler or a node's monitoring agent holds the node to be down, drained or unhealthy.
  action: Repair or replace the node as its condition or reason says, then return it to service.
gpu-count-mismatch:
  summary: A node offers fewer GPUs than its type, its peers or the config has.
  action: Run `nvidia-smi` or `amd-smi` on it. If all GPUs are there, restart its device plugin or slurmd; if not, replace it.
gpu-not-usable:
  summary: A GPU is expected, but the driver or torch cannot use it.
  action: Run `nvidia-smi` on the node, and check that its driver supports the CUDA version of the image's torch.
fi-info-missing:
  severity: unknown
  summary: The image has no `fi_info`, so its view of the fabric devices is not known.
  action: Use an image with the EFA installer or libfabric's tools.
provider-not-built:
  summary: The image's libfabric was built without the provider for this fabric.
  action: Use an image with the EFA installer's libfabric, or rebuild libfabric with the provider enabled.
no-cross-node-traffic:
  severity: unknown
  summary: A rank's log shows no traffic to another node, so its transport is not proven.
  action: Check that the image does not redirect NCCL's log, and that the nodes do not share one NCCL_HOSTID.
ranks-misplaced:
  summary: A job's ranks did not run on the nodes intended, or not at full world size.
  action: Check that every node offers the launcher its GPUs and CPUs, and that no other cluster answers on its address.
steps-missing:
  summary: A rank did not report every step, in order.
  action: Read that node's log for where the rank stopped.
not-sharded:
  summary: FSDP ran, but the ranks do not each hold their own part of the parameters.
  action: Check the image's torch version, and anything in it that patches `fully_shard`.
loss-not-finite:
  summary: A loss, a reward or a weight became NaN or infinite.
  action: Lower the learning rate. If it happens on one node only, run the gpu suite on that node.
loss-not-falling:
  summary: The loss did not fall on a repeated batch, so gradients do not reach the weights.
  action: Check `training.learning_rate`. If it is sound, suspect the image's torch or the collective's results.
rewards-constant:
  summary: Every completion got the same reward, so GRPO had nothing to learn from.
  action: Choose problems that the model sometimes solves and sometimes does not.
adapter-unchanged:
  summary: GRPO took its steps, but the adapter's weights did not change.
  action: Check `grpo.learning_rate`, and the versions of trl and peft in the image.
adapter-not-saved:
  summary: The adapter on disk is missing, or is not the one that was trained.
  action: Check the free space and permissions of the work folder.
ranks-diverged:
  summary: The ranks of a data-parallel job ended with different weights.
  action: Run `fabric.provider` and the gpu suite; gradients are being lost or corrupted between the ranks.
fault-not-landed:
  severity: unknown
  summary: The drill's fault was not proven to hit, so it says nothing about recovery.
  action: Read the victim node's log for why the job did not reach the fault's step.
job-not-recovered:
  summary: After the fault, the job did not come back and finish.
  action: Check that `recovery.max_restarts` is at least 1, then read the launcher's log after the fault.
resumed-from-wrong-step:
  summary: The job restarted, but not from its last committed checkpoint.
  action: Check that every node can read the checkpoint folder, and that the trainer is given it on restart.
recovery-too-slow:
  summary: The job recovered, but later than `recovery.max_seconds`.
  action: Read the launcher's log for the slow phase. Imports from a network file system are the usual one.
nvrx-not-proven:
  severity: warn
  summary: The nodes have no NVRx, so the drill used torchrun.
  action: Install nvidia-resiliency-ext in the image. It has wheels for Linux only, and none for Python 3.13.
adapter-not-loaded:
  summary: The evaluated model does not hold the adapter that GRPO trained.
  action: Check the adapter's folder, and that its module names match the base model's.
no-improvement:
  summary: The trained adapter does not beat the base model by enough on held-out problems.
  action: Check the rewards in `grpo.run`, and `grpo.steps` and `grpo.learning_rate`.
