# The phases of a workload's start-up, in their usual order, and what to do when one takes the longest.
# In a `together` phase nodes wait for each other, so its length on a node says nothing about that node.
scheduling:
  title: scheduling
  action: Read the pods' events or the job's pending reason for what the scheduler waited on.
image-pull:
  title: image pull
  action: Pull the image onto the nodes ahead of jobs, from a registry in their region, or make it smaller.
environment:
  title: environment build
  action: Put the packages in the image, so that no job installs or builds them.
download:
  title: model download
  action: Keep the model on shared storage, and give its folder as the model.
imports:
  title: imports
  action: Keep Python's packages on the node's own disk, with their bytecode compiled.
ray:
  title: Ray ready
  action: Read /tmp/ray/session_latest/logs on the slowest node, and check that Ray's processes have CPUs to start on.
vllm:
  title: vLLM load
  action: Check that the model is read from fast storage, and keep vLLM's compilation cache between jobs.
model:
  title: model load
  action: Check the read throughput of the storage that holds the model, and that every rank has a CPU to load it with.
nccl:
  title: NCCL set-up
  together: true
  action: Read the `Init timings` lines of NCCL's log, and check NCCL_SOCKET_IFNAME and name resolution on the nodes.
nemo-setup:
  title: other NeMo RL set-up
  action: Keep the data set and the tokenizer on the nodes, and under Slurm check that ray.sub passes --gres to every srun.
first-step:
  title: first step
  together: true
  action: Look for kernels that are compiled on first use, and keep their cache between jobs.
other:
  title: launch and waiting
  together: true
  action: Read the launcher's log for what happened between the phases that are timed.
