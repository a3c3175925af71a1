# Causes that the recovery drills and the checkpoint check find.
recovery-tool-missing:
  severity: unknown
  summary: The config asks for a mechanism, fault or checkpoint mode that these nodes cannot run.
  action: Add what the message names to the image or the config, or take the entry out of `recovery`.
nvrx-gpu-unhealthy:
  summary: NVRx's health check reports that a GPU of the node needs a reset, a reboot or a drain.
  action: Read "GPU Recovery Action" in `nvidia-smi -q` on the node, drain the node, and do what it says.
state-not-restored:
  summary: The job resumed at the right step, but without part of the state that it had saved.
  action: Check that the storage returns what was written (`infra.storage`), then the image's torch.
torn-checkpoint-loaded:
  summary: The job tried to resume from a checkpoint that was never committed.
  action: Check that nothing else writes to the run's folder, and that the storage keeps the order of writes.
world-size-shrank:
  summary: After the fault, the job went on without all of its ranks.
  action: Make the launcher wait for every node, or give the in-process wrapper a minimum world size.
result-differs:
  summary: The job recovered, but its losses or final weights are not those of an undisturbed run.
  action: Run the gpu suite and `fabric.provider`; a GPU or the fabric may be corrupting data.
comparison-too-weak:
  severity: unknown
  summary: The tolerance cannot tell a sound resume from one that lost its optimizer state.
  action: Set `recovery.tolerance` between the two figures in the message.
unplanned-restart:
  severity: warn
  summary: The job restarted when no fault had been injected.
  action: Read the launcher's log. If a timeout fired on a slow step, raise `recovery.hang_seconds`.
goodput-too-low:
  summary: The job spent a smaller share of its time on useful steps than `recovery.min_goodput`.
  action: Read the drill's timeline for the slow phase, or use a faster mechanism.
checkpoint-corrupt:
  summary: A checkpoint did not load as the state that was saved.
  action: If only asynchronous modes fail, the snapshot shares memory with training. Otherwise check the storage.
