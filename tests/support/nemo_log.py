"""Lines as NeMo RL 0.7.0 prints them, and as Ray prefixes them."""

SETUP = """
▶ Worker Initialization Timing:
  vLLM init: 95.2s
  Policy init: 41.0s
  Other setup: 3.3s
  Total setup: 139.5s
                  SETUP COMPLETE
  Total setup time: 139.5s
"""


def start_line(loaded):
    resumed = f"Loading weights from /fsx/run/step_{loaded}/policy/weights"
    return resumed if loaded else "No weights path provided."


def worker_line(address, pid, loaded):
    return f"\x1b[36m(DTensorPolicyWorkerV2 pid={pid}, ip={address})\x1b[0m {start_line(loaded)}\n"


def step_lines(step, steps, period, reward):
    saving = f"Saving checkpoint for step {step}...\n" if step % period == 0 or step == steps else ""
    return f"""
========================= Step {step}/{steps} =========================
{saving}
📊 Training Results:
  • Loss: -0.0123
  • Generation KL Error: 0.0004
  • Avg Reward: {reward:.4f}

⏱️  Timing:
  • Total step time: 12.50s
  • generation: 7.00s (56.0%)
"""
