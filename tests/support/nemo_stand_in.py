"""Stands in for NeMo RL's run_grpo.py: real Ray actors, its log lines, its checkpoint layout and its resume rule."""

import sys
import time
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

sys.path.insert(0, str(Path(__file__).parent))
from models import save_nemo_checkpoint
from nemo_log import SETUP, start_line, step_lines


@ray.remote(num_cpus=0)
class DTensorPolicyWorkerV2:
    def __init__(self, line):
        print(line, flush=True)

    def train(self):
        time.sleep(1.5)


config = {key.lstrip("+"): value.strip("'") for key, value in (pair.split("=", 1) for pair in sys.argv[1:])}
folder, steps = Path(config["checkpointing.checkpoint_dir"]), int(config["grpo.max_num_steps"])
period, rows = int(config["checkpointing.save_period"]), Path(config["data.train.data_path"]).read_text().splitlines()
assert len(rows) == steps * int(config["grpo.num_prompts_per_step"])
loaded = max((int(path.name.removeprefix("step_")) for path in folder.glob("step_*")), default=0)

ray.init(address="auto")
head = ray.get_runtime_context().get_node_id()
while len(nodes := [one["NodeID"] for one in ray.nodes() if one["NodeID"] != head]) < int(config["cluster.num_nodes"]):
    time.sleep(0.5)
places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes]
workers = [DTensorPolicyWorkerV2.options(scheduling_strategy=place).remote(start_line(loaded)) for place in places]
print(SETUP, flush=True)
for step in range(loaded + 1, steps + 1):
    ray.get([worker.train.remote() for worker in workers])
    if step % period == 0 or step == steps:
        save_nemo_checkpoint(folder, config["policy.model_name"], step)
    print(step_lines(step, steps, period, 0.4), flush=True)
