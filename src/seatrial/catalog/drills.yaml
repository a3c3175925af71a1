# The recovery drills and the checkpoint modes.
recipe: {width: 128, layers: 2, batch: 16, learning_rate: 0.001}

defaults:
  cpu: {hang_seconds: 10, megabytes: 32}
  cuda: {hang_seconds: 20, megabytes: 512}

# `modules` must be importable on every node. `shared_storage` says why it needs some. `cannot` holds the faults that
# it does not handle, by design.
mechanisms:
  scheduler:
    modules: [torch]
    launcher: torchrun
    shared_storage: every worker is replaced, and its own disk goes with it
  torchrun:
    modules: [torch]
    launcher: torchrun
  ray_train:
    modules: [torch, ray]
  ft_launcher:
    modules: [torch, nvidia_resiliency_ext]
    launcher: ft_launcher
  inprocess:
    modules: [torch, nvidia_resiliency_ext, nvidia_resiliency_ext.inprocess]
    launcher: torchrun
    inprocess: true
    cannot:
      sigkill: &process_lost the process is lost, and nothing starts another
      torn_checkpoint: *process_lost
      worker_loss: *process_lost
      sigstop: a frozen process can only be killed, and nothing starts another
  inprocess_ft_launcher:
    modules: [torch, nvidia_resiliency_ext, nvidia_resiliency_ext.inprocess]
    launcher: ft_launcher
    inprocess: true

checkpoint_modes:
  sync: {modules: [torch]}
  torch_async: {modules: [torch]}
  nvrx_async: {modules: [torch, nvidia_resiliency_ext], gpu: NVRx's checkpoints need a GPU}
  nvrx_local: {modules: [torch, nvidia_resiliency_ext], gpu: NVRx's checkpoints need a GPU}

environment:
  # After a timeout, torch waits four times this long for a flight recorder's dump: a minute, by default.
  every_drill:
    TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC: "500"
  # NCCL's watchdog must leave a failed group to NVRx, and not end the process. NVLS groups do not survive an abort.
  inprocess:
    TORCH_NCCL_ASYNC_ERROR_HANDLING: "0"
    TORCH_NCCL_RETHROW_CUDA_ERRORS: "0"
    NCCL_NVLS_ENABLE: "0"
